// A job that waits for others keeps the latest state that it has heard of each. A success counts until the job itself is
// replaced by an upsert.
// gates/dependencies.ts holds or cancels its run. A retry upstream brings a cancelled run back, which is a change of the
// job's own state, so its own waiters hear of that in turn.

import { allowsType } from '../../../../model/access'
import { LIMITS } from '../../../../model/limits'
import type { SentWith } from '../../../../model/sent-with'
import type { Context } from '../context'
import { cancelledRunOf } from '../end-run'
import { type Job, nextRunOf, type Run } from '../job'
import { planNextRun } from '../schedule/next-run'
import { placeToReturnTo } from '../terms'
import { expectedCallOf, hearOfCall } from './calls'
import type { DependencyNews } from './messages'
import { isCancelledByDependency, MISSING_WAIT_MS, whyDependenciesFailed } from './outcomes'
import type { Dependency } from './types'

/**
 * Call it once the job has its definition. `whatItHeard` is about the jobs that it has waited for so far. To `recheck`
 * is to ask them again, and to keep an outcome only if its job is gone. Those that are sent with it are always asked.
 */
export function beginWaiting(
  job: Job,
  whatItHeard: 'keep' | 'recheck' | 'forget',
  sentWith: SentWith | undefined,
  context: Context,
): void {
  const { after, children } = job.definition
  stopWaiting(job, after, context)
  const old = whatItHeard === 'forget' ? null : job.dependencies
  job.dependencies = null
  if (after === null && children === null) return

  const heard = new Map(old?.after.map((dependency) => [dependency.jobId, dependency]))
  const [question, { allowedTypes }] = [context.nextSequence(), context]
  const dependencies = (after ?? []).map((jobId): Dependency => {
    const known = heard.get(jobId)
    const expected = sentWith?.after?.includes(jobId) ? expectedCallOf(sentWith, context) : null
    if (!known) return { jobId, state: 'unknown', result: null, question, allowedTypes, expected }
    const asksAgain = (whatItHeard === 'recheck' || expected !== null) && known.state !== 'forbidden'
    return asksAgain ? { ...known, question, expected: expected ?? known.expected } : known
  })
  job.dependencies = {
    since:
      old && !sentWith?.after?.length && dependencies.every(({ jobId }) => heard.has(jobId)) ? old.since : context.now,
    after: dependencies,
    cancelledRunTime: null,
    cancelledAt: 0,
    reopenedAt: 0,
  }
  for (const dependency of dependencies) if (dependency.question === question) ask(job, dependency, context)
}

/** Asks again about the jobs that were sent with this one, since they may have changed even if it has not. */
export function expectCall(job: Job, sentWith: SentWith, context: Context): void {
  for (const dependency of job.dependencies!.after) {
    const { jobId, state, expected } = dependency
    if (!sentWith.after!.includes(jobId) || state === 'forbidden' || expected?.callId === sentWith.callId) continue
    job.dependencies!.since = context.now
    Object.assign(dependency, { question: context.nextSequence(), expected: expectedCallOf(sentWith, context) })
    ask(job, dependency, context)
  }
}

/**
 * For a job that has been sent again outside the call that it waited for. If that call has held it, it may have outcomes
 * from before the call and after it, so it reads them all afresh.
 */
export function askAfterResending(job: Job, wasHeld: boolean, callId: string | undefined, context: Context): void {
  for (const dependency of job.dependencies!.after) {
    const { expected, state } = dependency
    if (expected ? expected.callId === callId : !wasHeld || state === 'forbidden') continue
    dependency.expected &&= { ...dependency.expected, resentAt: context.commandAt }
    dependency.question = context.nextSequence()
    ask(job, dependency, context)
  }
}

function ask({ id }: Job, { jobId, question, expected }: Dependency, { output }: Context): void {
  output.outbox.send([jobId], { kind: 'subscribe', waiterId: id, question, expected })
}

