// A parent and children that are sent in one call: see calls.ts. A child tells its parent of each command that it has had,
// in the message that has the command's effect on the count. So once all have, the count has nothing of an earlier round.

import type { Command } from '../../../../model/command'
import { endedCount } from '../../../../model/dependencies'
import { LIMITS } from '../../../../model/limits'
import { linkName, toggleNames } from '../../../../model/link-name'
import type { SentWith } from '../../../../model/sent-with'
import type { Context } from '../context'
import type { Job } from '../job'
import { waitingReceiptName, hearOfCall, tiesOf } from './calls'
import { changeLinks } from './links'
import type { ChildArrivals } from './messages'
import type { AwaitedChildren, EarlyCall, Links } from './types'

/** A parent whose shard is this many calls behind has its own later commands still to come. */
const EARLY_CALLS_MAX = 8

/** What a child was before a command. */
export interface FormerChild {
  parent: string | null
  callIds: readonly string[]
}

export function formerChildOf(job: Job | null): FormerChild {
  return { parent: job?.definition.parent ?? null, callIds: [...(job?.ties?.callIds ?? [])] }
}

/** `job` is null if there is none after the command, so that no earlier run of it can count. */
export function tellParentOfCommand(
  job: Job | null,
  former: FormerChild,
  command: Command,
  sentAt: number,
  context: Context,
): void {
  const { sentWith, changes } = command
  const tell = (parentId: string, callId: string | null, changedAt: number): void => {
    const arrival = { callId, previousCallId: former.callIds.at(-1) ?? null, sentAt, changedAt }
    context.output.outbox.tellParentOfArrival(parentId, context.jobId, arrival, context.allowedTypes)
  }
  const parentInCall = sentWith?.parent ? (changes.parent ?? former.parent) : null
  if (parentInCall !== null && !former.callIds.includes(sentWith!.callId)) {
    const change = job?.ties?.change
    tell(parentInCall, sentWith!.callId, change?.callIds[0] === sentWith!.callId ? change.at : 0)
  }
  for (const parent of new Set([former.parent, job?.definition.parent ?? null])) {
    if (parent !== null && parent !== parentInCall) tell(parent, null, 0)
  }
}

export function hearOfArrivals(job: Job | null, arrivals: ChildArrivals, context: Context): void {
  const { callId, previousCallId, childNames, changedAt } = arrivals
  const ties = job?.ties
  const awaited = ties?.awaitedChildren
  if (awaited && countsFor(awaited, arrivals, ties.waitingCallIds)) countArrivals(awaited, arrivals)
  if (callId === null) return

  if (ties?.waitingCallIds.includes(callId)) {
    // A call that was sent again has taken the place of the one that the parent has missed.
    if (ties.lackedCall?.callId === previousCallId) ties.lackedCall = null
    return
  }
  if (job?.definition.children && changedAt > 0) {
    hearOfCall(job, { at: changedAt, callIds: [callId] }, context)
  }
  const links = changeLinks(job, context)
  const early = takeEarlyCall(links, callId)
  early.count += childNames.length
  early.checksum = toggleNames(early.checksum, childNames)
  if (changedAt > 0) early.changedCount += childNames.length
  early.childNames = early.count > LIMITS.afterJobs ? [] : [...early.childNames, ...childNames]
  links.earlyCalls = [...links.earlyCalls, early].slice(-EARLY_CALLS_MAX)
}

function takeEarlyCall(links: Links | null, callId: string): EarlyCall {
  const index = links?.earlyCalls.findIndex((early) => early.callId === callId) ?? -1
  return index < 0
    ? { callId, count: 0, changedCount: 0, checksum: 0, childNames: [] }
    : links!.earlyCalls.splice(index, 1)[0]!
}

/** A child that is sent later, and not with a command that the parent has had, stands in unless it has been counted. */
function countsFor(awaited: AwaitedChildren, arrivals: ChildArrivals, callIdsOfParent: (string | null)[]): boolean {
  const { callId, previousCallId, sentAt } = arrivals
  if (callId === awaited.callId) return true
  const isLater = sentAt > (awaited.standInsAfter ?? Infinity)
  return isLater && previousCallId !== awaited.callId && !callIdsOfParent.includes(callId)
}

function countArrivals(awaited: AwaitedChildren, { callId, childNames }: ChildArrivals): void {
  const { childNames: listed, checksums } = awaited
  if (listed) {
    awaited.childNames = listed.filter((name) => !childNames.includes(name))
    awaited.count -= listed.length - awaited.childNames.length
  } else if (callId === awaited.callId) {
    awaited.count -= childNames.length
    if (checksums) checksums.missing = toggleNames(checksums.missing, childNames)
  } else if (checksums) {
    // Without a list, only the checksum can tell the missing children from others that happen to be sent.
    const newNames = [...new Set(childNames)].filter((name) => !checksums.lastStandIns.includes(name))
    checksums.standIns = toggleNames(checksums.standIns, newNames)
    checksums.lastStandIns = [...checksums.lastStandIns, ...newNames].slice(-LIMITS.afterJobs)
  }
  if (!checksums) return
  const isTheLast = (name: string): boolean => toggleNames(checksums.missing, [name]) === 0
  if (checksums.standIns === checksums.missing || checksums.lastStandIns.some(isTheLast)) awaited.count = 0
}

/** Only a parent that is partway through a round has a count that could be out of date. */
export function awaitChildren(job: Job, sentWith: SentWith, wasWaiting: boolean, context: Context): void {
  const { callId, children, checksum, standIns } = sentWith
  const { id, links, definition } = job
  const early = takeEarlyCall(links, callId)
  // A deleted job with its id has heard of this call's children, and they tell of a call only once.
  if (context.receipts.get(waitingReceiptName(id, callId))) return
  const memberCount = links ? endedCount(links.children) + links.children.unfinished : 0
  const isPartway = wasWaiting || memberCount > early.changedCount
  const childNames = Array.isArray(children)
    ? children.map((childId) => linkName(id, childId)).filter((name) => !early.childNames.includes(name))
    : null
  const awaited: AwaitedChildren = {
    callId,
    since: context.now,
    count: childNames?.length ?? (children as number) - early.count,
    childNames,
    checksums: checksum === null ? null : { missing: checksum ^ early.checksum, standIns: 0, lastStandIns: [] },
    standInsAfter: standIns ? context.commandAt : null,
    isWholeFamily: definition.children === (Array.isArray(children) ? children.length : children),
  }
  tiesOf(job).awaitedChildren = isPartway ? awaited : null
}

/** A parent that is told to expect fewer children has given up on as many of those that have not come. */
export function awaitFewerChildren({ ties, definition }: Job, before: Job['definition']['children']): void {
  const { children } = definition
  if (!ties?.awaitedChildren) return
  if (children === null) ties.awaitedChildren = null
  else if (typeof before === 'number' && typeof children === 'number' && children < before) {
    ties.awaitedChildren.count -= before - children
  }
}
