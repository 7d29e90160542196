import type { Gap, Reader, ReaderOptions, Writer } from '../../kafka/log'
import type { LogRecord } from '../../kafka/log-records'
import { LIMITS } from '../../model/limits'
import { isMovedByKey, partitionsOf, shardOf } from '../../protocol/partition'
import { schemaFaultOf } from '../../protocol/records'
import { DamagedStore } from '../../store/store'
import { CountingLog } from '../../support/logger'
import type { WakeSignal } from '../../support/wake-signal'
import type { Checkpoint } from '../core/persist/checkpoint'
import type { CommandTask, LoggedInput, Task } from '../core/tasks'
import type { InputLag } from '../health'
import { type CommandMark, NO_COMMANDS, type Requests } from '../queries/requests'
import { CommandOrder } from './command-order'
import type { Environment } from './environment'
import { forwardedCopy, isLateCopy, seriesOf } from './forwarded-records'
import { Forwarder } from './forwarder'
import { commandInput, isCommandFor, ownInboxInputs, reportInput, unreadableBatchInput } from './inputs'
import { possibleHomesOf } from './misplaced/homes'
import type { MisplacedCommands } from './misplaced/misplaced-commands'
import { presentToken } from './moved-tokens'
import { isNewTopicId } from './remade-jobs-topic'
import {
  appliedOffsetOf,
  countLastStarts,
  gapMessage,
  type InputTopic,
  lagOf,
  type Source,
  type SourceKind,
  UNFORWARDED_FROM,
} from './sources'

/** A record of the inbox holds many messages, each of a few bytes. */
const TAKE_BYTES_MAX = { jobs: 2 * 1024 * 1024, status: 2 * 1024 * 1024, inbox: 32 * 1024 }
/** A short job's start and result cost one write if they are read together. */
const REPORT_GATHER_MS = 250
/** Any step takes at least this many inputs. */
const STEP_INPUTS_MIN = 200
const BACKLOG_COUNT = 400

/** What the intake needs to know of its term. */
interface IntakeTerm {
  snapshot: { checkpoint: Checkpoint }
  writer: Pick<Writer, 'producerId'>
  wakeSignal: WakeSignal
  requests: Pick<Requests, 'areWaiting'>
}

/** The commands, reports and messages that a shard reads, and how far it has come with them. */
export class Intake {
  readonly forwarder: Forwarder
  readonly order: CommandOrder
  /** By name, such as `jobs:3`. */
  private readonly sources = new Map<string, Source>()
  private readonly readers: Record<InputTopic, Reader>
  private readonly checkpoint: Pick<Checkpoint, 'positions' | 'generations' | 'prelude' | 'splits'>
  private readonly invalidReports: CountingLog
  private readonly invalidMessages: CountingLog
  private hasAppliedCommands = false
  /** A refusal for each batch of commands that could not be decoded, and those of them that were last offered. */
  private readonly unreadableBatches = new Set<CommandTask>()
  private offeredUnreadableBatches: CommandTask[] = []

  constructor(
    private readonly environment: Environment,
    term: IntakeTerm,
    signal: AbortSignal,
    areReportsUrgent: () => boolean,
  ) {
    this.checkpoint = term.snapshot.checkpoint
    this.invalidReports = new CountingLog(
      environment.logger,
      'skipped a record on the status topic: a report is JSON or Avro with a known event, job_id, scheduled_time and token',
    )
    this.invalidMessages = new CountingLog(
      environment.logger,
      'skipped a record on the inbox topic: only servers may write there',
    )
    const onProgress = term.wakeSignal.notify
    this.forwarder = new Forwarder(environment, signal, onProgress)
    this.order = new CommandOrder(
      environment,
      this.checkpoint.positions,
      () => this.ownSource('jobs').feed,
      term.wakeSignal,
      () => term.requests.areWaiting,
    )
    const options: ReaderOptions = {
      onProgress,
      onGap: (gap) => this.reportGap(gap),
      prepare: (value) => environment.avro.prepare(value),
      inflatedBytes: environment.budgets.inflatedBatches,
    }
    this.readers = {
      jobs: environment.log.read({ ...options, ...this.order.readerOptions() }),
      status: environment.log.read({
        ...options,
        skipProducerId: term.writer.producerId,
        gatherMs: () => (areReportsUrgent() ? 0 : REPORT_GATHER_MS),
      }),
    }
    this.follow('jobs', environment.shard)
    this.follow('status', environment.shard)
    // A child's prelude lies in its parent's partition, and its own has only later messages.
    this.follow('inbox', this.checkpoint.prelude?.partition ?? environment.shard)
  }

