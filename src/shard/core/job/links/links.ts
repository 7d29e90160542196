import { noChildren } from '../../../../model/dependencies'
import type { Context } from '../context'
import type { Job } from '../job'
import { MISSING_WAIT_MS } from './outcomes'
import type { Links } from './types'

/** The links of the id in hand, whether it has a job or not. */
export function linksOf(job: Job | null, { linksWithoutJob, jobId }: Context): Links | null {
  return job ? job.links : linksWithoutJob.get(jobId)
}

/** The same, for the caller to change. They are made if the id has none. */
export function changeLinks(job: Job | null, context: Context): Links {
  const stored = linksOf(job, context)
  const links = stored ?? {
    waiterIds: [],
    page: null,
    children: noChildren(),
    round: null,
    departed: null,
    deletionSequence: 0,
    lastRound: null,
    earlyRounds: [],
    earlyCalls: [],
    hasEarlyWaiters: false,
    changedAt: 0,
  }
  links.changedAt = context.now
  if (job) return (job.links = links)
  context.linksWithoutJob.set(context.jobId, links)
  if (!stored) context.addChore('unlink', expiryOfLinks(links, context), context.jobId)
  return links
}

/** A waiter that was cancelled for want of the job is kept as long as a failed job, and can come back until then. */
export function expiryOfLinks(links: Links, { settings, now }: Context): number {
  const { changedAt, waiterIds, page, earlyRounds } = links
  const hasWaiters = waiterIds.length > 0 || page !== null
  const idleSince = [links, ...earlyRounds].some(({ children }) => children.unfinished > 0) ? now : changedAt
  return idleSince + MISSING_WAIT_MS + (hasWaiters ? settings.failedRetentionMs : settings.retentionMs)
}
