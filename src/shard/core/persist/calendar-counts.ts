import { calendarNameOf } from '../../../model/calendar'
import type { CalendarCount, Job } from '../state'

/** How many unfinished jobs name each calendar. A step takes out each job that it reads, and puts it back afterwards. */
export class CalendarCounts {
  private readonly byName: Map<string, number>
  private readonly changes = new Map<string, number>()

  constructor(rows: readonly CalendarCount[]) {
    this.byName = new Map(rows.map(({ name, jobs }) => [name, jobs]))
  }

  /** As of the last step that has been decided. */
  rows(): CalendarCount[] {
    return Array.from(this.byName, ([name, jobs]) => ({ name, jobs }))
  }

  count({ definition, ending }: Job, sign: 1 | -1): void {
    const name = calendarNameOf(definition.calendar)
    if (name !== null && !ending) this.changes.set(name, (this.changes.get(name) ?? 0) + sign)
  }

  /** Null for a calendar that no job names any more. */
  drainChanges(): Map<string, CalendarCount | null> {
    const rows = new Map<string, CalendarCount | null>()
    for (const [name, change] of this.changes) {
      if (change === 0) continue
      const jobs = (this.byName.get(name) ?? 0) + change
      if (jobs === 0) this.byName.delete(name)
      else this.byName.set(name, jobs)
      rows.set(name, jobs === 0 ? null : { name, jobs })
    }
    this.changes.clear()
    return rows
  }
}
