// Reading jobs. It happens between steps, and changes nothing.

import type { JobView } from '../../model/job-view'
import { notFound, Rejection } from '../../model/rejection'
import { messageOf } from '../../support/logger'
import { bringUpToDateForView } from '../core/job/view'
import { loadJob, markRunningAttempts } from '../core/persist/load'
import type { StoredHead } from '../core/persist/stored'
import { tenantKeyOf } from '../core/queue/keyed/state'
import { Step } from '../core/step'
import type { Outcome } from '../core/tasks'
import { rowInLineOf, viewWithContent } from '../core/views'
import { completeHeads, readRunningLogs } from '../format/heads'
import { jobKey } from '../format/keys'
import { loadContents } from '../format/tables'
import { JOB } from '../format/values'
import { readKeyWait } from './keys'
import { findJobIds, type Found, type QueryState, type Search } from './queries'

/** One outcome for each id. The caller bounds how many payloads that can be. */
export async function readJobs(state: QueryState, jobIds: readonly string[]): Promise<Outcome[]> {
  const { core, store, instant } = state
  const keys = jobIds.map(jobKey)
  const heads = (await store.getMany(keys)).map(
    (value, index) => value && Object.assign(JOB.decode(keys[index]!, value), { id: jobIds[index]! }),
  )
  const found = heads.filter((head) => head !== undefined)
  await completeHeads(store, core, found)
  await readRunningLogs(store, core, found)

  // The gates need a step's view of the world. This one is never finished.
  const step = new Step(core, instant)
  const views = heads.map((head, index) => (head ? viewOfHead(step, head) : notFound(jobIds[index]!)))
  await loadContents(store, step.workingSet.contents)
  step.workingSet.contents.useAll()

  for (const [index, view] of views.entries()) {
    if (view instanceof Rejection || view.waiting_for) continue
    const row = rowInLineOf(core, heads[index]!, instant.now)
    if (row) view.waiting_for = await readKeyWait(state, { type: core.due.typeAt(row), key: tenantKeyOf(view.job_id) })
  }
  return views.map((view) =>
    view instanceof Rejection
      ? { kind: 'rejected', rejection: view }
      : { kind: 'unchanged', version: view.version, job: view },
  )
}

export async function listJobs(state: QueryState, search: Search): Promise<Found<JobView>> {
  const { items, through } = await findJobIds(state, search)
  const outcomes = await readJobs(state, items)
  return { items: outcomes.flatMap((outcome) => (outcome.kind === 'rejected' ? [] : outcome.job!)), through }
}

/** A fault in a rule fails the reading of one job, and does not stop the shard. */
function viewOfHead(step: Step, head: StoredHead): JobView | Rejection {
  const { core, now } = step
  step.jobId = head.id
  step.commandsUpTo = Math.min(core.inputWaits.appliedFor('commands', head.id), now)
  step.reportsUpTo = core.inputWaits.appliedFor('reports', head.id)
  try {
    const job = loadJob(head, core.due)
    markRunningAttempts(job, core.leases, head.runningLogs)
    bringUpToDateForView(job, step)
    return viewWithContent(step, job)
  } catch (error) {
    return new Rejection('internal_error', `a fault in duewheel stopped this: ${messageOf(error)}`)
  }
}
