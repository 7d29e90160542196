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
import { committedBatches, splitBatches } from '../wire/batch-decoder'
import { BufferedFeed } from './feed'
import { fetchRequest } from './fetch-request'
import { OffsetFinder } from './offsets'

const LONG_WAIT_MS = 2000
/** A poll cannot be called back, so it is kept short while another feed may want to join it. */
const SHORT_WAIT_MS = 100
/** This many failures in a row take about three seconds: longer than a leader's move. */
const QUIET_FAILURES = 18
const QUIET_THROTTLE_MS = 60_000
const PAST_END_MS = 3000
const REST_MIN_MS = 8

type Outcome = ReturnType<typeof FETCH.response.read>['partitions'][number]

/** The feeds that one leader is being asked for. */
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
  /** Feeds that are in no poll just now, because their leader is being looked for. */
  private unroutedCount = 0
  private throttledSinceMs: number | null = null
  private readonly failures = new Map<BufferedFeed, number>()
  /** By the options that they were followed with. */
  private readonly feeds = new Map<ReaderOptions, Set<BufferedFeed>>()

  constructor(
    private readonly cluster: Cluster,
    private readonly options: ReaderOptions,
    private readonly longWaitMs = LONG_WAIT_MS,
  ) {
    this.channel = cluster.channel()
    this.outage = new OutageLog(cluster.logger, 'reading from Kafka')
  }

  /** Users who share the fetcher each give their own `options`. Only `gatherMs` and `skipProducerId` are common. */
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
      if (feed.isClosed || this.channel.signal.aborted) return void this.failures.delete(feed)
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
    if (this.channel.signal.aborted || feed.isClosed) return void this.failures.delete(feed)
    const failures = (this.failures.get(feed) ?? 0) + 1
    this.failures.set(feed, failures)
    const isRefused = !(isRetriable(error) || hasCode(error, 'OFFSET_OUT_OF_RANGE'))
    if (isRefused && feed.options.onRefused) feed.options.onRefused(error)
    else if (isRefused || failures > QUIET_FAILURES) this.outage.report(error)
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
    const { gatherMs = 0 } = this.options
    for (let restMs = 0; !this.channel.signal.aborted;) {
      for (const feed of poll.feeds) if (feed.isClosed) poll.feeds.delete(feed)
      const full = this.optionsAtLimit()
      const withRoom = [...poll.feeds].filter((feed) => feed.hasRoom && !full.has(feed.options))
      if (withRoom.length === 0) break
      const startedAtMs = systemClock.uptimeMs()
      const hasRecords = await this.fetch(poll, withRoom)
      if (gatherMs === 0 || withRoom.some(({ fetchOffset, end }) => fetchOffset !== end)) continue
      // The rest doubles for as long as each fetch soon finds records, so a lone one hardly waits.
      const wasQuiet = systemClock.uptimeMs() - startedAtMs > gatherMs
      restMs = Math.min(Math.max(wasQuiet ? 0 : restMs * (hasRecords ? 2 : 0.5), REST_MIN_MS), gatherMs)
      await sleep(restMs, this.channel.signal)
    }
    poll.isRunning = false
  }

  /** Those whose feeds hold their `bufferBytesMax`. */
  private optionsAtLimit(): Set<ReaderOptions> {
    const full = new Set<ReaderOptions>()
    for (const [options, feeds] of this.feeds) {
      let bytes = 0
      for (const { bufferedBytes } of feeds) bytes += bufferedBytes
      if (bytes >= (options.bufferBytesMax ?? Infinity)) full.add(options)
    }
    return full
  }

  /** A broker sends the first batch of an answer however large it is, so a small share only slows a feed down. */
  private shareOf({ options }: BufferedFeed): number {
    return Math.ceil((options.bufferBytesMax ?? Infinity) / (this.feeds.get(options)?.size ?? 1))
  }

  /** Returns whether any feed has records afterwards. */
  private async fetch({ leader, feeds }: Poll, withRoom: BufferedFeed[]): Promise<boolean> {
    const isFirst = withRoom.some(({ end }) => end === null)
    const waitMs = isFirst
      ? 0
      : withRoom.length < feeds.size || this.unroutedCount > 0
        ? SHORT_WAIT_MS
        : this.longWaitMs
    try {
      const request = fetchRequest(withRoom, waitMs, (index) => this.shareOf(withRoom[index]!))
      const response = await this.channel.send(leader, FETCH, request, waitMs + REQUEST_TIMEOUT_MS)
      const { partitions, throttleMs } = succeeded(response, 'serve a fetch')
      // Over a quota, a broker answers with no partitions. The connection holds the next fetch back for long enough.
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
      return hasRecords
    } catch (error) {
      for (const feed of withRoom) if (feeds.has(feed)) this.reroute(feed, error)
      return false
    }
  }

  /** A batch that is larger than a quota's whole window is never sent, to any client. That must not be silent. */
  private noteThrottling(isThrottled: boolean): void {
    const uptimeMs = systemClock.uptimeMs()
    if (!isThrottled && this.throttledSinceMs !== null && this.failures.size === 0) this.outage.clear()
    this.throttledSinceMs = isThrottled ? (this.throttledSinceMs ?? uptimeMs) : null
    if (uptimeMs - (this.throttledSinceMs ?? uptimeMs) < QUIET_THROTTLE_MS) return
    this.outage.report('a quota has let no fetch through for a minute: raise the consumer_byte_rate of this client')
  }

  /** Returns whether the feed has moved. */
  private async receive(feed: BufferedFeed, outcome: Outcome | undefined, feeds: Set<BufferedFeed>): Promise<boolean> {
    if (feed.isClosed) return false
    try {
      const { batches: bytes, aborted, stableOffset, highWatermark } = succeeded(outcome, 'read')
      const batches = splitBatches(bytes)
      const wanted = committedBatches(batches, aborted).filter(
        ({ producerId }) => producerId !== this.options.skipProducerId,
      )
      feed.append(wanted, Math.max(feed.fetchOffset, batches.at(-1)?.nextOffset ?? 0))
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

  /** A log that seems to end before the feed may only be a deposed leader's, so that is believed only if it lasts. */
  private async restart(feed: BufferedFeed): Promise<boolean> {
    const start = await new OffsetFinder(this.cluster, this.channel).find(feed, 'start')
    const uptimeMs = systemClock.uptimeMs()
    feed.pastEndSinceMs ??= uptimeMs
    const isCertain = feed.fetchOffset < start || uptimeMs - feed.pastEndSinceMs >= PAST_END_MS
    if (isCertain) feed.restartAt(start)
    return isCertain
  }
}
