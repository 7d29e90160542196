import { CLOSING_QUOTES, endsClause, tokensOf, VALUE, WORDS } from './tokens'

/** One token, or a test that takes one token or any number of them. */
type Part = string | { takes: (token: string) => boolean; repeats: boolean }

const isValue = (token: string): boolean => token === VALUE || /\d/.test(token)
const isInClause = (token: string): boolean => !endsClause(token)
const VALUE_PARTS: Part[] = [
  { takes: isValue, repeats: false },
  // A value can be written with or without the mark that ends it.
  { takes: (token) => token === ':' || token === '.', repeats: true },
]
const WORDS_PARTS: Part[] = [
  { takes: isInClause, repeats: false },
  { takes: isInClause, repeats: true },
]
/** Any two of the tests that take the same token also both take one of these. */
const WITNESSES = [VALUE, '.', ':']

/** Text with blanks, such as `customer ‹…› owes …`, which shapes fit or do not. */
export class Template {
  /** The length of the text apart from its blanks. */
  readonly fixedLength: number
  private readonly parts: Part[]
  /** The texts between the blanks. */
  private readonly pieces: string[]

  constructor(readonly text: string) {
    this.pieces = text.split(/‹…›|…/)
    this.fixedLength = this.pieces.join('').length
    this.parts = tokensOf(text).flatMap((token, index, tokens): Part | Part[] => {
      if (token !== VALUE) return token === WORDS ? WORDS_PARTS : token
      const quote = CLOSING_QUOTES.get(tokens[index - 1])
      return quote && quote === tokens[index + 1] ? { takes: (other) => other !== quote, repeats: true } : VALUE_PARTS
    })
  }

  get hasBlanks(): boolean {
    return this.pieces.length > 1
  }

  fits(shape: string): boolean {
    if (shape === this.text) return true
    const { pieces } = this
    const hasPieces =
      shape.startsWith(pieces[0]!) && shape.endsWith(pieces.at(-1)!) && pieces.every((piece) => shape.includes(piece))
    return this.hasBlanks && hasPieces && haveCommonText(this.parts, tokensOf(shape))
  }

  /** Whether any error, seen yet or not, could fit both. */
  overlaps(other: Template): boolean {
    const [start, otherStart] = [this.pieces[0]!, other.pieces[0]!]
    const [end, otherEnd] = [this.pieces.at(-1)!, other.pieces.at(-1)!]
    return (
      (start.startsWith(otherStart) || otherStart.startsWith(start)) &&
      (end.endsWith(otherEnd) || otherEnd.endsWith(end)) &&
      haveCommonText(this.parts, other.parts)
    )
  }
}

/** Walks both at once. Each pair of places is visited once, so no template can make it backtrack as a regex would. */
function haveCommonText(left: readonly Part[], right: readonly Part[]): boolean {
  const width = right.length + 1
  const reached = new Set([0])
  for (const place of reached) {
    const [leftPart, rightPart] = [left[Math.floor(place / width)], right[place % width]]
    if (leftPart === undefined && rightPart === undefined) return true
    if (repeats(leftPart)) reached.add(place + width)
    if (repeats(rightPart)) reached.add(place + 1)
    if (leftPart !== undefined && rightPart !== undefined && takeSameToken(leftPart, rightPart)) {
      reached.add(place + (repeats(leftPart) ? 0 : width) + (repeats(rightPart) ? 0 : 1))
    }
  }
  return false
}

function repeats(part: Part | undefined): boolean {
  return typeof part === 'object' && part.repeats
}

function takeSameToken(left: Part, right: Part): boolean {
  if (typeof left === 'string') return typeof right === 'string' ? left === right : right.takes(left)
  if (typeof right === 'string') return left.takes(right)
  return WITNESSES.some((token) => left.takes(token) && right.takes(token))
}
