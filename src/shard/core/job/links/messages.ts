// Messages from one shard to another. Each is addressed to a job, whose shard applies it exactly once, and in the order
// in which its sender sent it. driver/relay.ts says how.

import type { AllowedTypes } from '../../../../model/access'
import { type ChildCounts, type DependencyState, noChildren } from '../../../../model/dependencies'
import { linkName } from '../../../../model/link-name'
import type { Counts } from '../../../../model/stats'
import type { CallChange, ChildState, ExpectedCall } from './types'

/** A job waits for the one that this is sent to, and wants to know its state: now, and whenever that changes. */
export interface SubscribeMessage {
  kind: 'subscribe'
  waiterId: string
  /** The answer repeats this. See `Dependency.question`. */
  question?: number
  expected?: ExpectedCall | null
}

/** These jobs no longer wait. With a `page`, it is a shard's note to itself to look for them among earlier waiters. */
export interface UnsubscribeMessage {
  kind: 'unsubscribe'
  waiterIds: string[]
  page: number | null
}

/** The state of a job, for those that wait for it. */
export interface DependencyNews {
  dependencyId: string
  /** `unknown` only tells those that expect a call to ask again. */
  state: DependencyState
  /** JSON text, if it has succeeded. */
  result: string | null
  /** For `missing`: the job had not been created by this time. For `unfinished`: see `Dependencies.reopenedAt`. */
  at: number
  question?: number
  /** Null if the job does not exist. */
  type: string | null
  change?: CallChange | null
}

/** A shard's note to itself, to pass news on to one more page of a job's waiters. */
export interface NotifyMessage {
  kind: 'notify'
  page: number
  /** Null if there is nothing to tell, and the pages are only to be deleted. */
  news: DependencyNews | null
  /** No more news will follow, so the page is deleted. */
  isLast: boolean
}

export interface ChildNews {
  /** See `linkName`. */
  name: string
  event: 'joined' | 'changed' | 'left' | 'forgotten'
  /** How the parent counted the child so far, as far as the child knows. */
  from: ChildState | null
  /** Null if it is to count no longer. */
  to: ChildState | null
}

/** Children that have had a command. */
export interface ChildArrivals {
  /** Null unless the parent was sent in the same call. */
  callId: string | null
  /** The last call that had sent them with a job that waits for them. */
  previousCallId: string | null
  sentAt: number
  /** When their call changed the first of them, or 0 if it has changed none. */
  changedAt: number
  childNames: string[]
}

/** What one step has changed about the children of the job that this is sent to. */
export interface ChildrenMessage {
  kind: 'children'
  news: ChildNews[]
  arrivals: ChildArrivals[]
  /** A message of format 2 has only this sum. */
  change: ChildCounts
  /** See `Dependencies.reopenedAt`. It is 0 if no child that had ended has been reopened. */
  reopenedAt: number
  /** Those of the sender whose commands have made children join. */
  allowedTypes: AllowedTypes
}

export type JobMessage =
  SubscribeMessage | UnsubscribeMessage | NotifyMessage | ChildrenMessage | { kind: 'dependency'; news: DependencyNews }

/** After a reshard, a parent tells a child about the jobs that it has just dropped, and that the child must count. */
export interface HandoverMessage {
  kind: 'handover'
  tally: {
    counts: { type: string; counts: Counts }[]
    calendarCounts: { name: string; jobs: number; zonelessJobs: number }[]
  }
  /** How many of their runs are due in each minute since 1970. */
  forecast: { type: string; minute: number; count: number }[]
  isLast: boolean
}

/** A follow-up's `command` is JSON text. */
export type ShardMessage =
  | JobMessage
  | HandoverMessage
  | { kind: 'followUp'; command: string; sentBy: string; sentAt: number; allowedTypes: AllowedTypes }

export interface Envelope {
  jobIds: string[]
  message: ShardMessage
}

const BATCH_MAX = { children: 1000, arrivals: 500, waiters: 100 }

/** The messages that one step sends. Those for the same job are batched, so a million children are not a million reads of it. */
export class Outbox {
  readonly envelopes: Envelope[] = []
  private readonly toParents = new Map<string, ChildrenMessage>()
  private readonly unsubscriptions = new Map<string, UnsubscribeMessage>()

  send(jobIds: string[], message: ShardMessage): void {
    if (jobIds.length > 0) this.envelopes.push({ jobIds, message })
    // A later unsubscription must not join a batch that comes before this.
    if (message.kind === 'subscribe') for (const jobId of jobIds) this.unsubscriptions.delete(jobId)
  }

  tellParent(
    parentId: string,
    childId: string,
    news: Omit<ChildNews, 'name'>,
    { reopenedAt = 0, allowedTypes = null }: Partial<Pick<ChildrenMessage, 'reopenedAt' | 'allowedTypes'>> = {},
  ): void {
    const open = this.toParents.get(parentId)
    const hasOtherSender = news.event === 'joined' && open?.allowedTypes !== allowedTypes
    const isFull = (open?.news.length ?? 0) >= BATCH_MAX.children
    const message = !open || isFull || hasOtherSender ? this.newMessageTo(parentId, allowedTypes) : open
    message.news.push({ name: linkName(parentId, childId), event: news.event, from: news.from, to: news.to })
    message.reopenedAt = Math.max(message.reopenedAt, reopenedAt)
  }

  /** Call it before `tellParent` for the same command, whose news then joins the same message. */
  tellParentOfArrival(
    parentId: string,
    childId: string,
    arrival: Omit<ChildArrivals, 'childNames'>,
    allowedTypes: AllowedTypes,
  ): void {
    const open = this.toParents.get(parentId)
    const count = open?.arrivals.reduce((sum, { childNames }) => sum + childNames.length, 0) ?? 0
    const isFull = count >= BATCH_MAX.arrivals || (open?.news.length ?? 0) >= BATCH_MAX.children - 1
    const { arrivals } =
      open?.allowedTypes === allowedTypes && !isFull ? open : this.newMessageTo(parentId, allowedTypes)
    const last = arrivals.at(-1)
    const isAlike =
      last?.callId === arrival.callId &&
      last.previousCallId === arrival.previousCallId &&
      last.sentAt === arrival.sentAt &&
      !last.changedAt === !arrival.changedAt
    const name = linkName(parentId, childId)
    if (isAlike) last.childNames.push(name)
    else arrivals.push({ ...arrival, childNames: [name] })
  }

  private newMessageTo(parentId: string, allowedTypes: AllowedTypes): ChildrenMessage {
    const message: ChildrenMessage = {
      kind: 'children',
      news: [],
      arrivals: [],
      change: noChildren(),
      reopenedAt: 0,
      allowedTypes,
    }
    this.toParents.set(parentId, message)
    this.send([parentId], message)
    return message
  }

  unsubscribe(jobId: string, waiterId: string): void {
    let message = this.unsubscriptions.get(jobId)
    if (!message || message.waiterIds.length >= BATCH_MAX.waiters) {
      this.unsubscriptions.set(jobId, (message = { kind: 'unsubscribe', waiterIds: [], page: null }))
      this.send([jobId], message)
    }
    message.waiterIds.push(waiterId)
  }
}
