import { measureSkewMs } from '../../kafka/broker-time'
import type { Cluster } from '../../kafka/cluster'
import type { Names } from '../../protocol/names'
import { sleep } from '../../runtime/clock'
import { messageOf } from '../../runtime/logger'

const INTERVAL_MS = { whenWell: 15_000, afterFailure: 2000 }
/** Longer than a leader's move. */
const RETRY_MS = 3000

/** Holds this server's clock against a broker's, until the cluster is closed. That also tells whether Kafka is there. */
export class ClockWatch {
  skewMs: number | null = null
  kafkaError: string | null = null

  constructor(cluster: Cluster, names: Names) {
    void this.run(cluster, names)
  }

  private async run(cluster: Cluster, names: Names): Promise<void> {
    const channel = cluster.channel()
    const target = { topic: names.permits, partition: 0 }
    while (!channel.signal.aborted) {
      try {
        this.skewMs = await channel.retrying(RETRY_MS, () => measureSkewMs(cluster, channel, target))
        this.kafkaError = null
      } catch (error) {
        this.kafkaError = messageOf(error)
      }
      await sleep(INTERVAL_MS[this.kafkaError === null ? 'whenWell' : 'afterFailure'], channel.signal)
    }
  }
}
