import { CronExpressionParser } from 'cron-parser'
import { InvalidValue, quote } from '../../support/invalid-value'
import { Memo } from '../../support/memo'
import { stableFraction } from '../../support/stable-hash'

/** What a cron expression matches, on the wall clock. Lists are sorted. */
export interface CronPattern {
  seconds: number[]
  minutes: number[]
  hours: number[]
  months: number[]
  /** Null for every year. */
  years: number[] | null
  daysOfMonth: DayRule[]
  daysOfWeek: DayRule[]
  /** Vixie cron's rule: a day must fit both day fields if either starts with `*`, else just one of them. */
  needsBothDays: boolean
  /** True if the minute or hour field starts with `*`. Such a job keeps its interval through a clock change. */
  followsRealTime: boolean
}

export type DayRule = (day: { date: number; weekday: number; monthLength: number }) => boolean

const FIELDS = {
  second: { min: 0, max: 59, words: 'a second (0-59)' },
  minute: { min: 0, max: 59, words: 'a minute (0-59)' },
  hour: { min: 0, max: 23, words: 'an hour (0-23)' },
  dayOfMonth: { min: 1, max: 31, words: 'a day of the month (1-31, also like L, L-2, LW or 15W)' },
  month: { min: 1, max: 12, words: 'a month (1-12 or JAN-DEC)' },
  dayOfWeek: { min: 0, max: 6, words: 'a day of the week (0-7 or SUN-SAT, also like 5L or FRI#2)' },
}
type Field = keyof typeof FIELDS
const FIELD_NAMES = Object.keys(FIELDS) as Field[]
const YEARS = { min: 1970, max: 2199 }
/** `H` picks no later day of the month than this, since every month has 28 days. */
const HASHED_DAY_MAX = 28

/** cron-parser accepts text that is not valid cron, so an item must match this first. */
const ITEM = /^(?:\*|(\d\d?|[a-z]{3})(?:-(\d\d?|[a-z]{3}))?)(?:\/(\d{1,3}))?$/
const HASHED_ITEM = /^h(?:\((\d\d?)-(\d\d?)\))?(?:\/([1-9]\d?))?$/

/** Takes the fields of a CronText, with no `H` left in them. */
export function parseCronPattern(fields: readonly string[]): CronPattern {
  const [second = '', minute = '', hour = '', dayOfMonth = '', month = '', dayOfWeek = '', year = ''] = fields
  return {
    seconds: valuesOf('second', second),
    minutes: valuesOf('minute', minute),
    hours: valuesOf('hour', hour),
    months: valuesOf('month', month),
    years: year === '*' ? null : year.split(',').flatMap(yearsOf).sort(),
    daysOfMonth: dayOfMonth.split(',').map(dayOfMonthRule),
    daysOfWeek: dayOfWeek.split(',').map(dayOfWeekRule),
    needsBothDays: /^[*?]/.test(dayOfMonth) || /^[*?]/.test(dayOfWeek),
    followsRealTime: minute.startsWith('*') || hour.startsWith('*'),
  }
}

/** Replaces each of Jenkins' `H`, `H/15` and `H(0-29)` with values that the seed picks. */
export function withHashes(fields: readonly string[], seed: string): string[] {
  const resolve = (field: Field, item: string): string => {
    const match = HASHED_ITEM.exec(item)
    if (!match) return item
    const { min, max } = FIELDS[field]
    const [from, to] = [Number(match[1] ?? min), Number(match[2] ?? (field === 'dayOfMonth' ? HASHED_DAY_MAX : max))]
    // An invalid range is left unchanged, so that the parser rejects it for every seed.
    if (from < min || from > to || to > max) return item
    const first =
      from + Math.floor(stableFraction(`${field} ${seed}`) * Math.min(Number(match[3] ?? Infinity), to - from + 1))
    return match[3] ? `${first}-${to}/${match[3]}` : String(first)
  }
  return fields.map((list, index) => {
    const field = FIELD_NAMES[index]
    return field
      ? list
          .split(',')
          .map((item) => resolve(field, item))
          .join()
      : list
  })
}

