// Tells other jobs what an input has done to this one.

import { LIMITS } from '../../../../model/limits'
import type { Context } from '../context'
import type { Job } from '../job'
import { stopWaiting } from './after'
import { leaveChildrenBehind } from './children'
import type { ChildState } from './types'
import { dependencyStateOf, newsOf, notifyWaiters, wakeEarlyWaiters } from './waiters'

/** What other jobs know of a job. */
export interface Standing {
  state: ReturnType<typeof dependencyStateOf>
  parent: string | null
  lastRun: Job['lastRun'] | undefined
}

export function standingOf(job: Job | null): Standing {
  return {
    state: dependencyStateOf(job),
    parent: job?.definition.parent ?? null,
    lastRun: job?.lastRun,
  }
}

/** A command has created the job or scheduled it anew after it had finished, or its retention has ended. */
export type Occasion = 'scheduled' | 'forgotten' | null

export function announceChange(job: Job, before: Standing, occasion: Occasion, context: Context): void {
  if (before.parent !== null || job.definition.parent !== null) tellParents(job, before, occasion, context)
  if (job.isRemoved) stopWaiting(job, null, context)
  const { links } = job
  if (!links) return

  const state = dependencyStateOf(job)
  if (job.isRemoved) wakeEarlyWaiters(job, context)
  const isLast = (state === 'succeeded' && !links.hasEarlyWaiters) || job.isRemoved
  if (state !== before.state || isLast) {
    notifyWaiters(links, state === before.state ? null : newsOf(job, context), isLast, context)
  }
  // A success is final news, so only those waiters are kept that the job shows.
  if (isLast) {
    Object.assign(links, { waiterIds: job.isRemoved ? [] : links.waiterIds.slice(0, LIMITS.waitersShown), page: null })
  }
  if (job.isRemoved) leaveChildrenBehind(links, context)
}

function tellParents(
  job: Job,
  before: Standing,
  occasion: Occasion,
  { output: { outbox }, reopenedAt, allowedTypes }: Context,
): void {
  const {
    id,
    isRemoved,
    definition: { parent },
  } = job
  // Only a one-off job has a parent.
  const [from, to] = [before.state as ChildState, dependencyStateOf(job) as ChildState]
  if (before.parent !== null && before.parent !== parent) {
    // A child that has ended still counts for its old parent. So does one whose own follow-up has moved it.
    const hasJustSucceeded = job.lastRun !== before.lastRun && job.lastRun?.status === 'SUCCEEDED'
    outbox.tellParent(before.parent, id, {
      event: 'left',
      from,
      to: hasJustSucceeded ? 'succeeded' : from === 'unfinished' ? null : from,
    })
  }
  if (parent === null) return
  const hasMoved = before.parent !== parent
  if (occasion === 'scheduled' || hasMoved) {
    outbox.tellParent(parent, id, { event: 'joined', from: hasMoved ? null : from, to }, { allowedTypes })
  } else if (from !== to) {
    outbox.tellParent(
      parent,
      id,
      { event: 'changed', from, to },
      { reopenedAt: from === 'unfinished' ? 0 : reopenedAt },
    )
  }
  if (isRemoved) {
    outbox.tellParent(parent, id, { event: occasion === 'forgotten' ? 'forgotten' : 'left', from: to, to })
  }
}
