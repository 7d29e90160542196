import { type Channel, REQUEST_TIMEOUT_MS } from './connection/channel'
import { type Cluster, Coordinator } from './connection/cluster'
import { OffsetFinder, type OffsetQuery } from './consumer/offsets'
import { fetchSpan, findTimestamp, peek } from './consumer/peek'
import { failureOf, hasCode, KafkaError, succeeded } from './errors'
import type { Peek } from './log'
import type { FetchedSpan, TopicPartition } from './log-records'
import {
  ALTER_CONFIGS,
  type Api,
  CONSUMER_GROUP_DESCRIBE,
  CREATE_PARTITIONS,
  CREATE_TOPICS,
  DELETE_TOPICS,
  DESCRIBE_CONFIGS,
  DESCRIBE_GROUPS,
  OFFSET_COMMIT,
  OFFSET_FETCH,
  TOPIC_ID,
} from './wire/apis'
import { asClassicMember, type MemberDescription } from './wire/consumer-protocol'

const TOPIC_RESOURCE = 2
const SET = 0

/**
 * By default, Kafka drops an empty group's offsets after 7 days. The topic may still have the records then, and the
 * next member would read them all again. So offsets are kept for ten years, or until their topic is deleted.
 */
export const LASTING_OFFSET = { retentionMs: 10 * 365 * 24 * 60 * 60 * 1000, metadata: 'duewheel' }

export interface TopicPlan {
  topic: string
  partitionCount: number
  replicationFactor: number
  configs: Record<string, string>
}

export interface GroupOffset extends TopicPartition {
  offset: number
  metadata: string | null
}

/** Requests about topics and groups. Each request is retried after a transient error, for up to `timeoutMs`. */
export class Admin {
  private readonly channel: Channel
  private readonly offsets: OffsetFinder

