// A job that waits for others. Its next run gets no row until all that it waits for has ended.
//
// The job keeps the latest state that it has heard of each, and is judged afresh whenever one changes, until its run is
// dispatched. So a failure cancels it, and a retry of the failed job brings it back. Either is a change of its own
// state, which its own waiters hear of in turn. A success counts for good.

import { CHILD_STATES, type DependencyState } from '../../../model/dependencies'
import { LIMITS } from '../../../model/limits'
import { Rejection } from '../../../model/rejection'
import { HOUR_MS, SECOND_MS } from '../../../model/time/duration'
import { judgeWait, outcomesOf, type Wait, whyWaitHasFailed } from '../links'
import type { ChildrenMessage, DependencyMessage } from '../outbox'
import type { Job } from '../state'
import type { Step } from '../step'
import type { ChoreTask, MessageTask } from '../tasks'
import { addNextRowReads, rewriteNextRow } from './blocked-rows'
import { changeLinks } from './dependents'
import { planNextRun } from './occurrences'
import { ifJobExists, type Rule } from './rule'
import { finishIfIdle, pushRecent } from './runs'

/** How long a job that does not exist is waited for. */
export const MISSING_WAIT_MS = HOUR_MS
const ASK_AGAIN_MS = 5 * SECOND_MS

/** Call it once the job has its definition, and before its run is planned. */
export function beginWait(step: Step, job: Job, keepsWhatItHeard: boolean): void {
  const { after, children } = job.definition
  const old = keepsWhatItHeard ? job.wait : null
  job.wait = null
  if (after === null && children === null) return

  const heard = new Map(old?.after.map((dependency) => [dependency.jobId, dependency]))
  const newIds = (after ?? []).filter((jobId) => !heard.has(jobId))
  job.wait = {
    since: old && newIds.length === 0 ? old.since : step.now,
    after: (after ?? []).map((jobId) => heard.get(jobId) ?? { jobId, state: 'unknown', result: null }),
    cancelledRunTime: null,
    reopenedAt: 0,
  }
  step.output.outbox.send(newIds, { kind: 'subscribe', waiterId: job.id })
}

/** Gives the job's next run a row, takes that away, or cancels the run. A paused job is judged when it is resumed. */
export function settleWait(step: Step, job: Job): void {
  const { wait, next } = job
  if (wait) wait.cancelledRunTime = null
  if (!wait || !next || job.isPaused) return
  const verdict = judgeWait(job)
  if (verdict === 'failed') cancelForFailure(step, job, wait, next.scheduledTime)
  else if ((verdict === 'ready') !== (next.position !== null)) planAgain(step, job, next.scheduledTime)
}

function cancelForFailure(step: Step, job: Job, wait: Wait, scheduledTime: number): void {
  job.next = null
  wait.cancelledRunTime = scheduledTime
  step.workingSet.park(job, step.workingSet.content(job))
  step.workingSet.save(job)
  finishIfIdle(step, job, 'CANCELLED')
  const code = 'dependency_failed'
  pushRecent(job.endedRuns, { scheduledTime, attempts: 0, wasCancelled: true, code })
  step.emit('run.cancelled', job, { scheduled_time: scheduledTime, code, error: whyWaitHasFailed(job)! })
}

function planAgain(step: Step, job: Job, scheduledTime: number): void {
  job.ending = null
  planNextRun(step, job, scheduledTime, step.workingSet.content(job))
}

/** After an update of a job that a failure upstream has cancelled. */
export function recheckCancelledWait(step: Step, job: Job): void {
  const scheduledTime = job.wait!.cancelledRunTime!
  beginWait(step, job, true)
  if (judgeWait(job) === 'failed') job.wait!.cancelledRunTime = scheduledTime
  else planAgain(step, job, scheduledTime)
}

