import type { Taker } from '../../claiming/claimer'
import type { OffsetCommitter } from '../../claiming/offset-committer'
import type { Claim } from '../../claiming/partition-reader'
import type { TypeConfig } from '../../model/live-config'
import { isPaced } from '../../model/type-settings'
import { systemClock } from '../../support/clock'
import type { Attempt } from './attempt'
import type { Attempts } from './attempts'
import type { Slots } from './slots'

/** After a longer wait for a commit, the worker may have lost its partitions or its leases to another worker. */
const COMMIT_WAIT_MAX_MS = 4000

/** Starts the handlers of the executions that a worker has read from Kafka, and reports their starts. */
export class Starter implements Taker {
  constructor(
    private readonly attempts: Attempts,
    private readonly slots: Slots,
  ) {}

  get room(): number {
    return this.slots.room
  }

  get runningCount(): number {
    return this.slots.runningCount
  }

  take({ executions, needsCommitFirst }: Claim, committer: OffsetCommitter, config: TypeConfig): void {
    const { attempts } = this
    const claimed = this.slots.occupy(executions, committer.group)
    if (!needsCommitFirst) {
      attempts.start(claimed)
      if (config.events === 'outcomes') return
      return isPaced(config) ? attempts.reportStartsSoon(claimed) : attempts.reportStarts(claimed)
    }
    attempts.reportStarts(claimed)
    void this.startAfterCommit(claimed, committer)
  }

  private async startAfterCommit(claimed: readonly Attempt[], committer: OffsetCommitter): Promise<void> {
    const { attempts } = this
    const deadlineMs = systemClock.uptimeMs() + COMMIT_WAIT_MAX_MS
    const isOurs = await committer.commitNow()
    if (!isOurs) for (const attempt of claimed) attempts.drop(attempt)
    else if (systemClock.uptimeMs() > deadlineMs) attempts.handBackClaimed(claimed)
    else attempts.start(claimed)
  }
}
