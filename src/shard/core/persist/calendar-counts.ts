import { calendarNameOf } from '../../../model/calendar'
import { zoneOf } from '../../../model/job-zone'
import type { JobRecord } from '../job/job'
import type { CalendarCount } from './stored'

/** How many unfinished jobs name each calendar. A step takes out each job that it reads, and puts it back afterwards. */
export class CalendarCounts {
  private readonly byName: Map<string, CalendarCount>
  private readonly changes = new Map<string, Omit<CalendarCount, 'name'>>()

  constructor(rows: readonly CalendarCount[]) {
    this.byName = new Map(rows.map((row) => [row.name, row]))
  }

  /** As of the last step that has been decided. */
  rows(): CalendarCount[] {
    return [...this.byName.values()]
  }

  count({ definition, ending }: JobRecord, sign: 1 | -1): void {
    const name = calendarNameOf(definition.calendar)
    if (name === null || ending) return
    const isZoneless = zoneOf(definition) === null && !definition.keepsOldTimes
    this.add({ name, jobs: sign, zonelessJobs: isZoneless ? sign : 0 })
  }

  add({ name, jobs, zonelessJobs }: CalendarCount): void {
    const change = this.changes.get(name) ?? { jobs: 0, zonelessJobs: 0 }
    change.jobs += jobs
    change.zonelessJobs += zonelessJobs
    this.changes.set(name, change)
  }

  /** Null for a calendar that no job names any more. */
  drainChanges(): Map<string, CalendarCount | null> {
    const rows = new Map<string, CalendarCount | null>()
    for (const [name, change] of this.changes) {
      if (change.jobs === 0 && change.zonelessJobs === 0) continue
      const { jobs = 0, zonelessJobs = 0 } = this.byName.get(name) ?? {}
      const row = { name, jobs: jobs + change.jobs, zonelessJobs: zonelessJobs + change.zonelessJobs }
      const isEmpty = row.jobs === 0 && row.zonelessJobs === 0
      if (isEmpty) this.byName.delete(name)
      else this.byName.set(name, row)
      rows.set(name, isEmpty ? null : row)
    }
    this.changes.clear()
    return rows
  }
}
