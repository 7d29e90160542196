// Only Java-style producers put a command on its job's own partition. Any other command is misplaced, and the job's shard
// reads it where it lies. So no command depends on another server, and each shard's checkpoint has a position in every
// partition of the jobs topic.
import type { FetchedSpan } from '../../../kafka/log-records'
import { sleep } from '../../../support/clock'
import { OutageLog } from '../../../support/logger'
import { WakeSignal } from '../../../support/wake-signal'
import type { ServerEnvironment } from '../server-environment'
import { type CleanSpan, PartitionScan } from './partition-scan'

/** Half of the second by which a misplaced command must come before a run, so that timers never wait for a survey. */
const SURVEY_INTERVAL_MS = 500
const TOPIC_CHECK_INTERVAL_MS = 400
const RETRY_MS = 250
const UNLOGGED_FAILURES_MAX = 2
/** How long before it is needed a survey starts to read a backlog. It reads about twice as fast as this allows for. */
const BACKLOG_NOTICE_MS = { fixed: 5000, perRecord: 0.02 }
/**
 * A survey often learns of commands while their owner's fetch is still under way, and then waits for that. A few commands
 * are not worth the risk that an open transaction keeps them from the owner.
 */
const OWNER_WAIT = { offsetsMin: 50, maxMs: 200 }

/** One look at all partitions of the jobs topic. Its arrays are by partition. */
export interface Survey {
  number: number
  /** All that Kafka had acknowledged before this uptime lies before the ends. */
  askedAtMs: number
  /** The same for the partitions that were known then. It can be later, since new ones are not looked for each time. */
  beganAtMs: number
  ends: number[]
  /** The records before these offsets were there before the survey began. So whatever came before them lies before the ends. */
  knownEnds: number[]
}

/** What one server knows to have no misplaced command. */
export interface CleanSpans {
  /** Of the jobs topic that these offsets are in. */
  topicId: string | null
  shardCount: number
  byPartition: CleanSpan[]
}

/** Calls to the other servers. They only save work, so they never fail, and may have no effect. */
export interface MisplacedPeers {
  /** From each server that answers in time. */
  cleanSpans(): Promise<CleanSpans[]>
  /** Tells them that a command for one of their shards has been seen. */
  requestSurveys(): void
}

/** A shard that this server is serving. */
export interface Subscriber {
  /** Called for each partition of the jobs topic, and for each that is added later. */
  follow(scan: PartitionScan): void
  noteSurvey(survey: Survey): void
  /** Its queues have come further between two surveys. */
  noteAdvance(): void
  /** Whether the shard is about to fetch what its own partition has. */
  isFetching(): boolean
  /** How long the shard can do without knowing about the commands that their owners have yet to fetch. */
  slackMs(): number
}

/**
 * Finds the misplaced commands of a server's shards. A partition's owner fetches it anyway, and tells the other servers which
 * offsets are clean, meaning that they have no misplaced command. Only the rest is fetched here, so well-placed commands
 * are read once.
 *
 * While all of the server's shards work through backlogs and nothing else waits, a survey leaves their partitions to them.
 * That is safe, since whatever needs a queue to have come further waits for it. The shards then go through their
 * backlogs side by side, in the order of the timestamps.
 */
export class MisplacedCommandFinder {
  /** The jobs topic's id, as of the last check. */
  topicId: string | null = null
  private readonly seenTopicIds = new Set<string>()
  private readonly scans: PartitionScan[] = []
  private readonly subscribers = new Map<number, Subscriber>()
  private readonly wakeSignal: WakeSignal
  private readonly outage: OutageLog
  private stopping: AbortController | null = null
  private running: Promise<void> = Promise.resolve()
  private isSurveyWanted = false
  private isLeavingBacklogs = false
  private surveyCount = 0
  private latestKnownEnds: number[] = []
  private topicCheckedAtMs = -Infinity

  constructor(
    private readonly environment: ServerEnvironment,
    private readonly peers: MisplacedPeers,
    /** How many partitions the jobs topic has or is about to get, as far as a reshard tells. */
    private readonly expectedPartitionCount: () => number,
  ) {
    this.wakeSignal = new WakeSignal(environment.clock)
    this.outage = new OutageLog(environment.logger, `finding out which commands are on ${environment.names.jobs}`)
    this.addPartitions(environment.shardCount)
  }

