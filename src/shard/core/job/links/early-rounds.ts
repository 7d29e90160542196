// A sender with only some types may give children only to a parent of those types. But a child can come before its
// parent, whose type is then unknown. Such children are counted apart, in one early round for each set of types. When the
// parent is created, the early rounds that allow its type become part of its own round, and the others are refused.

import { type AllowedTypes, allowsType } from '../../../../model/access'
import { CHILD_STATES, type ChildCounts, endedCount, noChildren } from '../../../../model/dependencies'
import { counted } from '../../../../support/plural'
import type { Context } from '../context'
import { emit } from '../events'
import type { Job } from '../job'
import type { EarlyRound, Links } from './types'

/** Each stands for one role in the access file, so only forged headers come near this. */
const EARLY_ROUNDS_MAX = 20
/** No counts belong to this round. */
const NO_ROUND = -1

export function roundToJoin(parent: Job | null, links: Links, allowedTypes: AllowedTypes, context: Context): number {
  if (allowsType(allowedTypes, parent?.definition.type)) return (links.round ??= context.nextSequence())
  if (parent) return NO_ROUND
  let early = links.earlyRounds.find((other) => other.mergedInto === null && other.allowedTypes === allowedTypes)
  if (!early) {
    early = {
      round: context.nextSequence(),
      children: noChildren(),
      departed: null,
      allowedTypes: allowedTypes!,
      mergedInto: null,
    }
    links.earlyRounds = [...links.earlyRounds, early].slice(-EARLY_ROUNDS_MAX)
  }
  return early.round
}

export function mergeEarlyRounds(links: Links, parentType: string, context: Context): void {
  const isAllowed = ({ mergedInto, allowedTypes }: EarlyRound): boolean =>
    mergedInto !== null || allowsType(allowedTypes, parentType)
  for (const { children, allowedTypes } of links.earlyRounds.filter((early) => !isAllowed(early))) {
    refuseChildren(null, parentType, { count: endedCount(children) + children.unfinished, allowedTypes }, context)
  }
  links.earlyRounds = links.earlyRounds.filter(isAllowed)
  for (const early of links.earlyRounds) {
    addAll(links.children, early.children)
    if (early.departed) addAll((links.departed ??= noChildren()), early.departed)
    early.children = noChildren()
    early.departed = null
    early.mergedInto ??= links.round ??= context.nextSequence()
  }
}

/** The children's commands have been applied, and their ids are not known here, so the refusal names the parent. */
export function refuseChildren(
  parent: Job | null,
  type: string,
  { count, allowedTypes }: { count: number; allowedTypes: AllowedTypes },
  context: Context,
): void {
  if (count === 0) return
  const cause = `${counted(count, 'job')} will not be counted, since the sender may not use this job's type`
  const error = `parent: ${cause}: list the jobs with this parent to find them`
  emit('command.rejected', parent, { type, code: 'forbidden', error }, context)
  const { events, refusals } = context.output
  refusals.push({ event: events.at(-1)!, field: 'parent', source: undefined, allowedTypes })
}

function addAll(counts: ChildCounts, more: ChildCounts): void {
  for (const state of CHILD_STATES) counts[state] += more[state]
}

/** A child's record still names the early round that the child has joined. */
export function presentRoundOf(links: Links | null, round: number): number {
  return links?.earlyRounds.find((early) => early.round === round)?.mergedInto ?? round
}
