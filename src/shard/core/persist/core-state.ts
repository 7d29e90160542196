import type { JobSettings } from '../job/context'
import type { AutoPacing } from '../queue/keyed/auto-pacing'
import type { QueueState } from '../queue/queue-state'
import type { RunQueue } from '../queue/run-queue'
import type { CalendarCounts } from './calendar-counts'
import type { Checkpoint } from './checkpoint'
import type { JobCounts } from './job-counts'

export interface CoreSettings extends JobSettings {
  shard: number
  shardCount: number
  /** An id that takes a message to a shard, and is no job's. */
  addressOf(shard: number): string
  /** The shard's share of its server's budget, which changes as shards come and go. */
  readonly queuedRunsMax: number
  /** A test's clock jumps, and that is no outage. */
  hasTestClock?: boolean
}

export function isHome({ shard, shardCount }: CoreSettings, homeHash: number): boolean {
  return homeHash % shardCount === shard
}

/** What lasts from one step to the next. */
export interface CoreState extends QueueState {
  readonly settings: CoreSettings
  readonly checkpoint: Checkpoint
  readonly queue: RunQueue
  readonly jobCounts: JobCounts
  readonly calendarCounts: CalendarCounts
  readonly autoPacing: AutoPacing
  readonly allowsFollowUps: (type: string) => boolean
}
