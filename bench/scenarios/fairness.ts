import { count } from '../harness/progress'
import { until } from '../harness/rig'
import { Tally } from '../harness/tally'
import { approach, dueTimeFor, fullPayload, load } from '../harness/work'
import { Duewheel } from '../systems/duewheel'

const OTHER_KEYS = 1000
const HIGH_JOBS = 20
const HIGH_INTERVAL_MS = 200
const [SLOTS, HANDLER_MS] = [100, 20]

/** One key's backlog is of low priority too, so it serves both measurements. The other keys have the same priority. */
export default {
  jobs: 1_000_000,
  title: (jobs) =>
    `${count(jobs)} low jobs of one key due at once, for ${SLOTS} slots whose handlers take ${HANDLER_MS} ms`,
  async run(rig, options, results) {
    const { jobs } = options
    const system = await Duewheel.open(rig, { ...options, concurrency: SLOTS, settings: { paced: true } })
    const dueAt = dueTimeFor(options)
    const add = (total, firstIndex, dueOf, fieldsOf) =>
      load(
        system,
        total,
        (offset) => fullPayload(firstIndex + offset, dueOf(offset)),
        (payloads) => system.add(payloads, ({ index, due }) => ({ runAt: due, ...fieldsOf(index) })),
      )
    await add(
      jobs,
      OTHER_KEYS + HIGH_JOBS,
      () => dueAt,
      () => ({ key: 'flood', priority: 'low' }),
    )
    await add(
      OTHER_KEYS,
      0,
      () => dueAt + 500,
      (index) => ({ key: `other-${index}`, priority: 'low' }),
    )
    await add(
      HIGH_JOBS,
      OTHER_KEYS,
      (offset) => dueAt + offset * HIGH_INTERVAL_MS,
      () => ({ key: 'flood', priority: 'high' }),
    )

    const tally = new Tally(jobs + OTHER_KEYS + HIGH_JOBS)
    await system.startWorkers(tally, { handlerMs: HANDLER_MS })
    await approach(dueAt)
    const watched = tally.lateness.subarray(0, OTHER_KEYS + HIGH_JOBS)
    await until('the other jobs have run', async () => !watched.some(Number.isNaN))
    results.percentiles(`lateness of ${count(OTHER_KEYS)} other keys`, watched.slice(0, OTHER_KEYS))
    results.percentiles("lateness of the same key's high jobs", watched.slice(OTHER_KEYS))
    results.figure('jobs of the backlog run by then', tally.count - watched.length)
    await system.close()
  },
}
