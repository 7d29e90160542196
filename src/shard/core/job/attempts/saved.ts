// What a run keeps for its later attempts. It ends with the run, unless that fails: a retry then goes on with it.

import type { Report } from '../../../../model/events'

/** It is replaced and never changed, so that a failed run and its retry can share one. Values are JSON text. */
export interface Saved {
  readonly checkpoint: Checkpoint | null
  /** What has ended the run's last wait. Each attempt gets it, until the handler waits again. */
  readonly callback: string | null
  /** Those that no wait has taken yet, oldest first. */
  readonly unclaimedCallbacks: readonly string[]
  /** Its last wait has timed out. If the callback comes after all, the run need not sit out its backoff. */
  readonly isCallbackLate: boolean
}

interface Checkpoint {
  value: string
  /** Of the attempt that saved it. A later attempt has a higher one. */
  token: number
  /** How long that attempt had run, if its worker said. */
  afterMs: number | null
  /** That attempt has saved something else than it was given. */
  isProgress: boolean
}

interface Run {
  saved: Saved | null
}

const NOTHING_SAVED: Saved = { checkpoint: null, callback: null, unclaimedCallbacks: [], isCallbackLate: false }

export function savedOf(run: Run): Saved {
  return run.saved ?? NOTHING_SAVED
}

/** Even an attempt that was given up on has done its work, so its checkpoint is kept unless there is a later one. */
export function saveCheckpoint(run: Run, token: number, { checkpoint: value, duration_ms }: Report): void {
  if (value === undefined) return
  const [last, afterMs] = [savedOf(run).checkpoint, duration_ms ?? null]
  const isOfSameAttempt = last?.token === token
  // A request that was sent again to another server can be overtaken by its own first copy.
  if (last && (token < last.token || (isOfSameAttempt && (afterMs ?? Infinity) < (last.afterMs ?? 0)))) return
  const isProgress = value !== last?.value || (isOfSameAttempt && last.isProgress)
  run.saved = { ...savedOf(run), checkpoint: { value, token, afterMs, isProgress } }
}

/** A handler that saves the same value each time and then kills its worker has made none. */
export function hasSavedProgress(run: Run, token: number): boolean {
  const { checkpoint } = savedOf(run)
  return checkpoint?.token === token && checkpoint.isProgress
}
