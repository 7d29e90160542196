import { CHECKPOINT_KEY, TABLE } from '../../src/shard/format/keys'
import { readOutboxRow } from '../../src/shard/format/outbox'
import { CHECKPOINT } from '../../src/shard/format/values'
import { readExecution } from '../support/bytes'

const EVENT_OF_OP = { cancel: 'job.cancelled', pause: 'job.paused', resume: 'job.resumed', delete: 'job.deleted' }

/** Follows a world's topics as they are committed, and keeps what the checker needs of them. */
export class Recorder {
  events = []
  executions = []
  /** See support/awaited-jobs.ts. */
  quietTimes = []
  /** The servers' latest event with a status, by job id. A job that is gone has none. */
  latestOfJob = new Map()
  /** When a server last published an event. */
  activeAtMs = 0
  /** What a compacted changelog would have, by key, for each shard. */
  rows = []
  /** For each shard, where each message came from that it has yet to apply. */
  #unapplied = []
  /** For each shard, the bulk operations that it had finished at its last commit. */
  #finishedBulkCounts = []
  #bulkOfCommit = new Map()

  constructor(world) {
    this.world = world
    this.followTopics()
  }

  /** Call it again once the topics have been made anew. */
  followTopics() {
    const { world } = this
    const { topics } = world.broker
    for (const [shard, partition] of topics.get(world.names.state).entries()) {
      this.rows[shard] = new Map()
      this.#unapplied[shard] ??= []
      this.#finishedBulkCounts[shard] ??= 0
      follow(partition, (records) => this.#noteRows(shard, records))
    }
    for (const partition of topics.get(world.names.status)) follow(partition, (records) => this.#noteEvents(records))
    for (const partition of world.runPartitions()) follow(partition, (records) => this.#noteExecutions(records))
  }

  get isQuiet() {
    return this.#unapplied.every((origins) => origins.length === 0)
  }

  /** Gives each event that a bulk operation has caused that operation, as `bulk`. */
  attributeToBulks(commands) {
    const anonymous = new Set(commands.flatMap(({ commandId, jobId, op }) => (commandId ? [] : `${op} ${jobId}`)))
    for (const [event, transaction] of this.#unanswering) {
      const bulk = this.#bulkOfCommit.get(transaction)
      if (bulk && event.event === EVENT_OF_OP[bulk.op] && !anonymous.has(`${bulk.op} ${event.job_id}`)) {
        event.bulk = bulk
      }
    }
  }

  /** The events that answer no command id, each with its transaction. */
  #unanswering = []

  #noteEvents(records) {
    for (const { value, timestamp, transaction } of records) {
      const event = JSON.parse(value)
      event.committedAt = transaction?.endedAt ?? timestamp
      this.events.push(event)
      if (!transaction) continue
      this.activeAtMs = this.world.time.elapsedMs
      if (!event.command_id) this.#unanswering.push([event, transaction])
      if (event.status === undefined || event.event === 'job.deleted') this.latestOfJob.delete(event.job_id)
      else this.latestOfJob.set(event.job_id, event)
    }
  }

  #noteExecutions(records) {
    for (const { value, timestamp, transaction } of records) {
      const times = { timestamp, writtenAt: transaction.beganAt, committedAt: transaction.endedAt }
      this.executions.push(Object.assign(readExecution(value), times))
    }
  }

  #noteRows(shard, records) {
    const { world } = this
    for (const { key: bytes, value, transaction } of records) {
      const key = String(bytes)
      if (value === null) this.rows[shard].delete(key)
      else this.rows[shard].set(key, value)
      if (key === CHECKPOINT_KEY) this.#noteCheckpoint(shard, value, transaction)
      if (key[0] !== TABLE.outbox || value === null || key.endsWith('~')) continue
      for (const { jobId, origin } of readOutboxRow(key, value)) this.#unapplied[world.shardOf(jobId)].push(origin)
    }
    if (this.isQuiet) this.quietTimes.push(world.now())
  }

  #noteCheckpoint(shard, value, transaction) {
    const { bulks } = this.world.config
    const underWay = bulks[this.#finishedBulkCounts[shard]]
    if (this.#unapplied[shard].length === 0 && !underWay) return
    const checkpoint = CHECKPOINT.decode(CHECKPOINT_KEY, value)
    // A restore gives the sources a new namespace id.
    const present = (source) => source.replace(/^\w+/, this.world.namespaceId)
    this.#unapplied[shard] = this.#unapplied[shard].filter(
      ({ source, offset }) => !(checkpoint.forwarded[present(source)] >= offset),
    )
    this.#bulkOfCommit.set(transaction, underWay)
    const begunCount = bulks.filter(({ offset }) => offset < checkpoint.bulkOffset).length
    this.#finishedBulkCounts[shard] = begunCount - Number(checkpoint.bulks.at(-1)?.isDone === false)
  }
}

export function follow(partition, note) {
  let position = 0
  partition.watchers.add(() => {
    const records = partition.committed(position)
    position = partition.stableEnd
    if (records.length > 0) note(records)
  })
}