  constructor(
    private readonly cluster: Cluster,
    private readonly timeoutMs = REQUEST_TIMEOUT_MS,
  ) {
    this.channel = cluster.channel()
    this.offsets = new OffsetFinder(cluster, this.channel)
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

  /** Creates the topic if it does not exist, waits until a broker lists it, and returns its partition count. */
  async createTopic(plan: TopicPlan): Promise<number> {
    await this.askToCreate(plan, false)
    return this.retrying(() => this.cluster.partitionCount(plan.topic))
  }

  /** Rejects as `createTopic` would, and creates nothing. */
  validateTopic(plan: TopicPlan): Promise<void> {
    return this.askToCreate(plan, true)
  }

  /** Returns whether the topic existed. */
  async deleteTopic(topic: string): Promise<boolean> {
    const request = { topics: [topic], timeoutMs: REQUEST_TIMEOUT_MS / 2 }
    const existed = await this.askController(DELETE_TOPICS, request, ({ topics }) => {
      const failure = topics[0] && failureOf(topics[0], 'delete')
      if (failure && failure.code !== 'UNKNOWN_TOPIC_OR_PARTITION') throw failure
      return !failure
    })
    // It never shows as gone if a server makes it again at once.
    await this.untilShown(topic, async () => (await this.partitionCount(topic)) === null).catch(() => undefined)
    return existed
  }

  /** A topic that is deleted and created again gets a new id. Null if the broker is too old to report topic ids. */
  topicId(topic: string): Promise<string | null> {
    const topics = [{ id: '', topic, tags: null }]
    const request = {
      headerTags: null,
      topics,
      autoCreate: false,
      withClusterRights: false,
      withTopicRights: false,
      tags: null,
    }
    return this.ask(TOPIC_ID, request, (response) => succeeded(response, 'look up').id).catch((error: unknown) => {
      if (hasCode(error, 'UNSUPPORTED_VERSION')) return null
      throw error
    })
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

  /** Sets the given settings, and leaves the topic's other settings unchanged. */
  async configureTopic(topic: string, values: Record<string, string>): Promise<void> {
    const configs = Object.entries(values).map(([name, value]) => ({ name, operation: SET, value }))
    const request = { resources: [{ type: TOPIC_RESOURCE, name: topic, configs }], validateOnly: false }
    await this.ask(ALTER_CONFIGS, request, ({ resources }) =>
      succeeded(resources[0], `change the settings of ${topic}`),
    )
    await this.untilShown(topic, async () => {
      const shown = await this.topicConfigs(topic, Object.keys(values))
      return configs.every(({ name, value }) => shown[name] === value)
    })
  }

  /** With `validateOnly` it rejects as it otherwise would, and changes nothing. */
  async growTopic(topic: string, partitionCount: number, validateOnly = false): Promise<void> {
    const topics = [{ topic, partitionCount, assignments: null }]
    const request = { topics, timeoutMs: REQUEST_TIMEOUT_MS / 2, validateOnly }
    await this.askController(CREATE_PARTITIONS, request, (response) =>
      succeeded(response.topics[0], 'add partitions to'),
    )
    if (!validateOnly) await this.untilShown(topic, async () => (await this.partitionCount(topic))! >= partitionCount)
  }

  offset(target: TopicPartition, at: OffsetQuery): Promise<number> {
    return this.retrying(() => this.offsets.find(target, at))
  }

  peek(target: TopicPartition, offset: number): Promise<Peek> {
    return this.retrying(() => peek(this.cluster, this.channel, target, offset))
  }

  /** One fetch of committed records. If the log starts after the offset, the span ends there. */
  fetch(target: TopicPartition, from: number): Promise<FetchedSpan> {
    return this.retrying(() =>
      fetchSpan(this.cluster, this.channel, target, from).catch(async (error: unknown) => {
        const start = hasCode(error, 'OFFSET_OUT_OF_RANGE') ? await this.offsets.find(target, 'start') : 0
        if (start <= from) throw error
        return { from, to: start, hasExpired: true, records: () => [] }
      }),
    )
  }

  timestampAt(target: TopicPartition, offset: number): Promise<number | null> {
    return this.retrying(() => findTimestamp(this.cluster, this.channel, target, offset))
  }

  /** The group's committed offset in each partition, or -1 where the group has committed nothing. */
  groupOffsets(groupId: string, topic: string, partitionCount: number): Promise<GroupOffset[]> {
    const partitions = Array.from({ length: partitionCount }, (_, partition) => ({ topic, partition }))
    return this.askCoordinator(groupId, OFFSET_FETCH, { groupId, partitions }, (response) =>
      succeeded(response, `read the offsets of ${groupId}`)
        .partitions.sort((a, b) => a.partition - b.partition)
        .map((outcome) => succeeded(outcome, 'read an offset of')),
    )
  }

  /** For each partition: the offset that the group would resume from, and how far that is behind the committed end. */
  async groupLag(
    groupId: string,
    topic: string,
    partitionCount: number,
    positionOf = ({ offset }: GroupOffset): number => offset,
  ): Promise<{ positions: number[]; lags: number[] }> {
    const edges = (edge: OffsetQuery): Promise<number[]> =>
      Promise.all(Array.from({ length: partitionCount }, (_, partition) => this.offset({ topic, partition }, edge)))
    const [committed, starts, ends] = await Promise.all([
      this.groupOffsets(groupId, topic, partitionCount),
      edges('start'),
      edges('committed end'),
    ])
    const positions = starts.map((start, partition) => Math.max(start, positionOf(committed[partition]!)))
    return { positions, lags: ends.map((end, partition) => Math.max(end - positions[partition]!, 0)) }
  }

  /** Commits the offsets with a long retention. Kafka refuses this while the group has members. */
  async makeOffsetsLast(
    groupId: string,
    offsets: (TopicPartition & { offset: number })[],
    metadata: string = LASTING_OFFSET.metadata,
  ): Promise<void> {
    const { retentionMs } = LASTING_OFFSET
    const partitions = offsets.map((offset) => ({ ...offset, metadata }))
    const request = { groupId, generation: -1, memberId: '', retentionMs, partitions }
    await this.askCoordinator(groupId, OFFSET_COMMIT, request, (response) => {
      for (const outcome of response.partitions) succeeded(outcome, `commit an offset of the group ${groupId} for`)
    })
  }

  async groupMembers(groupId: string): Promise<MemberDescription[]> {
    const { state, members } = await this.askCoordinator(
      groupId,
      DESCRIBE_GROUPS,
      { groupIds: [groupId] },
      ({ groups }) => succeeded(groups[0], `describe the group ${groupId}`),
    )
    // One member with `group.protocol=consumer` converts its whole group, which DescribeGroups then calls dead.
    return state === 'Dead' ? this.consumerGroupMembers(groupId) : members
  }

  /** The metadata that each member sent when it joined. Empty while the group is rebalancing. */
  async groupMetadata(groupId: string): Promise<Buffer[]> {
    return (await this.groupMembers(groupId)).map(({ metadata }) => metadata).filter(({ length }) => length > 0)
  }

  close(): void {
    this.channel.close()
  }

  private consumerGroupMembers(groupId: string): Promise<MemberDescription[]> {
    const request = { headerTags: null, groupIds: [groupId], withRights: false, tags: null }
    return this.askCoordinator(groupId, CONSUMER_GROUP_DESCRIBE, request, ({ groups }) =>
      succeeded(groups[0], `describe the group ${groupId}`).members.map(asClassicMember),
    ).catch((error: unknown) => {
      if (hasCode(error, 'GROUP_ID_NOT_FOUND', 'UNSUPPORTED_VERSION')) return []
      throw error
    })
  }

  private async askToCreate({ configs, ...plan }: TopicPlan, validateOnly: boolean): Promise<void> {
    const topic = {
      ...plan,
      assignments: [],
      configs: Object.entries(configs).map(([name, value]) => ({ name, value })),
    }
    const request = { topics: [topic], timeoutMs: REQUEST_TIMEOUT_MS / 2, validateOnly }
    await this.askController(CREATE_TOPICS, request, ({ topics }) => {
      const failure = topics[0] && failureOf(topics[0], 'create')
      if (failure && failure.code !== 'TOPIC_ALREADY_EXISTS') throw failure
    })
  }

  /** The controller answers before the brokers have heard of a change, and whoever acts next will ask a broker. */
  private untilShown(topic: string, isShown: () => Promise<boolean>): Promise<void> {
    return this.retrying(async () => {
      if (await isShown()) return
      throw new KafkaError(
        'REQUEST_TIMED_OUT',
        `Kafka has changed ${topic}, but its brokers do not show that yet`,
        topic,
      )
    })
  }

  private askController<Request, Response, Result>(
    api: Api<Request, Response>,
    request: Request,
    read: (response: Response) => Result,
  ): Promise<Result> {
    return this.retrying(() =>
      this.cluster.onController(async (broker) => read(await this.channel.send(broker, api, request))),
    )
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
