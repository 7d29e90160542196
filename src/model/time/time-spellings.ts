// The ways in which languages and databases print a time. Only those that cannot be misread are here.

/** A time as it was written. Whatever was left out is undefined. */
export type WrittenTime = Partial<
  Record<'year' | 'month' | 'day' | 'hour' | 'minute' | 'second' | 'fraction' | 'half' | 'zone', string>
>

const MONTHS = 'january february march april may june july august september october november december'.split(' ')

const WEEKDAY = '(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?'
const DAY = String.raw`(?<day>\d\d?)`
const MONTH_NAME = String.raw`(?<month>[a-z]{3,9})\.?`
const YEAR = String.raw`(?<year>\d{4})`
const FRACTION = String.raw`(?:[.,](?<fraction>\d{1,12}))?`
const CLOCK = String.raw`(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d)${FRACTION})?(?: ?(?<half>[ap])m)?`
const ZONE = String.raw`(?: ?(?<zone>[a-z+[-].*))?`
const THEN_CLOCK = `(?:(?:t|,? (?:at )?)${CLOCK}${ZONE})?`

const SPELLINGS = [
  // 2027-01-01T09:00:00Z and 2027/1/1 9:00
  String.raw`${YEAR}[-/.](?<month>\d\d?)[-/.]${DAY}${THEN_CLOCK}`,
  // 20270101T090000Z
  String.raw`${YEAR}(?<month>\d\d)(?<day>\d\d)t(?<hour>\d\d)(?<minute>\d\d)(?:(?<second>\d\d)${FRACTION})?${ZONE}`,
  // Fri, 01 Jan 2027 09:00:00 GMT
  `${WEEKDAY}${DAY}[ -]${MONTH_NAME}[ -]${YEAR}${THEN_CLOCK}`,
  // Fri Jan 01 2027 10:00:00 GMT+0100
  `${WEEKDAY}${MONTH_NAME} ${DAY},? ${YEAR}${THEN_CLOCK}`,
  // Fri Jan 1 09:00:00 UTC 2027
  `${WEEKDAY}${MONTH_NAME} ${DAY} ${CLOCK}(?: (?<zone>[^ ]+))? ${YEAR}`,
  // Fri Jan 1 10:00:00 2027 +0100
  `${WEEKDAY}${MONTH_NAME} ${DAY} ${CLOCK} ${YEAR}${ZONE}`,
].map((source) => new RegExp(`^${source}$`, 'i'))

export function readSpelling(text: string): WrittenTime | null {
  for (const spelling of SPELLINGS) {
    const written: WrittenTime | undefined = spelling.exec(text)?.groups
    if (!written) continue
    const month = written.month!.toLowerCase()
    if (month < 'a') return written
    const index = MONTHS.findIndex((name) => name.startsWith(month))
    if (index >= 0) return { ...written, month: String(index + 1) }
  }
  return null
}

/** An offset, with the names that Go, Java, JavaScript and Rails put around it. */
const OFFSET = /^(?:[a-z]{1,5} ?)?([+-])(\d\d?)(?::?(\d\d)(?::00)?)?(?: ?\[.+\]| \(.+\)| [a-z\d+-]{1,6}(?: m=\S+)?)?$/i
const UTC = /^(?:z|ut|utc|gmt)(?:\[.+\])?$/i

/** Null if the zone is a name with no offset, such as `CET`. */
export function readOffset(zone: string): { sign: number; hours: number; minutes: number } | null {
  if (UTC.test(zone)) return { sign: 1, hours: 0, minutes: 0 }
  const [, sign, hours, minutes = 0] = OFFSET.exec(zone) ?? []
  return sign ? { sign: sign === '-' ? -1 : 1, hours: Number(hours), minutes: Number(minutes) } : null
}