  get misplaced(): MisplacedCommands {
    return this.order.misplaced
  }

  /** Takes on this shard's share of any partitions that were added to the status topic after the namespace was made. */
  async discoverPartitions(): Promise<void> {
    const { log, names, shard, shardCount } = this.environment
    for (const partition of partitionsOf(shard, shardCount, await log.partitionCount(names.status))) {
      this.follow('status', partition)
    }
  }

  /** Whether the checkpoint's prelude has yet to be applied. This removes it from the checkpoint once it has been. */
  isInPrelude(): boolean {
    const { checkpoint } = this
    const { prelude } = checkpoint
    if (!prelude) return false
    const name = `inbox:${prelude.partition}`
    if (appliedOffsetOf(this.sources.get(name)!) < prelude.end) return true
    checkpoint.prelude = null
    if (prelude.partition === this.environment.shard) return false
    this.sources.get(name)!.feed.close()
    this.sources.delete(name)
    delete checkpoint.positions[name]
    this.follow('inbox', this.environment.shard)
    return false
  }

  /** Whether a step has anything to do about inputs of that kind. */
  has(kind: SourceKind): boolean {
    if (kind === 'jobs') {
      if (this.checkpoint.prelude) return false
      const { pending, feed } = this.ownSource(kind)
      if ((pending.length === 0 && feed.hasRecords) || this.unreadableBatches.size > 0) return true
      if (this.hasNewJobsTopic) return true
      return !this.order.isStalled && pending.length + this.misplaced.count > 0
    }
    for (const source of this.sources.values()) {
      if (source.kind !== kind) continue
      if (source.pending.length > 0 || (source.feed.hasRecords && this.canTake(source))) return true
    }
    return false
  }

  readonly hasApplied = (mark: CommandMark, jobId?: string): boolean =>
    (mark === NO_COMMANDS || !this.isInPrelude()) &&
    mark.offset <= this.appliedOffset('jobs') &&
    this.misplaced.hasApplied(mark.survey, jobId)

  /** Call it before `offer`, so that the commands that have just arrived need not wait for another step. */
  async awaitCommandOrder(): Promise<void> {
    const { pending, feed } = this.ownSource('jobs')
    const lastFetched = feed.hasRecords ? feed.readOffset + feed.recordCount - 1 : -1
    if (!this.hasBacklog) await this.order.awaitSurvey(pending.at(-1)?.offset ?? lastFetched)
  }

  /** Whether the shard's own partition had more, at the last fetch, than has been applied. */
  isBehind(kind: InputTopic): boolean {
    const source = this.ownSource(kind)
    return appliedOffsetOf(source) < (source.feed.end ?? Infinity)
  }

  /** Whether so much waits that a step should not be put off to gather more. */
  get hasBacklog(): boolean {
    const hasMany = (kind: InputTopic): boolean => this.ownSource(kind).feed.recordCount >= BACKLOG_COUNT
    const hasUnofferedMessages = (this.sources.get(`inbox:${this.environment.shard}`)?.unofferedCount ?? 0) > 0
    return hasMany('jobs') || hasMany('status') || hasUnofferedMessages || this.misplaced.count >= BACKLOG_COUNT
  }

  isOneStepFromEnd(kind: InputTopic): boolean {
    const { end, withheld } = this.ownSource(kind).feed
    return end !== null && withheld.offsets === 0 && this.isOneStepFrom(kind, end)
  }

  /** Whether all before an offset of the shard's own partition has been fetched, and the next step can apply it. */
  isOneStepFrom(kind: InputTopic, offset: number): boolean {
    const source = this.ownSource(kind)
    const appliedOffset = appliedOffsetOf(source)
    return (
      offset <= appliedOffset ||
      (offset - appliedOffset <= Math.min(source.feed.recordCount, STEP_INPUTS_MIN) && this.has(kind))
    )
  }

