import { type Demand, startsAllowed } from '../../model/demand'
import { MINUTE_MS } from '../../model/time/duration'
import type { Store } from '../../store/store'
import { readForecast } from '../format/forecast'
import { readKeyStates } from './keys'
import type { QueryState } from './queries'

/** Of the keys that stand in one line. The others are taken to be like these. */
const KEYS_READ_MAX = 200

export interface ShardDemand extends Demand {
  type: string
  /** Of `due`: the runs that lie on the type's topic. */
  queued: number
  /** Since when the first of the others has waited in this shard. Null if none does. */
  pacedSince: number | null
}

/** For one type, or for each that has anything to do. Coming runs are counted by the minute, up to the one that has `until`. */
export async function readDemand(state: QueryState, until: number, onlyType?: string): Promise<ShardDemand[]> {
  const { core, store, instant } = state
  const minute = Math.floor(instant.now / MINUTE_MS)
  const untilMinute = until > instant.now ? Math.floor(until / MINUTE_MS) + 1 : minute
  const [earlier, thisMinute, later] = await Promise.all([
    countPending(store, 0, minute),
    countPending(store, minute, minute + 1),
    countPending(store, minute + 1, Math.max(untilMinute, minute + 1)),
  ])
  const demands: ShardDemand[] = []
  for (const { type, counts } of core.jobCounts.rows()) {
    if ((onlyType ?? type) !== type) continue
    const { queued, running } = counts
    const notDispatched = earlier(type) + thisMinute(type)
    const { startable, waiting, since } = await surveyKeys(state, type)
    // The present minute's count still has the runs that are due and wait, as for their keys.
    const notYetDue = thisMinute(type) - core.jobCounts.nearRuns.dueCount(type, instant.now)
    const restOfMinute = Math.max(Math.min(notDispatched - waiting, notYetDue), 0)
    const coming = untilMinute > minute ? restOfMinute + later(type) : 0
    demands.push({ type, due: queued + Math.min(startable, notDispatched), running, coming, queued, pacedSince: since })
  }
  return demands
}

/** By type: the runs that have not been dispatched, and are due within these minutes since 1970. */
export async function countPending(
  store: Store,
  fromMinute: number,
  untilMinute: number,
): Promise<(type: string) => number> {
  const byType = new Map(await readForecast(store, { fromMinute, stepMinutes: untilMinute - fromMinute, stepCount: 1 }))
  return (type) => byType.get(type)?.[0] ?? 0
}

/** A paced type's due runs wait in their keys' queues. Only keys that nothing holds stand in a priority's line. */
export async function surveyKeys(
  state: QueryState,
  type: string,
): Promise<{ startable: number; waiting: number; since: number | null }> {
  const { lines, keys } = state.core.keyScheduler
  const ready = lines.ready().filter((line) => line.type === type && line.priority)
  const fronts = ready.flatMap((line) => line.keys(KEYS_READ_MAX))
  if (fronts.length === 0) return { startable: 0, waiting: 0, since: null }
  const scale = ready.reduce((sum, { keyCount }) => sum + keyCount, 0) / fronts.length
  let [startable, waiting, since] = [0, 0, Infinity]
  for (const key of await readKeyStates(state, type, [...new Set(fronts)])) {
    const { concurrency, rate } = keys.limitsOf(type, key.key)
    waiting += key.waiting
    if (key.hold) continue
    startable += Math.min(key.waiting, startsAllowed(concurrency, rate, key.running))
    since = Math.min(since, key.firstDueAt ?? Infinity)
  }
  return {
    startable: Math.round(startable * scale),
    waiting: Math.round(waiting * scale),
    since: since < Infinity ? since : null,
  }
}
