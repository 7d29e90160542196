import { setImmediate as nextTurn } from 'node:timers/promises'

const TURN_MAX_MS = 20

let turnStartedAtMs: number | null = null
/** A caller has just been let go, and has yet to do its work. Until it has, the turn's length says nothing. */
let isWorkPending = false

/**
 * Await this before work that can keep the CPU for long. If other such work has already run in this turn of the event
 * loop, it waits for the next turn, so that sockets and probes are served in between.
 */
export async function yieldIfBusy(): Promise<void> {
  while (isWorkPending || performance.now() - (turnStartedAtMs ?? Infinity) > TURN_MAX_MS) await nextTurn()
  isWorkPending = true
  process.nextTick(() => (isWorkPending = false))
  if (turnStartedAtMs !== null) return
  turnStartedAtMs = performance.now()
  setImmediate(() => (turnStartedAtMs = null))
}
