// Bulk operations, redrives and pruning are scans of a shard's store, a slice in each step. A scan's progress is in the
// checkpoint, and so in the transaction that changes the jobs: it goes on from there after a crash.

import { runKey } from '../../model/events'
import { HOUR_MS } from '../../model/time/duration'
import type { Store } from '../../store/store'
import { stableFraction } from '../../support/stable-hash'
import type { Core } from '../core/core'
import type { RedriveProgress, ScanProgress } from '../core/persist/checkpoint'
import type { StoredFailedRun } from '../core/persist/stored'
import type { Instant } from '../core/queue/rows'
import type { ScanTask, Task } from '../core/tasks'
import { failedKey } from '../format/keys'
import { findFailedRuns } from '../queries/failed-runs'
import { findForeignRows } from '../queries/foreign-rows'
import { findJobIds, type Found } from '../queries/queries'

/** Small enough that a run which comes due during the step is hardly late. */
const TASKS_PER_STEP_MAX = 1000
/** Between two passes of a redrive, for jobs that had no room. The rest grows while the passes retry nothing. */
const REST_MS = { min: 1000, max: 60_000, shareOfWait: 0.1 }
/** A job that has no worker, or always has an open run, would keep its redrive scanning for ever. */
const GIVE_UP_MS = HOUR_MS

/** One step's part of a scan. */
interface Slice extends Found<ScanTask> {
  progress: Omit<ScanProgress, 'id'>
  /** Called at the end of the store. Returns whether the scan begins again later. */
  repeats?: () => boolean
}

export class Scans {
  private slices: Slice[] = []
  /** By id, for the redrives that have ended a pass with runs left over. */
  private readonly rests = new Map<string, { untilMs: number; retried: number; retriedAtMs: number }>()

  constructor(
    private readonly core: Core,
    private readonly store: Store,
    private readonly warn: (fields: object, message: string) => void,
  ) {}

  /** Whether a scan is under way that takes turns with other shards' backlogs. */
  get hasBulkWork(): boolean {
    return this.hasBulk || this.core.checkpoint.pruning?.isDone === false
  }

  private get hasBulk(): boolean {
    const { checkpoint, config } = this.core
    if (config.bulks.length === 0) return false
    return checkpoint.bulks.at(-1)?.isDone === false || config.bulks.at(-1)!.offset >= checkpoint.bulkOffset
  }

  hasRedriveWork(uptimeMs: number): boolean {
    const { checkpoint, config } = this.core
    return (config.redrives.at(-1)?.offset ?? -1) >= checkpoint.redriveOffset || this.dueRedrive(uptimeMs) !== undefined
  }

  /** Drops the progress of operations whose results the config topic has. Until then the checkpoint is their only record. */
  forgetFinished(): void {
    const { checkpoint, config } = this.core
    // A server that has just taken the shard over may not have read the requests yet.
    if (config.readOffset < Math.max(checkpoint.bulkOffset, checkpoint.redriveOffset)) return
    checkpoint.bulks = stillNeeded(checkpoint.bulks, config.bulks)
    checkpoint.redrives = stillNeeded(checkpoint.redrives, config.redrives)
  }

  async nextTasks(instant: Instant, isBulkTurn: boolean): Promise<ScanTask[]> {
    const redrive = this.hasRedriveWork(instant.uptimeMs) && (await this.sliceOfRedrive(instant))
    const bulk = isBulkTurn && this.hasBulkWork && (await (this.hasBulk ? this.sliceOfBulk() : this.sliceOfPruning()))
    this.slices = [redrive, bulk].flatMap((slice) => slice || [])
    return this.slices.flatMap(({ items }) => items)
  }

  /** Call it once the tasks have been applied. Returns whether an operation has just ended, which must be committed. */
  advance(deferred: ReadonlySet<Task>): boolean {
    const slices = this.slices.splice(0)
    for (const { items, through, progress, repeats } of slices) {
      const appliedCount = items.findIndex((task) => deferred.has(task))
      if (appliedCount > 0) progress.after = cursorAt(items[appliedCount - 1]!)
      if (appliedCount >= 0) continue
      progress.after = through ?? ''
      progress.isDone = through === null && !repeats?.()
    }
    return slices.some(({ progress }) => progress.isDone)
  }

