import type { LogRecord } from '../../../kafka/log-records'
import type { CommandTask } from '../../core/tasks'
import type { Environment } from '../environment'
import { commandInput, isCommandFor } from '../inputs'
import type { Survey } from './finder'
import type { CommandStream } from './merge'
import type { PartitionScan } from './partition-scan'
import { MisplacedQueue } from './queue'

/** A misplaced command is sure to be applied before a run that is due this much later. So a timer can rely on a survey this old. */
export const MISPLACED_NOTICE_MS = 1000
/** A server's memory for queues is split evenly over all pairs of one of its shards and a partition, down to a minimum. */
const QUEUE_BYTES = { server: 32 * 1024 * 1024, min: 64 * 1024 }
const SURVEYS_KEPT_MAX = 100
const NO_SURVEY: Survey = { number: 0, askedAtMs: -Infinity, beganAtMs: -Infinity, ends: [], knownEnds: [] }

/** The name of a position in the checkpoint. */
export const misplacedPositionName = (partition: number): string => `misplaced:${partition}`

interface Source {
  queue: MisplacedQueue
  scan: PartitionScan
  /** The first of the queue's records, decoded. Null for one that has turned out to be another shard's. */
  decoded: WeakMap<LogRecord, CommandTask | null>
  isAwaitingSchema: boolean
}

/** One shard's commands on the other partitions of the jobs topic, and how far it has come with them. */
export class MisplacedCommands {
  /** The latest survey, whether or not this shard's queues could take all that it found. */
  latestSurvey = NO_SURVEY
  /** The latest survey for which the job of every command is known, even if the command itself is not in memory. */
  indexedSurvey = NO_SURVEY
  /** The latest survey whose commands have all been applied. */
  appliedSurvey = NO_SURVEY
  private readonly sources: Source[] = []
  /** Those after `appliedSurvey`, oldest first. */
  private readonly surveys: Survey[] = []

  constructor(
    private readonly environment: Environment,
    private readonly positions: Record<string, number>,
    /** `mustWake` is false after a routine survey that no timer was waiting for. */
    private readonly onProgress: (mustWake: boolean) => void,
  ) {}

  get count(): number {
    return this.sources.reduce((sum, { queue }) => sum + queue.records.length, 0)
  }

  get oldestTime(): number {
    return Math.min(...this.sources.map(({ queue }) => queue.records[0]?.timestamp ?? Infinity))
  }

  /** The offset of the last queued command of each partition, or -1. */
  lastOffsets(): { partition: number; offset: number }[] {
    return this.sources.map(({ queue }) => ({ partition: queue.partition, offset: queue.records.at(-1)?.offset ?? -1 }))
  }

  /** Whether all that a survey has found has been applied, or at least all that is about one job. */
  hasApplied(surveyNumber: number, jobId?: string): boolean {
    if (surveyNumber <= this.appliedSurvey.number) return true
    return jobId !== undefined && surveyNumber <= this.indexedSurvey.number && !this.mentions(jobId)
  }

  follow(scan: PartitionScan): void {
    const { shard, shardCount, ownedShardCount } = this.environment
    const { partition } = scan.source
    if (partition === shard) return
    const position = this.positions[misplacedPositionName(partition)] ?? 0
    const bytesMax = (): number => Math.max(QUEUE_BYTES.server / (ownedShardCount() * shardCount), QUEUE_BYTES.min)
    const queue = new MisplacedQueue(partition, position, bytesMax, () => this.onProgress(true))
    scan.queues.set(shard, queue)
    scan.knownEnd = Math.max(scan.knownEnd, position)
    this.sources.push({ queue, scan, decoded: new WeakMap(), isAwaitingSchema: false })
  }

  noteSurvey(survey: Survey): void {
    const timersMayWait = this.environment.clock.uptimeMs() - this.appliedSurvey.askedAtMs > MISPLACED_NOTICE_MS
    this.latestSurvey = survey
    if (this.sources.every((source) => hasKeysUpTo(source, survey))) this.indexedSurvey = survey
    if (this.surveys.length >= SURVEYS_KEPT_MAX) this.surveys.pop()
    this.surveys.push(survey)
    this.noteApplied()
    this.refill()
    this.onProgress(timersMayWait)
  }

