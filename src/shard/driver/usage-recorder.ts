import { OutageLog } from '../../support/logger'
import type { AutoPacing } from '../core/queue/keyed/auto-pacing'
import type { Environment } from './environment'

const RETRY_MS = 5000

/** Writes to the config topic which types a shard has found to have keys or priorities. */
export class UsageRecorder {
  private readonly outage: OutageLog
  /** Infinity while a write is under way. */
  private retryAtMs = 0

  constructor(
    private readonly environment: Pick<Environment, 'config' | 'clock' | 'logger' | 'shard'>,
    private readonly autoPacing: AutoPacing,
  ) {
    this.outage = new OutageLog(environment.logger, 'recording that a type is paced', { shard: environment.shard })
  }

  get hasWork(): boolean {
    return this.autoPacing.unrecorded.size > 0 && this.environment.clock.uptimeMs() >= this.retryAtMs
  }

  /**
   * Await it before a commit, so that whoever hears of a job finds its type paced. Once a write has failed, it tries
   * again in the background: the shard paces the type meanwhile, and must not stand still.
   */
  async record(): Promise<void> {
    const written = this.write()
    if (this.outage.cause === null) await written
  }

  private async write(): Promise<void> {
    const { config, clock } = this.environment
    const usages = new Map(this.autoPacing.unrecorded)
    this.retryAtMs = Infinity
    try {
      await config.recordUsage(usages)
      this.autoPacing.markRecorded(usages)
      this.outage.clear()
      this.retryAtMs = 0
    } catch (error) {
      this.outage.report(error)
      this.retryAtMs = clock.uptimeMs() + RETRY_MS
    }
  }
}
