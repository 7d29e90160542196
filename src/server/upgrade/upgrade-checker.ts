import type { ConfigTopic } from '../../namespace/config-topic'
import { type PendingUpgrade, upgradeAnswer, upgradeDecision } from '../../namespace/upgrade-records'
import { findMovingJobs, type MovingJobSearch } from '../../shard/queries/moving-jobs'
import type { Found } from '../../shard/queries/queries'
import type { Shard } from '../../shard/shard'
import { sleep, systemClock } from '../../support/clock'
import { type Logger, OutageLog } from '../../support/logger'

/** The most job ids that a shard lists as blocking an upgrade. */
export const NAMED_JOBS_MAX = 20
const QUERY_TIMEOUT_MS = 1000
const RETRY_MS = 100

/** A server's part in an upgrade: it answers for the shards that it owns. See namespace/upgrade-records.ts. */
export class UpgradeChecker {
  private answering: PendingUpgrade | null = null
  private readonly outage: OutageLog

  constructor(
    private readonly config: ConfigTopic,
    private readonly shards: readonly Shard[],
    private readonly logger: Logger,
    private readonly stopping: AbortSignal,
  ) {
    this.outage = new OutageLog(logger, 'answering "duewheel upgrade"')
  }

  /** Call this whenever the config topic has changed. */
  poll(): void {
    const upgrade = this.config.pendingUpgrade
    if (!upgrade || upgrade === this.answering) return
    this.answering = upgrade
    void this.answerUntilDecided(upgrade)
  }

  private async answerUntilDecided(upgrade: PendingUpgrade): Promise<void> {
    const deadlineMs = systemClock.uptimeMs() + upgrade.timeoutMs
    while (this.config.pendingUpgrade === upgrade && !this.stopping.aborted) {
      try {
        if (systemClock.uptimeMs() < deadlineMs) await this.answerForOwnShards(upgrade)
        else await this.cancel(upgrade)
        this.outage.clear()
      } catch (error) {
        this.outage.report(error)
      }
      await sleep(RETRY_MS, this.stopping)
    }
  }

  private async answerForOwnShards({ id, movingJobIds }: PendingUpgrade): Promise<void> {
    for (const [index, shard] of this.shards.entries()) {
      if (!shard.isServing || movingJobIds.has(index)) continue
      const jobIds = await this.findMovingJobIds(shard, id)
      if (jobIds) await this.config.write([upgradeAnswer(id, index, jobIds)])
    }
  }

  /** Null if the shard cannot tell yet. */
  private async findMovingJobIds(shard: Shard, upgradeId: string): Promise<string[] | null> {
    const jobIds: string[] = []
    for (let after: string | null = ''; after !== null && jobIds.length < NAMED_JOBS_MAX;) {
      const search: MovingJobSearch = { upgradeId, shardCount: this.shards.length, after }
      const found: Found<string> | null = await shard.query((state) => findMovingJobs(state, search), QUERY_TIMEOUT_MS)
      if (!found) return null
      jobIds.push(...found.items)
      after = found.through
    }
    return jobIds.slice(0, NAMED_JOBS_MAX)
  }

  /**
   * Cancels an upgrade whose `duewheel upgrade` may have been killed, since commands may be waiting for the decision.
   */
  private async cancel({ id }: PendingUpgrade): Promise<void> {
    this.logger.warn({}, 'an upgrade was not finished in time, so it is cancelled: run "duewheel upgrade" again')
    await this.config.write([upgradeDecision(id, null)])
  }
}