function valuesOf(field: Field, list: string): number[] {
  return [...new Set(list.split(',').flatMap((item) => expand(field, item)))].sort((a, b) => a - b)
}

/** Cached, because cron-parser is slow and even a million different expressions share a few distinct items. */
const expansions = new Memo<number[]>(10_000)

function expand(field: Field, item: string): number[] {
  return expansions.get(`${field} ${item}`, () => expandUncached(field, item))
}

/** One item at a time, because cron-parser refuses lists that overlap, such as `0,7`, and ranges that wrap. */
function expandUncached(field: Field, item: string): number[] {
  if (/\/0+$/.test(item)) throw new InvalidValue(`${quote(item)} has a step of zero`)
  const parse = (text: string): number[] =>
    CronExpressionParser.parse(FIELD_NAMES.map((name) => (name === field ? text : '*')).join(' ')).fields[
      field
    ].values.map(Number)
  const [whole, start, end, step = 1] = ITEM.exec(item) ?? []
  const { min, max, words } = FIELDS[field]
  try {
    const [from, to] = [start, end].map((edge) => (edge === undefined ? NaN : Number(edge) || parse(edge)[0]!)) as [
      number,
      number,
    ]
    if (from > to) {
      for (const edge of [start!, end!]) parse(edge)
      const size = max - min + 1
      const length = Math.floor((to + size - from) / Number(step)) + 1
      return Array.from({ length }, (_, index) => min + ((from - min + index * Number(step)) % size))
    }
    if (whole) return parse(whole)
  } catch {
    // cron-parser's messages do not name the field, so throw our own error below.
  }
  throw new InvalidValue(`${quote(item)} is not ${words}, nor a range of them`)
}

function yearsOf(item: string): number[] {
  const [whole, start, end, step] = /^(?:\*|(\d{4})(?:-(\d{4}))?)(?:\/([1-9]\d?))?$/.exec(item) ?? []
  const [from, to] = [Number(start ?? YEARS.min), Number(end ?? (step ? YEARS.max : (start ?? YEARS.max)))]
  if (!whole || from < YEARS.min || from > to || to > YEARS.max) {
    throw new InvalidValue(`${quote(item)} is not a year (${YEARS.min}-${YEARS.max}), nor a rising range of them`)
  }
  return Array.from(
    { length: Math.floor((to - from) / Number(step ?? 1)) + 1 },
    (_, index) => from + index * Number(step ?? 1),
  )
}

function dayOfMonthRule(item: string): DayRule {
  const [special, last, before = 0, number, workday] =
    /^(?:(l)(?:-([12]?\d|30))?|([1-9]|[12]\d|3[01])(?=w))(w)?$/.exec(item) ?? []
  if (!special) {
    const dates = expand('dayOfMonth', item === '?' ? '*' : item)
    return ({ date }) => dates.includes(date)
  }
  return ({ date, weekday, monthLength }) => {
    const wanted = last ? monthLength - Number(before) : Number(number)
    if (!workday || wanted < 1 || wanted > monthLength) return date === wanted
    return date === nearestWorkday(wanted, (weekday + wanted - date + 35) % 7, monthLength)
  }
}

/** The nearest day from Monday to Friday, without leaving the month. */
function nearestWorkday(date: number, weekday: number, monthLength: number): number {
  if (weekday === 6) return date === 1 ? 3 : date - 1
  if (weekday === 0) return date === monthLength ? date - 2 : date + 1
  return date
}

function dayOfWeekRule(item: string): DayRule {
  const [, days = item, last, nth] = /^(\d|[a-z]{3})(?:(l)|#([1-5]))$/.exec(item) ?? []
  // Alone, L is the last day of Quartz's week.
  const weekdays = expand('dayOfWeek', days === '?' ? '*' : days === 'l' ? 'sat' : days).map((weekday) => weekday % 7)
  return ({ date, weekday, monthLength }) =>
    weekdays.includes(weekday) &&
    (last === undefined || date + 7 > monthLength) &&
    (nth === undefined || Math.ceil(date / 7) === Number(nth))
}
