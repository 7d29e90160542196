import { shardOf } from '../../src/protocol/partition'
import { CHECKPOINT_KEY, TABLE } from '../../src/shard/format/keys'
import { readOutboxRow } from '../../src/shard/format/outbox'
import { CHECKPOINT } from '../../src/shard/format/values'
import { readExecution } from '../support/bytes'
import { saysNothingOfJob } from '../support/job-lives'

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
  /** Pages of leases that had a job's id just after its deletion. None is left by the end, when all jobs have ended. */
  leasesOfDeleted = []
  /** For each shard, the transactions whose rows have been seen. */
  #stored = []
  /** The messages that have been sent, and have yet to be applied. */
  #unapplied = []
  #followed = new Set()

  constructor(world) {
    this.world = world
    this.followTopics()
    world.growthListeners.push(() => this.followTopics())
  }

  /** Call it again once there are new partitions. */
  followTopics() {
    const { world } = this
    const { topics } = world.broker
    const isNew = (partition) => !this.#followed.has(partition) && this.#followed.add(partition)
    for (const [shard, partition] of topics.get(world.names.state).entries()) {
      if (!isNew(partition)) continue
      this.rows[shard] = new Map()
      this.#stored[shard] = new WeakSet()
      follow(partition, (records) => this.#noteRows(shard, records))
    }
    for (const partition of topics.get(world.names.status).filter(isNew)) {
      follow(partition, (records) => this.#noteEvents(records))
    }
    for (const partition of world.runPartitions().filter(isNew)) {
      follow(partition, (records) => this.#noteExecutions(records))
    }
  }

  /** A restore can write a message's row after the checkpoint of the shard that has applied it. */
  noteRestore() {
    for (const [shard, rows] of this.rows.entries()) {
      if (rows.has(CHECKPOINT_KEY)) this.#noteCheckpoint(shard, rows.get(CHECKPOINT_KEY))
    }
  }

  get isQuiet() {
    return this.#unapplied.length === 0
  }

  #noteEvents(records) {
    for (const { value, timestamp, transaction } of records) {
      const event = JSON.parse(value)
      event.committedAt = transaction?.endedAt ?? timestamp
      // A bulk operation's id is its actor.
      if (event.actor && event.event !== 'command.rejected') {
        event.bulk = this.world.config.bulks.find(({ id }) => id === event.actor)
      }
      this.events.push(event)
      if (!transaction) continue
      this.activeAtMs = this.world.time.elapsedMs
      if (saysNothingOfJob(event)) continue
      if (event.event === 'job.deleted') this.world.time.after(1, () => this.#lookAtLeases(event.job_id, transaction))
      if (event.status === undefined || event.event === 'job.deleted') this.latestOfJob.delete(event.job_id)
      else this.latestOfJob.set(event.job_id, event)
    }
  }

  #lookAtLeases(jobId, transaction) {
    const shard = this.world.shardOf(jobId)
    if (this.latestOfJob.has(jobId) || !this.#stored[shard]?.has(transaction)) return
    for (const [key, value] of this.rows[shard]) {
      if (key[0] === TABLE.leasePage && value.includes(jobId)) this.leasesOfDeleted.push({ jobId, key })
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
      if (transaction) this.#stored[shard].add(transaction)
      const key = String(bytes)
      if (value === null) this.rows[shard].delete(key)
      else this.rows[shard].set(key, value)
      if (key === CHECKPOINT_KEY && value) this.#noteCheckpoint(shard, value)
      // A shard paces a type before the namespace says so.
      if (key[0] === TABLE.keyRecord) world.pacedTypes.add(key.slice(1, key.indexOf('\0')))
      if (key[0] !== TABLE.outbox || value === null || key.endsWith('~')) continue
      // A child has copies of its parent's rows.
      this.#unapplied.push(
        ...[...readOutboxRow(key, value)].filter(({ origin }) => origin.source.endsWith(`.${shard}.`)),
      )
    }
    if (this.isQuiet) this.quietTimes.push(world.now())
  }

  #noteCheckpoint(shard, value) {
    if (this.isQuiet) return
    const checkpoint = CHECKPOINT.decode(CHECKPOINT_KEY, value)
    // A restore gives the sources a new namespace id.
    const present = (source) => source.replace(/^\w+/, this.world.namespaceId)
    const shardCount = checkpoint.splits.at(-1)?.to ?? this.world.firstShardCount
    this.#unapplied = this.#unapplied.filter(
      ({ jobId, origin }) =>
        shardOf(jobId, shardCount) !== shard || !(checkpoint.forwarded[present(origin.source)] >= origin.offset),
    )
  }
}

export function follow(partition, note) {
  let position = 0
  const readOn = () => {
    const records = partition.committed(position)
    position = partition.stableEnd
    if (records.length > 0) note(records)
  }
  partition.watchers.add(readOn)
  readOn()
}