/** Leaves the waiters of the jobs that this one has waited for, apart from those that it still names. */
export function stopWaiting({ id, dependencies }: Job, stillNamed: string[] | null, { output }: Context): void {
  for (const { jobId } of dependencies?.after ?? []) {
    if (!stillNamed?.includes(jobId)) output.outbox.unsubscribe(jobId, id)
  }
}

export function hearOfDependency(job: Job | null, news: DependencyNews, context: Context): void {
  const dependencies = job?.dependencies
  const dependency = dependencies?.after.find(({ jobId }) => jobId === news.dependencyId)
  if (!job || !dependencies || !dependency) {
    // A subscription that was put off can have been overtaken by the unsubscription.
    if (news.question) context.output.outbox.unsubscribe(news.dependencyId, context.jobId)
    return
  }
  const { state, question, expected } = dependency
  const isAnswer = !!question && question === news.question
  if (expected && !isAnswer) {
    // The news may be of the run before the command, and only an answer can tell.
    if (!question) ask(job, Object.assign(dependency, { question: context.nextSequence() }), context)
    return
  }
  if (isAnswer) Object.assign(dependency, { question: 0, expected: news.state === 'missing' ? expected : null })
  else if (
    news.state === 'unknown' ||
    state === 'succeeded' ||
    state === 'forbidden' ||
    (question && state === 'unknown')
  ) {
    return
  }
  const wasThere = state !== 'unknown' && state !== 'missing' && state !== 'never_created'
  if (isAnswer && wasThere && !expected && news.state === 'missing') return
  dependency.result = null
  // Any news is checked, since the job may have been created or given another type since the first.
  if (news.type !== null && !allowsType(dependency.allowedTypes, news.type)) {
    Object.assign(dependency, { state: 'forbidden', question: 0, expected: null })
    return context.output.outbox.unsubscribe(dependency.jobId, job.id)
  }
  if (news.change) hearOfCall(job, news.change, context)
  // Only the missing job's own shard can say that it was not created in time, since that shard may be behind.
  const isOverdue = news.state === 'missing' && news.at >= dependencies.since + MISSING_WAIT_MS
  dependency.state = isOverdue ? 'never_created' : news.state
  if (news.state === 'succeeded' && fitInExecution([...dependencies.after, news])) dependency.result = news.result
  reviveIfFree(job, news.state === 'succeeded' ? Infinity : news.state === 'unfinished' ? news.at : 0, context)
}

function fitInExecution(dependencies: readonly { result: string | null }[]): boolean {
  const text = dependencies.map(({ result }) => result ?? '').join('')
  return (
    Buffer.byteLength(text) <= LIMITS.dependencyResultsBytes &&
    Buffer.byteLength(JSON.stringify(text)) <= LIMITS.dependencyResultsEscapedBytes
  )
}

/** `reopenedAt` is Infinity for news of a success, which cannot go round a cycle without a job running each time. */
export function reviveIfFree(job: Job, reopenedAt: number, context: Context): void {
  const dependencies = job.dependencies!
  if (!isCancelledByDependency(job) || reopenedAt <= dependencies.reopenedAt || whyDependenciesFailed(job)) return
  if (reopenedAt !== Infinity) dependencies.reopenedAt = context.reopenedAt = reopenedAt
  waitAgain(job, dependencies.cancelledRunTime!, context)
}

/** Makes a cancelled run the job's next again, in the place that it had. */
export function waitAgain(job: Job, scheduledTime: number, context: Context): Run {
  const place = placeToReturnTo(job, cancelledRunOf(job, scheduledTime)?.place)
  planNextRun(job, scheduledTime, context)
  return Object.assign(nextRunOf(job)!, { place })
}

export function askAgainAboutMissing(job: Job, context: Context): void {
  for (const dependency of job.dependencies?.after.filter(({ state }) => state === 'missing') ?? []) {
    dependency.state = 'unknown'
    if (dependency.expected) dependency.question = context.nextSequence()
    ask(job, dependency, context)
  }
}
