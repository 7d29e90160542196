import type { Feed, ReaderOptions } from '../protocol/log'
import { sleep } from '../runtime/clock'
import { Admin } from './admin'
import { OFFSET_COMMIT, OFFSET_FETCH } from './apis'
import type { Channel } from './channel'
import { type Cluster, Coordinator } from './cluster'
import { succeeded } from './errors'
import { Fetcher } from './fetcher'
import { GroupMember } from './group'
import { array, bytes, decode, encode, int16, int32, string, struct } from './wire'

// Kafka's standard consumer protocol, so that its tools can show our lag and other clients can share the group.
const SUBSCRIPTION = struct({ version: int16, topics: array(string), userData: bytes })
const ASSIGNMENT = struct({
  version: int16,
  topics: array(struct({ topic: string, partitions: array(int32) })),
  userData: bytes,
})
const NO_DATA = Buffer.alloc(0)

const GROUP_TIMING = { sessionTimeoutMs: 10_000, rebalanceTimeoutMs: 30_000, heartbeatIntervalMs: 1000 }
const COMMIT_TIMEOUT_MS = 5000
const MISSING_TOPIC_CHECK_MS = 500
const TOPIC_CHECK_MS = 10_000

export interface TopicConsumerOptions extends Omit<ReaderOptions, 'skipProducerId' | 'onMissing'> {
  topic: string
  groupId: string
  /** The feeds are about to go to other members. Resolves once what was taken from them has been committed. */
  onRevoke: () => Promise<void>
}

/** Reads a share of one topic, as a member of a consumer group. The topic need not exist yet. */
export class TopicConsumer {
  /** Empty during a rebalance. */
  feeds: Feed[] = []
  private readonly member: GroupMember
  private readonly admin: Admin
  private readonly channel: Channel
  private readonly coordinator: Coordinator
  private fetcher: Fetcher | null = null
  private partitionCount = 0
  private followedId = ''
  private distrustsOffsets = false

  constructor(
    private readonly cluster: Cluster,
    private readonly options: TopicConsumerOptions,
  ) {
    const { groupId, topic } = options
    this.admin = new Admin(cluster)
    this.channel = cluster.channel()
    this.coordinator = new Coordinator(cluster, groupId, 'group')
    this.member = new GroupMember(
      cluster,
      { groupId, instanceId: null, protocolType: 'consumer', protocolName: 'range', ...GROUP_TIMING },
      {
        prepare: async () => {
          this.dropFeeds()
          await options.onRevoke()
          // The count is there to change the metadata when the topic grows, which makes the group rebalance.
          return encode(SUBSCRIPTION, { version: 0, topics: [topic], userData: encode(int32, this.partitionCount) })
        },
        assign: (members) => members.map((_, index) => this.range(index, members.length)),
        onAssigned: (assignment) => this.follow(assignment),
        onEvicted: () => this.dropFeeds(),
      },
    )
    void this.watchTopic()
  }

  /** Records where the group goes on from. */
  async commit(positions: readonly { partition: number; offset: number }[]): Promise<void> {
    const partitions = positions.map((position) => ({
      ...position,
      topic: this.options.topic,
      leaderEpoch: -1,
      metadata: null,
    }))
    const request = { ...this.member.membership, partitions }
    await this.channel.retrying(COMMIT_TIMEOUT_MS, () =>
      this.coordinator.ask(async (broker) => {
        const response = await this.channel.send(broker, OFFSET_COMMIT, request)
        for (const outcome of response.partitions) succeeded(outcome, 'commit an offset of')
      }),
    )
  }

  async close(): Promise<void> {
    this.admin.close()
    this.channel.close()
    await this.member.leave()
    this.dropFeeds()
  }

  private async watchTopic(): Promise<void> {
    const { signal } = this.channel
    while (!signal.aborted) {
      const count = await this.admin.partitionCount(this.options.topic).catch(() => null)
      if (count && count !== this.partitionCount && !signal.aborted) {
        const isFirst = this.partitionCount === 0
        this.partitionCount = count
        if (isFirst) this.member.start()
        else this.member.rejoin()
      }
      if (count && this.feeds.length > 0) await this.checkTopicId()
      await sleep(count ? TOPIC_CHECK_MS : MISSING_TOPIC_CHECK_MS, signal)
    }
  }

  /** Full feeds do not fetch, so they can miss a deletion, and would go on from offsets of the old topic. */
  private async checkTopicId(): Promise<void> {
    const { followedId } = this
    const id = await this.admin.topicId(this.options.topic).catch(() => followedId)
    if (id === followedId || followedId !== this.followedId) return
    this.distrustsOffsets = true
    this.startOver()
  }

  private range(index: number, memberCount: number): Buffer {
    const boundary = (index: number): number => Math.ceil((index * this.partitionCount) / memberCount)
    const partitions = Array.from(
      { length: boundary(index + 1) - boundary(index) },
      (_, offset) => boundary(index) + offset,
    )
    return encode(ASSIGNMENT, { version: 0, topics: [{ topic: this.options.topic, partitions }], userData: NO_DATA })
  }

  private async follow(assignment: Buffer): Promise<void> {
    const { topic, groupId } = this.options
    const assigned = assignment.length === 0 ? [] : decode(ASSIGNMENT, assignment).topics
    const partitions = assigned
      .flatMap((entry) => (entry.topic === topic ? entry.partitions : []))
      .map((partition) => ({ topic, partition }))
    const id = await this.admin.topicId(topic)
    const committed = await this.coordinator.ask(async (broker) =>
      succeeded(
        await this.channel.send(broker, OFFSET_FETCH, { groupId, partitions }),
        `read the offsets of ${groupId}`,
      ),
    )
    const starts = await Promise.all(
      committed.partitions.map(async (outcome) => {
        const { offset } = succeeded(outcome, 'read an offset of')
        return {
          ...outcome,
          offset: offset < 0 || this.distrustsOffsets ? await this.admin.offset(outcome, 'start') : offset,
        }
      }),
    )
    this.followedId = id
    this.distrustsOffsets = false
    const fetcher = (this.fetcher = new Fetcher(this.cluster, { ...this.options, onMissing: () => this.startOver() }))
    this.feeds = starts.map((start) => fetcher.follow(start, start.offset))
  }

  /** Offsets mean nothing in a topic that is made anew. Kafka forgets the group's, and so must we. */
  private startOver(): void {
    this.dropFeeds()
    this.member.rejoin()
  }

  private dropFeeds(): void {
    this.fetcher?.close()
    this.fetcher = null
    this.feeds = []
  }
}