  /** Bulk operations go one after another, so that a resume never overtakes a pause. */
  private async sliceOfBulk(): Promise<Slice | undefined> {
    const { core, store } = this
    const { checkpoint, config } = core
    if (checkpoint.bulks.at(-1)?.isDone !== false) {
      const { id, offset } = config.bulks.find(({ offset }) => offset >= checkpoint.bulkOffset)!
      checkpoint.bulkOffset = offset + 1
      if (hasBegun(checkpoint.bulks, id)) return undefined
      checkpoint.bulks = [...checkpoint.bulks, { id, after: '', changed: 0, isDone: false }]
    }
    const progress = checkpoint.bulks.at(-1)!
    const bulk = config.bulks.find(({ id }) => id === progress.id)
    if (!bulk || bulk.isStopped) return bulk && { progress, items: [], through: null }
    const search = { ...bulk.filter, bulk, after: progress.after, countMax: TASKS_PER_STEP_MAX, bytesMax: Infinity }
    const { items, through } = await findJobIds({ core, store }, { ...search, findsSharedPauses: true })
    return { progress, through, items: items.map((jobId) => ({ kind: 'bulk', jobId, bulk, progress })) }
  }

  private async sliceOfPruning(): Promise<Slice> {
    const { core, store } = this
    const progress = core.checkpoint.pruning!
    return { progress, ...(await findForeignRows({ core, store }, progress.after)) }
  }

  /** A retried run has no row to be found by again, and one that fails again has a later sequence number. */
  private async sliceOfRedrive(instant: Instant): Promise<Slice | undefined> {
    const { uptimeMs } = instant
    const { core, store } = this
    const { checkpoint, config } = core
    for (const { id, offset } of config.redrives.filter(({ offset }) => offset >= checkpoint.redriveOffset)) {
      checkpoint.redriveOffset = offset + 1
      if (hasBegun(checkpoint.redrives, id)) continue
      checkpoint.redrives.push({
        id,
        sequence: checkpoint.sequence,
        after: '',
        retried: 0,
        hasLeftovers: false,
        isDone: false,
      })
    }
    const progress = this.dueRedrive(uptimeMs)
    if (!progress) return undefined
    const { createdAt, spreadMs, filter: wanted } = config.redrives.find(({ id }) => id === progress.id)!
    // The rule judges what is superseded or expired, since a command in the same step can still change that.
    const { skip_superseded: skipsSuperseded = false } = wanted
    const filter = { ...wanted, skip_superseded: undefined, skip_expired: undefined }
    const { items, through } = await findFailedRuns(
      { core, store, instant },
      filter,
      progress.after,
      TASKS_PER_STEP_MAX,
    )
    const taskOf = ({ row: { jobId, scheduledTime } }: StoredFailedRun): ScanTask => {
      const dueAt = spreadMs > 0 ? createdAt + Math.floor(stableFraction(runKey(jobId, scheduledTime)) * spreadMs) : 0
      return { kind: 'redrive', jobId, scheduledTime, dueAt, skipsSuperseded, progress }
    }
    return { progress, through, items: items.map(taskOf), repeats: () => this.restIfRunsAreLeft(progress, uptimeMs) }
  }

  private dueRedrive(uptimeMs: number): RedriveProgress | undefined {
    const { checkpoint, config } = this.core
    return checkpoint.redrives.find(
      ({ id, isDone }) =>
        !isDone && (this.rests.get(id)?.untilMs ?? 0) <= uptimeMs && config.redrives.some((other) => other.id === id),
    )
  }

  /** Returns false if there are none, or if the redrive gives up. */
  private restIfRunsAreLeft(progress: RedriveProgress, uptimeMs: number): boolean {
    const { id, retried, hasLeftovers } = progress
    const last = this.rests.get(id)
    this.rests.delete(id)
    progress.hasLeftovers = false
    if (!hasLeftovers) return false
    const retriedAtMs = last?.retried === retried ? last.retriedAtMs : uptimeMs
    const waitedMs = uptimeMs - retriedAtMs
    if (waitedMs >= GIVE_UP_MS) {
      this.warn({ redrive: id }, 'a redrive has left some runs failed, since their jobs had no room for an hour')
      return false
    }
    const restMs = Math.min(Math.max(waitedMs * REST_MS.shareOfWait, REST_MS.min), REST_MS.max)
    this.rests.set(id, { untilMs: uptimeMs + restMs, retried, retriedAtMs })
    return true
  }
}

function cursorAt(task: ScanTask): string {
  if (task.kind === 'prune') return task.key
  return task.kind === 'bulk' ? task.jobId : failedKey(task.jobId, task.scheduledTime)
}

/** Two servers that get one `request_id` at once can both write the request, which then has a later offset. */
function hasBegun(progresses: readonly ScanProgress[], id: string): boolean {
  return progresses.some((progress) => progress.id === id)
}

function stillNeeded<Progress extends ScanProgress>(
  progresses: Progress[],
  unfinished: readonly { id: string }[],
): Progress[] {
  if (progresses.length === 0) return progresses
  const ids = new Set(unfinished.map(({ id }) => id))
  return progresses.filter(({ id }) => ids.has(id))
}
