import { InvalidValue, quote } from '../../support/invalid-value'

export const SECOND_MS = 1000
export const MINUTE_MS = 60 * SECOND_MS
export const HOUR_MS = 60 * MINUTE_MS
export const DAY_MS = 24 * HOUR_MS

const DURATION_MAX_MS = 100 * 365 * DAY_MS
const TEXT_LENGTH_MAX = 100

const UNITS: [names: string, unitMs: number][] = [
  ['ns nanosecond nanoseconds', 1e-6],
  ['us µs μs microsecond microseconds', 1e-3],
  ['ms msec msecs milli millis millisecond milliseconds', 1],
  ['s sec secs second seconds', SECOND_MS],
  ['m min mins minute minutes', MINUTE_MS],
  ['h hr hrs hour hours', HOUR_MS],
  ['d day days', DAY_MS],
  ['w wk wks week weeks', 7 * DAY_MS],
]
const UNIT_MS = new Map(UNITS.flatMap(([names, unitMs]) => names.split(' ').map((name) => [name, unitMs] as const)))

const AMOUNT = String.raw`(\d+(?:\.\d+)?|\.\d+)`
const ISO_DURATION = new RegExp(
  `^p(?=.)(?:0y)?(?:0m)?(?:${AMOUNT}w)?(?:${AMOUNT}d)?(?:t(?=.)(?:${AMOUNT}h)?(?:${AMOUNT}m)?(?:${AMOUNT}s)?)?$`,
)
const PART_UNITS_MS = [SECOND_MS, MINUTE_MS, HOUR_MS, DAY_MS, 7 * DAY_MS]
const TERM = new RegExp(String.raw`${AMOUNT}\s*([a-zµμ]+)[\s,]*(?:and )?`, 'gy')
/** `2 days, 1:30:00` from Python and PostgreSQL, `2.01:30:00` from .NET, `+02 01:30:00` from SQL. */
const CLOCK = /^(?:\+?(\d+)(?: days?,? |[. ]))?(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)$/
/** PostgreSQL's verbose interval styles begin with `@` or `0 years 0 mons`. */
const EMPTY_START = /^(?:@ )?(?:0 years )?(?:0 mons )?/
const CALENDAR_UNIT = /^p[^t]*[1-9]\d*[ym]|[1-9]\d*\s*(y|yrs?|years?|mo|mons?|months?)(?![a-z])/

/** Reads `250ms`, `1h30m`, `2 days`, `1:30:00` or `PT5M` as milliseconds. A day is always 24 hours. */
export function parseDuration(value: unknown): number {
  const written = typeof value === 'string' && value.length <= TEXT_LENGTH_MAX ? value : ''
  const text = written.trim().toLowerCase().replace(EMPTY_START, '')
  if (Number.isFinite(value) || /^\d+(\.\d+)?$/.test(text)) {
    throw new InvalidValue(`${quote(value)} has no unit: write it like "${Number(value)}s" or "${Number(value)}ms"`)
  }
  if (text.startsWith('-')) throw new InvalidValue(`${quote(value)} is negative`)
  if (/^\s*[\d.]+ ?M(\s*$|\s*[\d.]+ ?[dDwWhH])/.test(written)) {
    throw new InvalidValue(
      `${quote(value)} could mean minutes or months: write "m" for minutes, or use days; every also takes "1 month"`,
    )
  }
  if (/^\d+:\d\d$/.test(text)) {
    throw new InvalidValue(`${quote(value)} could be hours or minutes: write it like "1h30m" or "1:30:00"`)
  }
  if (CALENDAR_UNIT.test(text)) {
    throw new InvalidValue(`${quote(value)} counts months or years, which vary in length: use days`)
  }
  const durationMs = sumTerms(text) ?? sumParts(ISO_DURATION.exec(text.replace(',', '.'))) ?? sumParts(CLOCK.exec(text))
  if (durationMs === null) {
    throw new InvalidValue(`${quote(value)} is not a duration: write it like "250ms", "1h30m", "2 days" or "PT5M"`)
  }
  if (durationMs > DURATION_MAX_MS) throw new InvalidValue(`${quote(value)} is longer than 100 years`)
  return Math.round(durationMs)
}

/** Whether a valid duration is written in whole days or weeks, as `1d`, `2 weeks` and `P3D` are, and `24h` is not. */
export function namesDays(value: unknown): boolean {
  return typeof value === 'string' && /[1-9][\d.]*\s*[dw]/i.test(value) && parseDuration(value) % DAY_MS === 0
}

/** Adds up the groups of a match. The last group is seconds, the one before it minutes, and so on. */
function sumParts(match: RegExpExecArray | null): number | null {
  const amounts: (string | undefined)[] | undefined = match?.slice(1).reverse()
  return amounts?.reduce((sum, amount, index) => sum + PART_UNITS_MS[index]! * Number(amount ?? 0), 0) ?? null
}

function sumTerms(text: string): number | null {
  let totalMs = 0
  let consumed = 0
  for (const [term, amount, unit = ''] of text.matchAll(TERM)) {
    const unitMs = UNIT_MS.get(unit)
    if (unitMs === undefined) return null
    totalMs += Number(amount) * unitMs
    consumed += term.length
  }
  return consumed > 0 && consumed === text.length ? totalMs : null
}

/** The short spelling that `parseDuration` reads back: 5400000 is `1h30m`. */
export function formatDuration(durationMs: number): string {
  let text = ''
  let restMs = durationMs
  for (const [unit, unitMs] of Object.entries({ d: DAY_MS, h: HOUR_MS, m: MINUTE_MS, s: SECOND_MS, ms: 1 })) {
    if (restMs >= unitMs) text += `${Math.floor(restMs / unitMs)}${unit}`
    restMs %= unitMs
  }
  return text || '0s'
}

/** The duration in its two largest units, such as `1h30m`, for messages. */
export function roughDuration(durationMs: number): string {
  const rounded = durationMs < SECOND_MS ? Math.round(durationMs) : Math.round(durationMs / SECOND_MS) * SECOND_MS
  return formatDuration(rounded)
    .match(/\d+\D+/g)!
    .slice(0, 2)
    .join('')
}