  /** Why no survey succeeds, which holds up all commands and timers. */
  get trouble(): string | null {
    return this.outage.cause
  }

  /** Returns the function that unsubscribes. */
  subscribe(shard: number, subscriber: Subscriber): () => void {
    this.subscribers.set(shard, subscriber)
    for (const scan of this.scans) subscriber.follow(scan)
    this.requestSurvey()
    if (!this.stopping) {
      const { signal } = (this.stopping = new AbortController())
      this.running = this.running.then(() => this.run(signal))
    }
    return () => {
      this.subscribers.delete(shard)
      for (const { queues } of this.scans) queues.delete(shard)
      if (this.subscribers.size > 0) return
      this.stopping?.abort()
      this.stopping = null
      this.wakeSignal.notify()
    }
  }

  /** Returns the number of the next survey to begin. */
  requestSurvey(): number {
    this.isSurveyWanted = true
    this.wakeSignal.notify()
    return this.surveyCount + 1
  }

  /** Makes sure that a survey has begun, or soon will, since the record at this offset was written. */
  requestSurveyAfter(partition: number, offset: number): void {
    if (offset >= (this.latestKnownEnds[partition] ?? 0)) this.requestSurvey()
  }

  /** Call it when a shard's slack may have shrunk. */
  reviewBacklogs(): void {
    if (this.isLeavingBacklogs && !this.mayLeaveBacklogs()) this.requestSurvey()
  }

  /** Takes what a shard has fetched from its own partition. */
  absorb(partition: number, span: FetchedSpan): void {
    const scan = this.scans[partition]!
    scan.ownerFetchedTo = span.to
    for (const shard of scan.absorb(span)) {
      const queue = scan.queues.get(shard)
      if (!queue) this.peers.requestSurveys()
      else if (queue.readTo < span.from && queue.needsRefill) this.requestSurvey()
    }
    this.wakeSignal.notify()
    if (this.isLeavingBacklogs) for (const subscriber of this.subscribers.values()) subscriber.noteAdvance()
  }

  cleanSpans(): CleanSpans {
    const { shardCount } = this.environment
    return { topicId: this.topicId, shardCount, byPartition: this.scans.map(({ clean }) => clean) }
  }

  /** Updates `topicId`. A new id means another topic, so all that is known about the offsets is dropped. */
  async checkTopicId(): Promise<void> {
    const { log, names } = this.environment
    const topicId = await log.topicId(names.jobs)
    if (topicId === null || this.seenTopicIds.has(topicId)) return
    this.seenTopicIds.add(topicId)
    this.topicId = topicId
    this.latestKnownEnds = []
    for (const scan of this.scans) scan.forgetOffsets()
  }

  private async run(signal: AbortSignal): Promise<void> {
    const { clock } = this.environment
    for (let failures = 0; !signal.aborted;) {
      try {
        const survey = await this.survey(signal)
        failures = 0
        this.outage.clear()
        for (const subscriber of this.subscribers.values()) subscriber.noteSurvey(survey)
      } catch (error) {
        if (!signal.aborted && ++failures > UNLOGGED_FAILURES_MAX) this.outage.report(error)
        await sleep(RETRY_MS, signal, clock)
        continue
      }
      const nextAtMs = this.topicCheckedAtMs + SURVEY_INTERVAL_MS
      while (!this.isSurveyWanted && !signal.aborted && clock.uptimeMs() < nextAtMs) {
        await this.wakeSignal.wait(nextAtMs - clock.uptimeMs())
      }
    }
  }

