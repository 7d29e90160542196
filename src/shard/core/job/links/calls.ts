// Linked jobs that are sent in one call belong to one round, and must not meet the jobs of another round that had their
// ids. The call's commands can come in any order, or not at all, so each side waits for the other:
//
// - A waiter expects the call on the jobs in its `after`. Until it has come there, such a job answers that it is missing.
//   The job's next command then has the waiters ask again, so it need not know who expects what.
// - A job that the call has changed says so in its news. A waiter that is in the call, but has not had its own command,
//   is held until it has.
// - family-calls.ts does both for a parent and its children.
//
// A job that is sent again later stands in for its command in the call. That is how a refused or lost one is put right.

import { type Command, givesWholeJob } from '../../../../model/command'
import type { CallWait } from '../../../../model/job-view'
import { namesWaiter, waiterNamesOf } from '../../../../model/link-name'
import type { SentWith } from '../../../../model/sent-with'
import type { Context } from '../context'
import { type Job, nextRunOf, pushRecent } from '../job'
import { receiptName } from '../ops/repeats'
import type { DependencyNews } from './messages'
import { isCancelledByDependency } from './outcomes'
import type { CallChange, ExpectedCall, Ties } from './types'

/** What has become of a command. One that is `settled` was repeated or refused, and the job is as its sender wants it. */
export type Effect = 'created' | 'changed' | 'unchanged' | 'settled'

export function tiesOf(job: Job): Ties {
  return (job.ties ??= {
    callIds: [],
    waitingCallIds: [],
    givenAt: 0,
    standIn: null,
    change: null,
    lackedCall: null,
    awaitedChildren: null,
  })
}

/** The receipt that remembers a call for an id whose job is gone. No command id has a zero byte. */
export function callReceiptName(jobId: string, callId: string): string {
  return receiptName(jobId, `\0${callId}`)
}

/** The same for one of its `waitingCallIds`. */
export function waitingReceiptName(jobId: string, callId: string): string {
  return callReceiptName(jobId, `\0${callId}`)
}

export function rememberCall(callId: string, { receipts, jobId }: Context): void {
  receipts.set(callReceiptName(jobId, callId), { refusal: null })
}

export function expectedCallOf({ callId, standIns }: SentWith, { commandAt }: Context): ExpectedCall {
  return { callId, standInsAfter: standIns ? commandAt : null, resentAt: 0 }
}

export function noteCommand(job: Job, command: Command, effect: Effect, sentAt: number, context: Context): void {
  const { op, sentWith, isFromItself } = command
  const givesJob = givesWholeJob(op) || op === 'update'
  if (!(sentWith ?? job.ties ?? (givesJob && (job.links ?? job.dependencies)))) return
  const ties = tiesOf(job)
  // A late copy of an earlier round's command says nothing about the present one.
  if (effect === 'settled' && sentWith && ties.callIds.includes(sentWith.callId)) return
  if (givesJob && effect !== 'settled') Object.assign(ties, { givenAt: sentAt, lackedCall: null })
  const waiterNames = Array.isArray(sentWith?.waiters) ? waiterNamesOf(sentWith.waiters, job.id) : ''
  if (givesJob && !isFromItself) ties.standIn = { at: sentAt, exceptFor: waiterNames }
  if (sentWith) {
    const { callId, waiters, parent } = sentWith
    const isNewCall = (waiters !== null || !!parent) && !ties.callIds.includes(callId)
    if (isNewCall) pushRecent(ties.callIds, callId)
    if (changesOutcome(job, sentWith, effect, isNewCall)) {
      ties.change = { at: context.commandAt, callIds: [callId], waiterNames: '' }
    }
    if (ties.change?.callIds[0] !== callId) acceptCall(ties, callId)
    else if (waiters !== null) ties.change.waiterNames = waiters === 'all' ? sentWith.names : waiterNames
  }
  if (!job.isRemoved) return
  for (const callId of ties.callIds) rememberCall(callId, context)
  for (const callId of ties.waitingCallIds) context.receipts.set(waitingReceiptName(job.id, callId), { refusal: null })
}

