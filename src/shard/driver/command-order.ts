import type { Feed, ReaderOptions } from '../../kafka/log'
import type { WakeSignal } from '../../support/wake-signal'
import type { CommandTask, Task } from '../core/tasks'
import type { Environment } from './environment'
import { type CommandStream, type Merge, mergeCommands } from './misplaced/merge'
import { MISPLACED_NOTICE_MS, MisplacedCommands } from './misplaced/misplaced-commands'

/** How long a step waits for a survey. If Kafka is slower, the step does its other work, and commands go in a later one. */
const SURVEY_WAIT_MS = 25
/** A shard with this many unread commands has a backlog, so a new command or a read must wait anyway. */
const BACKLOG_OFFSETS = 1000
/** How long a shard with a backlog waits for the others to come as far. A round of their steps can take a second. */
const STALL_MAX_MS = 3000
/** For all of a server's shards. What they have room to fetch ahead, no survey needs to fetch too. */
const READ_AHEAD_BYTES = 24 * 1024 * 1024

const UNKNOWN_PARTITIONS: CommandStream = { partition: -1, commands: [], restFromTime: 0, restMayMention: () => false }

/** Gives a shard its commands from all partitions of the jobs topic, each job's in the order of the brokers' timestamps. */
export class CommandOrder {
  readonly misplaced: MisplacedCommands
  /** Whether the next command must wait, because an earlier one may be unread on another partition. */
  isStalled = false
  readonly close: () => void
  private offered: Merge | null = null
  private isAwaitingSurvey = false
  private stalledSinceMs: number | null = null
  private nextTimerAt = 0
  private surveyWantedFor: number | null = null

  constructor(
    private readonly environment: Environment,
    positions: Record<string, number>,
    private readonly ownFeed: () => Feed,
    private readonly wakeSignal: WakeSignal,
    private readonly areRequestsWaiting: () => boolean,
  ) {
    this.misplaced = new MisplacedCommands(environment, positions, (mustWake) => {
      const isAwaited = this.isAwaitingSurvey || this.surveyWantedFor !== null
      if (mustWake || this.isStalled || isAwaited || areRequestsWaiting()) this.noteProgress()
    })
    this.close = environment.misplaced.subscribe(environment.shard, {
      follow: (scan) => this.misplaced.follow(scan),
      noteSurvey: (survey) => this.misplaced.noteSurvey(survey),
      noteAdvance: () => this.isStalled && this.noteProgress(),
      isFetching: () => ownFeed().hasRoom && ownFeed().withheld.offsets === 0,
      slackMs: () => this.slackMs(),
    })
  }

  /** For the reader of the shard's own partition. */
  readerOptions(): Pick<ReaderOptions, 'onProgress' | 'onFetch' | 'readAheadBytes'> {
    const { names, misplaced: finder, ownedShardCount } = this.environment
    return {
      onProgress: () => this.noteProgress(),
      onFetch({ topic, partition }, span) {
        if (topic === names.jobs) finder.absorb(partition, span)
      },
      readAheadBytes: () => READ_AHEAD_BYTES / ownedShardCount(),
    }
  }

  /** Takes when the next timer will need to know about the commands on all partitions. */
  expectTimer(at: number): void {
    this.nextTimerAt = at
    this.environment.misplaced.reviewBacklogs()
  }

  /** Takes the time up to which a message waits to know the misplaced commands. Each time is worth one survey. */
  wantSurveyFor(time: number | null): void {
    if (time !== null && time !== this.surveyWantedFor) this.environment.misplaced.requestSurvey()
    this.surveyWantedFor = time
  }

  /** Waits a moment for a survey that covers the fetched commands. `lastOwnOffset` is -1 if the own partition has none. */
  async awaitSurvey(lastOwnOffset: number): Promise<void> {
    const { misplaced: finder, shard, clock } = this.environment
    const lastOffsets = [{ partition: shard, offset: lastOwnOffset }, ...this.misplaced.lastOffsets()]
    const isSurveyed = (): boolean =>
      lastOffsets.every(({ partition, offset }) => offset < (this.misplaced.latestSurvey.knownEnds[partition] ?? 0))
    if (isSurveyed()) return
    for (const { partition, offset } of lastOffsets) finder.requestSurveyAfter(partition, offset)
    const deadlineMs = clock.uptimeMs() + SURVEY_WAIT_MS
    this.isAwaitingSurvey = true
    while (!isSurveyed() && clock.uptimeMs() < deadlineMs) await this.wakeSignal.wait(deadlineMs - clock.uptimeMs())
    this.isAwaitingSurvey = false
  }

  /** `own` are the commands that were taken from the feed of the shard's own partition, and have not been applied. */
  offer(own: readonly CommandTask[], countMax: number, now: number): Merge {
    const { misplaced } = this
    const { partition, readOffset, nextTimestamp = 0 } = this.ownFeed()
    const restMayMention = (): boolean => readOffset < (misplaced.latestSurvey.ends[partition] ?? Infinity)
    const ownStream = { partition, commands: own, restFromTime: nextTimestamp, restMayMention }
    const streams = [...misplaced.streams(countMax, now), ownStream]
    // The topic may have got partitions since an old survey, and their commands would be in no stream.
    const surveyAgeMs = this.environment.clock.uptimeMs() - misplaced.latestSurvey.askedAtMs
    if (surveyAgeMs > MISPLACED_NOTICE_MS) streams.push(UNKNOWN_PARTITIONS)
    const merge = mergeCommands(streams, misplaced.latestSurvey, countMax)
    if (merge.waiting) this.environment.misplaced.requestSurveyAfter(merge.waiting.partition, merge.waiting.offset)
    this.isStalled = merge.commands.length === 0 && own.length + misplaced.count > 0
    this.stalledSinceMs = this.isStalled ? (this.stalledSinceMs ?? this.environment.clock.uptimeMs()) : null
    return (this.offered = merge)
  }

  /** Returns whether any command has been applied. */
  markApplied(deferred: ReadonlySet<Task>): boolean {
    if (!this.offered) return false
    const { commands, partitions } = this.offered
    const offsets = new Map<number, number>()
    for (const [index, command] of commands.entries()) {
      if (!deferred.has(command)) offsets.set(partitions[index]!, command.offset + 1)
    }
    this.offered = null
    this.misplaced.markApplied(offsets)
    return offsets.size > 0
  }

  private noteProgress(): void {
    this.isStalled = false
    this.wakeSignal.notify()
  }

  private slackMs(): number {
    const { clock } = this.environment
    const { end, readOffset } = this.ownFeed()
    const hasBacklog = (end ?? 0) - readOffset >= BACKLOG_OFFSETS
    const hasStalledTooLong = clock.uptimeMs() - (this.stalledSinceMs ?? Infinity) > STALL_MAX_MS
    return hasBacklog && !hasStalledTooLong && !this.areRequestsWaiting() ? this.nextTimerAt - clock.now() : 0
  }
}
