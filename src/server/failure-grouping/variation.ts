// Whether the texts that errors have at one place are values, such as names, or tell causes apart.

import { endsWithCodeLabel, isLikelyStatus } from '../../model/error-patterns/shape'
import { isWord, VALUE } from '../../model/error-patterns/tokens'

export type Kind = 'name' | 'word' | 'phrase' | 'cause'

/** How many different texts show that a place varies. It takes more of those that repeat, since causes repeat. */
const TEXTS_NEEDED: Record<Kind, { once: number; repeated: number }> = {
  name: { once: 3, repeated: 8 },
  word: { once: 5, repeated: 12 },
  phrase: { once: 12, repeated: 30 },
  cause: { once: 40, repeated: 80 },
}

const FAILURE_WORD =
  /^(no|not|non|cannot|\w+n['’]t|too|bad|out|un(able|available|authorized|known|expected|reachable|supported|defined)|in(valid|sufficient|correct|ternal)|fail(ed|ure)?|error|time(out|d)|denied|declined|re(fused|jected|set|quired)|forbidden|missing|expired|exceeded|closed|locked|full|empty|null)$/i
const ERROR_NAME = /.(Error|Exception)$|^E[A-Z]{4,}$|^[A-Z]+(_[A-Z]+)+$|\d/

/** Such a word says what went wrong, so it is seldom part of a name. */
export function namesCause(word: string): boolean {
  return FAILURE_WORD.test(word) || (ERROR_NAME.test(word) && !isLikelyStatus(word))
}

export function isCapitalised(token: string | undefined): boolean {
  return token !== undefined && /^\p{Lu}/u.test(token)
}

/** `before` is the text that leads up to the tokens. */
export function kindOf(tokens: readonly string[], before: string, place: 'quoted' | 'clause' | 'inside'): Kind {
  const words = tokens.filter(isWord)
  if (words.some(namesCause) || (words[0] !== VALUE && endsWithCodeLabel(before))) return 'cause'
  if (words.some(isLikelyStatus)) return 'phrase'
  if (place === 'quoted') return words.length > 3 && tokens.includes(' ') ? 'phrase' : 'name'
  const isName = (word: string): boolean => /\p{Lu}|\p{Lo}|…/u.test(word)
  if (words.length === 1 && place === 'clause') return words[0] === VALUE ? 'name' : 'phrase'
  // A name can have a particle inside it, as "Ludwig van Beethoven" has.
  const isParticle = (word: string, index: number): boolean => word.length <= 3 && index > 0 && index < words.length - 1
  if (words.every((word, index) => isName(word) || isParticle(word, index))) return 'name'
  if (!tokens.includes(' ')) return 'word'
  return place === 'clause' ? 'cause' : 'phrase'
}

/** Texts that are found at one place. */
export interface Sighting {
  kind: Kind
  isRepeated: boolean
}

export function varies(sightings: readonly Sighting[]): boolean {
  const shares = sightings.map(({ kind, isRepeated }) => 1 / TEXTS_NEEDED[kind][isRepeated ? 'repeated' : 'once'])
  // Twelve twelfths must be enough, however they are rounded.
  return shares.reduce((sum, share) => sum + share, 0) > 0.999
}
