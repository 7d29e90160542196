import { randomUUID } from 'node:crypto'
import { Admin } from '../kafka/admin'
import type { Cluster } from '../kafka/connection/cluster'
import { Fetcher } from '../kafka/consumer/fetcher'
import { KafkaError } from '../kafka/errors'
import type { Feed } from '../kafka/log'
import type { LogRecord, OutgoingRecord, TopicPartition } from '../kafka/log-records'
import { Producer } from '../kafka/producer/producer'
import { type LiveConfig, DEFAULT_TYPE_CONFIG, type Redrive, type TypeConfig, withPause } from '../model/live-config'
import type { Names } from '../protocol/names'
import { sleep, systemClock } from '../support/clock'
import { type Logger, messageOf } from '../support/logger'
import { readRedrive, readTypeSetting } from './config-records'

const TIMEOUT_MS = 5000
const CHECK_INTERVAL_MS = 5

export interface TypeChanges {
  paused?: boolean
  rate?: string | null
  concurrency?: number | null
}

/** The controls in the config topic, kept up to date. Each has a key of its own, so no two changes undo each other. */
export class ConfigTopic implements LiveConfig {
  readonly types = new Map<string, TypeConfig>()
  readonly redrives: Redrive[] = []
  onChange = (): void => undefined
  private readonly partition: TopicPartition
  private readonly admin: Admin
  private readonly producer: Producer
  private readonly feed: Feed
  private readonly logger: Logger

  constructor(cluster: Cluster, names: Names) {
    this.partition = { topic: names.config, partition: 0 }
    this.logger = cluster.logger
    this.admin = new Admin(cluster, TIMEOUT_MS)
    this.producer = new Producer(cluster, { timeoutMs: TIMEOUT_MS })
    this.feed = new Fetcher(cluster, { onProgress: () => this.read(), onGap: () => undefined }).follow(
      this.partition,
      0,
    )
  }

  of(type: string): TypeConfig {
    return this.types.get(type) ?? DEFAULT_TYPE_CONFIG
  }

  /** Resolves once all that has been written so far is known. */
  async catchUp(): Promise<void> {
    const end = await this.admin.offset(this.partition, 'end')
    for (
      const deadlineMs = systemClock.uptimeMs() + TIMEOUT_MS;
      this.feed.readOffset < end;
      await sleep(CHECK_INTERVAL_MS)
    ) {
      if (systemClock.uptimeMs() > deadlineMs) {
        throw new KafkaError('REQUEST_TIMED_OUT', `the topic ${this.partition.topic} could not be read`)
      }
    }
  }

  async changeType(type: string, { paused, rate, concurrency }: TypeChanges): Promise<void> {
    await this.catchUp()
    const current = this.of(type)
    const values = {
      paused: (paused ?? current.isPaused) === current.isPaused ? undefined : withPause(current, paused!, Date.now()),
      rate: rate === current.rate ? undefined : rate,
      concurrency: concurrency === current.concurrency ? undefined : concurrency,
    }
    const changed = Object.entries(values).filter(([, value]) => value !== undefined)
    await this.write(changed.map(([name, value]) => ({ key: `type/${type}/${name}`, value: JSON.stringify(value) })))
  }

  /** One record asks every shard, so a redrive cannot begin on only some. Resolves to its id. */
  async addRedrive({ filter, spreadMs }: Pick<Redrive, 'filter' | 'spreadMs'>): Promise<string> {
    const id = randomUUID().slice(-12)
    await this.write([{ key: `redrive/${id}`, value: JSON.stringify({ filter, spreadMs, createdAt: Date.now() }) }])
    return id
  }

  private async write(records: OutgoingRecord[]): Promise<void> {
    if (records.length > 0) await this.producer.send(this.partition, records)
    await this.catchUp()
  }

  private read(): void {
    for (const record of this.feed.take(Infinity)) {
      try {
        this.apply(record)
      } catch (error) {
        const details = { key: String(record.key).slice(0, 200), offset: record.offset }
        this.logger.warn(details, `skipped a record on ${this.partition.topic}: ${messageOf(error)}`)
      }
    }
    this.onChange()
  }

  private apply({ key, value, offset }: LogRecord): void {
    const [kind, name = '', setting = ''] = String(key).split('/')
    if (value && kind === 'redrive') this.redrives.push({ ...readRedrive(String(value)), id: name, offset })
    if (value && kind === 'type') {
      this.types.set(name, { ...this.of(name), ...readTypeSetting(setting, String(value), offset) })
    }
  }
}
