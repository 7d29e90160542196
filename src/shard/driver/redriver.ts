import { runKey } from '../../model/events'
import type { Redrive } from '../../model/live-config'
import { HOUR_MS } from '../../model/time/duration'
import type { Store } from '../../store/store'
import { stableFraction } from '../../support/stable-hash'
import type { Core } from '../core/core'
import type { RedriveProgress } from '../core/state'
import type { RedriveTask, Task } from '../core/tasks'
import { failedKey } from '../format/keys'
import { findFailedRuns } from '../queries/failed-runs'
import type { Environment } from './environment'

const RUNS_PER_STEP_MAX = 1000
/** Between two scans, for jobs that had no room. The rest grows while the scans retry nothing. */
const REST_MS = { min: 1000, max: 60_000, shareOfWait: 0.1 }
/** A job that has no worker, or always has an open run, would keep its redrive scanning for ever. */
const GIVE_UP_MS = HOUR_MS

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
  /** By id, for those that have ended a scan with runs left over. */
  private readonly rests = new Map<string, { untilMs: number; retried: number; retriedAtMs: number }>()

  constructor(
    private readonly core: Core,
    private readonly store: Store,
    private readonly environment: Pick<Environment, 'logger' | 'shard'>,
  ) {}

  /** Takes up new redrives, and returns one that can go on. */
  due(uptimeMs: number): { progress: RedriveProgress; redrive: Redrive } | null {
    const { checkpoint, config } = this.core
    if (config.redrives.length === 0) return null
    for (const { id, offset } of config.redrives.filter(({ offset }) => offset >= checkpoint.redriveOffset)) {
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
      const redrive = !progress.isDone && config.redrives.find(({ id }) => id === progress.id)
      if (redrive && (this.rests.get(progress.id)?.untilMs ?? 0) <= uptimeMs) return { progress, redrive }
    }
    return null
  }

  async nextSlice(uptimeMs: number): Promise<RedriveSlice | null> {
    const due = this.due(uptimeMs)
    if (!due) return null
    const { progress, redrive } = due
    this.core.checks.isRedriveStep = true
    // The rule judges what is superseded, since a command in the same step can still change that.
    const { skip_superseded: skipsSuperseded = false, ...filter } = redrive.filter
    const { core, store } = this
    const { items, through } = await findFailedRuns({ core, store }, filter, progress.after, RUNS_PER_STEP_MAX)
    const tasks = items.map(({ row: { jobId, scheduledTime } }): RedriveTask => {
      const fireAt = redrive.createdAt + Math.floor(stableFraction(runKey(jobId, scheduledTime)) * redrive.spreadMs)
      return {
        kind: 'redrive',
        jobId,
        scheduledTime,
        fireAt: redrive.spreadMs > 0 ? fireAt : 0,
        skipsSuperseded,
        progress,
      }
    })
    return { progress, tasks, through }
  }

  /** Call it once the core has decided. Returns whether the redrive has just ended, which must be committed. */
  finishSlice({ progress, tasks, through }: RedriveSlice, deferred: ReadonlySet<Task>, uptimeMs: number): boolean {
    this.core.checks.isRedriveStep = false
    const applied = tasks.filter((task) => !deferred.has(task))
    if (applied.length < tasks.length) {
      const last = applied.at(-1)
      if (last) progress.after = failedKey(last.jobId, last.scheduledTime)
      return false
    }
    progress.after = through ?? ''
    if (through !== null) return false
    progress.isDone = !progress.hasLeftovers || !this.restBeforeNextScan(progress, uptimeMs)
    progress.hasLeftovers = false
    if (progress.isDone) this.rests.delete(progress.id)
    return progress.isDone
  }

  /** Returns false if the redrive gives up instead. */
  private restBeforeNextScan({ id, retried }: RedriveProgress, uptimeMs: number): boolean {
    const last = this.rests.get(id)
    const retriedAtMs = last?.retried === retried ? last.retriedAtMs : uptimeMs
    const waitedMs = uptimeMs - retriedAtMs
    if (waitedMs >= GIVE_UP_MS) {
      const { logger, shard } = this.environment
      logger.warn(
        { shard, redrive: id },
        'a redrive has left some runs failed, since their jobs had no room for an hour',
      )
      return false
    }
    const restMs = Math.min(Math.max(waitedMs * REST_MS.shareOfWait, REST_MS.min), REST_MS.max)
    this.rests.set(id, { untilMs: uptimeMs + restMs, retried, retriedAtMs })
    return true
  }
}
