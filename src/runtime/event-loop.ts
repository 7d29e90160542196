import { setImmediate as nextTurn } from 'node:timers/promises'

const TURN_MAX_MS = 20

let turnStartedAtMs: number | null = null

/**
 * Await this before work that can keep the CPU for long. If other such work has already run in this turn of the event
 * loop, it waits for the next turn, so that sockets and probes are served in between.
 */
export async function yieldIfBusy(): Promise<void> {
  while (turnStartedAtMs !== null && performance.now() - turnStartedAtMs > TURN_MAX_MS) await nextTurn()
  if (turnStartedAtMs !== null) return
  turnStartedAtMs = performance.now()
  setImmediate(() => (turnStartedAtMs = null))
}
