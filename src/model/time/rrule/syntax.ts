// An RFC 5545 repeat rule as calendar programs write it: the rule, with any DTSTART and EXDATE lines.
import { InvalidValue, quote } from '../../../support/invalid-value'
import { suggest } from '../../field-readers'
import { LIMITS } from '../../limits'

const FREQUENCIES = ['SECONDLY', 'MINUTELY', 'HOURLY', 'DAILY', 'WEEKLY', 'MONTHLY', 'YEARLY'] as const
export type Frequency = (typeof FREQUENCIES)[number]

/** In the order of `Date.getUTCDay`. */
const WEEKDAYS = ['SU', 'MO', 'TU', 'WE', 'TH', 'FR', 'SA']

/** The parts that list numbers. A negative number counts from the end. */
const RANGES = {
  BYSECOND: [0, 59],
  BYMINUTE: [0, 59],
  BYHOUR: [0, 23],
  BYMONTHDAY: [-31, 31],
  BYYEARDAY: [-366, 366],
  BYWEEKNO: [-53, 53],
  BYMONTH: [1, 12],
  BYSETPOS: [-366, 366],
} as const
const PART_NAMES = ['FREQ', 'INTERVAL', 'COUNT', 'UNTIL', 'WKST', 'BYDAY', ...Object.keys(RANGES)]

/** Lists are sorted. */
export interface RuleParts extends Partial<Record<keyof typeof RANGES, number[]>> {
  FREQ: Frequency
  INTERVAL: number
  COUNT?: number
  UNTIL?: RuleTime
  WKST: number
  /** `nth` is 0 for every such weekday. */
  BYDAY?: { weekday: number; nth: number }[]
}

export interface RuleTime {
  wall: number
  /** Null for a time that is in whatever zone the job has. */
  zone: string | null
  isDate: boolean
}

export interface RuleText {
  /** The rule alone, in capitals. */
  rule: string
  parts: RuleParts
  start: RuleTime | null
  exceptions: RuleTime[]
}

/** A file's lines may have been joined by spaces, as YAML does, or by the two characters of a `\\n` typed in a shell. */
const LINE_START = /(?<![;:\s])\s+(?=(?:DTSTART|RRULE|EXDATE)[:;]|FREQ=)|\n(?=[a-z-]+[:;])|(?<=;)\s+(?=DTSTART|EXDATE)/i
const TIME = /^(\d{4})-?(\d\d)-?(\d\d)(?:T(\d\d):?(\d\d):?(\d\d)(Z)?)?$/i

export function readRuleText(text: string): RuleText {
  if (text.length > LIMITS.rruleLength) throw new InvalidValue(`is longer than ${LIMITS.rruleLength} characters`)
  const [rules, starts, exceptions]: [string[], RuleTime[], RuleTime[]] = [[], [], []]
  for (const folded of text
    .replace(/(\\r)?\\n/g, '\n')
    .trim()
    .split(LINE_START)) {
    const line = folded.replace(/\r?\n[ \t]*/g, '').trim()
    const [, name = 'RRULE', parameters = '', value = line] =
      /^([a-z-]+)((?:;(?:"[^"]*"|[^:"])*)?):(.*)$/is.exec(line) ?? []
    const zone = /;TZID=(?:"([^"]*)"|([^;]*))/i.exec(parameters)?.slice(1).find(Boolean) ?? null
    const kind = name.toUpperCase()
    if (kind === 'RRULE') rules.push(value.toUpperCase().replace(/\s/g, ''))
    else if (kind === 'DTSTART') starts.push(readRuleTime(kind, value, zone))
    else if (kind === 'EXDATE') exceptions.push(...value.split(',').map((time) => readRuleTime(kind, time, zone)))
    else throw new InvalidValue(`has a line ${quote(name)}: give only an event's RRULE, DTSTART and EXDATE lines`)
  }
  if (rules.length !== 1) {
    throw new InvalidValue(`has ${rules.length} RRULE lines: give one, like "FREQ=WEEKLY;BYDAY=TU"`)
  }
  if (starts.length > 1) throw new InvalidValue('has two DTSTART lines')
  const rule = rules[0]!.split(';').filter((part) => part !== '' && !part.startsWith('X-'))
  return { rule: rule.join(';'), parts: readParts(rule), start: starts[0] ?? null, exceptions }
}

