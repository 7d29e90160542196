// Messages from one shard to another. Each is addressed to a job, whose shard applies it exactly once, and in the order
// in which its sender sent it. driver/relay.ts says how.

import type { AllowedTypes } from '../../../../model/access'
import { type ChildCounts, type DependencyState, noChildren } from '../../../../model/dependencies'
import type { Counts } from '../../../../model/stats'
import { digestOf } from '../../../../support/digest'
import type { ChildState, ExpectedCommand } from './types'

/** A job waits for the one that this is sent to, and wants to know its state: now, and whenever that changes. */
export interface SubscribeMessage {
  kind: 'subscribe'
  waiterId: string
  /** The answer repeats this. See `Dependency.question`. */
  question?: number
  expected?: ExpectedCommand | null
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
  /** `unknown` only tells those that expect a command to ask again. */
  state: DependencyState
  /** JSON text, if it has succeeded. */
  result: string | null
  /** For `missing`: the job had not been created by this time. For `unfinished`: see `Dependencies.reopenedAt`. */
  at: number
  question?: number
  /** Null if the job does not exist. */
  type: string | null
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
  /** Stands for the parent and the child together, and shows neither id. */
  name: string
  event: 'joined' | 'changed' | 'left' | 'forgotten'
  /** How the parent counted the child so far, as far as the child knows. */
  from: ChildState | null
  /** Null if it is to count no longer. */
  to: ChildState | null
}

/** What one step has changed about the children of the job that this is sent to. */
export interface ChildrenMessage {
  kind: 'children'
  news: ChildNews[]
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

const BATCH_MAX = { children: 1000, waiters: 100 }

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
    let message = this.toParents.get(parentId)
    const hasOtherSender = news.event === 'joined' && message?.allowedTypes !== allowedTypes
    if (!message || message.news.length >= BATCH_MAX.children || hasOtherSender) {
      message = { kind: 'children', news: [], change: noChildren(), reopenedAt: 0, allowedTypes }
      this.toParents.set(parentId, message)
      this.send([parentId], message)
    }
    message.news.push({ name: digestOf(`${parentId}\0${childId}`), event: news.event, from: news.from, to: news.to })
    message.reopenedAt = Math.max(message.reopenedAt, reopenedAt)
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
