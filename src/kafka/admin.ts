import type { TopicPartition } from '../protocol/log-records'
import {
  ALTER_CONFIGS,
  type Api,
  CREATE_PARTITIONS,
  CREATE_TOPICS,
  DESCRIBE_CONFIGS,
  DESCRIBE_GROUPS,
  OFFSET_FETCH,
  TOPIC_ID,
} from './apis'
import { type Channel, REQUEST_TIMEOUT_MS } from './channel'
import { type Cluster, Coordinator } from './cluster'
import { failureOf, hasCode, succeeded } from './errors'
import { findEdges, findOffset, findTimestamp } from './offsets'

const TOPIC_RESOURCE = 2
const SET = 0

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

  topics(): ReturnType<Cluster['topics']> {
    return this.retrying(() => this.cluster.topics())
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
    await this.ask(CREATE_TOPICS, request, ({ topics }) => {
      const failure = topics[0] && failureOf(topics[0], 'create')
      if (failure && failure.code !== 'TOPIC_ALREADY_EXISTS') throw failure
    })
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
    return this.ask(TOPIC_ID, request, (response) => succeeded(response, 'look up').id)
  }

  async topicConfig(topic: string, name: string): Promise<string | null> {
    return (await this.topicConfigs(topic, [name]))[name] ?? null
  }

  topicConfigs(topic: string, keys: string[]): Promise<Record<string, string | null>> {
    const request = { resources: [{ type: TOPIC_RESOURCE, name: topic, keys }], withSynonyms: false }
    return this.ask(DESCRIBE_CONFIGS, request, ({ resources }) => {
      const { configs } = succeeded(resources[0], `read the settings of ${topic}`)
      return Object.fromEntries(configs.map(({ name, value }) => [name, value]))
    })
  }

  /** Leaves its other settings alone. */
  async configureTopic(topic: string, values: Record<string, string>): Promise<void> {
    const configs = Object.entries(values).map(([name, value]) => ({ name, operation: SET, value }))
    const request = { resources: [{ type: TOPIC_RESOURCE, name: topic, configs }], validateOnly: false }
    await this.ask(ALTER_CONFIGS, request, ({ resources }) =>
      succeeded(resources[0], `change the settings of ${topic}`),
    )
  }

  async growTopic(topic: string, partitionCount: number): Promise<void> {
    const topics = [{ topic, partitionCount, assignments: null }]
    const request = { topics, timeoutMs: REQUEST_TIMEOUT_MS / 2, validateOnly: false }
    await this.ask(CREATE_PARTITIONS, request, (response) => succeeded(response.topics[0], 'add partitions to'))
  }

  offset(target: TopicPartition, at: 'start' | 'end' | number): Promise<number> {
    return this.retrying(() => findOffset(this.cluster, this.channel, target, at))
  }

  edges(topic: string, partitionCount: number, edge: 'start' | 'end'): Promise<number[]> {
    return this.retrying(() => findEdges(this.cluster, this.channel, topic, partitionCount, edge))
  }

  timestampAt(target: TopicPartition, offset: number): Promise<number | null> {
    return this.retrying(() => findTimestamp(this.cluster, this.channel, target, offset))
  }

  /** Where a group would go on from in each partition, or -1 where it has committed nothing. */
  groupOffsets(groupId: string, topic: string, partitionCount: number): Promise<number[]> {
    const partitions = Array.from({ length: partitionCount }, (_, partition) => ({ topic, partition }))
    return this.askCoordinator(groupId, OFFSET_FETCH, { groupId, partitions }, (response) =>
      succeeded(response, `read the offsets of ${groupId}`)
        .partitions.sort((a, b) => a.partition - b.partition)
        .map((outcome) => succeeded(outcome, 'read an offset of').offset),
    )
  }

  groupMembers(groupId: string): Promise<{ clientId: string; host: string; metadata: Buffer }[]> {
    return this.askCoordinator(
      groupId,
      DESCRIBE_GROUPS,
      { groupIds: [groupId] },
      ({ groups }) => succeeded(groups[0], `describe the group ${groupId}`).members,
    )
  }

  /** What each member of a group said about itself on joining. A group that is rebalancing shows none. */
  async groupMetadata(groupId: string): Promise<Buffer[]> {
    return (await this.groupMembers(groupId)).map(({ metadata }) => metadata).filter(({ length }) => length > 0)
  }

  close(): void {
    this.channel.close()
  }

  private ask<Request, Response, Result>(
    api: Api<Request, Response>,
    request: Request,
    read: (response: Response) => Result,
  ): Promise<Result> {
    return this.retrying(() =>
      this.cluster.onAnyBroker(async (broker) => read(await this.channel.send(broker, api, request))),
    )
  }

  private askCoordinator<Request, Response, Result>(
    groupId: string,
    api: Api<Request, Response>,
    request: Request,
    read: (response: Response) => Result,
  ): Promise<Result> {
    const coordinator = new Coordinator(this.cluster, groupId, 'group')
    return this.retrying(() => coordinator.ask(async (broker) => read(await this.channel.send(broker, api, request))))
  }

  private retrying<Result>(action: () => Promise<Result>): Promise<Result> {
    return this.channel.retrying(this.timeoutMs, action)
  }
}