function readRuleTime(name: string, text: string, zone: string | null): RuleTime {
  const [, year, month, day, hour, minute = '00', second = '00', utc] = TIME.exec(text.trim()) ?? []
  const iso = `${year}-${month}-${day}T${hour ?? '00'}:${minute}:${second}.000Z`
  const wall = Date.parse(iso)
  // Date rolls 30 February over into March.
  if (Number.isNaN(wall) || new Date(wall).toISOString() !== iso) {
    throw new InvalidValue(`${name} has ${quote(text)}: expected a time like 20270105T090000, or a date like 20270105`)
  }
  return { wall, zone: utc ? 'UTC' : zone, isDate: hour === undefined }
}

function readParts(rule: readonly string[]): RuleParts {
  const given: Record<string, unknown> = {}
  for (const part of rule) {
    const [, name = '', value = ''] = /^([^=]*)=?(.*)$/.exec(part)!
    if (name in given) throw new InvalidValue(`has ${name} twice`)
    given[name] = readPart(name, value)
  }
  if (!given.FREQ) throw new InvalidValue('has no FREQ: write it like "FREQ=WEEKLY;BYDAY=TU"')
  const parts = { INTERVAL: 1, WKST: WEEKDAYS.indexOf('MO'), ...given } as RuleParts
  const { FREQ, COUNT, UNTIL, BYDAY, BYWEEKNO } = parts
  if (COUNT && UNTIL) throw new InvalidValue('has both COUNT and UNTIL: give only one')
  if (BYWEEKNO && FREQ !== 'YEARLY') throw new InvalidValue('has BYWEEKNO, which needs FREQ=YEARLY')
  if (BYDAY?.some(({ nth }) => nth !== 0) && FREQ !== 'MONTHLY' && FREQ !== 'YEARLY') {
    throw new InvalidValue(
      'has a number in BYDAY, which needs FREQ=MONTHLY or YEARLY. For every other week, use INTERVAL=2',
    )
  }
  return parts
}

function readPart(name: string, value: string): unknown {
  const refuse = (wanted: string): never => {
    throw new InvalidValue(`${name} has ${quote(value)}: expected ${wanted}`)
  }
  const numberOf = (text: string, min: number, max: number): number => {
    const number = /^[+-]?\d+$/.test(text) ? Number(text) : NaN
    const isValid = number >= min && number <= max && (number !== 0 || min === 0)
    return isValid ? number : refuse(min < 0 ? `1 to ${max}, or -1 to ${min}` : `${min} to ${max}`)
  }
  const weekdayOf = (text: string): number =>
    WEEKDAYS.includes(text) ? WEEKDAYS.indexOf(text) : refuse('weekdays like MO, or 2TU for the second Tuesday')
  const items = [...new Set(value.split(','))]
  switch (name) {
    case 'FREQ':
      return FREQUENCIES.find((frequency) => frequency === value) ?? refuse(FREQUENCIES.join(', '))
    case 'INTERVAL':
      return numberOf(value, 1, 1_000_000)
    case 'COUNT':
      return numberOf(value, 1, LIMITS.rruleCount)
    case 'UNTIL':
      return readRuleTime(name, value, null)
    case 'WKST':
      return weekdayOf(value)
    case 'BYDAY':
      return items.map((item) => ({
        weekday: weekdayOf(item.slice(-2)),
        nth: item.length > 2 ? numberOf(item.slice(0, -2), -53, 53) : 0,
      }))
  }
  if (!Object.hasOwn(RANGES, name)) {
    throw new InvalidValue(`has the unknown part ${quote(name)}: ${suggest(name, PART_NAMES)}`)
  }
  const [min, max] = RANGES[name as keyof typeof RANGES]
  return [...new Set(items.map((item) => numberOf(item, min, max)))].sort((left, right) => left - right)
}
