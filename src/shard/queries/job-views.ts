// Reading jobs. It happens between steps, and changes nothing.

import { type JobView, mayWaitForKey, noteKeyWait } from '../../model/job-view'
import { notFound, Rejection } from '../../model/rejection'
import { messageOf } from '../../support/logger'
import type { Job } from '../core/job/job'
import { bringUpToDateForView } from '../core/job/view'
import { loadJob, markRunningAttempts } from '../core/persist/load'
import type { StoredHead } from '../core/persist/stored'
import { tenantKeyOf } from '../core/queue/keyed/state'
import { Step } from '../core/step'
import type { Outcome } from '../core/tasks'
import { rowInLineOf, viewWithContent } from '../core/views'
import { completeHeads, completeRunsBeforeFormat3, readRunningLogs } from '../format/heads'
import { jobKey } from '../format/keys'
import { loadContents } from '../format/tables'
import { JOB } from '../format/values'
import { readKeyWait } from './keys'
import { findJobIds, type Found, type QueryState, type Search } from './queries'

/** One outcome for each id. The caller bounds how many payloads that can be. */
export async function readJobs(state: QueryState, jobIds: readonly string[]): Promise<Outcome[]> {
  const { core, store, instant } = state
  const heads = await readHeads(state, jobIds)
  const found = heads.filter((head) => head !== undefined)
  await readRunningLogs(store, core, found)
  await completeRunsBeforeFormat3(
    store,
    found.filter(({ definition }) => definition.calendar !== null),
  )

  // The gates need a step's view of the world. This one is never finished.
  const step = new Step(core, instant)
  const views = heads.map((head, index) => (head ? viewOfHead(step, head) : notFound(jobIds[index]!)))
  await loadContents(store, step.workingSet.contents)
  step.workingSet.contents.useAll()

  for (const [index, view] of views.entries()) {
    if (view instanceof Rejection || !mayWaitForKey(view.waiting_for)) continue
    const row = rowInLineOf(core, heads[index]!, instant.now)
    if (row) noteKeyWait(view, await readKeyWait(state, { type: core.due.typeAt(row), key: tenantKeyOf(view.job_id) }))
  }
  return views.map((view) =>
    view instanceof Rejection
      ? { kind: 'rejected', rejection: view }
      : { kind: 'unchanged', version: view.version, job: view },
  )
}

/** Undefined for an id that has no job. */
export async function readHeads(
  { core, store }: QueryState,
  jobIds: readonly string[],
): Promise<(StoredHead | undefined)[]> {
  const keys = jobIds.map(jobKey)
  const heads = (await store.getMany(keys)).map(
    (value, index) => value && Object.assign(JOB.decode(keys[index]!, value), { id: jobIds[index]! }),
  )
  await completeHeads(
    store,
    core,
    heads.filter((head) => head !== undefined),
  )
  return heads
}

/** The job as its next input will find it. The step is about that job from then on. */
export function jobToShow(step: Step, head: StoredHead): Job {
  const { core, now } = step
  step.jobId = head.id
  step.commandsUpTo = Math.min(core.inputWaits.appliedFor('commands', head.id), now)
  step.reportsUpTo = core.inputWaits.appliedFor('reports', head.id)
  const job = loadJob(head, core.due)
  markRunningAttempts(job, core.leases, head.runningLogs)
  bringUpToDateForView(job, step)
  return job
}

export async function listJobs(state: QueryState, search: Search): Promise<Found<JobView>> {
  const { items, through } = await findJobIds(state, search)
  const outcomes = await readJobs(state, items)
  return { items: outcomes.flatMap((outcome) => (outcome.kind === 'rejected' ? [] : outcome.job!)), through }
}

/** A fault in a rule fails the reading of one job, and does not stop the shard. */
function viewOfHead(step: Step, head: StoredHead): JobView | Rejection {
  try {
    return viewWithContent(step, jobToShow(step, head))
  } catch (error) {
    return new Rejection('internal_error', `a fault in duewheel stopped this: ${messageOf(error)}`)
  }
}
