import { setImmediate } from 'node:timers/promises'
import { sleep, systemClock } from '../../support/clock'
import { OutageLog } from '../../support/logger'
import { type Channel, REQUEST_TIMEOUT_MS, retryDelayMs } from '../connection/channel'
import type { Cluster } from '../connection/cluster'
import type { Address } from '../connection/options'
import { hasCode, isRetriable, succeeded } from '../errors'
import type { Feed, Reader, ReaderOptions } from '../log'
import { partitionName, type TopicPartition } from '../log-records'
import { FETCH } from '../wire/apis'
import { committedBatches, cutBatchBytes, splitBatches } from '../wire/batch-decoder'
import { BufferedFeed } from './feed'
import { fetchRequest } from './fetch-request'
import { OffsetFinder } from './offsets'

const LONG_WAIT_MS = 2000
/** A long poll cannot be cancelled, so polls are kept short while another feed may need to join the next request. */
const SHORT_WAIT_MS = 100
/** Failures are logged only after this many in a row: about three seconds, which is longer than a leader change. */
const UNLOGGED_FAILURES_MAX = 18
const LOG_THROTTLING_AFTER_MS = 60_000
const PAST_END_MS = 3000
const PAUSE_MIN_MS = 8

type Outcome = ReturnType<typeof FETCH.response.read>['partitions'][number]

/** The feeds that are fetched from one leader. */
interface Poll {
  leader: Address
  feeds: Set<BufferedFeed>
  isRunning: boolean
}

/** Fills feeds with `read_committed` long polls, one for each leader. */
export class Fetcher implements Reader {
  private readonly channel: Channel
  private readonly outage: OutageLog
  private readonly polls = new Map<string, Poll>()
  /** How many feeds belong to no poll right now, because their leader is being looked up. */
  private unroutedCount = 0
  private throttledSinceMs: number | null = null
  private readonly failures = new Map<BufferedFeed, number>()
  /** The open feeds, grouped by the options that were passed to `follow`. */
  private readonly feeds = new Map<ReaderOptions, Set<BufferedFeed>>()

  constructor(
    private readonly cluster: Cluster,
    private readonly options: ReaderOptions,
    private readonly longWaitMs = LONG_WAIT_MS,
  ) {
    this.channel = cluster.channel()
    this.outage = new OutageLog(cluster.logger, 'reading from Kafka')
  }

  /** Callers that share a fetcher each pass their own `options`. Only `skipProducerId` always comes from the constructor's. */
  follow({ topic, partition }: TopicPartition, offset: number, options = this.options): Feed {
    const siblings = this.feeds.get(options) ?? new Set()
    const feed: BufferedFeed = new BufferedFeed(topic, partition, offset, options, () => {
      if (feed.isClosed && siblings.delete(feed) && siblings.size === 0) this.feeds.delete(options)
      this.resume()
    })
    this.feeds.set(options, siblings.add(feed))
    void this.route(feed, 0)
    return feed
  }

  close(): void {
    this.channel.close()
    for (const feeds of this.feeds.values()) for (const feed of feeds) feed.close()
  }

  private async route(feed: BufferedFeed, delayMs: number): Promise<void> {
    this.unroutedCount++
    try {
      if (delayMs > 0) await sleep(delayMs, this.channel.signal)
      if (feed.isClosed || this.channel.signal.aborted) {
        this.failures.delete(feed)
        return
      }
      const leader = await this.cluster.onLeader(feed, (leader) => Promise.resolve(leader))
      const key = `${leader.host}:${leader.port}`
      if (!this.polls.has(key)) this.polls.set(key, { leader, feeds: new Set(), isRunning: false })
      this.polls.get(key)?.feeds.add(feed)
    } catch (error) {
      this.reroute(feed, error)
    } finally {
      this.unroutedCount--
    }
    this.resume()
  }

