// The tokens of shapes and patterns: a word, a blank, a space, or one mark of punctuation.

/** Stands for a number, an id or an address. Between quotes, it stands for any text. */
export const VALUE = '…'
/** Stands for any words within one clause, such as a name. */
export const WORDS = '‹…›'
/** Comes before each template that a pattern leaves out. */
export const EXCEPT = ' ≠ '
/** Where a line of the error ended. */
export const LINE_END = '⏎'

/** Marks between letters are part of a word, as in `db-1.internal`, `12:30` and `can't`. */
export const WORD = /[\p{L}\p{M}\p{N}_@]+(?:(?:[-.'’]+|:(?=\d)|(?<=\d):)[\p{L}\p{M}\p{N}_@]+)*/gu
const TOKEN = new RegExp(`${WORDS}|${WORD.source}|://|.`, 'gsu')

const CLAUSE_ENDS = new Set([...':;"<>{}|', LINE_END])

export const CLOSING_QUOTES: ReadonlyMap<string | undefined, string> = new Map([
  ['"', '"'],
  ["'", "'"],
  ['`', '`'],
  ['“', '”'],
  ['‘', '’'],
])

export function tokensOf(text: string): string[] {
  return text.match(TOKEN) ?? []
}

/** A value counts as a word. */
export function isWord(token: string): boolean {
  return /^[\p{L}\p{N}_@…]/u.test(token)
}

/** A cause is often the clause after a colon, or a field of its own in JSON or XML, so `‹…›` never reaches across these. */
export function endsClause(token: string): boolean {
  return CLAUSE_ENDS.has(token)
}
