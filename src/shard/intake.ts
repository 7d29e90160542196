import { LIMITS } from '../model/limits'
import type { Feed, Gap, Reader, ReaderOptions } from '../protocol/log'
import type { LogRecord, OutgoingRecord } from '../protocol/log-records'
import { partitionsOf, shardOf } from '../protocol/partition'
import { CountingLog } from '../runtime/logger'
import type { Checkpoint } from './core/state'
import type { CommandTask, ReportTask, Task } from './core/tasks'
import type { Environment } from './environment'
import type { Vitals } from './health'
import { commandInput, forwardedCopy, reportInput } from './inputs'

const TAKE_BYTES_MAX = 2 * 1024 * 1024
/** A short job's start and result cost one write if they are read together. */
const REPORT_GATHER_MS = 250

export type InputTopic = 'jobs' | 'status'

interface Pending {
  input: CommandTask | ReportTask
  offset: number
}

interface Source {
  kind: InputTopic
  feed: Feed
  /** Taken from the feed, and not yet applied. */
  pending: Pending[]
  /** How many of those, at the end, were not offered. */
  heldCount: number
}

/** The commands and reports that a shard reads, and how far it has come with them. */
export class Intake {
  /** By name, such as `jobs:3`. */
  private readonly sources = new Map<string, Source>()
  private readonly readers: Record<InputTopic, Reader>
  private readonly garbage: CountingLog
  private misplaced = new Map<InputTopic, Map<number, OutgoingRecord[]>>()

