// After a cut-over, each shard has a copy of all its parent's jobs. Those that belong to other shards are **foreign**. No
// input about one comes here, no read shows it, and no rule sees it. It is dropped, with no event and no message, when a
// scan finds it or when one of its timers fires.
import { dropWaiterPagesLater } from './job/links/waiters'
import type { LoadedJob } from './persist/working-set'
import type { Step } from './step'
import type { PruneTask, Task } from './tasks'

/** The subjects of these chores are no job ids. */
const NAMELESS_CHORES: readonly Task['kind'][] = ['forgetChild', 'dropPages']

/** Drops the task's job if that is foreign. Returns whether the task was one of that job's timers. */
export function dropIfForeign(step: Step, loaded: LoadedJob, task: Task): boolean {
  if (!step.core.isForeign(loaded.id)) return false
  const links = step.linksWithoutJob.get(loaded.id)
  dropWaiterPagesLater((loaded.job?.links ?? links)?.page, step)
  if (links) step.linksWithoutJob.set(loaded.id, null)
  loaded.job = null
  loaded.isTouched = true
  if (task.kind === 'lapse') step.core.leases.end(task.token)
  return !('origin' in task) && !NAMELESS_CHORES.includes(task.kind)
}

/** Drops the rows that do not go with a job's head. */
export function applyPruneTask(step: Step, task: PruneTask): void {
  if (task.rows === 'childRecord') step.childRecords.set(task.jobId, null)
  if (task.rows === 'waiterPages') dropWaiterPagesLater(task.page, step)
  if (task.rows === 'failedRun') step.failedRuns.drop(task.jobId, task.scheduledTime, task.type)
}
