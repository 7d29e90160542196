// A job that others wait for. Whenever its state changes, it tells its parent and the jobs that have it in their `after`.

import { recurs } from '../../../model/definition'
import { type ChildCounts, noChildren } from '../../../model/dependencies'
import { invariant } from '../../../support/invariant'
import type { Links, WaiterPage } from '../links'
import type { DependencyNews, NotifyMessage, SubscribeMessage } from '../outbox'
import type { Job } from '../state'
import type { Step } from '../step'
import type { ChoreTask, MessageTask } from '../tasks'
import { addNextRowReads, rewriteNextRow } from './blocked-rows'
import { MISSING_WAIT_MS } from './dependencies'
import type { Rule } from './rule'

/** A head keeps this many characters of its waiters' ids. Then they move to a page. */
const PAGE_LENGTH = 16 * 1024
const ENDING_STATES = { SUCCEEDED: 'succeeded', FAILED: 'failed', CANCELLED: 'cancelled' } as const

export type JobState = keyof ChildCounts | 'missing' | 'recurring'

export function stateOf(job: Job | null): JobState {
  if (!job) return 'missing'
  if (recurs(job.definition)) return 'recurring'
  return job.ending ? ENDING_STATES[job.ending.status] : 'unfinished'
}

/** Tells other jobs what a task has done to this one, which it may have deleted. */
export function announceChange(step: Step, job: Job, stateBefore: JobState, parentBefore: string | null): void {
  const { links, definition } = job
  if (!links && definition.parent === null && parentBefore === null) return
  const state = stateOf(job)
  const hasChanged = state !== stateBefore

  if (hasChanged || definition.parent !== parentBefore) {
    // A child that has ended still counts for its old parent, if its id is used again under another.
    const leavesOldCount = stateBefore === 'unfinished' || parentBefore === definition.parent
    if (parentBefore !== null && leavesOldCount) countChild(step, parentBefore, stateBefore, -1)
    if (definition.parent !== null) countChild(step, definition.parent, state, 1)
  }

  const isLast = state === 'succeeded' || step.workingSet.isDeleted(job)
  if (!links || !(hasChanged || isLast)) return
  notify(step, job.id, links, hasChanged ? newsOf(step, job.id, job) : null, isLast)
  if (isLast) Object.assign(links, { waiterIds: [], page: null })
}

function countChild(step: Step, parentId: string, state: JobState, sign: 1 | -1): void {
  invariant(state !== 'missing' && state !== 'recurring', 'only a one-off job has a parent')
  const message = step.output.outbox.toParent(parentId)
  message.change[state] += sign
  if (sign < 0 && state !== 'unfinished') message.reopenedAt = Math.max(message.reopenedAt, step.reopenedAt)
}

function newsOf(step: Step, dependencyId: string, job: Job | null): DependencyNews {
  const state = stateOf(job)
  const success = state === 'succeeded' && job!.history.findLast(({ outcome }) => outcome === 'succeeded')
  return {
    dependencyId,
    state,
    result: success === false || success?.isResultDropped ? null : (success?.result ?? 'null'),
    at: job ? step.reopenedAt : step.commandsUpTo,
  }
}

/** Earlier pages follow in later steps. Messages keep their order, so no news overtakes older news on the way. */
function notify(
  step: Step,
  jobId: string,
  { waiterIds, page }: WaiterPage,
  news: DependencyNews | null,
  isLast: boolean,
): void {
  const { outbox } = step.output
  if (news) outbox.send([...waiterIds], { kind: 'dependency', news })
  if (page !== null) outbox.send([jobId], { kind: 'notify', page, news, isLast })
}

export const NOTIFY_RULE: Rule<MessageTask<NotifyMessage>> = {
  reads: (reads, _, { page }) => reads.addWaiterPage(page),
  apply(step, _, { jobId, page, news, isLast }) {
    const { links } = step.workingSet
    notify(step, jobId, links.pages.get(page)!, news, isLast)
    if (isLast) links.changes.pages.set(page, null)
  },
}

export const SUBSCRIBE_RULE: Rule<MessageTask<SubscribeMessage>> = {
  reads(reads, job) {
    reads.addMessagesCost(1, job?.history.at(-1)?.result)
    if (job && !job.links) addNextRowReads(reads, job)
  },
  apply(step, job, { jobId, waiterId }) {
    const news = newsOf(step, jobId, job)
    step.output.outbox.send([waiterId], { kind: 'dependency', news })
    if (!job) step.core.gate.want('commands', step.now)
    if (news.state === 'succeeded' || news.state === 'recurring') return

    const links = changeLinks(step, job, jobId)
    if (links.waiterIds.includes(waiterId)) return
    links.waiterIds.push(waiterId)
    if (links.waiterIds.reduce((length, id) => length + id.length, 0) < PAGE_LENGTH) return
    const page = step.core.nextSequence()
    step.workingSet.links.changes.pages.set(page, { waiterIds: links.waiterIds, page: links.page })
    Object.assign(links, { waiterIds: [], page })
  },
}

/** The links of an id, for the caller to change. If the job has none yet, the row of its next run must have been read. */
export function changeLinks(step: Step, job: Job | null, jobId: string): Links {
  const { workingSet, now } = step
  const stored = job ? job.links : workingSet.links.withoutJob.get(jobId)
  const links = stored ?? { waiterIds: [], page: null, children: noChildren(), changedAt: now }
  links.changedAt = now
  if (!job) {
    workingSet.links.saveWithoutJob(jobId, links)
    if (!stored) step.addChore('unlink', expiryOfLinks(step, links), jobId)
    return links
  }

  job.links = links
  workingSet.save(job)
  // The row of its next run may allow a quick success, which would tell no waiter.
  if (!stored && job.next?.position && !recurs(job.definition)) {
    rewriteNextRow(step, job, { isOnlyRun: false })
  }
  return links
}

/** A waiter that was cancelled for want of the job is kept as long as a failed job, and can come back until then. */
function expiryOfLinks({ core: { settings } }: Step, { changedAt, waiterIds, page }: Links): number {
  const hasWaiters = waiterIds.length > 0 || page !== null
  return changedAt + MISSING_WAIT_MS + (hasWaiters ? settings.failedRetentionMs : settings.retentionMs)
}

/** Forgets the waiters and the children of an id whose job has never come. */
export const UNLINK_RULE: Rule<ChoreTask> = {
  reads() {},
  apply(step, _, { jobId }) {
    const rows = step.workingSet.links
    const links = rows.withoutJob.get(jobId)
    if (!links) return
    if (expiryOfLinks(step, links) > step.now) return step.addChore('unlink', expiryOfLinks(step, links), jobId)
    rows.takeWithoutJob(jobId)
    notify(step, jobId, links, null, true)
  },
}
