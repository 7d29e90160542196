import { measureSkewMs } from '../../kafka/broker-time'
import type { Channel } from '../../kafka/connection/channel'
import type { Cluster } from '../../kafka/connection/cluster'
import type { Names } from '../../protocol/names'
import { cachedCall } from '../../support/cached-call'
import { sleep } from '../../support/clock'
import { messageOf } from '../../support/logger'

const INTERVAL_MS = 15_000
const FRESH_MS = 2000
/** Longer than a change of partition leader takes. */
const RETRY_MS = 2500

/** Compares this server's clock with a broker's until the cluster is closed, which also shows if Kafka is reachable. */
export class ClockWatch {
  skewMs: number | null = null
  kafkaError: string | null = null
  /** Resolves, within a few seconds, once `skewMs` and `kafkaError` are up to date. */
  readonly refresh = cachedCall(FRESH_MS, () => this.probe())
  private readonly channel: Channel

  constructor(
    private readonly cluster: Cluster,
    private readonly names: Names,
  ) {
    this.channel = cluster.channel()
    void this.run()
  }

  private async run(): Promise<void> {
    for (const { signal } = this.channel; !signal.aborted; await sleep(INTERVAL_MS, signal)) await this.refresh()
  }

  private async probe(): Promise<void> {
    const { cluster, channel, names } = this
    try {
      this.skewMs = await channel.retrying(RETRY_MS, () =>
        measureSkewMs(cluster, channel, { topic: names.permits, partition: 0 }),
      )
      this.kafkaError = null
    } catch (error) {
      this.kafkaError = messageOf(error)
    }
  }
}
