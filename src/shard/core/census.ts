import { COUNT_NAMES, type Counts, noCounts } from '../../model/stats'
import type { DueRow, Job, Position, TypeCounts } from './state'
import type { Timetable } from './timetable'

const ENDINGS = { SUCCEEDED: 'succeeded', FAILED: 'failed', CANCELLED: 'cancelled' } as const

/** Counts by type, kept as jobs change. A step takes out each job that it reads, and puts it back as it leaves it. */
export class Census {
  private readonly byType: Map<string, Counts>
  /** For each type that this step has touched, its counts as they are stored. */
  private readonly stored = new Map<string, Counts>()

  constructor(
    rows: readonly TypeCounts[],
    private readonly due: Timetable<DueRow>,
  ) {
    this.byType = new Map(rows.map(({ type, counts }) => [type, counts]))
  }

  /** True only between steps. */
  rows(): TypeCounts[] {
    return Array.from(this.byType, ([type, counts]) => ({ type, counts: { ...counts } }))
  }

  count({ definition, ending, next, runs }: Job, sign: 1 | -1): void {
    const counts = this.touch(definition.type)
    counts.jobs += sign
    if (ending) counts[ENDINGS[ending.status]] += sign
    if (next?.position) this.countRun(next.position, false, sign)
    else if (next) counts.pending += sign
    for (const { position, start } of runs) this.countRun(position, start !== null, sign)
  }

  /** Dispatch reads no job, but each row that it passes is one run. */
  countDispatched(type: string, runCount: number): void {
    const counts = this.touch(type)
    counts.pending -= runCount
    counts.queued += runCount
  }

  /** Null for a type that has nothing left. */
  drainChanges(): Map<string, TypeCounts | null> {
    const changes = new Map<string, TypeCounts | null>()
    for (const [type, stored] of this.stored) {
      const counts = this.byType.get(type)!
      const isEmpty = COUNT_NAMES.every((name) => counts[name] === 0)
      if (isEmpty) this.byType.delete(type)
      if (COUNT_NAMES.some((name) => counts[name] !== stored[name])) {
        changes.set(type, isEmpty ? null : { type, counts })
      }
    }
    this.stored.clear()
    return changes
  }

  private countRun(position: Position, hasStarted: boolean, sign: number): void {
    const counts = this.touch(this.due.nameAt(position))
    if (hasStarted) counts.running += sign
    else if (this.due.hasTaken(position)) counts.queued += sign
    else counts.pending += sign
  }

  private touch(type: string): Counts {
    let counts = this.byType.get(type)
    if (!counts) this.byType.set(type, (counts = noCounts()))
    if (!this.stored.has(type)) this.stored.set(type, { ...counts })
    return counts
  }
}