/** The op `retry`, for a cancelled run that may not start yet. */
export function retryWait(step: Step, job: Job, scheduledTime: number): void {
  if (!job.ending) throw new Rejection('conflict', 'the job has another run, and is waiting for other jobs')
  if (judgeWait(job) === 'failed') {
    const advice =
      'Retry what has failed first upstream, which brings this job back too; or update its after or if_failed'
    throw new Rejection('conflict', `${whyWaitHasFailed(job)}. ${advice}`)
  }
  planAgain(step, job, scheduledTime)
}

/** `reopenedAt` is Infinity for news of a success, which cannot go round a cycle without a job running each time. */
function reconsider(step: Step, job: Job, wait: Wait, reopenedAt: number): void {
  const { next, ending } = job
  if (ending && wait.cancelledRunTime !== null && reopenedAt > wait.reopenedAt && judgeWait(job) !== 'failed') {
    if (reopenedAt !== Infinity) wait.reopenedAt = step.reopenedAt = reopenedAt
    planAgain(step, job, wait.cancelledRunTime)
  } else if (next?.position && next.position.fireAt > step.now) {
    // The row says how the others have ended. One that is due already keeps its place in its lane.
    rewriteNextRow(step, job, { outcomes: outcomesOf(job) })
  }
}

export const DEPENDENCY_RULE = ifJobExists<MessageTask<DependencyMessage>>({
  reads(reads, job, { news }) {
    reads.addContent(job)
    addNextRowReads(reads, job)
    reads.addMessagesCost(1, news.result)
  },
  apply(step, job, { news }) {
    const { wait } = job
    const dependency = wait?.after.find(({ jobId }) => jobId === news.dependencyId)
    if (!wait || !dependency || dependency.state === 'succeeded') return

    dependency.state = news.state === 'missing' ? stateOfMissing(step, job, wait, news.at) : news.state
    step.workingSet.save(job)
    if (news.state === 'succeeded' && fitInExecution([...wait.after, news])) dependency.result = news.result
    reconsider(step, job, wait, news.state === 'succeeded' ? Infinity : news.state === 'unfinished' ? news.at : 0)
  },
})

function fitInExecution(dependencies: readonly { result: string | null }[]): boolean {
  const text = dependencies.map(({ result }) => result ?? '').join('')
  return (
    Buffer.byteLength(text) <= LIMITS.dependencyResultsBytes &&
    Buffer.byteLength(JSON.stringify(text)) <= LIMITS.dependencyResultsEscapedBytes
  )
}

/** Only the missing job's own shard can say that it was not created in time, since that shard may be behind. */
function stateOfMissing(step: Step, { id }: Job, { since }: Wait, missingAt: number): DependencyState {
  const deadline = since + MISSING_WAIT_MS
  if (missingAt >= deadline) return 'never_created'
  step.addChore('missing', Math.ceil(Math.max(deadline, step.now + ASK_AGAIN_MS) / SECOND_MS) * SECOND_MS, id)
  return 'missing'
}

export const MISSING_RULE = ifJobExists<ChoreTask>({
  reads: (reads, { wait }) => reads.addMessagesCost(wait?.after.length ?? 0),
  apply(step, job) {
    for (const dependency of job.wait?.after ?? []) {
      if (dependency.state !== 'missing') continue
      dependency.state = 'unknown'
      step.output.outbox.send([dependency.jobId], { kind: 'subscribe', waiterId: job.id })
      step.workingSet.save(job)
    }
  },
})

export const CHILDREN_RULE: Rule<MessageTask<ChildrenMessage>> = {
  reads(reads, job) {
    if (job?.wait) reads.addContent(job)
    if (job && (job.wait ?? !job.links)) addNextRowReads(reads, job)
  },
  apply(step, job, { jobId, change, reopenedAt }) {
    const { children } = changeLinks(step, job, jobId)
    // A count goes below zero only if the parent was forgotten, with its counts, since it last heard of that child.
    for (const state of CHILD_STATES) children[state] = Math.max(children[state] + change[state], 0)
    if (job?.wait) reconsider(step, job, job.wait, change.succeeded > 0 ? Infinity : reopenedAt)
  },
}
