import { DAY_MS, SECOND_MS } from '../../model/time/duration'
import { InvalidValue, quote } from '../../support/invalid-value'

export type DateOrder = 'dmy' | 'mdy'

/** Spreadsheets count days from here. */
const SERIAL_EPOCH = Date.UTC(1899, 11, 30)
const SERIAL = /^[3-9]\d{4}([.,]\d+)?$/
const YEAR_LAST = /^(\d\d?)([/.-])(\d\d?)\2(\d{4}|\d\d)(?!\d)(.*)$/
const SHORT_YEAR = /^(\d\d?-[a-z]{3}-)(\d\d)(?!\d)/i

/**
 * Rewrites dates that only spreadsheets produce, such as `46388` or `25/12/2027`, into a form that `parseTime` reads.
 * Other text is left unchanged.
 */
export class SpreadsheetDates {
  /** The order that the file's earlier dates have implied. */
  private inferredOrder: DateOrder | undefined

  constructor(private readonly order: DateOrder | undefined) {}

  normalize(written: string): string {
    if (SERIAL.test(written)) {
      const seconds = Math.round((Number(written.replace(',', '.')) * DAY_MS) / SECOND_MS)
      return new Date(SERIAL_EPOCH + seconds * SECOND_MS).toISOString().slice(0, -1)
    }
    const [, first, separator, second, year = '', rest] = YEAR_LAST.exec(written) ?? []
    if (!first) return written.replace(SHORT_YEAR, (_, start: string, year: string) => `${start}20${year}`)
    // With a two-digit year, as in 01/02/03, the year could also come first, so the order is not guessed.
    const order =
      this.order ?? (year.length === 4 ? this.orderOf(Number(first), Number(second), separator === '.') : undefined)
    if (!order) {
      throw new InvalidValue(`${quote(written)} could be read in more than one way: give --date-order dmy or mdy`)
    }
    const [day, month] = order === 'dmy' ? [first, second] : [second, first]
    return `${year.padStart(4, '20')}-${month}-${day}${rest}`
  }

  /**
   * Infers the order from one date, if possible. A date with dots is always day-first: no country writes MM.DD.YYYY.
   */
  private orderOf(first: number, second: number, isDotted: boolean): DateOrder | undefined {
    if (first === second) return 'dmy'
    const order = isDotted || first > 12 ? 'dmy' : second > 12 ? 'mdy' : undefined
    this.inferredOrder ??= order
    return this.inferredOrder === order ? order : undefined
  }
}
