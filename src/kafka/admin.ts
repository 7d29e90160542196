import type { TopicPartition } from '../protocol/log-records'
import { CREATE_TOPICS, DESCRIBE_CONFIGS, DESCRIBE_GROUPS, TOPIC_ID } from './apis'
import { type Channel, REQUEST_TIMEOUT_MS } from './channel'
import { type Cluster, Coordinator } from './cluster'
import { failureOf, hasCode, succeeded } from './errors'
import { findOffset } from './offsets'

const TOPIC_RESOURCE = 2

export interface TopicPlan {
  topic: string
  partitionCount: number
  replicationFactor: number
  configs: Record<string, string>
}

/** Questions about topics and groups. Each is retried through passing errors for up to `timeoutMs`. */
export class Admin {
  private readonly channel: Channel

  constructor(
    private readonly cluster: Cluster,
    private readonly timeoutMs = REQUEST_TIMEOUT_MS,
  ) {
    this.channel = cluster.channel()
  }

  brokerCount(): Promise<number> {
    return this.retrying(() => this.cluster.brokerCount())
  }

  /** Null if there is no such topic. */
  partitionCount(topic: string): Promise<number | null> {
    return this.retrying(() =>
      this.cluster.partitionCount(topic).catch((error: unknown) => {
        if (hasCode(error, 'UNKNOWN_TOPIC_OR_PARTITION')) return null
        throw error
      }),
    )
  }

  /** Creates the topic unless someone has, waits until it is known, and returns how many partitions it has. */
  async createTopic({ configs, ...plan }: TopicPlan): Promise<number> {
    const topic = {
      ...plan,
      assignments: [],
      configs: Object.entries(configs).map(([name, value]) => ({ name, value })),
    }
    const request = { topics: [topic], timeoutMs: REQUEST_TIMEOUT_MS / 2, validateOnly: false }
    await this.retrying(() =>
      this.cluster.onAnyBroker(async (broker) => {
        const { topics } = await this.channel.send(broker, CREATE_TOPICS, request)
        const failure = topics[0] && failureOf(topics[0], 'create')
        if (failure && failure.code !== 'TOPIC_ALREADY_EXISTS') throw failure
      }),
    )
    return this.retrying(() => this.cluster.partitionCount(plan.topic))
  }

  /** A topic that is deleted and made again has another. */
  topicId(topic: string): Promise<string> {
    const topics = [{ id: '', topic, tags: null }]
    const request = {
      headerTags: null,
      topics,
      autoCreate: false,
      withClusterRights: false,
      withTopicRights: false,
      tags: null,
    }
    return this.retrying(() =>
      this.cluster.onAnyBroker(
        async (broker) => succeeded(await this.channel.send(broker, TOPIC_ID, request), 'look up').id,
      ),
    )
  }

  topicConfig(topic: string, name: string): Promise<string | null> {
    const request = { resources: [{ type: TOPIC_RESOURCE, name: topic, keys: [name] }], withSynonyms: false }
    return this.retrying(() =>
      this.cluster.onAnyBroker(async (broker) => {
        const { resources } = await this.channel.send(broker, DESCRIBE_CONFIGS, request)
        return succeeded(resources[0], `describe ${topic}`).configs[0]?.value ?? null
      }),
    )
  }

  offset(target: TopicPartition, at: 'start' | 'end' | number): Promise<number> {
    return this.retrying(() => findOffset(this.cluster, this.channel, target, at))
  }

  /** What each member of a group said about itself on joining. A group that is rebalancing shows none. */
  groupMetadata(groupId: string): Promise<Buffer[]> {
    const coordinator = new Coordinator(this.cluster, groupId, 'group')
    return this.retrying(() =>
      coordinator.ask(async (broker) => {
        const { groups } = await this.channel.send(broker, DESCRIBE_GROUPS, { groupIds: [groupId] })
        const { members } = succeeded(groups[0], `describe the group ${groupId}`)
        return members.map(({ metadata }) => metadata).filter(({ length }) => length > 0)
      }),
    )
  }

  close(): void {
    this.channel.close()
  }

  private retrying<Result>(action: () => Promise<Result>): Promise<Result> {
    return this.channel.retrying(this.timeoutMs, action)
  }
}