function changesOutcome(job: Job, { after, children, waiters }: SentWith, effect: Effect, isNewCall: boolean): boolean {
  // A job that is new has no earlier round, so it holds no waiter that is not named.
  if (effect === 'created') return waiters !== 'all'
  // One that is as it was, and has yet to run, passes on whatever the call does to the jobs that it waits for.
  return effect === 'changed' || (isNewCall && (after ?? children) !== null && isWaiting(job))
}

export function isWaiting(job: Job): boolean {
  return job.dependencies !== null && (nextRunOf(job) !== undefined || isCancelledByDependency(job))
}

/** The waiters that this call has sent may have the job's outcome too. */
function acceptCall({ change }: Ties, callId: string): void {
  if (!change || change.callIds.includes(callId)) return
  const [first, ...later] = change.callIds
  pushRecent(later, callId)
  change.callIds = [first!, ...later]
}

/** Whether the job has had the call that a waiter expects, or a command that stands in for it. */
export function meetsExpectation(job: Job, waiterId: string, expected: ExpectedCall, { receipts }: Context): boolean {
  const { ties, createdAt } = job
  const { callId, standInsAfter, resentAt } = expected
  if (ties?.callIds.includes(callId) || receipts.get(callReceiptName(job.id, callId))) return true
  const { at, exceptFor } = ties?.standIn ?? { at: createdAt, exceptFor: '' }
  // A command that names the waiter is of another round, in which the waiter has a command too.
  const isOfOtherRound = resentAt < at && namesWaiter(exceptFor, waiterId, job.id)
  if (at <= (standInsAfter ?? Infinity) || isOfOtherRound) return false
  if (ties) acceptCall(ties, callId)
  return true
}

/** What a job's news says of the call that has changed it, unless that call had none of its waiters. */
export function changeForWaiters(job: Job | null): CallChange | null {
  const change = job?.ties?.change
  return change && change.waiterNames !== '' ? { ...change } : null
}

/** Only the waiters that were in that call hear of it. */
export function sendNews(waiterIds: readonly string[], news: DependencyNews, { output }: Context): void {
  const { change, dependencyId } = news
  const isInCall = (id: string): boolean =>
    !!change && (change.waiterNames === null || namesWaiter(change.waiterNames, id, dependencyId))
  const send = (ids: string[], change: CallChange | null): void =>
    output.outbox.send(ids, { kind: 'dependency', news: { ...news, change } })
  const inCall = new Set(waiterIds.filter(isInCall))
  send([...inCall], { ...change!, waiterNames: null })
  send(
    waiterIds.filter((id) => !inCall.has(id)),
    null,
  )
}

/** Holds a job that a call has a command for, if the job has had neither that nor a later one. */
export function hearOfCall(
  job: Job,
  { at, callIds }: Omit<CallChange, 'waiterNames'>,
  { now, receipts }: Context,
): void {
  const ties = tiesOf(job)
  const hasHad = (callId: string): boolean =>
    ties.waitingCallIds.includes(callId) || receipts.get(waitingReceiptName(job.id, callId)) !== null
  if (ties.givenAt > at || callIds.some(hasHad)) return
  ties.lackedCall = { callId: callIds[0]!, since: ties.lackedCall?.since ?? now }
}

/** Returns whether the call is new to the job, as one that waits. */
export function joinCall(job: Job, { callId }: SentWith): boolean {
  const ties = tiesOf(job)
  if (ties.waitingCallIds.includes(callId)) return false
  pushRecent(ties.waitingCallIds, callId)
  ties.lackedCall = null
  return true
}

/** Null unless the job is held for commands of a call: its own, or those of its children. */
export function callWaitOf({ ties }: Pick<Job, 'ties'>): CallWait | null {
  const { lackedCall, awaitedChildren } = ties ?? {}
  const children = Math.max(awaitedChildren?.count ?? 0, 0)
  if (!lackedCall && children === 0) return null
  const since = new Date((lackedCall ?? awaitedChildren!).since).toISOString()
  return { reason: 'call', since, own_command: !!lackedCall, child_commands: children }
}
