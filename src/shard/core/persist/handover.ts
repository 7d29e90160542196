// After a cut-over a parent's counts still have all of its family's jobs, and each child's begin at zero. As the parent
// drops a job, it hands that job's counts to the job's shard. So no job is ever counted twice.
import { addTo, type Counts, noCounts } from '../../../model/stats'
import type { HandoverMessage, Outbox } from '../job/links/messages'
import { CalendarCounts } from './calendar-counts'
import type { Tally } from './checkpoint'
import type { CoreState } from './core-state'
import { JobCounts } from './job-counts'
import type { StoredHead } from './stored'

/** The counts that one step hands over. */
export class Handover {
  private readonly byShard = new Map<number, { jobs: JobCounts; calendars: CalendarCounts }>()

  constructor(private readonly core: CoreState) {}

  /** Call it with a foreign job's head, as the step has read it. */
  drop(head: StoredHead): void {
    const { checkpoint, settings, jobCounts, calendarCounts } = this.core
    checkpoint.pruning!.prunedJobs++
    if (!isParent(this.core)) return
    const { jobs, calendars } = this.countsFor(settings.homeHashOf(head.id) % settings.shardCount)
    jobCounts.count(head, -1)
    calendarCounts.count(head, -1)
    jobs.count(head, 1)
    calendars.count(head, 1)
  }

  /** `isLast` is set in the step that ends the scan, and tells every child so. */
  send(outbox: Outbox, isLast: boolean): void {
    const { checkpoint, settings } = this.core
    if (isLast && isParent(this.core)) {
      const { from, to } = checkpoint.splits.at(-1)!
      for (let child = settings.shard + from; child < to; child += from) this.countsFor(child)
    }
    for (const [shard, { jobs, calendars }] of this.byShard) {
      const { forecast } = jobs.drainChanges()
      calendars.drainChanges()
      const tally = { counts: jobs.rows(), calendarCounts: calendars.rows() }
      const minutes = [...forecast].flatMap(([type, byMinute]) =>
        Array.from(byMinute, ([minute, count]) => ({ type, minute, count })),
      )
      addToBalance(checkpoint.pruning!.balance, tally, 1)
      outbox.send([settings.addressOf(shard)], { kind: 'handover', tally, forecast: minutes, isLast })
    }
  }

  private countsFor(shard: number): { jobs: JobCounts; calendars: CalendarCounts } {
    const { due, leases } = this.core
    if (!this.byShard.has(shard)) {
      this.byShard.set(shard, { jobs: new JobCounts([], due, leases), calendars: new CalendarCounts([]) })
    }
    return this.byShard.get(shard)!
  }
}

export function receiveHandover({ checkpoint, jobCounts, calendarCounts }: CoreState, message: HandoverMessage): void {
  const { tally, forecast, isLast } = message
  jobCounts.add(tally.counts, forecast)
  for (const row of tally.calendarCounts) calendarCounts.add(row)
  addToBalance(checkpoint.pruning!.balance, tally, -1)
  if (isLast) checkpoint.pruning!.awaitsCounts = false
}

function isParent({ checkpoint, settings }: CoreState): boolean {
  return settings.shard < checkpoint.splits.at(-1)!.from
}

function addToBalance(balance: Tally, tally: Tally, sign: 1 | -1): void {
  for (const { type, counts } of tally.counts) {
    let sum = balance.counts.find((other) => other.type === type)
    if (!sum) balance.counts.push((sum = { type, counts: noCounts() }))
    addTo(sum.counts, Object.fromEntries(Object.entries(counts).map(([name, count]) => [name, sign * count])) as Counts)
  }
  for (const { name, jobs, zonelessJobs } of tally.calendarCounts) {
    let sum = balance.calendarCounts.find((other) => other.name === name)
    if (!sum) balance.calendarCounts.push((sum = { name, jobs: 0, zonelessJobs: 0 }))
    sum.jobs += sign * jobs
    sum.zonelessJobs += sign * zonelessJobs
  }
}
