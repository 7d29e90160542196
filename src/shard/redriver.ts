import type { Redrive } from '../model/controls'
import { runKey } from '../model/events'
import { stableShare } from '../schedule/stable-hash'
import type { Store } from '../store/store'
import type { Core } from './core/core'
import type { RedriveProgress } from './core/state'
import type { RedriveTask, Task } from './core/tasks'
import { findFailedRuns } from './failed-runs'
import { failedKey } from './keys'

const RUNS_PER_STEP_MAX = 1000
/** Between two scans, for jobs that had no room. */
const REST_MS = 1000
const DONE_KEPT = 10

/** One step's part of a redrive. */
export interface RedriveSlice {
  progress: RedriveProgress
  tasks: RedriveTask[]
  through: string | null
}

/**
 * Works through the namespace's redrives on one shard. Its progress is in the checkpoint, and so in the transaction
 * that retries the runs. A retried run has no row to be found by, and one that fails again has a later sequence number.
 */
export class Redriver {
  private readonly restsUntilMs = new Map<string, number>()

  constructor(
    private readonly core: Core,
    private readonly store: Store,
  ) {}

  /** Takes up new redrives, and returns one that can go on. */
  due(uptimeMs: number): { progress: RedriveProgress; redrive: Redrive } | null {
    const { checkpoint, controls } = this.core
    if (controls.redrives.length === 0) return null
    for (const { id, offset } of controls.redrives.filter(({ offset }) => offset >= checkpoint.redriveOffset)) {
      checkpoint.redrives.push({
        id,
        sequence: checkpoint.sequence,
        after: '',
        retried: 0,
        hasLeftovers: false,
        isDone: false,
      })
      checkpoint.redriveOffset = offset + 1
    }
    for (const progress of checkpoint.redrives) {
      const redrive = !progress.isDone && controls.redrives.find(({ id }) => id === progress.id)
      if (redrive && (this.restsUntilMs.get(progress.id) ?? 0) <= uptimeMs) return { progress, redrive }
    }
    return null
  }

  async nextSlice(uptimeMs: number): Promise<RedriveSlice | null> {
    const due = this.due(uptimeMs)
    if (!due) return null
    const { progress, redrive } = due
    const { items, through } = await findFailedRuns(this.store, redrive.filter, progress.after, RUNS_PER_STEP_MAX)
    const tasks = items.map(({ row: { jobId, scheduledTime } }): RedriveTask => {
      const fireAt = redrive.createdAt + Math.floor(stableShare(runKey(jobId, scheduledTime)) * redrive.spreadMs)
      return { kind: 'redrive', jobId, scheduledTime, fireAt: redrive.spreadMs > 0 ? fireAt : 0, progress }
    })
    return { progress, tasks, through }
  }

  /** Call it once the core has decided. Returns whether the redrive has just ended, which must be committed. */
  settle({ progress, tasks, through }: RedriveSlice, deferred: ReadonlySet<Task>, uptimeMs: number): boolean {
    const { checkpoint } = this.core
    const applied = tasks.filter((task) => !deferred.has(task))
    if (applied.length < tasks.length) {
      const last = applied.at(-1)
      if (last) progress.after = failedKey(last.jobId, last.scheduledTime)
      return false
    }
    progress.after = through ?? ''
    if (through !== null) return false
    progress.isDone = !progress.hasLeftovers
    progress.hasLeftovers = false
    if (progress.isDone) this.restsUntilMs.delete(progress.id)
    else this.restsUntilMs.set(progress.id, uptimeMs + REST_MS)
    const stale = checkpoint.redrives.filter(({ isDone }) => isDone).slice(0, -DONE_KEPT)
    checkpoint.redrives = checkpoint.redrives.filter((other) => !stale.includes(other))
    return progress.isDone
  }
}
