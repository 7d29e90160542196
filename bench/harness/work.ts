import { randomBytes } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { progress, progressOf } from './progress'
import { flushDisks } from './rig'

// The jobs, and how they are loaded: the same for every system.

const JOBS_PER_CALL = 1000
const CALLS_UNDER_WAY = 4
/** Between the end of a load and the due time, for workers to start and disks to settle. */
const PAUSE_MS = 5000
const NOISE_LENGTH = 480
const NOISE = randomBytes(16 * 1024 * 1024).toString('hex')
const TEXT = 'Your invoice is attached. Thank you for your order. '.repeat(9)

/** About 1,000 bytes of JSON, half of it random. A batch of them compresses to about a quarter, as business records do. */
export function fullPayload(index, due) {
  const start = (index * NOISE_LENGTH) % (NOISE.length - NOISE_LENGTH)
  return { index, due, noise: NOISE.slice(start, start + NOISE_LENGTH), text: TEXT }
}

/** A due time that a load at `loadRate` would be in time for. The random part keeps it out of step with any polling. */
export function dueTimeFor({ jobs, loadRate }) {
  return Date.now() + Math.ceil((jobs / loadRate) * 1000 + PAUSE_MS + Math.random() * 500)
}

/** Adds `payloadOf(index)` for each job in bulk calls, and resolves once the system has stored them all. */
export async function load(system, jobs, payloadOf, add = (payloads) => system.add(payloads)) {
  const startedAt = Date.now()
  let next = 0
  const caller = async () => {
    while (next < jobs) {
      const payloads = Array.from({ length: Math.min(JOBS_PER_CALL, jobs - next) }, () => payloadOf(next++))
      await add(payloads)
      progressOf('sent', next, jobs)
    }
  }
  await Promise.all(Array.from({ length: CALLS_UNDER_WAY }, caller))
  return { rate: rateOf(jobs, startedAt, await system.stored()) }
}

/** Returns just before the due time, and fails if the preparations took longer than that. */
export async function approach(dueAt) {
  flushDisks()
  const waitMs = dueAt - Date.now() - 50
  if (waitMs < 0) throw new Error('the jobs came due before all was ready: lower --load-rate')
  progress(`  due in ${(waitMs / 1000).toFixed(1)} s`)
  await sleep(waitMs)
}

export const rateOf = (jobs, from, to) => jobs / ((to - from) / 1000)
