import type { Bulk } from '../../model/bulk'
import type { Store } from '../../store/store'
import type { Core } from '../core/core'
import type { BulkProgress, Instant } from '../core/state'
import type { BulkTask, Task } from '../core/tasks'
import { findJobIds } from '../queries/queries'

/** Small enough that a run which comes due during the step is hardly late. */
const JOBS_PER_STEP_MAX = 1000

/** One step's part of a bulk operation. */
export interface BulkSlice {
  progress: BulkProgress
  tasks: BulkTask[]
  through: string | null
}

/**
 * Works through the namespace's bulk operations on one shard, one after another, so that a resume never overtakes a
 * pause. Its progress is in the checkpoint, and so in the transaction that changes the jobs.
 */
export class BulkRunner {
  constructor(
    private readonly core: Core,
    private readonly store: Store,
  ) {}

  get hasWork(): boolean {
    const { checkpoint, config } = this.core
    if (config.bulks.length === 0) return false
    return checkpoint.bulks.at(-1)?.isDone === false || config.bulks.at(-1)!.offset >= checkpoint.bulkOffset
  }

  async nextSlice(instant: Instant): Promise<BulkSlice | null> {
    const current = this.hasWork && this.current()
    if (!current) return null
    const { core, store } = this
    const { bulk, progress } = current
    if (bulk.isStopped) return { progress, tasks: [], through: null }
    const search = {
      ...bulk.filter,
      op: bulk.op,
      after: progress.after,
      countMax: JOBS_PER_STEP_MAX,
      bytesMax: Infinity,
    }
    const { items, through } = await findJobIds({ core, store, instant }, search)
    return { progress, tasks: items.map((jobId) => ({ kind: 'bulk', jobId, bulk, progress })), through }
  }

  /** Call it once the core has decided. Returns whether the operation has just ended, which must be committed. */
  finishSlice({ progress, tasks, through }: BulkSlice, deferred: ReadonlySet<Task>): boolean {
    const appliedCount = tasks.findIndex((task) => deferred.has(task))
    if (appliedCount >= 0) progress.after = tasks[appliedCount - 1]?.jobId ?? progress.after
    else Object.assign(progress, { after: through ?? '', isDone: through === null })
    return progress.isDone
  }

  /** Takes up the next operation if the last is done. */
  private current(): { bulk: Bulk; progress: BulkProgress } | undefined {
    const { checkpoint, config } = this.core
    const last = checkpoint.bulks.at(-1)
    if (last && !last.isDone) {
      const bulk = config.bulks.find(({ id }) => id === last.id)
      return bulk && { bulk, progress: last }
    }
    const bulk = config.bulks.find(({ offset }) => offset >= checkpoint.bulkOffset)!
    const progress = { id: bulk.id, after: '', changed: 0, isDone: false }
    checkpoint.bulks = [...checkpoint.bulks, progress]
    checkpoint.bulkOffset = bulk.offset + 1
    return { bulk, progress }
  }
}
