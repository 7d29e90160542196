// A job that waits for others keeps the latest state that it has heard of each. A success counts for good.
// gates/dependencies.ts holds or cancels its run. A retry upstream brings a cancelled run back, which is a change of the
// job's own state, so its own waiters hear of that in turn.

import { allowsType } from '../../../../model/access'
import { LIMITS } from '../../../../model/limits'
import type { Context } from '../context'
import { cancelledRunOf } from '../end-run'
import { type Job, nextRunOf, type Run } from '../job'
import { planNextRun } from '../schedule/next-run'
import { placeToReturnTo } from '../terms'
import type { DependencyNews } from './messages'
import { isCancelledByDependency, MISSING_WAIT_MS, whyDependenciesFailed } from './outcomes'

/** Call it once the job has its definition. */
export function beginWaiting(job: Job, keepsWhatItHeard: boolean, context: Context): void {
  const { after, children } = job.definition
  stopWaiting(job, after, context)
  const old = keepsWhatItHeard ? job.dependencies : null
  job.dependencies = null
  if (after === null && children === null) return

  const heard = new Map(old?.after.map((dependency) => [dependency.jobId, dependency]))
  const newIds = (after ?? []).filter((jobId) => !heard.has(jobId))
  const [question, { allowedTypes, sentBy }] = [context.nextSequence(), context]
  job.dependencies = {
    since: old && newIds.length === 0 ? old.since : context.now,
    after: (after ?? []).map(
      (jobId) => heard.get(jobId) ?? { jobId, state: 'unknown', result: null, question, allowedTypes },
    ),
    cancelledRunTime: null,
    cancelledAt: 0,
    reopenedAt: 0,
  }
  context.output.outbox.send(newIds, { kind: 'subscribe', waiterId: job.id, question, sentBy })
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
    // A subscription that has made a detour can have been overtaken by the unsubscription.
    if (news.question) context.output.outbox.unsubscribe(news.dependencyId, context.jobId)
    return
  }
  if (dependency.state === 'succeeded' || dependency.state === 'forbidden') return
  if (dependency.question && dependency.question !== news.question) return
  dependency.question = 0
  // Any news is checked, since the job may have been created or given another type since the first.
  if (news.type !== null && !allowsType(dependency.allowedTypes, news.type)) {
    dependency.state = 'forbidden'
    return context.output.outbox.unsubscribe(dependency.jobId, job.id)
  }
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

export function askAgainAboutMissing(job: Job, { output }: Context): void {
  for (const dependency of job.dependencies?.after.filter(({ state }) => state === 'missing') ?? []) {
    dependency.state = 'unknown'
    output.outbox.send([dependency.jobId], { kind: 'subscribe', waiterId: job.id })
  }
}
