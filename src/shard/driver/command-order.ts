import type { Feed } from '../../kafka/log'
import type { WakeSignal } from '../../support/wake-signal'
import type { CommandTask, Task } from '../core/tasks'
import type { Environment } from './environment'
import { type CommandStream, type Merge, mergeCommands } from './misplaced/merge'
import { MISPLACED_NOTICE_MS, MisplacedCommands } from './misplaced/misplaced-commands'

/** How long a step waits for a survey. If Kafka is slower, the step does its other work, and commands go in a later one. */
const SURVEY_WAIT_MS = 25

const UNKNOWN_PARTITIONS: CommandStream = { partition: -1, commands: [], restFromTime: 0, restMayMention: () => false }

/** Gives a shard its commands from all partitions of the jobs topic, each job's in the order of the brokers' timestamps. */
export class CommandOrder {
  readonly misplaced: MisplacedCommands
  /** Whether the next command must wait, because an earlier one may be unread on another partition. */
  isStalled = false
  readonly close: () => void
  private offered: Merge | null = null
  private isAwaitingSurvey = false

  constructor(
    private readonly environment: Environment,
    positions: Record<string, number>,
    private readonly wakeSignal: WakeSignal,
    areRequestsWaiting: () => boolean,
  ) {
    this.misplaced = new MisplacedCommands(environment, positions, (mustWake) => {
      if (mustWake || this.isStalled || this.isAwaitingSurvey || areRequestsWaiting()) this.noteProgress()
    })
    this.close = environment.misplaced.subscribe(environment.shard, this.misplaced)
  }

  readonly noteProgress = (): void => {
    this.isStalled = false
    this.wakeSignal.notify()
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
  offer(own: readonly CommandTask[], feed: Feed, countMax: number, now: number): Merge {
    const { misplaced } = this
    const { partition, readOffset, nextTimestamp = 0 } = feed
    const restMayMention = (): boolean => readOffset < (misplaced.latestSurvey.ends[partition] ?? Infinity)
    const ownStream = { partition, commands: own, restFromTime: nextTimestamp, restMayMention }
    const streams = [...misplaced.streams(countMax, now), ownStream]
    // The topic may have got partitions since an old survey, and their commands would be in no stream.
    const surveyAgeMs = this.environment.clock.uptimeMs() - misplaced.latestSurvey.askedAtMs
    if (surveyAgeMs > MISPLACED_NOTICE_MS) streams.push(UNKNOWN_PARTITIONS)
    const merge = mergeCommands(streams, misplaced.latestSurvey, countMax)
    if (merge.waiting) this.environment.misplaced.requestSurveyAfter(merge.waiting.partition, merge.waiting.offset)
    this.isStalled = merge.commands.length === 0 && own.length + misplaced.count > 0
    return (this.offered = merge)
  }

  /** Returns whether any command has been applied. */
  markApplied(deferred: ReadonlySet<Task>): boolean {
    const { commands, partitions } = this.offered!
    const offsets = new Map<number, number>()
    for (const [index, command] of commands.entries()) {
      if (!deferred.has(command)) offsets.set(partitions[index]!, command.offset + 1)
    }
    this.offered = null
    this.misplaced.markApplied(offsets)
    return offsets.size > 0
  }
}
