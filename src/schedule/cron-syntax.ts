import { CronExpressionParser } from 'cron-parser'
import { InvalidValue, quote } from './invalid-value'

/** What a cron expression matches, on the wall clock. Lists are sorted. */
export interface CronPattern {
  seconds: number[]
  minutes: number[]
  hours: number[]
  months: number[]
  daysOfMonth: DayRule[]
  daysOfWeek: DayRule[]
  /** Vixie cron's rule: a day must fit both day fields if either starts with `*`, else just one of them. */
  needsBothDays: boolean
  /** A minute or hour field that starts with `*` keeps its rhythm through a clock change. */
  followsRealTime: boolean
}

export type DayRule = (day: { date: number; weekday: number; monthLength: number }) => boolean

const EXPRESSION_LENGTH_MAX = 500

const MACROS = new Map([
  ['@yearly', '0 0 1 1 *'],
  ['@annually', '0 0 1 1 *'],
  ['@monthly', '0 0 1 * *'],
  ['@weekly', '0 0 * * 0'],
  ['@daily', '0 0 * * *'],
  ['@midnight', '0 0 * * *'],
  ['@hourly', '0 * * * *'],
])

const FIELDS = {
  second: 'a second (0-59)',
  minute: 'a minute (0-59)',
  hour: 'an hour (0-23)',
  dayOfMonth: 'a day of the month (1-31 or L)',
  month: 'a month (1-12 or JAN-DEC)',
  dayOfWeek: 'a day of the week (0-7 or SUN-SAT, also like 5L or FRI#2)',
}
type Field = keyof typeof FIELDS

/** cron-parser lets through more than cron means, so an item must first have this shape. */
const ITEM = /^(\*|(\d\d?|[a-z]{3})(-(\d\d?|[a-z]{3}))?)(\/\d{1,3})?$/

export function parseCronPattern(expression: string): CronPattern {
  const [second = '', minute = '', hour = '', dayOfMonth = '', month = '', dayOfWeek = ''] = splitFields(expression)
  return {
    seconds: valuesOf('second', second),
    minutes: valuesOf('minute', minute),
    hours: valuesOf('hour', hour),
    months: valuesOf('month', month),
    daysOfMonth: dayOfMonth.split(',').map(dayOfMonthRule),
    daysOfWeek: dayOfWeek.split(',').map(dayOfWeekRule),
    needsBothDays: /^[*?]/.test(dayOfMonth) || /^[*?]/.test(dayOfWeek),
    followsRealTime: minute.startsWith('*') || hour.startsWith('*'),
  }
}

/** Always six fields, in lower case. */
function splitFields(expression: string): string[] {
  const refuse = (cause: string): InvalidValue => new InvalidValue(`${quote(expression)} ${cause}`)
  if (expression.length > EXPRESSION_LENGTH_MAX) throw refuse(`is longer than ${EXPRESSION_LENGTH_MAX} characters`)
  const text = expression.trim().toLowerCase()
  if (text === '') throw refuse('is empty')
  if (/^(@every|rate\s*\()/.test(text)) throw refuse('is an interval, not a cron expression')
  if (text.startsWith('@') && !MACROS.has(text)) throw refuse(`is not one of ${[...MACROS.keys()].join(', ')}`)

  const fields = (MACROS.get(text) ?? text).split(/\s+/)
  if (fields.length === 5) return ['0', ...fields]
  if (fields.length !== 6) throw refuse(`has ${fields.length} fields: cron has five, or six with seconds first`)
  if (fields[2] === '?' || fields[4] === '?') {
    throw refuse('looks like an AWS expression, which ends in a year; here six fields start with seconds')
  }
  return fields
}

function valuesOf(field: Field, list: string): number[] {
  return [...new Set(list.split(',').flatMap((item) => expand(field, item)))].sort((a, b) => a - b)
}

/** One item at a time, because cron-parser refuses lists that overlap, such as `0,7`. */
function expand(field: Field, item: string): number[] {
  if (/\/0+$/.test(item)) throw new InvalidValue(`${quote(item)} has a step of zero`)
  const alone = Object.keys(FIELDS).map((name) => (name === field ? item : '*'))
  try {
    if (ITEM.test(item)) return CronExpressionParser.parse(alone.join(' ')).fields[field].values.map(Number)
  } catch {
    // Its messages do not name the field; ours below does.
  }
  throw new InvalidValue(`${quote(item)} is not ${FIELDS[field]}, nor a rising range of them`)
}

function dayOfMonthRule(item: string): DayRule {
  if (item === 'l') return ({ date, monthLength }) => date === monthLength
  const dates = expand('dayOfMonth', item === '?' ? '*' : item)
  return ({ date }) => dates.includes(date)
}

function dayOfWeekRule(item: string): DayRule {
  const [, days = item, last, nth] = /^(\d|[a-z]{3})(?:(l)|#([1-5]))$/.exec(item) ?? []
  const weekdays = expand('dayOfWeek', days === '?' ? '*' : days).map((weekday) => weekday % 7)
  return ({ date, weekday, monthLength }) =>
    weekdays.includes(weekday) &&
    (last === undefined || date + 7 > monthLength) &&
    (nth === undefined || Math.ceil(date / 7) === Number(nth))
}