  /** Up to `countMax` inputs from each partition. They are offered again until `markApplied` says that they were applied. */
  offer(countMax: Record<SourceKind, number>, now: number): LoggedInput[] {
    // The next term reads the new topic from its start, so this one must apply none of it.
    if (this.hasNewJobsTopic) throw new Error(`${this.environment.names.jobs} has been made anew`)
    const inputs: LoggedInput[] = []
    for (const [name, source] of this.sources) {
      const { kind, feed, pending, unofferedCount } = source
      if (kind === 'jobs' && this.checkpoint.prelude) continue
      if (pending.length === (kind === 'status' ? unofferedCount : 0) && this.canTake(source)) {
        for (const record of feed.take(countMax[kind], TAKE_BYTES_MAX[kind])) {
          if (kind === 'jobs') this.takeCommand(source, record, now)
          else if (kind === 'status') this.routeReport(name, source, record)
          else this.takeMessages(name, source, record, now)
        }
      }
      if (kind === 'jobs') {
        const { commands, partitions } = this.order.offer(pending as CommandTask[], countMax.jobs, now)
        source.unofferedCount = pending.length - partitions.filter((partition) => partition === feed.partition).length
        for (const command of commands) inputs.push(command)
        continue
      }
      if (kind === 'inbox') source.unofferedCount = Math.max(pending.length - countMax.inbox, 0)
      else source.unofferedCount = feed.readOffset < (feed.end ?? 0) ? countLastStarts(pending) : 0
      for (let index = 0; index < pending.length - source.unofferedCount; index++) inputs.push(pending[index]!)
    }
    // A step that runs out of room defers the last source's inputs, so the order of the sources rotates.
    const [name, first] = this.sources.entries().next().value!
    this.sources.delete(name)
    this.sources.set(name, first)
    this.offeredUnreadableBatches = [...this.unreadableBatches]
    inputs.unshift(...this.offeredUnreadableBatches)
    return inputs
  }

  /** Everything offered was applied, except for these. */
  markApplied(deferred: ReadonlySet<Task>): void {
    if (this.order.markApplied(deferred)) this.hasAppliedCommands = true
    for (const input of this.offeredUnreadableBatches) if (!deferred.has(input)) this.unreadableBatches.delete(input)
    for (const source of this.sources.values()) {
      const offeredCount = source.pending.length - source.unofferedCount
      if (source.kind === 'inbox' && offeredCount > 0) this.hasAppliedCommands = true
      source.pending = source.pending.filter((input, index) => index >= offeredCount || deferred.has(input))
    }
  }

  /** Whether any command or message has been applied since the last call. */
  takeHasApplied(): boolean {
    const { hasAppliedCommands } = this
    this.hasAppliedCommands = false
    return hasAppliedCommands
  }

  /** How far the shard's own partition has been applied. */
  appliedOffset(kind: InputTopic): number {
    return appliedOffsetOf(this.ownSource(kind))
  }

  lag(kind: InputTopic, now: number): InputLag {
    const lag = lagOf(
      [...this.sources.values()].filter((source) => source.kind === kind),
      now,
    )
    if (kind === 'jobs') {
      lag.offsets += this.misplaced.count
      lag.ageMs = Math.max(lag.ageMs, now - this.misplaced.oldestTime)
    }
    return lag
  }

  /** The positions to store in the checkpoint. */
  checkpointOffsets(): Record<string, number> {
    const checkpointOffsets = { ...this.checkpoint.positions }
    this.misplaced.addPositionsTo(checkpointOffsets)
    for (const [name, source] of this.sources) {
      const [applied, forwarded] = [appliedOffsetOf(source), this.forwardedOffset(name, source)]
      checkpointOffsets[name] = applied
      if (forwarded < applied) {
        checkpointOffsets[UNFORWARDED_FROM + name] = forwarded
      } else {
        delete checkpointOffsets[UNFORWARDED_FROM + name]
      }
    }
    return checkpointOffsets
  }

  /** By source: all misplaced reports before this offset are on their home partitions. */
  forwardedOffsets(): Record<string, number> {
    return Object.fromEntries(Array.from(this.sources, ([name, source]) => [name, this.forwardedOffset(name, source)]))
  }

