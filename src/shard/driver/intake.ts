import type { Feed, Gap, Reader, ReaderOptions, Writer } from '../../kafka/log'
import type { LogRecord } from '../../kafka/log-records'
import { keyOfJobId } from '../../model/job-id'
import { LIMITS } from '../../model/limits'
import { isMovedByKey, partitionsOf, shardOf } from '../../protocol/partition'
import { DamagedStore } from '../../store/store'
import { CountingLog } from '../../support/logger'
import type { Checkpoint } from '../core/state'
import type { LoggedInput, Task } from '../core/tasks'
import type { Environment } from '../environment'
import type { InputLag } from '../health'
import { forwardedCopy, seriesOf } from './forwarded-records'
import { Forwarder } from './forwarder'
import { commandInput, inboxInputs, reportInput } from './inputs'

/** A record of the inbox holds many messages, each of a few bytes. */
const TAKE_BYTES_MAX = { jobs: 2 * 1024 * 1024, status: 2 * 1024 * 1024, inbox: 32 * 1024 }
/** A short job's start and result cost one write if they are read together. */
const REPORT_GATHER_MS = 250
/** Any step takes at least this many inputs. */
const ONE_STEP_COUNT = 200
const BACKLOG_COUNT = 400
/** In the checkpoint, beside a source's position: the first of its records that has not been forwarded. */
const UNFORWARDED_FROM = 'unforwarded from '

export type InputTopic = 'jobs' | 'status'
type SourceKind = InputTopic | 'inbox'

interface Source {
  kind: SourceKind
  feed: Feed
  /** Taken from the feed, and not yet applied. */
  pending: LoggedInput[]
  /** How many of those, at the end, were not offered. */
  heldCount: number
  /** An earlier term applied the records before this. They are read again only to forward the misplaced ones. */
  appliedBefore: number
}

/** What the intake needs to know of its term. */
interface IntakeTerm {
  snapshot: { checkpoint: Checkpoint }
  writer: Pick<Writer, 'producerId'>
}

/** The commands, reports and messages that a shard reads, and how far it has come with them. */
export class Intake {
  readonly forwarder: Forwarder
  /** Uptime at which a command was last found on another job's partition. */
  misplacedCommandAtMs = -Infinity
  /** By name, such as `jobs:3`. */
  private readonly sources = new Map<string, Source>()
  private readonly readers: Record<InputTopic, Reader>
  private readonly checkpoint: Pick<Checkpoint, 'positions' | 'generations'>
  private readonly garbage: CountingLog
  private readonly strayRecords: CountingLog

  constructor(
    private readonly environment: Environment,
    private readonly term: IntakeTerm,
    signal: AbortSignal,
    onProgress: () => void,
    areReportsUrgent: () => boolean,
  ) {
    this.checkpoint = term.snapshot.checkpoint
    this.garbage = new CountingLog(
      environment.logger,
      'skipped a record on the status topic: a report is JSON or Avro with a known event, job_id, scheduled_time and token',
    )
    this.strayRecords = new CountingLog(
      environment.logger,
      'skipped a record on the inbox topic: only servers may write there',
    )
    this.forwarder = new Forwarder(environment, signal, onProgress)
    const options: ReaderOptions = {
      onProgress,
      onGap: (gap) => this.reportGap(gap),
      prepare: (value) => environment.avro.prepare(value),
      inflatedBytes: environment.budgets.inflatedBatches,
    }
    this.readers = {
      jobs: environment.log.read(options),
      status: environment.log.read({
        ...options,
        skipProducerId: term.writer.producerId,
        gatherMs: () => (areReportsUrgent() ? 0 : REPORT_GATHER_MS),
      }),
    }
    this.follow('jobs', environment.shard)
    this.follow('status', environment.shard)
    this.follow('inbox', environment.shard)
  }

