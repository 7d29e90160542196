import type { StatusEvent } from '../../model/events'
import {
  addHistograms,
  addTo,
  addToHistogram,
  type Flow,
  type Histogram,
  noFlow,
  RECENT_MS,
  sumByKey,
  THROUGHPUT,
} from '../../model/stats'
import { splitLaneName } from '../../model/target'
import { DAY_MS } from '../../model/time/duration'
import type { Effects } from '../core/tasks'

/** What one step did. It is small, so it can wait for the commit while the step's records are collected. */
export interface StepSummary {
  flows: Map<string, Flow>
  lateness: Effects['lateness']
  /** Failed runs and rejected commands. */
  failures: StatusEvent[]
  /** The type of each run that has become overdue. */
  overdueTypes: string[]
}

const FLOW_OF = new Map<StatusEvent['event'], keyof Flow>([
  ['run.succeeded', 'succeeded'],
  ['run.retrying', 'retrying'],
  ['run.failed', 'failed'],
  ['run.cancelled', 'cancelled'],
  ['run.skipped', 'skipped'],
])

export function summaryOf({ events, executions, messages, lateness }: Effects): StepSummary {
  const { flows, failures, overdueTypes }: Omit<StepSummary, 'lateness'> = {
    flows: new Map(),
    failures: [],
    overdueTypes: [],
  }
  const flowOf = (type: string): Flow => {
    if (!flows.has(type)) flows.set(type, noFlow())
    return flows.get(type)!
  }
  // Not counted from `run.queued` events, which a type can turn off.
  for (const [lane, { length }] of [...executions, ...messages]) flowOf(splitLaneName(lane).type).dispatched += length
  for (const statusEvent of events) {
    const { event, type = '' } = statusEvent
    if (event === 'run.failed' || event === 'command.rejected') failures.push(statusEvent)
    if (event === 'run.overdue') overdueTypes.push(type)
    const name = FLOW_OF.get(event)
    if (name) flowOf(type)[name]++
  }
  return { flows, lateness, failures, overdueTypes }
}

export interface RecentActivity {
  throughput: [from: number, flow: Flow][]
  flows: [type: string, flow: Flow][]
  lateness: Histogram
}

interface Slice {
  /** On the wall clock, so that those of all shards line up. */
  from: number
  total: Flow
  flows: Map<string, Flow>
  lateness: Histogram
}

/** What a shard has lately done on this server. It is not stored. */
export class Activity {
  private slices: Slice[] = []
  /** By type. */
  private readonly refusedFollowUps = new Map<string, { runs: number; lastAt: number }>()

  record({ flows, lateness, failures }: StepSummary, now: number): void {
    for (const { code, type = '' } of failures) {
      if (code !== 'forbidden_follow_up') continue
      this.refusedFollowUps.set(type, { runs: (this.refusedFollowUps.get(type)?.runs ?? 0) + 1, lastAt: now })
    }
    if (flows.size === 0) return
    const slice = this.sliceAt(now - (now % THROUGHPUT.stepMs))
    for (const flow of flows.values()) addTo(slice.total, flow)
    sumByKey(flows, slice.flows)
    for (const [lateMs, count] of lateness) addToHistogram(slice.lateness, lateMs, count)
  }

  recent(now: number): RecentActivity {
    const latest = this.slices.filter(({ from }) => from <= now && now - from < RECENT_MS)
    return {
      throughput: this.slices.map(({ from, total }) => [from, total]),
      flows: [...sumByKey(latest.flatMap(({ flows }) => [...flows]))],
      lateness: addHistograms(latest.map(({ lateness }) => lateness)),
    }
  }

  /** How many runs have failed as `forbidden_follow_up`, for each type that has had one in the last day. */
  forbiddenFollowUps(now: number): [type: string, { runs: number }][] {
    for (const [type, { lastAt }] of this.refusedFollowUps) {
      if (now - lastAt > DAY_MS) this.refusedFollowUps.delete(type)
    }
    return Array.from(this.refusedFollowUps, ([type, { runs }]) => [type, { runs }])
  }

  private sliceAt(from: number): Slice {
    if (this.slices.at(-1)?.from !== from) {
      this.slices = this.slices.filter((slice) => slice.from < from).slice(-THROUGHPUT.stepCount)
      for (const old of this.slices) if (from - old.from >= RECENT_MS) old.flows.clear()
      this.slices.push({ from, total: noFlow(), flows: new Map(), lateness: {} })
    }
    return this.slices.at(-1)!
  }
}