  private async survey(signal: AbortSignal): Promise<Survey> {
    const { log, names, clock } = this.environment
    const { topicId } = this
    const beganAtMs = clock.uptimeMs()
    const number = ++this.surveyCount
    const knownEnds = (this.latestKnownEnds = this.scans.map(({ knownEnd }) => knownEnd))
    this.isSurveyWanted = false
    const endsOf = (scans: PartitionScan[]): Promise<number[]> =>
      Promise.all(scans.map(({ source }) => log.end(source)))
    const [ends] = await Promise.all([endsOf(this.scans), this.checkTopic()])
    ends.push(...(await endsOf(this.scans.slice(ends.length))))
    const scans = this.scans.slice(0, ends.length)
    if (this.topicId !== topicId) throw new Error(`${names.jobs} has been made anew`)

    // Tell every partition its end before failing, so that all start their `TOO_SHORT_MS` waits together.
    const [short] = scans.filter((scan, partition) => !scan.noteEnd(ends[partition]!, knownEnds[partition] ?? 0))
    if (short) throw new Error(`partition ${short.source.partition} of ${short.source.topic} ends sooner than it did`)
    for (const scan of scans) scan.skip(scan.clean)
    const isElsewhere = (partition: number): boolean => !this.subscribers.has(partition)
    if (scans.some((scan, partition) => isElsewhere(partition) && scan.lacksAnyBefore(ends[partition]!))) {
      for (const peer of await this.peers.cleanSpans()) {
        if (peer.topicId !== this.topicId || peer.shardCount !== this.environment.shardCount) continue
        for (const [partition, span] of peer.byPartition.entries()) scans[partition]?.skip(span)
      }
    }
    this.isLeavingBacklogs = this.mayLeaveBacklogs()
    if (!this.isLeavingBacklogs) await this.awaitOwners(ends)
    const reads = scans.map(async (scan, partition) => {
      if (this.isLeavingBacklogs && !isElsewhere(partition)) scan.forgetQueuedKeys(ends[partition]!)
      else await scan.readUpTo(ends[partition]!, signal)
    })
    // No read may be under way when the next survey begins.
    await Promise.allSettled(reads)
    await Promise.all(reads)
    // A partition that was added after the last check may have commands too.
    return { number, askedAtMs: this.topicCheckedAtMs, beganAtMs, ends, knownEnds }
  }

  private async awaitOwners(ends: readonly number[]): Promise<void> {
    const { clock } = this.environment
    const deadlineMs = clock.uptimeMs() + OWNER_WAIT.maxMs
    const awaited = [...this.subscribers].filter(([partition]) =>
      this.scans[partition]!.lacksAnyBefore(ends[partition]! - OWNER_WAIT.offsetsMin),
    )
    const isUnderWay = ([partition, owner]: [number, Subscriber]): boolean => {
      const scan = this.scans[partition]!
      return scan.lacksAnyBefore(ends[partition]!) && scan.isFedByOwner && owner.isFetching()
    }
    while (awaited.some(isUnderWay) && clock.uptimeMs() < deadlineMs) {
      await this.wakeSignal.wait(deadlineMs - clock.uptimeMs())
    }
  }

  private mayLeaveBacklogs(): boolean {
    const owned = this.scans.filter((_, partition) => this.subscribers.has(partition))
    const unfetched = owned.reduce((sum, scan) => sum + scan.knownEnd - scan.ownerFetchedTo, 0)
    const noticeMs = BACKLOG_NOTICE_MS.fixed + Math.max(unfetched, 0) * BACKLOG_NOTICE_MS.perRecord
    return (
      [...this.subscribers.values()].every((subscriber) => subscriber.slackMs() > noticeMs) &&
      owned.every(({ isFedByOwner }) => isFedByOwner)
    )
  }

  /**
   * Looks for new partitions and a new id, unless that was done a moment ago. While partitions are expected, it looks each
   * time: a producer can find them first, and its command there must not be overtaken.
   */
  private async checkTopic(): Promise<void> {
    const { log, names, clock } = this.environment
    const askedAtMs = clock.uptimeMs()
    const isComplete = this.scans.length >= this.expectedPartitionCount()
    if (isComplete && askedAtMs - this.topicCheckedAtMs < TOPIC_CHECK_INTERVAL_MS) return
    const [count] = await Promise.all([log.partitionCount(names.jobs), this.checkTopicId()])
    this.addPartitions(count)
    this.topicCheckedAtMs = Math.max(this.topicCheckedAtMs, askedAtMs)
  }

  private addPartitions(count: number): void {
    while (this.scans.length < count) {
      const scan = new PartitionScan(this.environment, {
        topic: this.environment.names.jobs,
        partition: this.scans.length,
      })
      this.scans.push(scan)
      for (const subscriber of this.subscribers.values()) subscriber.follow(scan)
    }
  }
}
