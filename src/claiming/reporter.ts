import type { Cluster } from '../kafka/connection/cluster'
import { hasCode } from '../kafka/errors'
import type { OutgoingRecord } from '../kafka/log-records'
import { Producer } from '../kafka/producer/producer'
import type { Report } from '../model/events'
import type { Encoder } from '../protocol/encoding/encoding'
import { encodeEvent } from '../protocol/records'
import { sleep } from '../support/clock'
import { GatheringLoop } from '../support/gathering-loop'
import { OutageLog } from '../support/logger'

const RETRY_DELAY_MS = 1000
/** Under steady load, reports are gathered for up to this long, unless there are this many. */
const GATHER = { maxMs: 100, pacedMaxMs: 10, count: 2000 }

/** Publishes reports to the status topic, and keeps trying while Kafka is unavailable. Repeats are harmless. */
export class Reporter {
  private readonly producer: Producer
  private readonly outage: OutageLog
  private readonly loop = new GatheringLoop(GATHER.maxMs, () => this.sendGathered())
  /** By shard. */
  private readonly gathered = new Map<number, OutgoingRecord[]>()
  private gatheredCount = 0
  /** Each with its shard. */
  private readonly underWay = new Map<Promise<boolean>, number>()

  constructor(
    cluster: Cluster,
    private readonly topic: string,
    private readonly encoder: Encoder,
  ) {
    this.producer = new Producer(cluster, { timeoutMs: Infinity })
    this.outage = new OutageLog(cluster.logger, `reporting to ${topic}`)
  }

  /** A paced type's next executions are sent only once reports about the last ones have arrived. */
  setPaced(isPaced: boolean): void {
    this.loop.restMaxMs = isPaced ? GATHER.pacedMaxMs : GATHER.maxMs
  }

  add(shard: number, report: Report): void {
    const records = this.gathered.get(shard)
    const record = encodeEvent(report, this.encoder)
    if (records) records.push(record)
    else this.gathered.set(shard, [record])
    if (++this.gatheredCount === GATHER.count) this.loop.hurry()
    else this.loop.request()
  }

  /**
   * Resolves to true once Kafka has all the reports so far, or all of those shards'. Resolves to false if the cluster is
   * closed first.
   */
  async flush(shards?: ReadonlySet<number>): Promise<boolean> {
    this.sendGathered()
    const deliveries = [...this.underWay].filter(([, shard]) => shards?.has(shard) ?? true)
    return (await Promise.all(deliveries.map(([delivery]) => delivery))).every(Boolean)
  }

  private sendGathered(): void {
    for (const [shard, records] of this.gathered) {
      const delivery: Promise<boolean> = this.deliver(shard, records).finally(() => this.underWay.delete(delivery))
      this.underWay.set(delivery, shard)
    }
    this.gathered.clear()
    this.gatheredCount = 0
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