  private reroute(feed: BufferedFeed, error: unknown): void {
    for (const { feeds } of this.polls.values()) feeds.delete(feed)
    if (this.channel.signal.aborted || feed.isClosed) {
      this.failures.delete(feed)
      return
    }
    const failures = (this.failures.get(feed) ?? 0) + 1
    this.failures.set(feed, failures)
    const isRefused = !(isRetriable(error) || hasCode(error, 'OFFSET_OUT_OF_RANGE'))
    if (isRefused && feed.options.onRefused) feed.options.onRefused(error)
    else if (isRefused || failures > UNLOGGED_FAILURES_MAX) this.outage.report(error)
    if (hasCode(error, 'UNKNOWN_TOPIC_OR_PARTITION')) feed.options.onMissing?.()
    this.cluster.forgetLeaders(feed.topic)
    void this.route(feed, retryDelayMs(failures))
  }

  private resume(): void {
    for (const poll of this.polls.values()) if (!poll.isRunning) void this.run(poll)
  }

  private async run(poll: Poll): Promise<void> {
    poll.isRunning = true
    // Feeds that are followed together should share their first fetch.
    await setImmediate()
    for (let pauseMs = 0; !this.channel.signal.aborted;) {
      for (const feed of poll.feeds) if (feed.isClosed) poll.feeds.delete(feed)
      const full = this.optionsAtLimit()
      const withRoom = [...poll.feeds].filter((feed) => feed.hasRoom && !full.has(feed.options))
      if (withRoom.length === 0) break
      const startedAtMs = systemClock.uptimeMs()
      const hasRecords = await this.fetch(poll, withRoom)
      const gatherMs = withRoom.reduce((min, { options }) => Math.min(min, options.gatherMs?.() ?? 0), Infinity)
      if (gatherMs === 0 || withRoom.some(({ fetchOffset, end }) => fetchOffset !== end)) continue
      // Pause so that records pile up and are fetched together. The pause doubles while each fetch finds records
      // quickly, and resets after a quiet spell, so that a single record is hardly delayed.
      const wasQuiet = systemClock.uptimeMs() - startedAtMs > gatherMs
      pauseMs = Math.min(Math.max(wasQuiet ? 0 : pauseMs * (hasRecords ? 2 : 0.5), PAUSE_MIN_MS), gatherMs)
      await sleep(pauseMs, this.channel.signal)
    }
    poll.isRunning = false
  }

  /** The options whose feeds have together buffered `bufferBytesMax` or more. */
  private optionsAtLimit(): Set<ReaderOptions> {
    const full = new Set<ReaderOptions>()
    for (const [options, feeds] of this.feeds) {
      let bytes = 0
      for (const { bufferedBytes } of feeds) bytes += bufferedBytes
      if (bytes >= (options.bufferBytesMax ?? Infinity)) full.add(options)
    }
    return full
  }

  /**
   * At most the feed's share of `bufferBytesMax`. A broker always sends the first batch of a response, however large, so a
   * small share can slow a feed down but cannot block it.
   */
  private bytesMaxOf({ options, fetchBytesMax }: BufferedFeed): number {
    const share = Math.ceil((options.bufferBytesMax ?? Infinity) / (this.feeds.get(options)?.size ?? 1))
    return Math.min(share, fetchBytesMax)
  }

