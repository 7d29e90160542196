import type { Snapshot } from '../../shard/core/core'
import { JobCounts } from '../../shard/core/persist/job-counts'
import { Timetable } from '../../shard/core/queue/lanes/timetable'
import type { DueRow, LaneRecord } from '../../shard/core/queue/rows'
import { Forecast } from '../../shard/format/forecast'
import { CHORE_KEYS, countsKey, DUE_KEYS, type TimetableKeys } from '../../shard/format/keys'
import { COUNTS, LANE, NO_VALUE } from '../../shard/format/values'
import type { RowWrite, Store, StoredRow } from '../../store/store'

const SLICE_BYTES = 512 * 1024

/** A shard that jobs leave or come to: its lanes, counts and forecast, and the rows for its next transaction. */
export class ShardDraft {
  jobCounts: JobCounts
  /** By key. */
  private readonly lanes = new Map<string, LaneRecord>()
  private readonly unwritten = new Map<string, RowWrite>()
  private readonly forecast: Forecast
  private readonly dueLanes: Timetable<DueRow>

  /** The store need only have the shard's lanes, counts and forecast, and the rows that may have to leave. */
  constructor(
    readonly shard: number,
    private readonly store: Store,
    { dueLanes, choreLanes, counts }: Snapshot,
  ) {
    for (const lane of dueLanes) this.lanes.set(DUE_KEYS.lane(lane.id), lane)
    for (const lane of choreLanes) this.lanes.set(CHORE_KEYS.lane(lane.id), lane)
    // It is only asked about its cursors, so it needs no clock and makes no rows.
    this.dueLanes = new Timetable<DueRow>(
      dueLanes,
      0,
      () => 0,
      () => undefined,
    )
    this.jobCounts = new JobCounts(counts, this.dueLanes)
    this.forecast = new Forecast(store)
  }

  /** Whether a run is pending or queued depends on the cursor of its lane, on the shard that its job comes from. */
  countJobsFrom(source: ShardDraft): void {
    this.jobCounts = new JobCounts(this.jobCounts.rows(), source.dueLanes)
  }

  async *slicesOf(table: string): AsyncGenerator<StoredRow[]> {
    const end = String.fromCharCode(table.charCodeAt(0) + 1)
    for (let from = table; ;) {
      const { rows, isComplete } = await this.store.scan(from, end, SLICE_BYTES)
      if (rows.length > 0) yield rows
      if (isComplete) return
      from = `${rows.at(-1)!.key}\0`
    }
  }

  /** A row's key begins as its lane's does, but for the table's letter. */
  laneOf(keys: TimetableKeys, rowKey: string): LaneRecord {
    const anyLane = keys.lane(0)
    return this.lanes.get(anyLane[0]! + rowKey.slice(1, anyLane.length))!
  }

  write(row: RowWrite): void {
    this.unwritten.set(row.key, row)
  }

  /** Counts a row into a lane or out of it. A lane exists while it has rows. */
  countInLane(keys: TimetableKeys, template: LaneRecord, change: 1 | -1): void {
    const key = keys.lane(template.id)
    const lane = this.lanes.get(key) ?? { ...template, rowCount: 0 }
    this.lanes.set(key, lane)
    lane.rowCount += change
    this.write(LANE.row(key, lane.rowCount > 0 ? lane : null))
    this.write({ key: keys.laneEnd(lane.id), value: lane.rowCount > 0 ? NO_VALUE : null })
  }

  /** All that has changed since the last call. */
  async takeRows(): Promise<RowWrite[]> {
    const { counts, forecast } = this.jobCounts.drainChanges()
    const pages = await this.forecast.rowsFor(forecast)
    if (pages.length > 0) await this.store.batch().add(pages).write()
    const rows = [...this.unwritten.values(), ...pages]
    for (const [type, row] of counts) rows.push(COUNTS.row(countsKey(type), row))
    this.unwritten.clear()
    return rows
  }
}
