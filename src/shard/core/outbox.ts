// Messages from one shard to another. Each is addressed to a job, whose shard applies it exactly once, and in the order
// in which its sender sent it. driver/relay.ts says how.

import { type ChildCounts, type DependencyState, noChildren } from '../../model/dependencies'

/** A job waits for the one that this is sent to, and wants to know its state: now, and whenever that changes. */
export interface SubscribeMessage {
  kind: 'subscribe'
  waiterId: string
}

/** The state of a job, for those that wait for it. */
export interface DependencyNews {
  dependencyId: string
  state: DependencyState
  /** JSON text, if it has succeeded. */
  result: string | null
  /** For `missing`: the job had not been created by this time. For `unfinished`: see `Wait.reopenedAt`. */
  at: number
}

export interface DependencyMessage {
  kind: 'dependency'
  news: DependencyNews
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

/** What one step has changed about all the children of the job that this is sent to. */
export interface ChildrenMessage {
  kind: 'children'
  change: ChildCounts
  /** See `Wait.reopenedAt`. It is 0 if no child that had ended has been reopened. */
  reopenedAt: number
}

export interface FollowUpMessage {
  kind: 'followUp'
  /** JSON text. */
  command: string
  sentBy: string
  sentAt: number
}

export type ShardMessage = SubscribeMessage | DependencyMessage | NotifyMessage | ChildrenMessage | FollowUpMessage

export interface Envelope {
  jobIds: string[]
  message: ShardMessage
}

/** The messages that one step sends. */
export class Outbox {
  readonly envelopes: Envelope[] = []
  private readonly byParent = new Map<string, ChildrenMessage>()

  send(jobIds: string[], message: ShardMessage): void {
    if (jobIds.length > 0) this.envelopes.push({ jobIds, message })
  }

  /** The step's one message to a parent, for its children to add to. So a million children are not a million writes. */
  toParent(parentId: string): ChildrenMessage {
    let message = this.byParent.get(parentId)
    if (!message) {
      message = { kind: 'children', change: noChildren(), reopenedAt: 0 }
      this.byParent.set(parentId, message)
      this.send([parentId], message)
    }
    return message
  }
}
