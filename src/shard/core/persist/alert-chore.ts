// A job that has `alert_after` has a chore of its own, which is deleted when it is no longer needed. The job's head and
// its only run's due row both say where that chore is. So a job that finishes in time is never read for its alert.

import { nextAlertAt } from '../job/alerts/alerts'
import type { Job } from '../job/job'
import { addChoreRow } from '../queue/chores'
import type { RowPosition } from '../queue/rows'
import type { CoreState } from './core-state'

/** Returns the chore that the job has from now on. */
export function reconcileAlertChore(core: CoreState, job: Job | null, old: RowPosition | null): RowPosition | null {
  const at = job && nextAlertAt(job)
  // A chore never lies in the past, so one for a time that had passed is later than that time.
  const isRight = old && at !== null && (old.fireAt === at || (at < old.fireAt && old.fireAt <= core.chores.now))
  if (isRight && core.chores.isWaiting(old)) return old
  removeAlertChore(core, old)
  return at === null
    ? null
    : addChoreRow(core.chores, 'overdue', at, { jobIds: [job!.id], through: null, sequences: [] })
}

export function removeAlertChore({ chores }: CoreState, position: RowPosition | null | undefined): void {
  if (position && chores.isWaiting(position)) chores.remove(position)
}
