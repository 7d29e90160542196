// What a shard knows about the jobs that are linked to its own.

import type { AllowedTypes } from '../../../../model/access'
import type { ChildCounts, DependencyState, EndedChildren } from '../../../../model/dependencies'

/** What a job with `after` or `children` has heard of the jobs that it waits for. */
export interface Dependencies {
  since: number
  after: Dependency[]
  /** Set if a failure upstream has cancelled the job's last run, which a retry there would bring back: that run's time. */
  cancelledRunTime: number | null
  /** When that happened. */
  cancelledAt: number
  /**
   * The time of the latest retry upstream that has brought this job back. A retry brings each job back only once, or in
   * a cycle the news of it and the news of the cancel would chase each other for ever.
   */
  reopenedAt: number
}

/** One job in another's `after`. */
export interface Dependency {
  jobId: string
  state: DependencyState
  /** JSON text. For a job that has succeeded, null means that the result did not fit. */
  result: string | null
  /**
   * Set until the job's shard has answered, and `state` decides nothing meanwhile. Before the first answer, other news may
   * be meant for an earlier job with the waiter's id.
   */
  question?: number
  /** Those of the sender that has named the job. */
  allowedTypes?: AllowedTypes
  /** Set until the job's shard has said that this has come. See expected-commands.ts. */
  expected?: ExpectedCommand | null
}

/** A command for an awaited job that was sent together with its waiter. */
export interface ExpectedCommand {
  commandId: string
  /** When the waiter was sent. */
  since: number
}

/** What a run's execution says about the jobs that the run has waited for. */
export interface DependencyOutcomes {
  after: Dependency[]
  children: EndedChildren | null
}

/** What other jobs have said about an id. It is part of the job, or a row of its own while there is no job. */
export interface Links extends WaiterPage {
  /** The children that count for the job's next run. See children.ts. */
  children: ChildCounts
  /** Names that round of children. Null until it has one. */
  round: number | null
  /** Of those, the ones that have been deleted or have moved away. They count for this job, and for no later one with its id. */
  departed: ChildCounts | null
  /** The shard's sequence number when a job with this id was last removed and left its children behind, or 0. */
  deletionSequence: number
  /** The children of the run that was dispatched last. */
  lastRound: { round: number | null; children: ChildCounts } | null
  earlyRounds: EarlyRound[]
  /** A waiter expects a command that has not come. */
  isExpecting: boolean
  /** When the job's latest upsert or update was sent, even one that changed nothing. It is 0 if that was before it had links. */
  givenAt: number
  changedAt: number
}

/** The children that senders with the same types gave a parent before it existed. See early-rounds.ts. */
export interface EarlyRound {
  round: number
  children: ChildCounts
  /** As `Links.departed`. */
  departed: ChildCounts | null
  allowedTypes: string
  /** The parent's round in which they count. Null until the parent has been created. */
  mergedInto: number | null
}

export interface WaiterPage {
  /** Jobs that have this one in their `after`. */
  waiterIds: string[]
  /** The page that has the waiters before those. */
  page: number | null
}

export type ChildState = keyof ChildCounts

/** How a parent counts one child. */
export interface ChildRecord {
  round: number
  state: ChildState
  /** Set once the child has been deleted, or has moved to another parent. */
  forgetAt: number | null
  /** The shard's when the child last joined or left. */
  sequence: number
  /** Of the parent's id, which the record's name does not show. It says which shard keeps the record after a reshard. */
  homeHash: number
}
