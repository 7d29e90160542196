// The fixed patterns of format 2. A redrive that was stored in that format selects its runs by them.

const PATTERN_LENGTH_MAX = 200
const BLANK = '…'

/** Quoted text, or else a word. An apostrophe inside a word begins no quote. */
const TOKEN = /(?<!\w)(?:"[^"]*"|'[^']*'|`[^`]*`|“[^”]*”)|[\w@.:-]+/g
/** A token after one of these words is an error code, so it is kept. */
const CODE_LABEL = String.raw`(?:sqlstate|code|status|errno|http|signal|exited with)`
/** "error 1062" and `"error":"busy"` have a code, but "Error: " can be followed by anything. */
const AFTER_CODE_LABEL = new RegExp(String.raw`(${CODE_LABEL}["']?[ :=#([]{1,3}|error[ #]|"error": ?)$`, 'i')
const LABELLED_CODE = new RegExp(String.raw`^\w*(${CODE_LABEL}|error):\w{1,5}[.:]?$`, 'i')
const CODE = /^(\w{1,5}[.:]?|["'][a-z_]{1,40}["'])$/i
/** An HTTP status that is a failure, the codes of Oracle, MongoDB and Prisma, and names such as S3. */
const WELL_KNOWN_CODE = /^([45]\d\d|ORA-\d{5}|E\d{5}|P\d{4}|[A-Z]{1,2}\d)[.:]?$/
const UNIT = /^ ?(%|(ms|s|[kmg]i?b|bytes|(milli)?sec(ond)?s?|min(ute)?s?|rows|times|attempts)\b)/i

/** How a stored filter of format 2 names errors. */
export interface Format2Patterns {
  pattern?: string
  group?: string
}

export function fitsFormat2Patterns({ pattern, group }: Format2Patterns, error: string): boolean {
  const own = format2Pattern(error)
  return (group ?? own) === own && ((pattern ?? own) === own || pattern === format1Pattern(error))
}

/** "order 42017 got 503 after 250 ms" becomes "order … got 503 after … ms". */
function format2Pattern(error: string): string {
  const line = firstLine(error)
  const blanked = line.replace(TOKEN, (token, at: number) => {
    const isQuoted = !/^[\w@.:-]/.test(token)
    if (!isQuoted && !/[\d@]/.test(token)) return token
    const isCode =
      WELL_KNOWN_CODE.test(token) ||
      LABELLED_CODE.test(token) ||
      (CODE.test(token) && AFTER_CODE_LABEL.test(line.slice(0, at)))
    // In an error that is JSON, the names are what stays the same.
    const isName =
      isQuoted && /^":[\s"\d[{]/.test(line.slice(at + token.length - 1)) && /[{,]\s*$/.test(line.slice(0, at))
    if (isName || (isCode && !UNIT.test(line.slice(at + token.length)))) return token
    return isQuoted ? token[0] + BLANK + token.at(-1)! : BLANK
  })
  return tidy(blanked)
}

/** It keeps all short numbers and all quoted text. */
function format1Pattern(error: string): string {
  const blank = (word: string): string => (/[\d@]/.test(word) && !/^\d{1,3}[.:]?$/.test(word) ? BLANK : word)
  return tidy(firstLine(error).replace(/[\w@.:-]+/g, blank))
}

function firstLine(error: string): string {
  return error
    .trimStart()
    .slice(0, 2 * PATTERN_LENGTH_MAX)
    .split('\n', 1)[0]!
}

function tidy(pattern: string): string {
  return (
    pattern
      .replace(/\p{Cc}/gu, ' ')
      .slice(0, PATTERN_LENGTH_MAX)
      .trim()
      .toWellFormed() || BLANK
  )
}
