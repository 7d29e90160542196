import type { Admin } from '../../kafka/admin'
import type { Cluster } from '../../kafka/connection/cluster'
import { Follower } from '../../kafka/consumer/follower'
import type { LogRecord } from '../../kafka/log-records'
import type { AvroSource } from '../../protocol/encoding/encoding'
import { decodeAbort } from '../../protocol/records'
import { CountingLog } from '../../support/logger'

/** An execution whose abort has been forgotten is started, and its shard answers that with another abort. */
const REMEMBERED_MAX = 100_000
const CATCH_UP_MAX_MS = 3000

/** Follows the control topic, and remembers the latest executions that are no longer wanted. */
export class Aborts {
  private recent = new Set<string>()
  private older = new Set<string>()
  private readonly follower: Follower
  private readonly garbage: CountingLog

  constructor(
    cluster: Cluster,
    private readonly avro: AvroSource,
    private readonly onAbort: (token: string) => void,
  ) {
    this.follower = new Follower(cluster, {
      onRecord: (record, partition) => this.read(record, partition),
      prepare: (value) => avro.prepare(value),
    })
    this.garbage = new CountingLog(cluster.logger, 'skipped a record on the control topic that is not an abort')
  }

  /** Resolves once the recent aborts are known, or after a bounded wait for them. */
  async follow(admin: Admin, topic: string, shardCount: number): Promise<void> {
    const catchUps = Array.from({ length: shardCount }, async (_, partition) => {
      const source = { topic, partition }
      const end = await admin.offset(source, 'end')
      this.follower.follow(source, Math.max(0, end - Math.ceil(REMEMBERED_MAX / shardCount)))
      // An abort that is missed costs only a start, which the shard answers with another abort.
      await this.follower.readUpTo(source, end, CATCH_UP_MAX_MS).catch(() => undefined)
    })
    await Promise.all(catchUps)
  }

  has(token: string): boolean {
    return this.recent.has(token) || this.older.has(token)
  }

  private read({ value, offset }: LogRecord, partition: number): void {
    const abort = decodeAbort(value, this.avro)
    if (abort) this.remember(abort.token)
    else this.garbage.add({ partition, offset })
  }

  private remember(token: string): void {
    if (this.recent.size >= REMEMBERED_MAX) [this.older, this.recent] = [this.recent, new Set()]
    this.recent.add(token)
    this.onAbort(token)
  }
}
