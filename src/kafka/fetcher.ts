import { setImmediate } from 'node:timers/promises'
import type { Feed, Reader, ReaderOptions } from '../protocol/log'
import type { TopicPartition } from '../protocol/log-records'
import { sleep, systemClock } from '../runtime/clock'
import { Trouble } from '../runtime/logger'
import { FETCH } from './apis'
import { committedBatches, splitBatches } from './batch-decoder'
import { type Channel, REQUEST_TIMEOUT_MS, retryDelayMs } from './channel'
import type { Cluster } from './cluster'
import { hasCode, isRetriable, succeeded } from './errors'
import { BufferedFeed } from './feed'
import { fetchRequest } from './fetch-request'
import { findOffset } from './offsets'
import type { Address } from './options'

const LONG_WAIT_MS = 2000
/** A poll cannot be called back, so it is kept short while another feed may want to join it. */
const SHORT_WAIT_MS = 100
/** This many failures in a row take about three seconds: longer than a leader's move. */
const QUIET_FAILURES = 18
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
  private readonly trouble: Trouble
  private readonly polls = new Map<string, Poll>()
  /** Feeds that are in no poll just now, because their leader is being looked for. */
  private strayCount = 0
  private readonly failures = new Map<BufferedFeed, number>()

  constructor(
    private readonly cluster: Cluster,
    private readonly options: ReaderOptions,
  ) {
    this.channel = cluster.channel()
    this.trouble = new Trouble(cluster.logger, 'reading from Kafka')
  }

  follow({ topic, partition }: TopicPartition, offset: number): Feed {
    const feed = new BufferedFeed(topic, partition, offset, { ...this.options, onChange: () => this.resume() })
    void this.route(feed, 0)
    return feed
  }

  close(): void {
    this.channel.close()
  }

  private async route(feed: BufferedFeed, delayMs: number): Promise<void> {
    this.strayCount++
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
      this.strayCount--
    }
    this.resume()
  }

  private reroute(feed: BufferedFeed, error: unknown): void {
    for (const { feeds } of this.polls.values()) feeds.delete(feed)
    if (this.channel.signal.aborted) return
    const failures = (this.failures.get(feed) ?? 0) + 1
    this.failures.set(feed, failures)
    const isRefused = !(isRetriable(error) || hasCode(error, 'OFFSET_OUT_OF_RANGE'))
    if (isRefused && this.options.onRefused) this.options.onRefused(error)
    else if (isRefused || failures > QUIET_FAILURES) this.trouble.report(error)
    if (hasCode(error, 'UNKNOWN_TOPIC_OR_PARTITION')) this.options.onMissing?.()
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
      const hungry = [...poll.feeds].filter((feed) => feed.hasRoom)
      if (hungry.length === 0) break
      const startedAtMs = systemClock.uptimeMs()
      const hasRecords = await this.fetch(poll, hungry)
      if (gatherMs === 0 || hungry.some(({ fetchOffset, end }) => fetchOffset !== end)) continue
      // The rest doubles for as long as each fetch soon finds records, so a lone one hardly waits.
      const wasQuiet = systemClock.uptimeMs() - startedAtMs > gatherMs
      restMs = Math.min(Math.max(wasQuiet ? 0 : restMs * (hasRecords ? 2 : 0.5), REST_MIN_MS), gatherMs)
      await sleep(restMs, this.channel.signal)
    }
    poll.isRunning = false
  }

  /** Returns whether any feed has records afterwards. */
  private async fetch({ leader, feeds }: Poll, hungry: BufferedFeed[]): Promise<boolean> {
    const isFirst = hungry.some(({ end }) => end === null)
    const waitMs = isFirst ? 0 : hungry.length < feeds.size || this.strayCount > 0 ? SHORT_WAIT_MS : LONG_WAIT_MS
    try {
      const response = await this.channel.send(leader, FETCH, fetchRequest(hungry, waitMs), waitMs + REQUEST_TIMEOUT_MS)
      const { partitions } = succeeded(response, 'serve a fetch')
      let hasProgress = false
      for (const feed of hungry) {
        const outcome = partitions.find(({ topic, partition }) => topic === feed.topic && partition === feed.partition)
        if (await this.receive(feed, outcome, feeds)) hasProgress = true
      }
      const hasRecords = hungry.some((feed) => feed.hasRecords)
      if (hasProgress) this.options.onProgress()
      return hasRecords
    } catch (error) {
      for (const feed of hungry) if (feeds.has(feed)) this.reroute(feed, error)
      return false
    }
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
      if (this.failures.delete(feed) && this.failures.size === 0) this.trouble.clear()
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
    const start = await findOffset(this.cluster, this.channel, feed, 'start')
    const uptimeMs = systemClock.uptimeMs()
    feed.pastEndSinceMs ??= uptimeMs
    const isCertain = feed.fetchOffset < start || uptimeMs - feed.pastEndSinceMs >= PAST_END_MS
    if (isCertain) feed.restartAt(start)
    return isCertain
  }
}
