import { lastOccurrences, type Recurrence } from './recurrence'

export const MISFIRE_POLICIES = ['once', 'all', 'skip'] as const
export type Misfire = (typeof MISFIRE_POLICIES)[number]

/** Returns which of the missed occurrences from `first` to `until` still run. */
export function missedTimesToRun(
  policy: Misfire,
  recurrence: Recurrence,
  first: number,
  until: number,
  countMax: number,
): number[] {
  switch (policy) {
    case 'once':
      return [recurrence.latest(first, until)]
    case 'all':
      return lastOccurrences(recurrence, first, until, countMax)
    case 'skip':
      return []
  }
}

export const OVERLAP_POLICIES = ['allow', 'skip', 'queue', 'replace'] as const
export type Overlap = (typeof OVERLAP_POLICIES)[number]

/** What a run does when it comes due, given how many earlier ones are open, and how many wait to start. */
export function overlapAction(
  policy: Overlap,
  openCount: number,
  waitingCount: number,
  openMax: number,
): 'start' | 'skip' | 'wait' | 'replace' {
  if (policy === 'allow') return openCount < openMax ? 'start' : 'skip'
  if (openCount + waitingCount === 0) return 'start'
  if (policy === 'queue') return waitingCount === 0 ? 'wait' : 'skip'
  return policy
}
