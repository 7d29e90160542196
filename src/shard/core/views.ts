// The parts of a job's view that the rules do not know: its payload, its lease, and its wait for its key.

import { HEADERS_KIND } from '../../model/field-kinds'
import type { JobView } from '../../model/job-view'
import { latestRunOf } from './job/events'
import { type Job, tokenOf } from './job/job'
import { viewOf } from './job/view'
import type { StoredHead } from './persist/stored'
import type { QueueState } from './queue/queue-state'
import type { RowPosition } from './queue/rows'
import type { Step } from './step'

/** The view gets its payload and its headers once the step's contents have been read. */
export function viewWithContent(step: Step, job: Job): JobView {
  const { core, workingSet, now, uptimeMs } = step
  const run = latestRunOf(job)
  const lease = run && core.leases.get(tokenOf(run) ?? NaN)
  const view = viewOf(job, lease && now + lease.timer.at - uptimeMs, step)
  workingSet.contents.whenRead(job.content, ({ payload, headers }) => {
    view.payload = payload.toString()
    view.headers = HEADERS_KIND.show(headers)
  })
  return view
}

/** The row of a run that is due, and waits only in its key's queue. */
export function rowInLineOf(state: QueueState, { openRuns, next }: StoredHead, now: number): RowPosition | null {
  const row = [...openRuns, next]
    .map((run) => run?.position)
    .find((row) => row?.isInKeyQueue && Math.max(row.place!.orderAt, row.place!.notBefore) <= now)
  // The namespace's pause does not count, so that a restored job still names the key that holds it.
  return row && !state.typeConfigs.get(state.due.typeAt(row))?.isPaused ? row : null
}
