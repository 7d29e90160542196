import type { CalendarCount, TypeCounts } from './stored'

export interface Checkpoint {
  /** The last number given to a row, a lane or an event. */
  sequence: number
  /** The next offset to read, by input partition. */
  positions: Record<string, number>
  /** The last offset that has arrived by forwarding, by source partition; and the last message from each shard. */
  forwarded: Record<string, number>
  /** How often each input partition has begun again from offset 0, as it does when its topic is made anew. */
  generations: Record<string, number>
  /** When the shard last took a step. */
  activeAt: number
  /** When it last came back from being down, or its clock leapt forward. */
  resumedAt: number
  /** Everything due before this has been dispatched. */
  watermark: number
  /** The `at` of the latest place that a job for now was given. */
  lastPlaceAt: number
  /** The config topic's offset after the last redrive that was taken up. */
  redriveOffset: number
  /** Those under way, and the last few that are done. */
  redrives: RedriveProgress[]
  /** The config topic's offset after the last bulk operation that was taken up. */
  bulkOffset: number
  /** The latest few, oldest first. Only the last can be under way. */
  bulks: BulkProgress[]
  /** How many ids have links and no job. While there are none, creating a job need not look for any. */
  linksWithoutJob: number
  /** How many jobs wait for other jobs, are overdue, and recur with `alert_after`. See job-indexes.ts. */
  heldBackJobs: number
  overdueJobs: number
  watchedJobs: number
  /** Records of NS.inbox that come before all of the shard's commands, and so before all of its timers. */
  prelude: { partition: number; end: number } | null
  /** The shard has come from a backup, and has not been resumed since. See core/restoration.ts. */
  isRestored: boolean
  /** Set in a parent's last step before a cut-over. The changelog then stands still until the shard count is `to`. */
  seal: { from: number; to: number } | null
  /** The reshards that the shard has come through, or has come from, oldest first. */
  splits: Split[]
  /** Set from a cut-over until its reshard has ended. See core/pruning.ts. */
  pruning: PruningProgress | null
}

export interface Split {
  from: number
  to: number
  /** The parent's at the cut-over. A row up to this number may have been dispatched under the parent's token. */
  sequence: number
}

/** Of the scan for other shards' rows. */
export interface PruningProgress extends Omit<ScanProgress, 'id'> {
  prunedJobs: number
  /** A child's parent has yet to hand over the last of its counts. */
  awaitsCounts: boolean
  /** What has been handed over, less what has been received. It makes a sum over shards exact while counts are on their way. */
  balance: Tally
}

export interface Tally {
  counts: TypeCounts[]
  calendarCounts: CalendarCount[]
}

/** How far a shard has come with an operation that scans its store. */
export interface ScanProgress {
  id: string
  /** The job id, or the key of the failed run, that the scan has come to. */
  after: string
  isDone: boolean
}

export interface BulkProgress extends ScanProgress {
  changed: number
}

export interface RedriveProgress extends ScanProgress {
  /** The shard's when it began. A run that fails after that is left alone. */
  sequence: number
  retried: number
  /** Some job had no room for its run, so another scan must follow. */
  hasLeftovers: boolean
}