  constructor(
    private readonly environment: Environment,
    private readonly checkpoint: Pick<Checkpoint, 'positions' | 'generations'>,
    ownProducerId: number,
    onProgress: () => void,
  ) {
    this.garbage = new CountingLog(
      environment.logger,
      'skipped a record on the status topic: a report is JSON or Avro with a known event, job_id, scheduled_time and token',
    )
    const options: ReaderOptions = {
      onProgress,
      onGap: (gap) => this.reportGap(gap),
      prepare: (value) => environment.avro.prepare(value),
    }
    this.readers = {
      jobs: environment.log.read(options),
      status: environment.log.read({ ...options, skipProducerId: ownProducerId, gatherMs: REPORT_GATHER_MS }),
    }
    this.follow('jobs', environment.shard)
    this.follow('status', environment.shard)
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

  has(kind: InputTopic): boolean {
    for (const source of this.sources.values()) {
      if (source.kind === kind && (source.pending.length > 0 || source.feed.hasRecords)) return true
    }
    return false
  }

  /** Up to `countMax` inputs from each partition. They are offered again until `settle` says that they were applied. */
  offer(countMax: Record<InputTopic, number>, now: number): (CommandTask | ReportTask)[] {
    const inputs: (CommandTask | ReportTask)[] = []
    for (const [name, source] of this.sources) {
      const { kind, feed, pending, heldCount } = source
      if (pending.length === heldCount) {
        for (const record of feed.take(countMax[kind], TAKE_BYTES_MAX)) this.sort(name, source, record, now)
      }
      source.heldCount = feed.position < (feed.end ?? 0) ? countLastStarts(pending) : 0
      for (let index = 0; index < pending.length - source.heldCount; index++) inputs.push(pending[index]!.input)
    }
    // Whoever is last can be put off by a step that runs out of room, so they take turns.
    const [name, first] = this.sources.entries().next().value!
    this.sources.delete(name)
    this.sources.set(name, first)
    return inputs
  }

  /** Everything offered was applied, except for these. */
  settle(deferred: ReadonlySet<Task>): void {
    for (const source of this.sources.values()) {
      const offeredCount = source.pending.length - source.heldCount
      source.pending = source.pending.filter(({ input }, index) => index >= offeredCount || deferred.has(input))
    }
  }

  /** Sends misplaced records to their home shards. This must succeed before positions past them are committed. */
  async forward(): Promise<void> {
    const { log, names } = this.environment
    const writes = [...this.misplaced].flatMap(([kind, byShard]) =>
      [...byShard].map(([partition, records]) => ({ topic: names[kind], partition, records })),
    )
    this.misplaced = new Map()
    await Promise.all(writes.map((write) => log.append(write)))
  }

  /** How far the shard's own partition has been applied. */
  position(kind: InputTopic): number {
    return positionOf(this.sources.get(`${kind}:${this.environment.shard}`)!)
  }

  commandLag(now: number): Vitals['commandLag'] {
    const lag = { offsets: 0, ageMs: 0 }
    for (const source of this.sources.values()) {
      if (source.kind !== 'jobs') continue
      const { withheld } = source.feed
      const sentAt = (source.pending[0]?.input as CommandTask | undefined)?.sentAt ?? source.feed.nextTimestamp
      lag.offsets += Math.max((source.feed.end ?? 0) - positionOf(source), 0) + withheld.offsets
      lag.ageMs = Math.max(lag.ageMs, withheld.forMs, sentAt !== undefined && sentAt > 0 ? now - sentAt : 0)
    }
    return lag
  }

  positions(): Record<string, number> {
    const positions = { ...this.checkpoint.positions }
    for (const [name, source] of this.sources) positions[name] = positionOf(source)
    return positions
  }

  close(): void {
    for (const reader of Object.values(this.readers)) reader.close()
  }

  private follow(kind: InputTopic, partition: number): void {
    const name = `${kind}:${partition}`
    if (this.sources.has(name)) return
    const feed = this.readers[kind].follow(
      { topic: this.environment.names[kind], partition },
      this.checkpoint.positions[name] ?? 0,
    )
    this.sources.set(name, { kind, feed, pending: [], heldCount: 0 })
  }

  private sort(name: string, { kind, feed, pending }: Source, record: LogRecord, now: number): void {
    const { offset } = record
    const { avro, encoders, shardCount } = this.environment
    const input = kind === 'jobs' ? commandInput(record, now, avro) : reportInput(record, avro)
    if (input === 'garbage') {
      this.garbage.add({ source: name, offset, key: record.key?.toString('utf8', 0, LIMITS.jobIdBytes) })
    }
    if (typeof input === 'string') return

    const home = shardOf(input.jobId, shardCount)
    const copy =
      home === feed.partition
        ? null
        : forwardedCopy(
            input,
            record,
            { source: `${name}.${this.checkpoint.generations[name] ?? 0}`, offset },
            encoders.status,
          )
    if (!copy) return void pending.push({ input, offset })
    const byShard = this.misplaced.get(kind) ?? new Map<number, OutgoingRecord[]>()
    const records = byShard.get(home) ?? []
    records.push(copy)
    this.misplaced.set(kind, byShard.set(home, records))
  }

  private reportGap(gap: Gap): void {
    const kind = gap.topic === this.environment.names.jobs ? 'jobs' : 'status'
    const { generations } = this.checkpoint
    // Its offsets will be used again, and other shards must not take those for repeats.
    if (gap.cause === 'truncated') {
      generations[`${kind}:${gap.partition}`] = (generations[`${kind}:${gap.partition}`] ?? 0) + 1
    }
    const what = kind === 'jobs' ? 'COMMANDS' : 'reports'
    const why = {
      expired: 'aged out before they were read',
      truncated: 'are gone from the log, which is now read from its start',
      unreadable: 'are in a batch that cannot be decoded',
    }
    this.environment.logger.error(gap, `${what} may have been lost: they ${why[gap.cause]}`)
  }
}

/** Starts at the end of what was taken are held for one step, since their results are likely to be next in the log. */
function countLastStarts(pending: readonly Pending[]): number {
  const last = pending.findLastIndex(({ input }) => input.kind !== 'report' || input.report.event !== 'attempt.started')
  return last < 0 ? 0 : pending.length - 1 - last
}

function positionOf({ pending, feed }: Source): number {
  return pending[0]?.offset ?? feed.position
}
