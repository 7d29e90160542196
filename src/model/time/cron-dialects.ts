import { InvalidValue, quote } from '../../support/invalid-value'

// Cron as Vixie, Quartz, AWS, Jenkins and Kubernetes write it, brought to one form.

export interface CronText {
  /** Second, minute, hour, day of the month, month, day of the week (Sunday is 0) and year, in lower case. */
  fields: string[]
  /** From `CRON_TZ=` before the fields, or a zone's name after them. */
  zone: string | null
}

const EXPRESSION_LENGTH_MAX = 500
const WEEKDAYS = ['sun', 'mon', 'tue', 'wed', 'thu', 'fri', 'sat']
/** A day's number, and not a step or the 2 of `#2`. */
const WEEKDAY_NUMBER = /(?<![/#\d])\d+/g

const LEADING_ZONE = /^\s*(?:CRON_)?TZ=(\S+)/i
/** A zone after the fields, such as `Europe/Paris`, `UTC` or `CET`. `MON/2` does not match, because of its digit. */
const TRAILING_ZONE = /\s([a-z]{2,}(?:\/[a-z][\w+-]*)+|utc|(?!sat|oct)[a-z]{2,3}t)\s*$/i

const MACROS = new Map([
  ['@yearly', '0 0 1 1 *'],
  ['@annually', '0 0 1 1 *'],
  ['@monthly', '0 0 1 * *'],
  ['@weekly', '0 0 * * 0'],
  ['@daily', '0 0 * * *'],
  ['@midnight', '0 0 * * *'],
  ['@hourly', '0 * * * *'],
])

/** The zone that an expression names. It checks nothing, and so is cheap. */
export function zoneInCron(expression: string): string | null {
  return (LEADING_ZONE.exec(expression) ?? TRAILING_ZONE.exec(expression))?.[1] ?? null
}

export function readCronText(expression: string): CronText {
  const refuse = (cause: string): InvalidValue => new InvalidValue(`${quote(expression)} ${cause}`)
  if (expression.length > EXPRESSION_LENGTH_MAX) throw refuse(`is longer than ${EXPRESSION_LENGTH_MAX} characters`)
  const [prefix = '', leadingZone] = LEADING_ZONE.exec(expression) ?? []
  const [suffix = '', trailingZone] = TRAILING_ZONE.exec(expression.slice(prefix.length)) ?? []
  if (leadingZone && trailingZone && leadingZone !== trailingZone) throw refuse('names two zones: give only one')
  const zone = leadingZone ?? trailingZone ?? null
  const text = expression
    .slice(prefix.length, expression.length - suffix.length)
    .trim()
    .toLowerCase()
  if (text === '') throw refuse('is empty')
  const interval = /^(?:@every\b|rate\s*\()\s*([^)]*)/.exec(text)?.[1]
  if (interval !== undefined) {
    throw refuse(`is an interval, not a cron expression: give every ${quote(interval)} instead`)
  }
  if (text.startsWith('@') && !MACROS.has(text)) throw refuse(`is not one of ${[...MACROS.keys()].join(', ')}`)

  const aws = /^cron\s*\((.*)\)$/s.exec(text)?.[1]
  const fields = (aws ?? MACROS.get(text) ?? text).trim().split(/\s+/)
  return { zone, fields: aws === undefined ? fromPlain(fields, refuse) : fromAws(fields, refuse) }
}

function fromAws(fields: string[], refuse: (cause: string) => InvalidValue): string[] {
  if (fields.length !== 6) throw refuse(`has ${fields.length} fields: cron(...) has six, and ends in a year`)
  return ['0', ...fields.with(4, namedFromOne(fields[4]!, refuse))]
}

function fromPlain(fields: string[], refuse: (cause: string) => InvalidValue): string[] {
  if (fields.length === 5) return ['0', ...fields, '*']
  if (fields.length === 6) {
    if (fields[2] !== '?' && fields[4] !== '?' && !/\d{4}/.test(fields[5]!)) return [...fields, '*']
    const wrapped = `cron(${fields.join(' ').toUpperCase()})`
    throw refuse(`looks like an AWS expression, but here six fields start with seconds: write it as "${wrapped}"`)
  }
  if (fields.length !== 7) {
    throw refuse(`has ${fields.length} fields: cron has five, six with seconds first, or seven with a year`)
  }
  if (fields[5]!.search(WEEKDAY_NUMBER) < 0) return fields
  const named = namedFromOne(fields[5]!.replace(/^0/, '1'), refuse).toUpperCase()
  throw refuse(
    `numbers its weekdays, which Quartz counts from 1 and others from 0: write them by name, as in "${named}"`,
  )
}

/** AWS and Quartz count from Sunday = 1. */
function namedFromOne(weekdays: string, refuse: (cause: string) => InvalidValue): string {
  return weekdays.replace(WEEKDAY_NUMBER, (number) => {
    const name = WEEKDAYS[Number(number) - 1]
    if (name) return name
    throw refuse(`has the weekday ${number}, where they go from 1 for Sunday to 7: write them by name`)
  })
}
