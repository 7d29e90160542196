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
  /** Set until the job's shard has said that the job has had this call. See calls.ts. */
  expected?: ExpectedCall | null
}

/** The call in which a waiter was sent together with a job in its `after`. */
export interface ExpectedCall {
  callId: string
  /** Any command for the job that is sent after this will do too. Null if none will. */
  standInsAfter: number | null
  /** When the waiter was last sent again without the job, or 0. */
  resentAt: number
}

/**
 * What a job knows of the calls that have sent it together with its linked jobs. See calls.ts. Other jobs appear
 * here by name: see model/link-name.ts.
 */
export interface Ties {
  /** The latest calls that have sent it together with jobs that wait for it. */
  callIds: string[]
  /** The latest calls that have sent it together with jobs that it waits for. */
  waitingCallIds: string[]
  /** When its latest upsert or update was sent, even one that changed nothing. */
  givenAt: number
  /** Its latest command that can take the place of a lost one, and the waiters for which it cannot. */
  standIn: { at: number; exceptFor: string } | null
  change: CallChange | null
  /** Set while it is held because this call has changed what it waits for, and its own command there has not come. */
  lackedCall: { callId: string; since: number } | null
  awaitedChildren: AwaitedChildren | null
}

/** The last call that has changed a job. */
export interface CallChange {
  at: number
  /** That call, and then those that have left the job as it was. */
  callIds: string[]
  /** The job's waiters that were in that call. Null stands for all. */
  waiterNames: string | null
}

/** The children that were sent together with a parent, and have not had their command. See family-calls.ts. */
export interface AwaitedChildren {
  callId: string
  since: number
  count: number
  /** Null if the call had too many to list. */
  childNames: string[] | null
  /** In place of the list: of the missing children's names, and of those that have been sent by themselves since. */
  checksums: { missing: number; standIns: number; lastStandIns: string[] } | null
  /** As in `ExpectedCall`. */
  standInsAfter: number | null
  /** The call has just as many children as the parent expects. See `expectedChildrenOf`. */
  isWholeFamily: boolean
}

/** The children that have had their command of a call before their parent has. */
export interface EarlyCall {
  callId: string
  count: number
  /** Of those, the ones that it has created or changed. */
  changedCount: number
  /** Of their names. */
  checksum: number
  /** Empty once there are too many to list. */
  childNames: string[]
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
  earlyCalls: EarlyCall[]
  /** A waiter expects a call that has not come. */
  hasEarlyWaiters: boolean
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