  /** Returns whether any feed has records afterwards. */
  private async fetch({ leader, feeds }: Poll, withRoom: BufferedFeed[]): Promise<boolean> {
    const isFirst = withRoom.some(({ end }) => end === null)
    const othersMayJoin = withRoom.length < feeds.size || this.unroutedCount > 0
    const pollWaitMs = othersMayJoin ? SHORT_WAIT_MS : this.longWaitMs
    const waitMs = isFirst ? 0 : pollWaitMs
    const sentAtMs = systemClock.uptimeMs()
    try {
      const request = fetchRequest(withRoom, waitMs, (index) => this.bytesMaxOf(withRoom[index]!))
      const response = await this.channel.send(leader, FETCH, request, waitMs + REQUEST_TIMEOUT_MS)
      const { partitions, throttleMs } = succeeded(response, 'serve a fetch')
      // When the client is over its quota, the broker returns no partitions. The connection then delays the next fetch.
      const isThrottled = partitions.length === 0 && throttleMs > 0
      this.noteThrottling(isThrottled)
      if (isThrottled) return false
      const outcomes = new Map(partitions.map((outcome) => [partitionName(outcome), outcome]))
      const listeners = new Set<() => void>()
      for (const feed of withRoom) {
        if (await this.receive(feed, outcomes.get(partitionName(feed)), feeds)) listeners.add(feed.options.onProgress)
      }
      const hasRecords = withRoom.some((feed) => feed.hasRecords)
      for (const onProgress of listeners) onProgress()
      for (const feed of withRoom) {
        // A feed whose fetch has failed has left this poll.
        if (feeds.has(feed) && feed.isCaughtUp) feed.options.onCaughtUp?.(feed, sentAtMs)
      }
      return hasRecords
    } catch (error) {
      for (const feed of withRoom) if (feeds.has(feed)) this.reroute(feed, error)
      return false
    }
  }

  /**
   * Logs throttling that lasts. A batch larger than a whole quota window is never sent to any client, and the feed
   * would otherwise stall silently.
   */
  private noteThrottling(isThrottled: boolean): void {
    const uptimeMs = systemClock.uptimeMs()
    if (!isThrottled && this.throttledSinceMs !== null && this.failures.size === 0) this.outage.clear()
    this.throttledSinceMs = isThrottled ? (this.throttledSinceMs ?? uptimeMs) : null
    if (uptimeMs - (this.throttledSinceMs ?? uptimeMs) < LOG_THROTTLING_AFTER_MS) return
    this.outage.report('a quota has let no fetch through for a minute: raise the consumer_byte_rate of this client')
  }

  /** Returns whether the feed has made progress: new batches, a new end offset, or a restart. */
  private async receive(feed: BufferedFeed, outcome: Outcome | undefined, feeds: Set<BufferedFeed>): Promise<boolean> {
    if (feed.isClosed) return false
    try {
      const { batches: bytes, aborted, stableOffset, highWatermark } = succeeded(outcome, 'read')
      const batches = splitBatches(bytes)
      const wanted = committedBatches(batches, aborted).filter(
        ({ producerId }) => producerId !== this.options.skipProducerId,
      )
      feed.append(wanted, Math.max(feed.fetchOffset, batches.at(-1)?.nextOffset ?? 0))
      if (bytes.length > 0) feed.nextBatchBytes = cutBatchBytes(bytes, batches)
      const hasMoved = batches.length > 0 || feed.end !== stableOffset
      feed.noteEnd(stableOffset, highWatermark)
      if (this.failures.delete(feed) && this.failures.size === 0) this.outage.clear()
      // The broker fills a response in the order asked, so a feed that was served goes to the back.
      if (batches.length > 0 && feeds.delete(feed)) feeds.add(feed)
      return hasMoved
    } catch (error) {
      if (hasCode(error, 'OFFSET_OUT_OF_RANGE') && (await this.restart(feed))) return true
      this.reroute(feed, error)
      return false
    }
  }

  /**
   * Handles an offset that is out of range, and returns whether the feed was moved to the log's start. A broker that
   * has just lost leadership can report a log that is too short, so "past the end" must last for `PAST_END_MS` first.
   */
  private async restart(feed: BufferedFeed): Promise<boolean> {
    const start = await new OffsetFinder(this.cluster, this.channel).find(feed, 'start')
    const uptimeMs = systemClock.uptimeMs()
    feed.pastEndSinceMs ??= uptimeMs
    const isCertain = feed.fetchOffset < start || uptimeMs - feed.pastEndSinceMs >= PAST_END_MS
    if (isCertain) feed.restartAt(start)
    return isCertain
  }
}
