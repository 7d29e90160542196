import { sleep, systemClock } from '../../support/clock'
import { LASTING_OFFSET } from '../admin'
import { type Cluster, Coordinator } from '../connection/cluster'
import { succeeded } from '../errors'
import type { Feed, ReaderOptions } from '../log'
import { OFFSET_COMMIT } from '../wire/apis'
import { assignedPartitions, assignRanges, encodeSubscription, subscribesTo } from '../wire/consumer-protocol'
import type { ConsumerConnections } from './consumer-pool'
import { GroupMember } from './group'

const GROUP_TIMING = { sessionTimeoutMs: 10_000, rebalanceTimeoutMs: 30_000 }
const COMMIT_TIMEOUT_MS = 5000
const MISSING_TOPIC_CHECK_MS = 500
const TOPIC_CHECK_MS = 10_000

export interface TopicConsumerOptions extends Pick<ReaderOptions, 'onProgress' | 'onGap' | 'prepare'> {
  topic: string
  groupId: string
  /** Called before the partitions go to other members. Must resolve once the records taken so far are committed. */
  onRevoke: () => Promise<void>
}

/** Reads a share of one topic, as a member of a consumer group. The topic need not exist yet. */
export class TopicConsumer {
  /** Empty during a rebalance. */
  feeds: Feed[] = []
  private readonly member: GroupMember
  private readonly coordinator: Coordinator
  private readonly closing = new AbortController()
  private partitionCount = 0
  private followedId: string | null = null
  private ignoresCommittedOffsets = false
  private isSubscribed = true

  constructor(
    cluster: Cluster,
    private readonly connections: ConsumerConnections,
    private readonly options: TopicConsumerOptions,
  ) {
    const { groupId, topic } = options
    const { channel: sharedChannel, heartbeatIntervalMs } = connections
    const protocol = { protocolType: 'consumer', protocolName: 'range' }
    this.coordinator = new Coordinator(cluster, groupId, 'group')
    this.member = new GroupMember(
      cluster,
      { groupId, instanceId: null, ...protocol, ...GROUP_TIMING, heartbeatIntervalMs, sharedChannel },
      {
        prepare: async () => {
          this.dropFeeds()
          await options.onRevoke()
          return encodeSubscription(this.isSubscribed ? [topic] : [], this.partitionCount)
        },
        assign: (members) =>
          assignRanges(
            topic,
            this.partitionCount,
            members.map(({ metadata }) => metadata),
          ),
        onAssigned: (assignment) => this.follow(assignedPartitions(topic, assignment)),
        onEvicted: () => this.dropFeeds(),
      },
    )
    void this.watchTopic()
  }

  /** Commits the offsets that the group will resume from. */
  async commit(offsets: readonly { partition: number; offset: number }[]): Promise<void> {
    const { channel } = this.connections
    const { retentionMs, metadata } = LASTING_OFFSET
    const partitions = offsets.map((position) => ({ ...position, topic: this.options.topic, metadata }))
    const request = { ...this.member.membership, retentionMs, partitions }
    await channel.retrying(COMMIT_TIMEOUT_MS, () =>
      this.coordinator.ask(async (broker) => {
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
  async hasIdlePeer(): Promise<boolean> {
    const { admin } = this.connections
    const { groupId, topic } = this.options
    const peers = (await admin.groupMembers(groupId)).filter(
      ({ memberId, metadata }) => memberId !== this.member.membership.memberId && subscribesTo(topic, metadata),
    )
    if (peers.length === 0) return false
    const { lags } = await admin.groupLag(groupId, topic, this.partitionCount)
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
      const count = await this.connections.admin.partitionCount(this.options.topic).catch(() => null)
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

  private async follow(partitions: number[]): Promise<void> {
    const { admin, fetcher, bufferBytesMax } = this.connections
    const { topic, groupId } = this.options
    const id = await admin.topicId(topic)
    const committed = await admin.groupOffsets(groupId, topic, Math.max(-1, ...partitions) + 1)
    const starts = await Promise.all(
      partitions.map(async (partition) => {
        const { offset } = committed[partition]!
        return offset < 0 || this.ignoresCommittedOffsets ? admin.offset({ topic, partition }, 'start') : offset
      }),
    )
    this.followedId = id
    this.ignoresCommittedOffsets &&= partitions.length === 0
    const options = { ...this.options, bufferBytesMax, onMissing: () => this.startOver() }
    this.feeds = partitions.map((partition, index) => fetcher.follow({ topic, partition }, starts[index]!, options))
  }

  /**
   * Old offsets mean nothing in a recreated topic. Kafka drops the group's offsets, so the feeds must be dropped too.
   */
  private startOver(): void {
    this.dropFeeds()
    this.member.rejoin()
  }

  private dropFeeds(): void {
    for (const feed of this.feeds) feed.close()
    this.feeds = []
  }
}
