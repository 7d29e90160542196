import { randomUUID } from 'node:crypto'
import { Admin } from '../kafka/admin'
import type { Cluster } from '../kafka/connection/cluster'
import { Follower } from '../kafka/consumer/follower'
import type { LogRecord } from '../kafka/log-records'
import { LIMITS } from '../model/limits'
import { capacityOf } from '../model/reshard'
import type { ConfigTopic } from '../namespace/config-topic'
import type { AvroSource } from '../protocol/encoding/encoding'
import { decodeControlRecord } from '../protocol/records'
import { systemClock } from '../support/clock'
import { CountingLog, OutageLog } from '../support/logger'
import { AbortMemory } from '../claiming/abort-memory'
import { ControlState } from './control-state'
import { Questions } from './questions'
import type { Reporter } from './reporter'

/** Only the answer to a fetch proves that there is no new abort, so a quiet fetch must end well within a second. */
const POLL_WAIT_MS = 200

export interface ControlReaderOptions {
  cluster: Cluster
  topic: string
  config: ConfigTopic
  owner: string
  avro: AvroSource
  reporter: Reporter
  onAbort?(token: string): void
  /** All of the shard's aborts have been read, except those of the last `ageMs`. */
  onCaughtUp?(shard: number, ageMs: number): void
  /** An execution that had to wait may be able to start now. */
  onNews(): void
}

/** Follows the control topic, and keeps a `ControlState` up to date. */
export class ControlReader {
  readonly state: ControlState
  private readonly follower: Follower
  private readonly garbage: CountingLog
  private readonly silence: OutageLog
  private followedCount = 0

  constructor(private readonly options: ControlReaderOptions) {
    const { cluster, config, owner, avro, reporter } = options
    const questions = new Questions({
      idPrefix: `${randomUUID()}.`,
      owner,
      clock: systemClock,
      send: (shard, report) => reporter.add(shard, report),
    })
    this.state = new ControlState(new AbortMemory(LIMITS.workerAborts), questions, config, systemClock)
    this.follower = new Follower(cluster, {
      pollWaitMs: POLL_WAIT_MS,
      prepare: (value) => avro.prepare(value),
      onRecord: (record, shard) => this.read(record, shard),
      onProgress: () => options.onNews(),
      onGap: ({ partition }) => this.state.noteGap(partition, Date.now()),
      onCaughtUp: ({ partition }, asOfMs) => this.noteCaughtUp(partition, asOfMs),
    })
    this.garbage = new CountingLog(cluster.logger, `skipped a record on ${options.topic} that no server has written`)
    this.silence = new OutageLog(cluster.logger, 'work that may have been done or cancelled already')
  }

  /** Begins with as many of the latest records as the worker remembers. */
  async start(): Promise<void> {
    const { cluster, topic, config } = this.options
    const [admin, shardCount] = [new Admin(cluster), capacityOf(config)]
    const findStart = async (partition: number): Promise<number> => {
      const source = { topic, partition }
      const [start, end] = await Promise.all([admin.offset(source, 'start'), admin.offset(source, 'end')])
      const offset = Math.max(start, end - Math.ceil(LIMITS.workerAborts / shardCount))
      if (offset === 0) return offset
      const firstAt = offset < end ? await admin.timestampAt(source, offset) : null
      this.state.noteGap(partition, firstAt ?? Date.now())
      return offset
    }
    const offsets = await Promise.all(
      Array.from({ length: shardCount }, (_, partition) => findStart(partition)),
    ).finally(() => admin.close())
    // A child writes nothing before its cut-over, so its partition is read from the start.
    const followAll = (): void => {
      for (; this.followedCount < capacityOf(config); this.followedCount++) {
        this.follower.follow({ topic, partition: this.followedCount }, offsets[this.followedCount] ?? 0)
      }
    }
    followAll()
    config.onReshard(followAll)
  }

  close(): void {
    this.follower.close()
  }

  repeatQuestions(): void {
    const isUnanswered = this.state.questions.repeatOverdue(this.state.isCurrent)
    if (isUnanswered) this.silence.report('no server has said whether it is still wanted')
    else this.silence.clear()
  }

  private read({ value, offset, timestamp }: LogRecord, shard: number): void {
    const record = decodeControlRecord(value, this.options.avro)
    if (!record) return this.garbage.add({ partition: shard, offset })
    this.state.apply(shard, record, timestamp)
    if (record.op === 'abort') this.options.onAbort?.(record.token)
  }

  private noteCaughtUp(shard: number, asOfMs: number): void {
    const wasCurrent = this.state.isCurrent(shard)
    this.state.noteCaughtUp(shard, asOfMs)
    this.options.onCaughtUp?.(shard, systemClock.uptimeMs() - asOfMs)
    if (!wasCurrent) this.options.onNews()
  }
}
