import { randomUUID } from 'node:crypto'
import { ConfigResourceTypes, Kafka, logLevel, Partitioners } from 'kafkajs'
import { Admin } from '../../src/kafka/admin'
import { Cluster, Coordinator } from '../../src/kafka/connection/cluster'
import { Fetcher } from '../../src/kafka/consumer/fetcher'
import { succeeded } from '../../src/kafka/errors'
import { Producer } from '../../src/kafka/producer/producer'
import { FETCH, OFFSET_COMMIT } from '../../src/kafka/wire/apis'
import { splitBatches } from '../../src/kafka/wire/batch-decoder'
import { until } from './until'

export const uniqueName = () => `t${randomUUID().slice(0, 8)}`

export function recordingLogger() {
  const entries = []
  const at = (level) => (details, message) => entries.push({ level, message, ...details })
  return { entries, info: at('info'), warn: at('warn'), error: at('error') }
}

/** Reads and writes topics from outside the product. */
export class KafkaTools {
  logger = recordingLogger()

  constructor(brokers = process.env.TEST_BROKERS) {
    this.brokers = brokers
    this.cluster = new Cluster({ brokers }, this.logger)
    this.admin = new Admin(this.cluster, 30_000)
    this.producer = new Producer(this.cluster, { timeoutMs: 30_000 })
    this.kafkajs = new Kafka({ brokers: brokers.split(','), logLevel: logLevel.NOTHING })
  }

  async createTopic({ topic = uniqueName(), partitionCount = 1, replicationFactor = 1, configs = {} } = {}) {
    await this.admin.createTopic({ topic, partitionCount, replicationFactor, configs })
    await until(() => this.admin.offset({ topic, partition: partitionCount - 1 }, 'end').then(() => true))
    return { topic, partition: 0 }
  }

  /** Every committed record that the topic has now, partition by partition. */
  async read(topic) {
    const fetcher = new Fetcher(this.cluster, { onProgress() {}, onGap() {} })
    const partitions = Array.from({ length: (await this.admin.partitionCount(topic)) ?? 0 }, async (_, partition) => {
      const end = await this.admin.offset({ topic, partition }, 'end')
      const [feed, records] = [fetcher.follow({ topic, partition }, 0), []]
      await until(() => {
        for (const record of feed.take(Infinity)) records.push({ ...record, partition })
        return feed.readOffset >= end
      })
      return records
    })
    return (await Promise.all(partitions).finally(() => fetcher.close())).flat()
  }

  async readJson(topic) {
    return (await this.read(topic)).map(({ value }) => JSON.parse(value))
  }

  /** Replaces all of a topic's settings. */
  async configure(topic, configs) {
    const configEntries = Object.entries(configs).map(([name, value]) => ({ name, value }))
    await this.withKafkajs('admin', (admin) =>
      admin.alterConfigs({ resources: [{ type: ConfigResourceTypes.TOPIC, name: topic, configEntries }] }),
    )
    for (const { name, value } of configEntries) {
      await until(async () => (await this.admin.topicConfig(topic, name)) === value)
    }
  }

  /** The first megabyte of a partition's batches, as they are on the broker. */
  async batches(target) {
    const channel = this.cluster.channel()
    const partitions = [{ ...target, leaderEpoch: -1, offset: 0, startOffset: -1, bytesMax: 1e6 }]
    const request = {
      replicaId: -1,
      waitMs: 0,
      bytesMin: 0,
      bytesMax: 1e6,
      readCommitted: false,
      sessionId: 0,
      sessionEpoch: -1,
      partitions,
      forgotten: [],
      rack: '',
    }
    const response = await this.cluster
      .onLeader(target, (leader) => channel.send(leader, FETCH, request))
      .finally(() => channel.close())
    return splitBatches(response.partitions[0].batches)
  }

  /** Sets an empty group's offset as an operator's tool would, with any metadata. */
  async commitOffset(groupId, offset) {
    const channel = this.cluster.channel()
    const request = { groupId, generation: -1, memberId: '', retentionMs: -1, partitions: [offset] }
    const response = await new Coordinator(this.cluster, groupId, 'group')
      .ask((broker) => channel.send(broker, OFFSET_COMMIT, request))
      .finally(() => channel.close())
    succeeded(response.partitions[0], 'commit an offset of')
  }

  /** Lends a connected kafkajs admin or producer. */
  async withKafkajs(kind, use, options) {
    const client = this.kafkajs[kind]({ createPartitioner: Partitioners.DefaultPartitioner, ...options })
    await client.connect()
    return use(client).finally(() => client.disconnect())
  }

  close() {
    this.cluster.close()
  }
}
