import type { TopicFailure } from '../../kafka/log'
import { Rejection } from '../../model/rejection'
import { splitLaneName } from '../../model/target'
import { encodeJson } from '../../protocol/encoding/encoding'
import { partitionsOf } from '../../protocol/partition'
import { OutageLog } from '../../support/logger'
import type { Input } from '../core/tasks'
import type { ShardHealth } from '../health'
import type { ShardEnvironment } from './environment'
import type { RunTopic } from './server-environment'
import { TopicCheck } from './topic-check'

const RETRY_FIRST_MS = 500
const RETRY_MAX_MS = 30_000
/** In a row. They take about eight seconds. */
const UNWRITABLE_FAILURES = 5
/** One open topic is looked at again this often, in case it has been deleted, grown or given another retention. */
const RECHECK_INTERVAL_MS = 10_000
/** Kafka can refuse a new execution topic for a moment, until each of its brokers has heard of it. */
const NEW_TOPIC_GRACE_MS = 10_000

interface LaneState {
  type: string
  /** Undefined for a type's execution topic. */
  target: string | undefined
  outage: OutageLog
  failures: number
  /** When the first of those failures came. */
  failingSinceMs: number
  /** Infinity while it is being opened. */
  retryAtMs: number
  writeCount: number
}

/** Which lanes' topics can be written. One that cannot is tried again later, and holds up no other. */
export class Destinations {
  readonly open = new Map<string, RunTopic>()
  private readonly states = new Map<string, LaneState>()
  private recheckedAtMs: number
  private recheckCount = 0

  constructor(
    private readonly environment: ShardEnvironment,
    private readonly onOpen: () => void,
  ) {
    this.recheckedAtMs = environment.clock.uptimeMs()
  }

  /**
   * Starts opening the topics of the lanes that are not open, and forgets those that have no jobs any more. A type whose jobs
   * have all finished needs no topic, so one that an operator has removed is not made again.
   */
  poll(lanes: ReadonlyMap<string, unknown>, isInUse: (type: string) => boolean): void {
    const uptimeMs = this.environment.clock.uptimeMs()
    for (const lane of this.states.keys()) if (!lanes.has(lane) && this.states.delete(lane)) this.open.delete(lane)
    for (const lane of lanes.keys()) {
      const { type, target, retryAtMs, outage } = this.stateOf(lane)
      // A server that starts can take a target off the list.
      if (target !== undefined && !this.environment.allowsTarget(target)) this.open.delete(lane)
      if (this.open.has(lane)) continue
      if (!isInUse(type)) outage.cause = null
      else if (retryAtMs <= uptimeMs) void this.tryOpen(lane)
    }
    if (uptimeMs - this.recheckedAtMs >= RECHECK_INTERVAL_MS) {
      this.recheckedAtMs = uptimeMs
      const inUse = [...this.open.keys()].filter((lane) => isInUse(this.stateOf(lane).type))
      if (inUse.length > 0) void this.recheck(inUse[this.recheckCount++ % inUse.length]!)
    }
  }

  /** Turns each command for a topic that may not be written, or not be created, into its rejection. */
  async refuseUnusable(inputs: readonly Input[]): Promise<void> {
    const topicCheck = new TopicCheck(this.environment)
    for (const input of inputs) {
      if (input.kind !== 'command' || input.command instanceof Rejection) continue
      const { changes } = input.command
      const isKnownToWork = !changes.target && (!this.environment.log.hasRunTopic || this.open.has(changes.type ?? ''))
      if (!isKnownToWork) input.command = (await topicCheck.whyUnusable(changes)) ?? input.command
    }
  }

  /** A paced message then leaves its key's queue. A request that has merely timed out must not cost it its order. */
  readonly isUnwritable = (lane: string, isOrdered: boolean): boolean =>
    !this.open.has(lane) && (this.states.get(lane)?.failures ?? 0) >= (isOrdered ? UNWRITABLE_FAILURES : 1)

