import { setTimeout as sleep } from 'node:timers/promises'

const POLL_MS = 25

/** Waits for a condition that has no event of its own, and returns its value. */
export async function until(condition, timeoutMs = 60_000) {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(POLL_MS)) {
    const value = await condition()
    if (value) return value
  }
  throw new Error(`this never came true: ${condition}`)
}
