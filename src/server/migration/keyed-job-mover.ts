// Format 1 has an id such as `{acme}invoice-42` on the shard of the whole id, and later formats on that of its key.
//
// Each transaction takes some rows from one shard and gives them to others, along with both sides' lanes, counts and
// forecast. So an interrupted move is finished by starting it again: it finds only the rows that are left.
import { join } from 'node:path'
import type { Admin } from '../../kafka/admin'
import type { Writer } from '../../kafka/log'
import type { TopicPartition } from '../../kafka/log-records'
import { shardOf } from '../../protocol/partition'
import type { Checkpoint } from '../../shard/core/persist/checkpoint'
import { seriesOf } from '../../shard/driver/forwarded-records'
import { movedSequence, SEQUENCE_SPAN } from '../../shard/driver/moved-tokens'
import { CHECKPOINT_KEY, TABLE } from '../../shard/format/keys'
import { readSnapshot } from '../../shard/format/tables'
import { CHECKPOINT } from '../../shard/format/values'
import { RocksLocation } from '../../store/rocks-location'
import type { RowWrite, Store, StoredRow } from '../../store/store'
import { systemClock } from '../../support/clock'
import { isFormat1Record, type Move, MOVING_TABLES } from './moving-rows'
import { readRecords } from './read-records'
import { ShardDraft } from './shard-draft'

/** Other new servers leave the migration to this one for as long as it keeps writing. */
const HEARTBEAT_MS = 500
const SUMMARY_TABLES: string[] = [TABLE.dueLane, TABLE.choreLane, TABLE.counts, TABLE.forecast]

interface Options {
  admin: Admin
  namespaceId: string
  changelog: TopicPartition[]
  checkpoints: Checkpoint[]
  /** It writes to all of the changelog, so fencing this one writer stops the whole move. */
  writer: Pick<Writer, 'commit'>
  /** An empty directory for the rows that will move, which may be too many for memory. */
  scratchDir: string
}

export class KeyedJobMover {
  private readonly drafts: ShardDraft[] = []
  private committedAtMs = systemClock.uptimeMs()

  constructor(private readonly options: Options) {}

  async run(): Promise<void> {
    const { changelog, scratchDir } = this.options
    const stores: Store[] = []
    try {
      for (const shard of changelog.keys()) {
        const store = await new RocksLocation(join(scratchDir, String(shard)), () => changelog.length).open()
        stores.push(store)
        await this.copyChangelog(shard, store)
        this.drafts.push(new ShardDraft(shard, store, await readSnapshot(store)))
      }
      for (const source of this.drafts) await this.moveRowsOf(source)
    } finally {
      await Promise.all(stores.map((store) => store.close()))
    }
  }

  private async copyChangelog(shard: number, store: Store): Promise<void> {
    const { admin, changelog } = this.options
    const source = changelog[shard]!
    for await (const records of readRecords(admin, source, 0, await admin.offset(source, 'end'))) {
      const rows = records.map(({ key: bytes, value }): RowWrite => {
        const key = String(bytes)
        return { key, value: value && this.isNeeded({ key, value }, shard) ? value : null }
      })
      await store.batch().add(rows).write()
      await this.commit()
    }
  }

  private isNeeded(row: StoredRow, shard: number): boolean {
    const table = MOVING_TABLES[row.key[0]!]
    if (!table) return SUMMARY_TABLES.includes(row.key[0]!)
    if (!isFormat1Record(row)) return false
    const jobId = table.jobIdOf(row)
    return jobId === null || shardOf(jobId, this.options.changelog.length) !== shard
  }

  private async moveRowsOf(source: ShardDraft): Promise<void> {
    const { drafts } = this
    const { namespaceId, checkpoints } = this.options
    const { positions, generations } = checkpoints[source.shard]!
    const reports = `status:${source.shard}`
    const series = `${namespaceId}/${seriesOf(reports, generations[reports] ?? 0, true)}`
    const move: Move = {
      source,
      homeOf: (jobId) => drafts[shardOf(jobId, drafts.length)]!,
      renumber: (sequence) => movedSequence(positions[SEQUENCE_SPAN]!, source.shard, sequence),
      // Heartbeats go on coming to the source. This has the new shard wait for those before it lets a lease lapse.
      onLease: ({ shard }) => (checkpoints[shard]!.forwarded[series] ??= -1),
    }
    for (const draft of drafts) draft.countJobsFrom(source)
    for (const [letter, table] of Object.entries(MOVING_TABLES)) {
      for await (const rows of source.slicesOf(letter)) {
        for (const row of rows) table.move(row, move)
        await this.commit()
      }
    }
  }

  /** Shard 0 is in every transaction, as the heartbeat. Each shard's rows end with its checkpoint, as a step's do. */
  private async commit(): Promise<void> {
    const { changelog, checkpoints, writer } = this.options
    const changes = await Promise.all(this.drafts.map((draft) => draft.takeRows()))
    if (changes.every((rows) => rows.length === 0) && systemClock.uptimeMs() - this.committedAtMs < HEARTBEAT_MS) return
    await writer.commit(
      changelog.flatMap((partition, shard) => {
        const rows = changes[shard] ?? []
        if (shard > 0 && rows.length === 0) return []
        return { ...partition, records: [...rows, CHECKPOINT.row(CHECKPOINT_KEY, checkpoints[shard]!)] }
      }),
    )
    this.committedAtMs = systemClock.uptimeMs()
  }
}