  /** Takes on this shard's share of any partitions that were added after the namespace was made. */
  async discoverPartitions(): Promise<void> {
    const { log, names, shard, shardCount } = this.environment
    for (const kind of ['jobs', 'status'] as const) {
      for (const partition of partitionsOf(shard, shardCount, await log.partitionCount(names[kind]))) {
        this.follow(kind, partition)
      }
    }
  }

  has(kind: SourceKind): boolean {
    for (const source of this.sources.values()) {
      if (source.kind !== kind) continue
      if (source.pending.length > 0 || (source.feed.hasRecords && !this.forwarder.isFull)) return true
    }
    return false
  }

  /** Whether the shard's own partition had more, at the last fetch, than has been applied. */
  isBehind(kind: InputTopic): boolean {
    const source = this.ownSource(kind)
    return appliedOffsetOf(source) < (source.feed.end ?? Infinity)
  }

  /** Whether so much waits that a step should not be put off to gather more. */
  get hasBacklog(): boolean {
    const hasMany = (kind: InputTopic): boolean => this.ownSource(kind).feed.recordCount >= BACKLOG_COUNT
    const hasHeldMessages = (this.sources.get(`inbox:${this.environment.shard}`)?.heldCount ?? 0) > 0
    return hasMany('jobs') || hasMany('status') || hasHeldMessages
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
      (offset - appliedOffset <= Math.min(source.feed.recordCount, ONE_STEP_COUNT) && this.has(kind))
    )
  }

  /** Up to `countMax` inputs from each partition. They are offered again until `markApplied` says that they were applied. */
  offer(countMax: Record<SourceKind, number>, now: number): LoggedInput[] {
    const inputs: LoggedInput[] = []
    for (const [name, source] of this.sources) {
      const { kind, feed, pending, heldCount } = source
      if (pending.length === (kind === 'inbox' ? 0 : heldCount) && !this.forwarder.isFull) {
        for (const record of feed.take(countMax[kind], TAKE_BYTES_MAX[kind])) {
          if (kind === 'inbox') this.unpack(name, source, record, now)
          else this.route(name, source, record, now)
        }
      }
      if (kind === 'inbox') source.heldCount = Math.max(pending.length - countMax.inbox, 0)
      else source.heldCount = feed.readOffset < (feed.end ?? 0) ? countLastStarts(pending) : 0
      for (let index = 0; index < pending.length - source.heldCount; index++) inputs.push(pending[index]!)
    }
    // Whoever is last can be put off by a step that runs out of room, so they take turns.
    const [name, first] = this.sources.entries().next().value!
    this.sources.delete(name)
    this.sources.set(name, first)
    return inputs
  }

  /** Everything offered was applied, except for these. */
  markApplied(deferred: ReadonlySet<Task>): void {
    for (const source of this.sources.values()) {
      const offeredCount = source.pending.length - source.heldCount
      source.pending = source.pending.filter((input, index) => index >= offeredCount || deferred.has(input))
    }
  }

  /** How far the shard's own partition has been applied. */
  appliedOffset(kind: InputTopic): number {
    return appliedOffsetOf(this.ownSource(kind))
  }

  lag(kind: InputTopic, now: number): InputLag {
    const lag = { offsets: 0, ageMs: 0, openTransactionMs: 0 }
    for (const source of this.sources.values()) {
      if (source.kind !== kind) continue
      const { withheld, nextTimestamp, end } = source.feed
      const [first] = source.pending
      const writtenAt = first?.kind === 'command' ? first.committedAt : nextTimestamp
      lag.offsets += Math.max((end ?? 0) - appliedOffsetOf(source), 0) + withheld.offsets
      lag.ageMs = Math.max(lag.ageMs, withheld.forMs, writtenAt !== undefined && writtenAt > 0 ? now - writtenAt : 0)
      lag.openTransactionMs = Math.max(lag.openTransactionMs, withheld.forMs)
    }
    return lag
  }

  /** For the checkpoint. */
  checkpointOffsets(): Record<string, number> {
    const checkpointOffsets = { ...this.checkpoint.positions }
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

  /** By source: all misplaced records before this offset are on their home partitions. */
  forwardedOffsets(): Record<string, number> {
    return Object.fromEntries(Array.from(this.sources, ([name, source]) => [name, this.forwardedOffset(name, source)]))
  }

  close(): void {
    for (const reader of Object.values(this.readers)) reader.close()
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
    const { [name]: appliedBefore = 0, [UNFORWARDED_FROM + name]: start = appliedBefore } = this.checkpoint.positions
    // The inbox shares the commands' fetches, so it costs a shard no connection.
    const feed = this.readers[kind === 'inbox' ? 'jobs' : kind].follow(
      { topic: this.environment.names[kind], partition },
      start,
    )
    this.sources.set(name, {
      kind,
      feed,
      pending: [],
      heldCount: 0,
      appliedBefore,
    })
  }

  private unpack(name: string, { pending }: Source, record: LogRecord, now: number): void {
    // An earlier namespace of the same name may have left messages.
    const sourcePrefix = `${this.environment.namespaceId}.`
    try {
      for (const input of inboxInputs(record, now)) {
        if (input.origin.source.startsWith(sourcePrefix)) pending.push(input)
      }
    } catch (error) {
      if (!(error instanceof DamagedStore)) throw error
      this.strayRecords.add({ source: name, offset: record.offset })
    }
  }

  private route(name: string, source: Source, record: LogRecord, now: number): void {
    const { environment } = this
    const { kind, feed, pending, appliedBefore } = source
    const { offset } = record
    const input = kind === 'jobs' ? commandInput(record, now, environment) : reportInput(record, environment)
    if (input === 'garbage') {
      this.garbage.add({ source: name, offset, key: record.key?.toString('utf8', 0, LIMITS.jobIdBytes) })
    }
    if (typeof input === 'string') return

    const home = shardOf(input.jobId, environment.shardCount)
    if (home !== feed.partition) {
      const isMoved = isMovedByKey(input.jobId, environment.shardCount)
      const origin = { source: seriesOf(name, this.checkpoint.generations[name] ?? 0, isMoved), offset }
      const copy = forwardedCopy(input, record, origin, environment.namespaceId, environment.encoders.status)
      if (copy) {
        // No setting of a producer's partitioner would put an id that has a key on that key's shard.
        const isAvoidable = kind === 'jobs' && keyOfJobId(input.jobId) === null
        if (isAvoidable) this.misplacedCommandAtMs = environment.clock.uptimeMs()
        const bytes = record.value?.length ?? 0
        return this.forwarder.add({ topic: feed.topic, partition: home }, { source: name, offset, bytes, record: copy })
      }
    }
    if (offset >= appliedBefore) pending.push(input)
  }

  private reportGap(gap: Gap): void {
    const kind = (['jobs', 'status', 'inbox'] as const).find((kind) => this.environment.names[kind] === gap.topic)!
    const name = `${kind}:${gap.partition}`
    const { generations } = this.checkpoint
    // Its offsets will be used again, and other shards must not take those for repeats.
    if (gap.cause === 'truncated') {
      generations[name] = (generations[name] ?? 0) + 1
      this.sources.get(name)!.appliedBefore = 0
    }
    const what = { jobs: 'COMMANDS', status: 'reports', inbox: 'MESSAGES BETWEEN SHARDS' }[kind]
    const why = {
      expired: 'aged out before they were read',
      truncated: 'are gone from the log, which is now read from its start',
      unreadable: 'are in a batch that cannot be decoded',
    }
    this.environment.logger.error(gap, `${what} may have been lost: they ${why[gap.cause]}`)
  }
}

/** Starts at the end of what was taken are held for one step, since their results are likely to be next in the log. */
function countLastStarts(pending: Source['pending']): number {
  const last = pending.findLastIndex((input) => input.kind !== 'report' || input.report.event !== 'attempt.started')
  return last < 0 ? 0 : pending.length - 1 - last
}

function appliedOffsetOf({ pending, feed, appliedBefore }: Source): number {
  return pending[0]?.offset ?? Math.max(feed.readOffset, appliedBefore)
}
