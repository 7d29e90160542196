// A job that others have in their `after` keeps their ids. Once it has succeeded, it keeps only a few, to show them.

import { recurs } from '../../../../model/definition'
import type { Context } from '../context'
import { FINAL_STATES, type Job } from '../job'
import { changeForWaiters, meetsExpectation, sendNews } from './calls'
import { changeLinks, expiryOfLinks, linksOf } from './links'
import type { DependencyNews, NotifyMessage, SubscribeMessage, UnsubscribeMessage } from './messages'
import type { ChildState, WaiterPage } from './types'

/** A job keeps this many characters of its waiters' ids. Then they move to a page. */
const PAGE_LENGTH = 16 * 1024

export function dependencyStateOf(job: Job | null): ChildState | 'missing' | 'recurring' {
  if (!job) return 'missing'
  if (recurs(job.definition)) return 'recurring'
  return job.ending ? FINAL_STATES[job.ending.status] : 'unfinished'
}

export function newsOf(job: Job | null, context: Context): DependencyNews {
  const state = dependencyStateOf(job)
  const success = state === 'succeeded' && job!.history.findLast(({ outcome }) => outcome === 'succeeded')
  return {
    dependencyId: context.jobId,
    state,
    result: success === false || success?.isResultDropped ? null : (success?.result ?? 'null'),
    at: job ? context.reopenedAt : context.commandsUpTo,
    type: job?.definition.type ?? null,
    change: changeForWaiters(job),
  }
}

export function addWaiter(job: Job | null, { waiterId, question, expected }: SubscribeMessage, context: Context): void {
  // An unread command may schedule the job anew, so the question goes to the end of the inbox.
  if (question && context.isInPrelude) {
    return context.output.outbox.send([context.jobId], { kind: 'subscribe', waiterId, question, expected })
  }
  const isEarly = !!job && !!expected && !meetsExpectation(job, waiterId, expected, context)
  const news = { ...newsOf(isEarly ? null : job, context), type: job?.definition.type ?? null, question }
  sendNews([waiterId], news, context)
  // The waiter will ask again, and then needs to know that the job has still not come.
  if (news.state === 'missing') context.hasInputsUpTo('commands', context.now)
  if (news.state === 'recurring') return

  const links = changeLinks(job, context)
  links.hasEarlyWaiters ||= isEarly
  if (links.waiterIds.includes(waiterId)) return
  links.waiterIds.push(waiterId)
  if (links.waiterIds.reduce((length, id) => length + id.length, 0) < PAGE_LENGTH) return
  const page = context.nextSequence()
  context.waiterPages.set(page, { waiterIds: links.waiterIds, page: links.page })
  Object.assign(links, { waiterIds: [], page })
}

/** Has the waiters that expect a call ask again. */
export function wakeEarlyWaiters({ id, links }: Job, context: Context): void {
  if (!links?.hasEarlyWaiters) return
  links.hasEarlyWaiters = false
  notifyWaiters(links, { dependencyId: id, state: 'unknown', result: null, at: 0, type: null }, false, context)
}

export function removeWaiters(job: Job | null, message: UnsubscribeMessage, context: Context): void {
  const { jobId, waiterPages, linksWithoutJob } = context
  const links = linksOf(job, context)
  const list = message.page === null ? links : waiterPages.get(message.page)
  if (!list) return
  if (list.page !== null) {
    context.output.outbox.send([jobId], { kind: 'unsubscribe', waiterIds: message.waiterIds, page: list.page })
  }
  const leaving = new Set(message.waiterIds)
  if (!list.waiterIds.some((id) => leaving.has(id))) return
  list.waiterIds = list.waiterIds.filter((id) => !leaving.has(id))
  if (message.page !== null) waiterPages.set(message.page, list)
  else if (!job) {
    const hasChildren = links!.round !== null || links!.earlyRounds.length > 0 || links!.earlyCalls.length > 0
    linksWithoutJob.set(jobId, list.waiterIds.length === 0 && list.page === null && !hasChildren ? null : links)
  }
}

/** Earlier pages follow in later steps. Messages keep their order, so no news overtakes older news on the way. */
export function notifyWaiters(
  { waiterIds, page }: WaiterPage,
  news: DependencyNews | null,
  isLast: boolean,
  context: Context,
): void {
  const { outbox } = context.output
  if (news) sendNews(waiterIds, news, context)
  if (page !== null) outbox.send([context.jobId], { kind: 'notify', page, news, isLast })
}

export function notifyNextPage({ page, news, isLast }: NotifyMessage, context: Context): void {
  notifyWaiters(context.waiterPages.get(page)!, news, isLast, context)
  if (isLast) context.waiterPages.set(page, null)
}

/** After a reshard, the pages of another shard's job are deleted one after another, and nobody is told. */
export function dropWaiterPagesLater(page: number | null | undefined, context: Context): void {
  if (page != null) context.addChore('dropPages', context.now, '', page)
}

export function dropWaiterPages(page: number, context: Context): void {
  dropWaiterPagesLater(context.waiterPages.get(page)?.page, context)
  context.waiterPages.set(page, null)
}

/** Forgets the waiters and the children of an id whose job has not come. */
export function forgetLinksWithoutJob(context: Context): void {
  const { jobId, linksWithoutJob } = context
  const links = linksWithoutJob.get(jobId)
  if (!links) return
  if (expiryOfLinks(links, context) > context.now) {
    return context.addChore('unlink', expiryOfLinks(links, context), jobId)
  }
  linksWithoutJob.set(jobId, null)
  notifyWaiters(links, null, true, context)
}
