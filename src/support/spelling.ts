import { distance } from 'fastest-levenshtein'

/** One letter is added, dropped or changed, or two are swapped. Names as short as `to` are near too many words. */
export function isOneSlipApart(written: string, known: string): boolean {
  if (known.length < 4) return false
  const sorted = (text: string): string => [...text].sort().join('')
  const edits = distance(written, known)
  return edits === 1 || (edits === 2 && sorted(written) === sorted(known))
}
