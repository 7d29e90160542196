import { fireTimeOf } from '../../../model/schedule'
import { addTo, COUNT_NAMES, type Counts, noCounts, unfinishedOf } from '../../../model/stats'
import { MINUTE_MS } from '../../../model/time/duration'
import { FINAL_STATES } from '../job/job'
import type { HandoverMessage } from '../job/links/messages'
import { byFireTime, type Entry } from '../queue/lanes/lane'
import type { Timetable } from '../queue/lanes/timetable'
import type { Leases } from '../queue/leases'
import type { DueRow, RowPosition } from '../queue/rows'
import { NearRuns } from './near-runs'
import { isHeld, type StoredHead, type TypeCounts } from './stored'

/** By type, and then by minute since 1970: how many more runs are due then. */
export type ForecastChanges = Map<string, Map<number, number>>

/** What one step does to one type. */
interface Change {
  type: string
  counts: Counts
  stored: Counts
  byMinute: Map<number, number>
}

/** Counts by type, kept as jobs change. A step takes out each job that it reads, and puts it back as it leaves it. */
export class JobCounts {
  readonly nearRuns = new NearRuns()
  private readonly byType: Map<string, Counts>
  private readonly touched = new Map<string, Change>()

  constructor(
    rows: readonly TypeCounts[],
    private readonly due: Timetable<DueRow>,
    private readonly leases: Pick<Leases, 'get'> = new Map(),
  ) {
    this.byType = new Map(rows.map(({ type, counts }) => [type, counts]))
  }

  /** As of the last step that has been decided. */
  rows(): TypeCounts[] {
    return Array.from(this.byType, ([type, counts]) => ({
      type,
      counts: { ...(this.touched.get(type)?.stored ?? counts) },
    }))
  }

  hasUnfinished(type: string): boolean {
    const counts = this.byType.get(type)
    return counts !== undefined && unfinishedOf(counts) > 0
  }

  count(job: StoredHead, sign: 1 | -1): void {
    const { definition, ending, next, openRuns, pendingRunTimes, isPaused } = job
    const change = this.touch(definition.type)
    const { counts } = change
    counts.jobs += sign
    counts.pending += sign * pendingRunTimes.length
    if (ending) counts[FINAL_STATES[ending.status]] += sign
    else if (isPaused) counts.paused += sign
    if (next?.position) this.countRun(next.position, false, sign)
    else if (next && !isPaused) this.countPending(change, fireTimeOf(job, next.scheduledTime), sign)
    for (const run of openRuns) {
      if (!isHeld(run)) this.countRun(run.position, run.start !== null, sign)
      else if (!isPaused) counts.pending += sign
    }
  }

  /** Dispatch reads no job, but each row that it passes is one run. */
  countDispatched(type: string, entries: readonly Entry<unknown>[]): void {
    const change = this.touch(type)
    change.counts.queued += entries.length
    for (const [fireAt, count] of byFireTime(entries)) this.countPending(change, fireAt, -count)
  }

  /** For a report that is applied without its job's head. */
  move(type: string, from: keyof Counts, to: keyof Counts): void {
    const { counts } = this.touch(type)
    counts[from]--
    counts[to]++
  }

  /** For jobs that another shard has counted so far. */
  add(rows: readonly TypeCounts[], forecast: HandoverMessage['forecast']): void {
    for (const { type, counts } of rows) addTo(this.touch(type).counts, counts)
    for (const { type, minute, count } of forecast) {
      const { byMinute } = this.touch(type)
      byMinute.set(minute, (byMinute.get(minute) ?? 0) + count)
    }
  }

  /** A type that has nothing left has null for its counts. */
  drainChanges(): { counts: Map<string, TypeCounts | null>; forecast: ForecastChanges } {
    const changes: ReturnType<JobCounts['drainChanges']> = { counts: new Map(), forecast: new Map() }
    for (const [type, { counts, stored, byMinute }] of this.touched) {
      const isEmpty = COUNT_NAMES.every((name) => counts[name] === 0)
      if (isEmpty) this.byType.delete(type)
      if (COUNT_NAMES.some((name) => counts[name] !== stored[name])) {
        changes.counts.set(type, isEmpty ? null : { type, counts })
      }
      changes.forecast.set(type, byMinute)
    }
    this.touched.clear()
    return changes
  }

  private countRun(position: RowPosition, hasStarted: boolean, sign: number): void {
    const change = this.touch(this.due.typeAt(position))
    if (hasStarted || this.leases.get(position.sequence)) change.counts.running += sign
    else if (this.due.hasTaken(position)) change.counts.queued += sign
    else this.countPending(change, position.fireAt, sign)
  }

  private touch(type: string): Change {
    let change = this.touched.get(type)
    if (!change) {
      const counts = this.byType.get(type) ?? noCounts()
      this.byType.set(type, counts)
      this.touched.set(type, (change = { type, counts, stored: { ...counts }, byMinute: new Map() }))
    }
    return change
  }

  private countPending({ type, counts, byMinute }: Change, fireAt: number, count: number): void {
    const minute = Math.floor(fireAt / MINUTE_MS)
    counts.pending += count
    byMinute.set(minute, (byMinute.get(minute) ?? 0) + count)
    this.nearRuns.count(type, fireAt, count)
  }
}
