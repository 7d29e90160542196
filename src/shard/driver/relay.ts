import { partitionName } from '../../kafka/log-records'
import type { RowWrite, Store } from '../../store/store'
import { sleep } from '../../support/clock'
import { OutageLog } from '../../support/logger'
import { outboxRange } from '../format/keys'
import { NO_VALUE, OUTBOX_ROW } from '../format/values'
import type { Environment } from './environment'

const RETRY_MS = 500
const READ_BYTES = 256 * 1024
/** For all of one shard's sends that are under way. */
const SENDING_BYTES_MAX = 4 * 1024 * 1024

/** The rows for one other shard. */
interface Route {
  /** The first key that may not have been sent. */
  from: string
  mayHaveRows: boolean
  isSending: boolean
  outage: OutageLog
}

/**
 * Sends a shard's outbox rows to the partitions of NS.inbox. The invariant is that a message is applied exactly once, and
 * after all earlier ones from the same shard.
 *
 * A row is written in the transaction of the step that sends it, so it exists if and only if that step has happened. It
 * is relayed from the store afterwards, outside any transaction, and deleted by a later step. A crash in between, or an
 * owner that has been fenced and does not know it yet, sends rows again. But each sender starts from a row that has not
 * been deleted and skips none, so a row's first copy comes before the first copy of the next. The receiver therefore
 * drops every message whose sequence number is not past the last that it has applied from that shard.
 *
 * No step waits for any of this, and a partition that cannot be written holds up only the rows for it.
 */
export class Relay {
  private readonly routes = new Map<number, Route>()
  private readonly sentKeys: string[] = []
  private sendingBytes = 0
  private hasFoundStoredRows = false

  constructor(
    private readonly environment: Environment,
    private readonly store: Store,
    private readonly signal: AbortSignal,
    private readonly onProgress: () => void,
  ) {}

  /** Whether rows that have been sent wait for a commit to delete them. */
  get hasSentRows(): boolean {
    return this.sentKeys.length > 0
  }

  get hasUnsentRows(): boolean {
    return [...this.routes.values()].some(({ mayHaveRows, isSending }) => mayHaveRows || isSending)
  }

  /** The partitions that cannot be written just now. */
  blocked(): { partition: string; error: string }[] {
    return [...this.routes].flatMap(([partition, { outage }]) =>
      outage.cause === null
        ? []
        : { partition: partitionName({ topic: this.environment.names.inbox, partition }), error: outage.cause },
    )
  }

  /** Adds a step's new rows to its commit, and the deletion of those that have been sent. */
  addToCommit(rows: RowWrite[], outbox: ReadonlyMap<number, RowWrite[]>): void {
    for (const key of this.sentKeys.splice(0)) rows.push({ key, value: null })
    for (const [shard, newRows] of outbox) {
      if (!this.routes.has(shard)) rows.push({ key: outboxRange(shard)[1], value: NO_VALUE })
      this.routeTo(shard).mayHaveRows = true
      for (const row of newRows) rows.push(row)
    }
  }

  /** Starts sending what is stored. Call it between steps, when the store has all that has been committed. */
  async poll(): Promise<void> {
    if (!this.hasFoundStoredRows) await this.findStoredRows()
    for (const [shard, route] of this.routes) {
      if (!route.mayHaveRows || route.isSending || this.sendingBytes >= SENDING_BYTES_MAX) continue
      const { rows, isComplete } = await this.store.scan(route.from, outboxRange(shard)[1], READ_BYTES)
      // The receiver would skip a damaged row, and it would then be deleted here. This throws, so the store is rebuilt.
      for (const { key, value } of rows) OUTBOX_ROW.decode(key, value)
      route.mayHaveRows = !isComplete
      if (rows.length > 0) void this.send(shard, route, rows)
    }
  }

  /** Finds the shards that earlier terms have sent to. The first message to a shard also stores a marker row for it. */
  private async findStoredRows(): Promise<void> {
    this.hasFoundStoredRows = true
    const length = this.environment.shardCount
    const ends = await this.store.getMany(Array.from({ length }, (_, shard) => outboxRange(shard)[1]))
    for (const [shard, end] of ends.entries()) if (end) this.routeTo(shard).mayHaveRows = true
  }

  private routeTo(partition: number): Route {
    const { logger, shard } = this.environment
    if (!this.routes.has(partition)) {
      const outage = new OutageLog(logger, `sending messages to shard ${partition}`, { shard })
      this.routes.set(partition, { from: outboxRange(partition)[0], mayHaveRows: false, isSending: false, outage })
    }
    return this.routes.get(partition)!
  }

  private async send(partition: number, route: Route, rows: { key: string; value: Buffer }[]): Promise<void> {
    const { log, names, clock } = this.environment
    const bytes = rows.reduce((sum, { value }) => sum + value.length, 0)
    route.isSending = true
    this.sendingBytes += bytes
    try {
      await log.append({ topic: names.inbox, partition, records: rows }).finally(() => (this.sendingBytes -= bytes))
      for (const { key } of rows) this.sentKeys.push(key)
      route.from = `${rows.at(-1)!.key}\0`
      route.outage.clear()
    } catch (error) {
      if (!this.signal.aborted) route.outage.report(error)
      await sleep(RETRY_MS, this.signal, clock)
      route.mayHaveRows = true
    }
    route.isSending = false
    this.onProgress()
  }
}
