// Finds the blank, if there is one, at a place where shapes part.

import { CLOSING_QUOTES, endsClause, isWord, LINE_END, VALUE } from '../../model/error-patterns/tokens'
import { groupBy } from '../../support/group-by'
import { isCapitalised, type Kind, kindOf, namesCause, type Sighting, varies } from './variation'

const BLANK_WORDS_MAX = 6
const PAIRED_WORDS_MIN = 8
/** Enough of the text before a blank to hold its label. */
const CONTEXT_TOKENS = 8
/** Up to `countMax` words of a blank are causes of their own, if they have `times` as many runs as any of the rest. */
const COMMON_WORDS = { countMax: 5, times: 8 }
/** The members of a JSON body whose text is a message, and so is read as any other message is. */
const MESSAGE_MEMBER = /(message|msg|error|reason|detail|description|title|type|code|status)\\?["']: ?\\?["']$/i

export interface CountedShape {
  shape: string
  count: number
}

/** The text that one shape has in place of a blank. */
interface Filling {
  from: number
  to: number
  text: string
  kind: Kind
  isQuoted: boolean
}

/** A shape, as far as it has been read. */
export interface Reading extends CountedShape {
  tokens: string[]
  at: number
  fillings: Filling[]
  /** It would fit a blank, but was kept out as a cause of its own. */
  standsOut: boolean
}

type Candidate = Filling & { reading: Reading }

/** Moves the readings that have a blank next past it. Short fillings are tried first, so a blank takes no word too many. */
export function fillBlank(readings: Reading[]): { filled: Reading[]; rest: Reading[] } {
  const filled = new Set<Reading>()
  const candidates = readings.length > 2 ? readings.map(candidatesOf) : []
  const take = ({ reading, ...filling }: Candidate): void => {
    filled.add(reading)
    fill(reading, filling)
  }
  const pairs = candidates.flatMap(([, pair]) => (pair?.kind === 'phrase' ? pair : []))
  partition(pairs, nextWordOf).filter(areFullNames).flat().forEach(take)

  const byNextWord = new Map<string, Map<Reading, Candidate>>()
  for (let length = 0; length < BLANK_WORDS_MAX; length++) {
    const grown = new Set<Map<Reading, Candidate>>()
    for (const candidate of candidates.flatMap((own) => own[length] ?? [])) {
      const key = nextWordOf(candidate)
      const alike = byNextWord.get(key) ?? new Map<Reading, Candidate>()
      if (!alike.has(candidate.reading)) grown.add(alike.set(candidate.reading, candidate))
      byNextWord.set(key, alike)
    }
    for (const alike of grown) {
      const open = [...alike.values()].filter(({ reading }) => !filled.has(reading))
      if (open.length > 2) thoseThatVary(open).forEach(take)
    }
  }
  return { filled: [...filled], rest: readings.filter((reading) => !filled.has(reading)) }
}

/** Two blanks with only a space between them are one. */
function fill(reading: Reading, filling: Filling): void {
  const last = reading.fillings.at(-1)
  reading.at = filling.to
  if (last?.to !== filling.from - 1 || reading.tokens[last.to] !== ' ') return void reading.fillings.push(filling)
  last.to = filling.to
  last.text += ` ${filling.text}`
  if (last.kind === 'name') last.kind = filling.kind
}

/** The texts that could fill a blank at the place that a reading has come to, shortest first. */
function candidatesOf(reading: Reading): Candidate[] {
  const { tokens, at: from } = reading
  const before = tokens.slice(Math.max(from - CONTEXT_TOKENS, 0), from).join('')
  const candidateOf = (to: number, place: Parameters<typeof kindOf>[2]): Candidate => {
    const own = tokens.slice(from, to)
    return { reading, from, to, text: own.join(''), kind: kindOf(own, before, place), isQuoted: place === 'quoted' }
  }
  const isMessage = MESSAGE_MEMBER.test(before)
  const quote = isWord(tokens[from - 2] ?? '') ? undefined : CLOSING_QUOTES.get(tokens[from - 1])
  if (quote && !isMessage && tokens.includes(quote, from)) {
    const to = tokens.indexOf(quote, from)
    const isMemberName = tokens[to + 1] === ':' && /[{,][ ⏎]*.$/.test(before)
    return isMemberName ? [] : [candidateOf(to, 'quoted')]
  }
  if (!isWord(tokens[from]!)) return []

  const startsClause = isMessage || /(^|[:;⏎] ?)$/.test(before)
  const candidates: Candidate[] = []
  for (let to = from + 1; to <= tokens.length && !endsClause(tokens[to - 1]!); to++) {
    if (!isWord(tokens[to - 1]!) || isInsideName(tokens, to)) continue
    const isLast = to === tokens.length || endsClause(tokens[to]!) || tokens[to + 1] === LINE_END
    // A blank alone would be the template of every short error.
    if (from === 0 && to === tokens.length) break
    if (candidates.push(candidateOf(to, startsClause && isLast ? 'clause' : 'inside')) === BLANK_WORDS_MAX) break
  }
  return candidates
}

function isInsideName(tokens: readonly string[], at: number): boolean {
  const [last, next] = [tokens[at - 1]!, tokens[at + 1]]
  return tokens[at] === ' ' && isCapitalised(last) && isCapitalised(next) && !namesCause(last) && !namesCause(next!)
}

/** The text after a filling, through the next word or the end of the clause. */
function nextWordOf({ reading: { tokens }, to }: Candidate): string {
  let end = to
  while (end < tokens.length && !isWord(tokens[end]!) && !endsClause(tokens[end]!)) end++
  return tokens.slice(to, end + 1).join('')
}

/**
 * Those of the candidates that are one blank. They are judged by their first words, so that "read Ada", "read Bob" and
 * "write Cy" count as two texts here, and the names are judged once the verb has been read.
 */
function thoseThatVary(candidates: Candidate[]): Candidate[] {
  const starts = partition(candidates, ({ reading, from, text, kind, isQuoted }) =>
    isQuoted ? text : `${kind === 'cause'} ${reading.tokens[from]}`,
  )
  const counts = starts.map(runsOf).sort((left, right) => right - left)
  const commonCount = COMMON_WORDS.times * counts[Math.min(counts.length >> 1, COMMON_WORDS.countMax)]!
  const isCause = (alike: Candidate[]): boolean => alike[0]!.kind === 'cause'
  const isCommon = (alike: Candidate[]): boolean => !isSurelyName(alike[0]!) && runsOf(alike) >= commonCount
  const values = starts.filter((alike) => !isCause(alike) && !isCommon(alike))
  const causes = starts.filter((alike) => isCause(alike) && !isCommon(alike))
  const varying = new Set([values, causes].filter((some) => varies(some.map(sightingOf))).flat(2))
  for (const candidate of varying.size > 0 ? candidates : []) candidate.reading.standsOut ||= !varying.has(candidate)
  return candidates.filter((candidate) => varying.has(candidate))
}

/** Names in lower case look like phrases, but many first words are paired freely with many second ones. */
function areFullNames(pairs: Candidate[]): boolean {
  const countOf = (textOf: (pair: Candidate) => unknown): number => new Set(pairs.map(textOf)).size
  const firstCount = countOf(({ reading, from }) => reading.tokens[from])
  const lastCount = countOf(({ reading, to }) => reading.tokens[to - 1])
  return Math.min(firstCount, lastCount) >= PAIRED_WORDS_MIN && countOf(({ text }) => text) >= 2 * lastCount
}

/** Any word has a capital at the start of a sentence. */
function isSurelyName({ kind, isQuoted, text, from, reading: { tokens } }: Candidate): boolean {
  const startsSentence = from === 0 || tokens.slice(Math.max(from - 2, 0), from).some(endsClause)
  return kind === 'name' && (isQuoted || text === VALUE || !startsSentence)
}

export function sightingOf(alike: Candidate[]): Sighting {
  // People share first names, so only whole names count as repeats.
  const textCount = isSurelyName(alike[0]!) ? new Set(alike.map(({ text }) => text)).size : 1
  return { kind: alike[0]!.kind, isRepeated: runsOf(alike) >= 2 * textCount }
}

function runsOf(candidates: readonly Candidate[]): number {
  return candidates.reduce((sum, { reading }) => sum + reading.count, 0)
}

export function partition<Item>(items: Item[], keyOf: (item: Item) => unknown): Item[][] {
  return [...groupBy(items, keyOf).values()]
}
