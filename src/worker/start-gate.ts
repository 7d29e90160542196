import { uptime } from 'node:process'
import { LIMITS } from '../model/limits'
import type { AttemptDetails } from './messages'

/** No handler starts for a run that was cancelled longer ago than this. */
const ABORT_DELAY_MAX_MS = 1000

const POSTED_ABORTS = 0
const FOLLOWS_SHARDS = 1
const FIRST_SHARD = 2

/**
 * The last check before a handler starts. An execution can wait on the user's thread, for its batch or behind a handler
 * that blocks, and a message would wait there too. So the engine thread writes what the check needs to shared memory.
 */
export class StartGate {
  private receivedAborts = 0

  constructor(readonly memory: Int32Array) {}

  /**
   * It has room for any number of shards, since a reshard can add more. A worker over HTTP does not follow the shards'
   * aborts: it hears of its own in the answers to its heartbeats.
   */
  static create({ followsShards = true } = {}): StartGate {
    const bytes = (FIRST_SHARD + LIMITS.shards) * Int32Array.BYTES_PER_ELEMENT
    const memory = new Int32Array(new SharedArrayBuffer(bytes))
    memory[FOLLOWS_SHARDS] = Number(followsShards)
    return new StartGate(memory)
  }

  /** The engine thread has acted on all of the shard's aborts, except those of the last `ageMs`. */
  noteCaughtUp(shard: number, ageMs: number): void {
    Atomics.store(this.memory, FIRST_SHARD + shard, processUptimeMs() - ageMs)
  }

  noteAbortPosted(): void {
    Atomics.add(this.memory, POSTED_ABORTS, 1)
  }

  noteAbortReceived(): void {
    this.receivedAborts = (this.receivedAborts + 1) | 0
  }

  /** Whether an abort waits among the messages to the user's thread. */
  get hasUnreadAborts(): boolean {
    return Atomics.load(this.memory, POSTED_ABORTS) !== this.receivedAborts
  }

  /** False if it is too late for the attempt, or if the worker cannot tell whether it has been aborted. */
  allows({ shard, startBy }: Pick<AttemptDetails, 'shard' | 'startBy'>): boolean {
    if (startBy !== Infinity && Date.now() > startBy) return false
    if (!this.memory[FOLLOWS_SHARDS]) return true
    // The difference is right even after the 32 bits have wrapped around.
    return ((processUptimeMs() - Atomics.load(this.memory, FIRST_SHARD + shard)) | 0) < ABORT_DELAY_MAX_MS
  }
}

/** The same on every thread. */
function processUptimeMs(): number {
  return Math.floor(uptime() * 1000)
}