  close(): void {
    this.order.close()
    for (const reader of Object.values(this.readers)) reader.close()
  }

  private get hasNewJobsTopic(): boolean {
    return isNewTopicId(this.checkpoint, this.environment.misplaced.topicId)
  }

  private canTake({ kind }: Source): boolean {
    return kind !== 'status' || !this.forwarder.isFull
  }

  private forwardedOffset(name: string, { feed }: Source): number {
    return Math.min(feed.readOffset, this.forwarder.firstUnsent(name))
  }

  private ownSource(kind: InputTopic): Source {
    return this.sources.get(`${kind}:${this.environment.shard}`)!
  }

  private follow(kind: SourceKind, partition: number): void {
    const name = `${kind}:${partition}`
    if (this.sources.has(name)) return
    const { [name]: appliedBefore = 0, [UNFORWARDED_FROM + name]: unforwardedFrom = appliedBefore } =
      this.checkpoint.positions
    // The inbox shares the commands' fetches, so it costs a shard no connection.
    const feed = this.readers[kind === 'inbox' ? 'jobs' : kind].follow(
      { topic: this.environment.names[kind], partition },
      kind === 'status' ? unforwardedFrom : appliedBefore,
    )
    this.sources.set(name, {
      kind,
      feed,
      pending: [],
      unofferedCount: 0,
      appliedBefore,
    })
  }

  private takeMessages(name: string, { pending }: Source, record: LogRecord, now: number): void {
    try {
      for (const input of ownInboxInputs(record, now, this.environment, this.checkpoint)) pending.push(input)
    } catch (error) {
      if (!(error instanceof DamagedStore)) throw error
      this.invalidMessages.add({ source: name, offset: record.offset })
    }
  }

  /** Another shard's command is left where it lies, for that shard to read. */
  private takeCommand({ feed, pending }: Source, record: LogRecord, now: number): void {
    const { environment } = this
    if (!possibleHomesOf(record.key, feed.partition, environment.shardCount).includes(environment.shard)) return
    const command = commandInput(record, now, environment)
    if (command.origin && isLateCopy(command.origin, this.checkpoint.positions)) return
    if (isCommandFor(environment, command, record, feed.partition)) pending.push(command)
  }

  private routeReport(name: string, { feed, pending, appliedBefore }: Source, record: LogRecord): void {
    const { environment } = this
    const { offset } = record
    const input = reportInput(record, environment)
    if (input === 'garbage') {
      const key = record.key?.toString('utf8', 0, LIMITS.jobIdBytes)
      this.invalidReports.add({ source: name, offset, key, cause: schemaFaultOf(record, environment.avro) })
    }
    if (typeof input === 'string') return

    const home = shardOf(input.jobId, environment.shardCount)
    if (home !== feed.partition) {
      const source = seriesOf(
        name,
        this.checkpoint.generations[name] ?? 0,
        isMovedByKey(input.jobId, environment.shardCount),
      )
      const copy = forwardedCopy(input.report, { source, offset }, environment.namespaceId, environment.encoders.status)
      const bytes = record.value?.length ?? 0
      this.forwarder.add({ topic: feed.topic, partition: home }, { source: name, offset, bytes, record: copy })
    } else if (offset >= appliedBefore) {
      input.report.token = presentToken(input.report.token, environment, this.checkpoint)
      pending.push(input)
    }
  }

  private reportGap(gap: Gap): void {
    const kind = (['jobs', 'status', 'inbox'] as const).find((kind) => this.environment.names[kind] === gap.topic)!
    const name = `${kind}:${gap.partition}`
    const { generations } = this.checkpoint
    // Its offsets will be used again, and other shards must not take those for repeats.
    if (gap.cause === 'truncated') {
      generations[name] = (generations[name] ?? 0) + 1
      const source = this.sources.get(name)!
      source.appliedBefore = 0
      // No survey would ever find these again, so they would hold up all later commands.
      if (kind === 'jobs') Object.assign(source, { pending: [], unofferedCount: 0 })
    }
    if (kind === 'jobs' && gap.cause === 'unreadable') {
      this.unreadableBatches.add(unreadableBatchInput(gap, this.environment.clock.now()))
    }
    this.environment.logger.error(gap, gapMessage(kind, gap))
  }
}
