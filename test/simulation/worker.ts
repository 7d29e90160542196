import { JSON_ONLY } from '../../src/protocol/encoding/encoding'
import { decodeControlRecord } from '../../src/protocol/records'
import { ByteBudget } from '../../src/support/byte-budget'
import { AbortMemory } from '../../src/claiming/abort-memory'
import { ControlState } from '../../src/claiming/control-state'
import { ExecutionSource } from '../../src/claiming/execution-source'
import { firstNote } from '../../src/claiming/offset-note'
import { PartitionReader } from '../../src/claiming/partition-reader'
import { Questions } from '../../src/claiming/questions'

/** So few that a simulation's aborts overflow the memory. */
const ABORTS_REMEMBERED = 2

/**
 * One life of a worker process. The product's own code decides which executions start: its partition readers, notes,
 * aborts and questions. This stands in for the sockets and timers around that code, and acts only in `tick`.
 */
export class SimulatedWorker {
  isCutOffFromControl = false
  #controlOffsets = []

  /** `group` has the consumer group's `generation`, and its `offsets` by partition. */
  constructor(world, group, types) {
    const { broker, names, logger } = world
    const clock = { now: () => world.now(), uptimeMs: () => world.time.elapsedMs }
    const owner = `worker-${++world.workerCount}`
    const send = (_, report) => world.produce('status', report.job_id, report)
    const questions = new Questions({ idPrefix: `${owner}.`, owner, clock, send })
    const control = new ControlState(new AbortMemory(ABORTS_REMEMBERED), questions, world, clock)
    const shared = { names, owner, control, clock, logger, avro: JSON_ONLY, calendars: world.config.calendars }
    Object.assign(this, { world, group, control, uncommitted: [] })

    const generation = ++group.generation
    this.readers = new Map()
    for (const type of types) {
      const source = new ExecutionSource(
        { ...shared, type, attempts: new Set(), heldBudget: new ByteBudget(1e6) },
        send,
      )
      for (const [partition, log] of broker.topics.get(names.run(type)).entries()) {
        const committed = group.offsets.get(log) ?? null
        const start = { committed, offset: committed?.offset ?? 0, end: log.end, generation, isTopicNew: false }
        group.offsets.set(log, { offset: start.offset, metadata: firstNote(start) })
        this.readers.set(
          log,
          new PartitionReader({ ...start, feed: new InstantFeed(log, partition, start.offset) }, source),
        )
      }
    }
  }

  /** Returns the executions that it starts, up to `slots` of each partition. They must be reported by the next tick. */
  tick(slots) {
    const now = this.world.now()
    this.#commit(this.uncommitted)
    if (!this.isCutOffFromControl) this.#readControl()
    this.control.questions.repeatOverdue(this.control.isCurrent)
    const starts = [...this.readers.values()].flatMap((reader) => {
      const claim = { executions: [], payloadBytes: 0, countMax: slots, bytesMax: Infinity }
      // A worker counts first if its type has a limit.
      if (slots === 1) reader.countReady(now)
      if (reader.hasWork(now)) reader.fill(claim, now)
      return claim.executions.map(({ execution }) => execution)
    })
    this.uncommitted = [...this.readers].map(([log, reader]) => [log, reader.takeProgress()])
    return starts
  }

  /** Gives its partitions up in good order, in place of a tick. */
  stop() {
    this.#commit([...this.readers].map(([log, reader]) => [log, reader.release()]))
  }

  #commit(progresses) {
    for (const [log, progress] of progresses) {
      if (progress) this.group.offsets.set(log, { offset: progress.offset, metadata: progress.metadata })
      progress?.onCommitted()
    }
  }

  #readControl() {
    const { world, control } = this
    for (const [shard, log] of world.broker.topics.get(world.names.control).entries()) {
      const offset = this.#controlOffsets[shard] ?? 0
      // A worker's clock agrees with the brokers', and here records are stamped by their writers' clocks.
      if (offset < log.start) {
        control.noteGap(shard, Math.max(world.now(), ...world.servers.map(({ latestNow }) => latestNow)))
      }
      for (const { value, timestamp } of log.committed(Math.max(offset, log.start))) {
        control.apply(shard, decodeControlRecord(value, JSON_ONLY), timestamp)
      }
      this.#controlOffsets[shard] = log.stableEnd
      if (log.stableEnd === log.end) control.noteCaughtUp(shard, world.time.elapsedMs)
    }
  }
}

/** Has each record as soon as it is committed. */
class InstantFeed {
  constructor(log, partition, readOffset) {
    Object.assign(this, { log, partition, readOffset })
  }

  get recordCount() {
    return this.log.committed(this.readOffset).length
  }

  get hasRecords() {
    return this.recordCount > 0
  }

  first() {
    return this.log.committed(this.readOffset)[0]
  }

  take(countMax) {
    const records = this.log.committed(this.readOffset).slice(0, countMax)
    if (records.length > 0) this.readOffset = records.at(-1).offset + 1
    return records
  }
}
