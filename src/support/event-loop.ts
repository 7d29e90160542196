import { setImmediate as nextTurn } from 'node:timers/promises'

const TURN_MAX_MS = 20

let turnStartedAtMs: number | null = null
/** True while a caller has been allowed to continue but has not run yet, so its work is not in the elapsed time. */
let isWorkPending = false

/**
 * Await this before CPU-heavy work. If such work has already taken `TURN_MAX_MS` in this turn of the event loop, this
 * waits for the next turn, so that sockets and probes are served in between.
 */
export async function yieldIfBusy(): Promise<void> {
  while (isWorkPending || performance.now() - (turnStartedAtMs ?? Infinity) > TURN_MAX_MS) await nextTurn()
  isWorkPending = true
  process.nextTick(() => (isWorkPending = false))
  if (turnStartedAtMs !== null) return
  turnStartedAtMs = performance.now()
  setImmediate(() => (turnStartedAtMs = null))
}

/** For a long loop of small steps, where `yieldIfBusy` would cost a turn each. Await its result at every step. */
export function pauses(): () => Promise<void> {
  let sinceMs = performance.now()
  return async () => {
    if (performance.now() - sinceMs < TURN_MAX_MS / 2) return
    await nextTurn()
    sinceMs = performance.now()
  }
}
