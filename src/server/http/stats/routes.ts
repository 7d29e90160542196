import { COUNT_NAMES, FLOW_NAMES } from '../../../model/stats'
import { count, described, listOf, objectOf, orNull, text, time } from '../../../support/json-schema'
import { internalRoute, reading, ref, type Resource, withBackend } from '../route'
import { answerStats, ownStats } from './stats'

export const COUNTS = Object.fromEntries(COUNT_NAMES.map((name) => [name, count]))
const FLOW = Object.fromEntries(FLOW_NAMES.map((name) => [name, count]))

export const STATS: Resource = {
  routes: [
    {
      method: 'GET',
      path: '/stats',
      role: 'monitor',
      takesSomeTypes: true,
      operation: reading('getStats', 'Counts, throughput, and how late recent dispatches were', ref('Stats'), [503]),
      answer: withBackend(answerStats),
    },
    internalRoute('stats', ownStats),
  ],
  schemas: {
    Stats: objectOf({
      counts: objectOf(COUNTS),
      types: listOf(objectOf({ type: text, ...COUNTS, recent: described('In the last minute.', objectOf(FLOW)) })),
      lateness: objectOf({
        window_ms: count,
        dispatched: count,
        p50_ms: orNull(count),
        p99_ms: orNull(count),
        max_ms: orNull(count),
      }),
      throughput: objectOf({ step_ms: count, steps: listOf(objectOf({ from: time, ...FLOW })) }),
    }),
  },
}
