import type { Cluster } from '../../kafka/connection/cluster'
import { hasCode } from '../../kafka/errors'
import type { OutgoingRecord } from '../../kafka/log-records'
import { Producer } from '../../kafka/producer/producer'
import type { Report } from '../../model/events'
import type { Encoder } from '../../protocol/encoding/encoding'
import { encodeEvent } from '../../protocol/records'
import { sleep } from '../../support/clock'
import { OutageLog } from '../../support/logger'

const RETRY_DELAY_MS = 1000

export interface AddressedReport {
  shard: number
  report: Report
}

/** Publishes reports to the status topic, and keeps at it for as long as Kafka is away. Repeats are harmless. */
export class Reporter {
  private readonly producer: Producer
  private readonly outage: OutageLog
  private readonly underWay = new Set<Promise<unknown>>()

  constructor(
    cluster: Cluster,
    private readonly topic: string,
    private readonly encoder: Encoder,
  ) {
    this.producer = new Producer(cluster, { timeoutMs: Infinity })
    this.outage = new OutageLog(cluster.logger, `reporting to ${topic}`)
  }

  /** Resolves to true once Kafka has them all, or to false if the cluster is closed first. */
  send(reports: readonly AddressedReport[]): Promise<boolean> {
    const byShard = new Map<number, OutgoingRecord[]>()
    for (const { shard, report } of reports) {
      const records = byShard.get(shard) ?? []
      if (records.push(encodeEvent(report, this.encoder)) === 1) byShard.set(shard, records)
    }
    const delivery = Promise.all([...byShard].map(([shard, records]) => this.deliver(shard, records))).then(
      (results) => {
        this.underWay.delete(delivery)
        return results.every(Boolean)
      },
    )
    this.underWay.add(delivery)
    return delivery
  }

  async flush(): Promise<void> {
    await Promise.all(this.underWay)
  }

  private async deliver(partition: number, records: OutgoingRecord[]): Promise<boolean> {
    for (;;) {
      try {
        await this.producer.send({ topic: this.topic, partition }, records)
        this.outage.clear()
        return true
      } catch (error) {
        if (hasCode(error, 'CLOSED')) return false
        this.outage.report(error)
        await sleep(RETRY_DELAY_MS)
      }
    }
  }
}
