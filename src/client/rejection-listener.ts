import { randomBytes } from 'node:crypto'
import { Follower } from '../kafka/consumer/follower'
import { hasCode } from '../kafka/errors'
import type { TopicPartition } from '../kafka/log-records'
import type { AvroSource } from '../protocol/encoding/encoding'
import { partitionsOver } from '../protocol/partition'
import { decodeRejected, SENDER_HEADER } from '../protocol/rejected-records'
import { sleep, systemClock } from '../support/clock'
import { jobPath } from '../support/http-call'
import type { ClientConnection } from './client-connection'
import { type RejectionHook, reportRejection } from './rejections'
import type { ServerPool } from './server-pool'

/** The first command waits this long for the topic's end. A partition that is slower is read from its start. */
const FIND_END_MS = 1000
/** `close` waits for the answers to commands that were sent this recently, but no longer than `CLOSE_WAIT_MS`. */
const UNANSWERED_MS = 30_000
const CLOSE_WAIT_MS = 2000
/** How long a command is given to be refused, if no server can be asked whether it has been applied. */
const BLIND_WAIT_MS = 500

/** Follows NS.rejected for the refusals of one client's commands, which it knows by a header. */
export class RejectionListener {
  private readonly sender = randomBytes(9).toString('base64url')
  /** For each command whose refusal this client must hear of. */
  readonly header = { name: Buffer.from(SENDER_HEADER), value: Buffer.from(this.sender) }
  private following: Promise<Follower> | null = null
  /** Kafka has denied this client the topic. */
  private isDenied = false
  /** By shard. */
  private readonly lastSent = new Map<number, { jobId: string; atMs: number }>()

  constructor(
    private readonly connection: ClientConnection,
    private readonly servers: ServerPool,
    private readonly hook: RejectionHook | undefined,
  ) {}

  /**
   * Call it once connected. Resolves once no later refusal can be missed. A command that needs no listener still waits
   * for one that is starting, so that it does not overtake an earlier command.
   */
  async listen(isNeeded: boolean): Promise<void> {
    if (isNeeded) this.following ??= this.open()
    await this.following
  }

  noteSent(shard: number, jobId: string): void {
    this.lastSent.set(shard, { jobId, atMs: systemClock.uptimeMs() })
  }

  /** Waits for the refusals of the latest commands, so that a script which sends a command and ends hears of them. */
  async drain(): Promise<void> {
    const unanswered = [...this.lastSent].filter(([, { atMs }]) => systemClock.uptimeMs() - atMs < UNANSWERED_MS)
    this.lastSent.clear()
    if (this.isDenied || unanswered.length === 0) return
    const reads = unanswered.map(([shard, { jobId, atMs }]) => this.readAnswers(shard, jobId, atMs))
    await Promise.race([Promise.allSettled(reads), sleep(CLOSE_WAIT_MS, this.connection.closed)])
  }

  private async readAnswers(shard: number, jobId: string, sentAtMs: number): Promise<void> {
    const { admin, names, closed } = this.connection
    // A server answers a read only once the job's shard has applied all earlier commands.
    const status = await this.servers.tryOnce({ method: 'GET', path: jobPath(jobId) }, CLOSE_WAIT_MS).catch(() => null)
    const isApplied = status === 200 || status === 404
    if (!isApplied) await sleep(Math.max(sentAtMs + BLIND_WAIT_MS - systemClock.uptimeMs(), 0), closed)
    const target = { topic: names.rejected, partition: shard }
    await (await this.following!).readUpTo(target, await admin.offset(target, 'end'), CLOSE_WAIT_MS)
  }

  private async open(): Promise<Follower> {
    const { connection } = this
    const { avro, config } = await connection.connect()
    const targets = await connection.partitions(connection.names.rejected)
    const starts = await this.findEnds(targets)
    // Looking for the id in the bytes spares decoding, and fetching the schema of, other clients' refusals.
    const mayBeOwn = (value: Buffer | null): boolean => value?.includes(this.header.value) ?? false
    const follower = new Follower(connection.cluster, {
      prepare: (value) => (mayBeOwn(value) ? avro.prepare(value) : undefined),
      onRecord: ({ value }) => mayBeOwn(value) && this.report(value, avro),
    })
    if (connection.closed.aborted || this.isDenied) {
      follower.close()
      return follower
    }
    let followedCount = 0
    const followAll = (): void => {
      for (const partition of partitionsOver(config.shardCounts).slice(followedCount)) {
        follower.follow({ topic: connection.names.rejected, partition }, starts[followedCount++] ?? 0)
      }
    }
    followAll()
    config.onReshard(followAll)
    return follower
  }

  private async findEnds(targets: TopicPartition[]): Promise<number[]> {
    const found = new AbortController()
    const timeout = sleep(FIND_END_MS, found.signal).then(() => 0)
    const findEnd = (target: TopicPartition): Promise<number> =>
      this.connection.admin.offset(target, 'end').catch((error: unknown) => {
        if (hasCode(error, 'TOPIC_AUTHORIZATION_FAILED')) this.giveUp(error)
        return 0
      })
    const ends = targets.map((target) => Promise.race([findEnd(target), timeout]))
    return Promise.all(ends).finally(() => found.abort())
  }

  private report(value: Buffer | null, avro: AvroSource): void {
    const rejected = decodeRejected(value, avro)
    if (rejected?.sender === this.sender) reportRejection(rejected, this.hook, this.connection.cluster.logger)
  }

  /** Sending needs no right to this topic, so it goes on. Asking again every second would only fill the brokers' logs. */
  private giveUp(error: Error): void {
    if (this.isDenied) return
    this.isDenied = true
    const message = `this client will not hear of its refused commands, which "duewheel rejected" lists: ${error.message}`
    this.connection.cluster.logger[this.hook ? 'error' : 'warn']({}, message)
  }
}
