// An error's shape is what one error alone can tell: its text with no stack frames, and with `…` for each number and id.

import { linesWithoutFrames } from './stack-frames'
import { LINE_END, tokensOf, VALUE, WORD } from './tokens'

const TOKENS_MAX = 240
const SHAPE_BYTES_MAX = 1200
/** A random id can happen to have no digit. No name has capitals like these, or is this long. */
const RANDOM_ID = /^([a-z]+_(?=[a-zA-Z]{12,}$)(?=.*[a-z])([a-z]*[A-Z]){3}[a-zA-Z]*|[\w-]{80,})$/

/** Control characters, and those that have a meaning in a pattern. */
const RESERVED = /[\p{Cc}‹›≠⏎]/gu
/** How much of the text before a number can hold its label. */
const LABEL_LENGTH_MAX = 24
/** "error 1062" has a code, but "Error: " can be followed by anything. */
const CODE_LABEL =
  /((sqlstate|(\b|_|status|error|exit|response)code|status|errno|http(\/[\d.]+)?|signal|exited with)\\?["']?[ :=#([>-]{1,3}["']?|error[ #]|"error": ?"?)$/i
const LABELLED_CODE = /^\w*(sqlstate|code|status|errno|http|signal|error):\w{1,5}$/i
const CODE = /^\w{1,5}$/
/** The codes of Oracle, MongoDB, Prisma and SMTP, and names such as S3. */
const WELL_KNOWN_CODE = /^(ORA-\d{5}|E\d{5}|P\d{4}|[45]\.[0-7]\.\d{1,2}|[A-Z]{1,2}\d)$/
/** The usual failures of HTTP and SMTP. Only the other errors can tell whether such a number is a status or an id. */
const LIKELY_STATUS = /^(4(0[0-589]|1[0235]|2[1239]|5[0-2]|99)|5(0[0-47]|2[0-69]|3[05]|5[0-4]))$/
/** Hosts vary, but these ports tell a database's outage from a cache's or a mail server's. */
const SERVICE_PORT =
  /^(?:[a-z][\w.-]*|[\d.]{7,})(:(25|53|80|443|465|587|1433|1521|3306|5432|5672|6379|9092|9200|11211|27017))$/i
const UNIT = /^ ?(%|(ms|s|[kmg]i?b|bytes|(milli)?sec(ond)?s?|min(ute)?s?|rows|times|attempts)\b)/i

/** "order 42017 got HTTP 503 after 250 ms" becomes "order … got HTTP 503 after … ms". */
export function shapeOf(error: string): string {
  const text = linesWithoutFrames(error)
    .map((line) => line.replace(RESERVED, ' '))
    .join(` ${LINE_END} `)
  const blanked = text.replace(WORD, (word, at: number) =>
    isValue(word, text, at) ? VALUE + (SERVICE_PORT.exec(word)?.[1] ?? '') : word,
  )
  return shorten(tidy(blanked).toWellFormed()) || VALUE
}

/** Spacing does not count, and neither does the length of a list of values. */
export function tidy(text: string): string {
  return text
    .replace(/\s{2,}|[^\S ]/g, ' ')
    .replace(/…(, ?…)+/g, VALUE)
    .trim()
}

export function isLikelyStatus(word: string): boolean {
  return LIKELY_STATUS.test(word)
}

export function endsWithCodeLabel(text: string): boolean {
  return CODE_LABEL.test(text.slice(-LABEL_LENGTH_MAX))
}

function isValue(word: string, text: string, at: number): boolean {
  if (!/[\d@]/.test(word)) return RANDOM_ID.test(word)
  const isCode =
    isLikelyStatus(word) ||
    WELL_KNOWN_CODE.test(word) ||
    LABELLED_CODE.test(word) ||
    (CODE.test(word) && endsWithCodeLabel(text.slice(0, at)))
  return !isCode || UNIT.test(text.slice(at + word.length))
}

/** Keeps both ends, since a wrapped error ends with its cause. Counting tokens cuts like errors at the same place. */
function shorten(shape: string): string {
  if (shape.length <= TOKENS_MAX) return shape
  const tokens = tokensOf(shape)
  let short = shape
  if (tokens.length <= TOKENS_MAX && Buffer.byteLength(short) <= SHAPE_BYTES_MAX) return short
  for (let kept = Math.min(TOKENS_MAX, tokens.length) >> 1; kept > 0; kept >>= 1) {
    short = tidy(`${tokens.slice(0, kept).join('')} ${VALUE} ${tokens.slice(-kept).join('')}`)
    if (Buffer.byteLength(short) <= SHAPE_BYTES_MAX) return short
  }
  return `${shape.slice(0, TOKENS_MAX).toWellFormed()}${VALUE}`
}
