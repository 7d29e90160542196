import { sleep, systemClock } from '../../support/clock'
import { scaledInTests } from '../../support/test-time-scale'
import { type GroupOffset, LASTING_OFFSET } from '../admin'
import { type Cluster, Coordinator } from '../connection/cluster'
import { KafkaError, succeeded } from '../errors'
import type { Feed, ReaderOptions } from '../log'
import { TopicPartition } from '../log-records'
import { OFFSET_COMMIT } from '../wire/apis'
import { assignedPartitions, assignRanges, encodeSubscription, subscribesTo } from '../wire/consumer-protocol'
import type { ConsumerConnections } from './consumer-pool'
import { GroupMember } from './group'

const GROUP_TIMING = { sessionTimeoutMs: scaledInTests(10_000), rebalanceTimeoutMs: 30_000 }
const COMMIT_TIMEOUT_MS = 5000
const MISSING_TOPIC_CHECK_MS = 500
const TOPIC_CHECK_MS = 10_000
/** Too short for another group of the same name to have read a new topic, and to have been deleted. */
const TOPIC_NEW_FOR_MS = 5000

export interface CommittedOffset {
  partition: number
  offset: number
  metadata: string
}

/** How a partition stood when it was assigned. */
export interface PartitionStart {
  /** What the group had committed. Null if it had nothing. */
  committed: GroupOffset | null
  /** Where reading begins. */
  offset: number
  end: number
  /** The group's, which Kafka raises with each rebalance. */
  generation: number
  /** This member has just seen the topic appear, and no member can have read it before. */
  isTopicNew: boolean
}

export interface AssignedPartition extends PartitionStart {
  feed: Feed
}

export interface TopicConsumerOptions extends Pick<
  ReaderOptions,
  'onProgress' | 'onGap' | 'onRefused' | 'prepare' | 'gatherMs'
> {
  topic: string
  groupId: string
  /**
   * Added to the subscription, where anyone who describes the group can see it. It is added to the member's client id
   * too, since Kafka shows no user data once any member has `group.protocol=consumer`.
   */
  userData: string
  /** Where to begin in a partition for which the group has no offset. Defaults to its start. */
  firstOffset?: (target: TopicPartition) => Promise<number>
  /** Replaces the metadata of a partition's committed offset, before any of its records is read. */
  metadataWhenAssigned: (start: PartitionStart) => string
  onAssigned: (partitions: AssignedPartition[]) => void
  /** The partitions are another member's by now, or their topic is gone. Their offsets must not be committed. */
  onLost: () => void
  /** Called before the partitions go to other members. Must resolve once the records taken so far are committed. */
  onRevoke: () => Promise<void>
}

/** Reads a share of one topic, as a member of a consumer group. The topic need not exist yet. */
export class TopicConsumer {
  /** Empty during a rebalance. */
  private feeds: Feed[] = []
  private readonly member: GroupMember
  private readonly coordinator: Coordinator
  private readonly closing = new AbortController()
  private partitionCount = 0
  private followedId: string | null = null
  private ignoresCommittedOffsets = false
  private isSubscribed = true
  private lossCount = 0
  private topicMissingAtMs = -Infinity

  constructor(
    cluster: Cluster,
    private readonly connections: ConsumerConnections,
    private readonly options: TopicConsumerOptions,
  ) {
    const { groupId, topic, userData } = options
    const { channel: sharedChannel, heartbeatIntervalMs } = connections
    const protocol = { protocolType: 'consumer', protocolName: 'range', clientIdSuffix: userData && `-${userData}` }
    this.coordinator = new Coordinator(cluster, groupId, 'group')
    this.member = new GroupMember(
      cluster,
      { groupId, instanceId: null, ...protocol, ...GROUP_TIMING, heartbeatIntervalMs, sharedChannel },
      {
        prepare: async () => {
          const revoked = options.onRevoke()
          this.dropFeeds()
          await revoked
          return encodeSubscription(this.isSubscribed ? [topic] : [], this.partitionCount, userData)
        },
        assign: (members) =>
          assignRanges(
            topic,
            this.partitionCount,
            members.map(({ metadata }) => metadata),
          ),
        onAssigned: (assignment, generation) => this.follow(assignedPartitions(topic, assignment), generation),
        onEvicted: () => this.loseFeeds(),
      },
    )
    void this.watchTopic()
  }

  /** Whether the coordinator has answered so recently that it cannot have given the partitions to another member. */
  get isInTouch(): boolean {
    return systemClock.uptimeMs() - this.member.answeredAtMs < GROUP_TIMING.sessionTimeoutMs / 2
  }

  /** Commits the offsets that the group will resume from. */
  async commit(offsets: readonly CommittedOffset[]): Promise<void> {
    const { channel } = this.connections
    const { retentionMs } = LASTING_OFFSET
    const partitions = offsets.map((position) => ({ ...position, topic: this.options.topic }))
    const request = { ...this.member.membership, retentionMs, partitions }
    const { lossCount } = this
    await channel.retrying(COMMIT_TIMEOUT_MS, () =>
      this.coordinator.ask(async (broker) => {
        // A retry could otherwise land on a new topic of the same name.
        if (this.lossCount !== lossCount) throw new KafkaError('ILLEGAL_GENERATION', 'the partitions have been lost')
        const response = await channel.send(broker, OFFSET_COMMIT, request)
        for (const outcome of response.partitions) succeeded(outcome, 'commit an offset of')
      }),
    )
  }