  /** Whether an unapplied command that `indexedSurvey` has found may be about the job. */
  mentions(jobId: string): boolean {
    return this.sources.some(({ queue, scan }) => queue.mentions(jobId) || scan.lookahead.mentions(jobId, queue.readTo))
  }

  /** Up to `countMax` commands from each partition. */
  streams(countMax: number, now: number): CommandStream[] {
    return this.sources.map((source) => {
      const { queue, scan } = source
      const { partition, records, readTo } = queue
      const commands: CommandTask[] = []
      let index = 0
      for (; index < Math.min(records.length, countMax); index++) {
        const command = this.decode(source, records[index]!, now)
        if (command === undefined) break
        if (command) commands.push(command)
      }
      const next = records[index]
      queue.dropBefore(commands[0]?.offset ?? next?.offset ?? Infinity)
      const end = this.latestSurvey.ends[partition] ?? Infinity
      const isReadAhead = !next && scan.lookahead.covers(readTo, end)
      return {
        partition,
        commands,
        restFromTime: next?.timestamp ?? queue.unreadFromTime,
        restMayMention: (jobId) =>
          (next?.offset ?? readTo) < end && (!isReadAhead || scan.lookahead.mayMention(jobId, readTo)),
      }
    })
  }

  /** Takes the offset after the last command that has been applied, by partition. */
  markApplied(offsets: ReadonlyMap<number, number>): void {
    for (const { queue } of this.sources) {
      if (offsets.has(queue.partition)) queue.dropBefore(offsets.get(queue.partition)!)
    }
    this.noteApplied()
    if (offsets.size > 0) this.refill()
  }

  addPositionsTo(positions: Record<string, number>): void {
    for (const { queue } of this.sources) positions[misplacedPositionName(queue.partition)] = queue.position
  }

  private noteApplied(): void {
    const reached = this.surveys.findLastIndex((survey) =>
      this.sources.every((source) => hasAppliedAll(source, survey)),
    )
    if (reached >= 0) this.appliedSurvey = this.surveys.splice(0, reached + 1)[reached]!
    if (this.appliedSurvey.number > this.indexedSurvey.number) this.indexedSurvey = this.appliedSurvey
  }

  private refill(): void {
    if (this.sources.some(({ queue }) => queue.hasOverflowed && queue.needsRefill)) {
      this.environment.misplaced.requestSurvey()
    }
  }

  /** Undefined while the record waits for its Avro schema. */
  private decode(source: Source, record: LogRecord, now: number): CommandTask | null | undefined {
    const { environment } = this
    const { decoded, queue } = source
    if (decoded.has(record) || source.isAwaitingSchema) return decoded.get(record)
    const preparing = environment.avro.prepare(record.value)
    if (preparing) {
      source.isAwaitingSchema = true
      void preparing.then(() => {
        source.isAwaitingSchema = false
        this.onProgress(true)
      })
      return undefined
    }
    // Only a record on the shard's own partition can be a copy that was forwarded to this shard.
    const command = { ...commandInput(record, now, environment), origin: null }
    decoded.set(record, isCommandFor(environment, command, record, queue.partition) ? command : null)
    return decoded.get(record)
  }
}

function hasKeysUpTo({ queue, scan }: Source, { ends }: Survey): boolean {
  const end = ends[queue.partition] ?? 0
  return queue.readTo >= end || scan.lookahead.covers(queue.readTo, end)
}

/** An open transaction keeps a queue from the end. That matters only if a misplaced command was committed behind it. */
function hasAppliedAll(source: Source, survey: Survey): boolean {
  const { queue, scan } = source
  if (queue.position >= (survey.ends[queue.partition] ?? 0)) return true
  return queue.records.length === 0 && hasKeysUpTo(source, survey) && !scan.lookahead.hasKeysFrom(queue.readTo)
}
