// A parent counts its children in rounds, one for each of its runs. A child joins the round of the parent's next run when
// it is created, is scheduled anew after it has finished, or moves in: announce.ts tells the parent so. A retry or a
// trigger leaves the child in the round that it has. The parent keeps a small record of each child, so a child that joins
// the same round twice, as after its deletion, counts once.

import { type AllowedTypes, allowsType } from '../../../../model/access'
import { CHILD_STATES, type ChildCounts, endedCount, noChildren } from '../../../../model/dependencies'
import type { Context } from '../context'
import type { Job } from '../job'
import { reviveIfFree } from './after'
import { presentRoundOf, refuseChildren, roundToJoin } from './early-rounds'
import { hearOfArrivals } from './family-calls'
import { changeLinks, linksOf } from './links'
import type { ChildNews, ChildrenMessage } from './messages'
import type { ChildState, EarlyRound, Links } from './types'

export function countChildren(job: Job | null, message: ChildrenMessage, context: Context): void {
  const { news, arrivals, change, reopenedAt, allowedTypes } = message
  for (const child of news) countChild(job, child, allowedTypes, context)
  if (job && !allowsType(allowedTypes, job.definition.type)) {
    const count = news.filter(({ event }) => event === 'joined').length
    refuseChildren(job, job.definition.type, { count, allowedTypes }, context)
  } else {
    for (const arrival of arrivals) hearOfArrivals(job, arrival, context)
  }
  // A message that was written in format 2 has only a sum.
  if (news.length === 0 && arrivals.length === 0) {
    const links = changeLinks(job, context)
    const counts = childrenOfRound(links, unrecordedRoundOf(links, context))
    for (const state of CHILD_STATES) addTo(counts, state, change[state])
  }
  // Revivals are limited so that news cannot go round a cycle for ever. A success, or a child that comes or goes, is no such echo.
  const isFresh = ({ event, from, to }: ChildNews): boolean =>
    event !== 'changed' || (to === 'succeeded' && from !== to)
  if (job?.dependencies) reviveIfFree(job, change.succeeded > 0 || news.some(isFresh) ? Infinity : reopenedAt, context)
}

function countChild(job: Job | null, news: ChildNews, allowedTypes: AllowedTypes, context: Context): void {
  const { childRecords, now, settings } = context
  const { name } = news
  const stored = childRecords.get(name)
  const record = stored && { ...stored, round: presentRoundOf(linksOf(job, context), stored.round) }
  // While its round is open, even a child that has been forgotten must be known again if it comes back.
  const isAwaited = record !== null && openRoundOf(linksOf(job, context), record.round) !== undefined
  const event = news.event === 'forgotten' && isAwaited ? 'left' : news.event
  if (record) childRecords.set(name, null)
  if (event === 'forgotten') return

  // The parent's id may have been forgotten, along with the child's round.
  const links = record && event !== 'joined' && !linksOf(job, context) ? null : changeLinks(job, context)
  const known =
    record ??
    (news.from && { round: unrecordedRoundOf(links!, context), state: news.from, forgetAt: null, sequence: 0 })
  const round = event === 'joined' ? roundToJoin(job, links!, allowedTypes, context) : known!.round
  const isOfDeletedParent = known !== null && known.round === links?.round && known.sequence < links.deletionSequence
  const hasDeparted = known?.forgetAt != null
  // A child that joins under another role comes from another open round, and the two can be merged later.
  const replacesCount = known !== null && (known.round === round || departedOf(links, known.round) !== null)
  if (replacesCount && !(hasDeparted && isOfDeletedParent)) {
    addTo(links && childrenOfRound(links, known.round), known.state, -1)
    if (hasDeparted) addTo(departedOf(links, known.round), known.state, -1)
  }

  const state = news.event === 'left' && isOfDeletedParent ? null : news.to
  if (!state) return
  addTo(links && childrenOfRound(links, round), state, 1)
  const forgetAt = event === 'left' ? now + settings.failedRetentionMs : null
  childRecords.set(name, {
    round,
    state,
    forgetAt,
    sequence: event === 'changed' ? known!.sequence : context.nextSequence(),
    homeHash: settings.homeHashOf(context.jobId),
  })
  if (forgetAt === null) return
  addTo(departedOf(links, round), state, 1)
  context.addChore('forgetChild', forgetAt, name)
}

/** A parent has been removed before its run. The children that are still there count for the next job with its id. */
export function leaveChildrenBehind(links: Links, context: Context): void {
  const { round, children, departed, earlyRounds, earlyCalls } = links
  if (earlyCalls.length > 0) changeLinks(null, context).earlyCalls = earlyCalls
  for (const state of CHILD_STATES) addTo(children, state, -(departed?.[state] ?? 0))
  if (round === null || endedCount(children) + children.unfinished === 0) return
  Object.assign(changeLinks(null, context), { round, children, earlyRounds, deletionSequence: context.nextSequence() })
}

/** Format 2 kept no records, and had one round. */
function unrecordedRoundOf(links: Links, context: Context): number {
  return ((links.lastRound ?? links).round ??= context.nextSequence())
}

/** Null for a round that is older than the last. */
function childrenOfRound(links: Links, round: number): ChildCounts | null {
  return (
    [links, links.lastRound, ...links.earlyRounds].find((other) => other && other.round === round)?.children ?? null
  )
}

function openRoundOf(links: Links | null, round: number): Links | EarlyRound | undefined {
  return links?.round === round ? links : links?.earlyRounds.find((early) => early.round === round)
}

/** The counts of an open round's children that have left. Null if the round is not open. */
function departedOf(links: Links | null, round: number): ChildCounts | null {
  const open = openRoundOf(links, round)
  return open ? (open.departed ??= noChildren()) : null
}

function addTo(counts: ChildCounts | null, state: ChildState, change: number): void {
  if (counts) counts[state] = Math.max(counts[state] + change, 0)
}

/** The chore's subject is the record's name. The child may have come back since. */
export function forgetChild({ childRecords, jobId: name, now }: Context): void {
  if ((childRecords.get(name)?.forgetAt ?? Infinity) <= now) childRecords.set(name, null)
}