  /** A shard writes only its own share of a topic's partitions. Workers need time to notice those that a reshard adds. */
  readonly ownPartitions = (lane: string): number[] => {
    const { shard, config } = this.environment
    const { shardCount, reshard } = config
    const hasGrown = reshard?.phase === 'copying' && Object.hasOwn(reshard.runPartitions, lane)
    const count = hasGrown ? reshard.runPartitions[lane] : this.open.get(lane)?.partitionCount
    const partitions = partitionsOf(shard, shardCount, count ?? shardCount)
    return partitions.length > 0 ? partitions : [shard]
  }

  /** Gives the shard's own partitions in turn. */
  nextPartition(lane: string): number {
    const partitions = this.ownPartitions(lane)
    return partitions[this.stateOf(lane).writeCount++ % partitions.length]!
  }

  /** A commit has written executions there. */
  confirm(lane: string): void {
    const state = this.stateOf(lane)
    state.failures = 0
    state.outage.clear()
  }

  /** A commit has failed on the lane's topic. If one message was too large, the core fails it and the lane goes on. */
  refuse(lane: string, failure: TopicFailure): void {
    const { refusedRecordBytes: bytes } = failure
    const topic = this.open.get(lane)
    const isSmallerThanKnown = bytes !== undefined && bytes < (topic?.refusedBytes ?? Infinity)
    if (topic && isSmallerThanKnown && splitLaneName(lane).topic !== undefined) {
      this.open.set(lane, { ...topic, refusedBytes: bytes })
    } else this.block(lane, failure)
  }

  private block(lane: string, cause: unknown): void {
    const state = this.stateOf(lane)
    const uptimeMs = this.environment.clock.uptimeMs()
    this.open.delete(lane)
    if (state.failures === 0) state.failingSinceMs = uptimeMs
    state.retryAtMs = uptimeMs + Math.min(RETRY_MAX_MS, RETRY_FIRST_MS * 2 ** state.failures++)
    state.outage.report(cause)
  }

  blocked(): ShardHealth['blocked'] {
    const { clock, log } = this.environment
    const createsTopics = !log.hasRunTopic
    return [...this.states].flatMap(([lane, { type, target, outage, failingSinceMs }]) => {
      const mayBeNew = createsTopics && target === undefined && clock.uptimeMs() - failingSinceMs < NEW_TOPIC_GRACE_MS
      if (outage.cause === null || this.open.has(lane) || mayBeNew) return []
      return { type, topic: this.topicOf(lane), error: outage.cause }
    })
  }

  private async tryOpen(lane: string): Promise<void> {
    this.stateOf(lane).retryAtMs = Infinity
    try {
      this.open.set(lane, await this.openTopic(lane))
      this.stateOf(lane).retryAtMs = 0
      this.onOpen()
    } catch (error) {
      this.block(lane, error)
    }
  }

  topicOf(lane: string): string {
    return splitLaneName(lane).topic ?? this.environment.names.run(lane)
  }

  /** Creates a type's execution topic if need be, but never a message's target topic. */
  private async openTopic(lane: string): Promise<RunTopic> {
    const { log, allowsTarget } = this.environment
    const { topic } = splitLaneName(lane)
    if (topic === undefined) return log.openRunTopic(lane)
    if (!allowsTarget(topic)) throw new Error(`the servers' --allow-target does not name ${topic}`)
    const partitionCount = await log.partitionCount(topic)
    if (partitionCount === 0) throw new Error(`the topic ${topic} does not exist`)
    return { id: topic, partitionCount, retentionMs: Infinity, encoder: encodeJson }
  }

  /** If this fails the topic stays open: the next commit will say what is wrong with it. */
  private async recheck(lane: string): Promise<void> {
    const topic = await this.openTopic(lane).catch(() => null)
    if (topic && this.open.has(lane)) this.open.set(lane, topic)
  }

  private stateOf(lane: string): LaneState {
    const { logger, shard } = this.environment
    let state = this.states.get(lane)
    if (!state) {
      const { type, topic } = splitLaneName(lane)
      const subject = topic === undefined ? `dispatch of the type ${lane}` : `publishing to ${topic}`
      const outage = new OutageLog(logger, subject, { shard, type })
      this.states.set(
        lane,
        (state = { type, target: topic, outage, failures: 0, failingSinceMs: 0, retryAtMs: 0, writeCount: 0 }),
      )
    }
    return state
  }
}