  /** A member that is not subscribed stays in the group, and every client's assignor gives its partitions to others. */
  setSubscribed(isSubscribed: boolean): void {
    if (isSubscribed === this.isSubscribed) return
    this.isSubscribed = isSubscribed
    this.member.rejoin()
  }

  /** Whether another member is subscribed and has no lag on any of its partitions. */
  async hasIdlePeer(positionOf: (committed: GroupOffset) => number): Promise<boolean> {
    const { admin } = this.connections
    const { groupId, topic } = this.options
    const peers = (await admin.groupMembers(groupId)).filter(
      ({ memberId, metadata }) => memberId !== this.member.membership.memberId && subscribesTo(topic, metadata),
    )
    if (peers.length === 0) return false
    const { lags } = await admin.groupLag(groupId, topic, this.partitionCount, positionOf)
    // A lag of 1 is only a transaction's commit marker, not a record.
    return peers.some(({ assignment }) =>
      assignedPartitions(topic, assignment).every((partition) => lags[partition]! <= 1),
    )
  }

  async close(): Promise<void> {
    this.closing.abort()
    await this.member.leave()
    this.dropFeeds()
  }

  private async watchTopic(): Promise<void> {
    const { signal } = this.closing
    while (!signal.aborted) {
      const askedAtMs = systemClock.uptimeMs()
      const count = await this.connections.admin.partitionCount(this.options.topic).catch(() => undefined)
      if (count === null) this.topicMissingAtMs = askedAtMs
      if (count && count !== this.partitionCount && !signal.aborted) {
        const isFirst = this.partitionCount === 0
        this.partitionCount = count
        if (isFirst) this.member.start()
        else this.member.rejoin()
      }
      if (count && this.feeds.length > 0) await this.checkTopicId()
      // All consumers in the process check at the same moment, so that they share one metadata request.
      const intervalMs = count ? TOPIC_CHECK_MS : MISSING_TOPIC_CHECK_MS
      await sleep(intervalMs - (systemClock.uptimeMs() % intervalMs), signal)
    }
  }

  /**
   * Detects a topic that was deleted and created again. A feed with a full buffer does not fetch, so it can miss the
   * deletion, and would continue from an offset of the old topic.
   */
  private async checkTopicId(): Promise<void> {
    const { followedId } = this
    const id = await this.connections.admin.topicId(this.options.topic).catch(() => null)
    if (id === null || followedId === null || id === followedId || followedId !== this.followedId) return
    this.ignoresCommittedOffsets = true
    this.startOver()
  }

  private async follow(partitions: number[], generation: number): Promise<void> {
    const { admin, fetcher, bufferBytesMax } = this.connections
    const { topic, groupId } = this.options
    const id = await admin.topicId(topic)
    const groupOffsets = await admin.groupOffsets(groupId, topic, Math.max(-1, ...partitions) + 1)
    const isTopicNew = generation === 1 && systemClock.uptimeMs() - this.topicMissingAtMs < TOPIC_NEW_FOR_MS
    const starts = await Promise.all(
      partitions.map(async (partition) => {
        const stored = groupOffsets[partition]!
        const committed = stored.offset < 0 || this.ignoresCommittedOffsets ? null : stored
        const [offset, end] = await Promise.all([
          committed?.offset ??
            this.options.firstOffset?.({ topic, partition }) ??
            admin.offset({ topic, partition }, 'start'),
          admin.offset({ topic, partition }, 'end'),
        ])
        const start = { committed, offset, end, generation, isTopicNew }
        return { ...start, partition, metadata: this.options.metadataWhenAssigned(start) }
      }),
    )
    const changed = starts.filter(({ committed, metadata }) => metadata !== committed?.metadata)
    if (changed.length > 0) await this.commit(changed)
    this.followedId = id
    this.ignoresCommittedOffsets &&= partitions.length === 0
    const options = { ...this.options, bufferBytesMax, onMissing: () => this.startOver() }
    this.feeds = starts.map(({ partition, offset }) => fetcher.follow({ topic, partition }, offset, options))
    this.options.onAssigned(starts.map((start, index) => ({ ...start, feed: this.feeds[index]! })))
  }

  /**
   * Old offsets mean nothing in a recreated topic. Kafka drops the group's offsets, so the feeds must be dropped too.
   */
  private startOver(): void {
    this.loseFeeds()
    this.member.rejoin()
  }

  private loseFeeds(): void {
    this.lossCount++
    this.options.onLost()
    this.dropFeeds()
  }

  private dropFeeds(): void {
    for (const feed of this.feeds) feed.close()
    this.feeds = []
  }
}
