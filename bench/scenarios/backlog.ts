import { setTimeout as sleep } from 'node:timers/promises'
import { count } from '../harness/progress'
import { Tally } from '../harness/tally'
import { peakMemoryMib } from '../harness/usage'
import { SYSTEMS } from '../systems'
import { dispatchJobs, loadJobs } from './stages'

const OTHER_TYPE = 'other'
const OTHER_JOBS = 100
/** The other type's jobs are spread over the time that the backlog would take at this rate, so all fall inside it. */
const RATE_MAX = 150_000

/** Schedules a few jobs of another type, and resolves to how late a consumer saw each. */
async function probe(system, dueAt, overMs) {
  const payloads = Array.from({ length: OTHER_JOBS }, (_, index) => ({
    index,
    due: dueAt + Math.floor(((index + 1) * overMs) / OTHER_JOBS),
  }))
  await system.add(payloads, ({ due }) => ({ type: OTHER_TYPE, runAt: due }))
  await sleep(dueAt - Date.now() - 500)
  const tally = new Tally(OTHER_JOBS)
  await system.observer.follow(
    system.names.run(OTHER_TYPE),
    ({ payload }) => tally.add(payload.index, Date.now() - payload.due),
    {
      isDone: () => tally.count === OTHER_JOBS,
    },
  )
  return tally.check('dispatched')
}

export default {
  jobs: 5_000_000,
  hasVariants: true,
  title: (jobs) => `${count(jobs)} jobs of 1 KB, dispatch only, and ${OTHER_JOBS} of another type among them`,
  async run(rig, options, results) {
    const { jobs, overMs } = options
    const system = await SYSTEMS[options.system](rig, options)
    const loaded = await loadJobs(system, options, overMs)
    results.figure('scheduling, jobs/s', loaded.rate)
    results.costs('scheduling', loaded.costs)
    results.sizes(system.diskUse(), jobs, 'stored')

    const [others, { rate, costs, lateness }] = await Promise.all([
      probe(system, loaded.dueAt, Math.max(overMs, (jobs / RATE_MAX) * 1000)),
      dispatchJobs(system, jobs, loaded.dueAt),
    ])
    results.figure('dispatch, jobs/s', rate)
    results.costs('dispatch', costs)
    results.lateness(lateness, 'lateness at the broker')
    results.percentiles('lateness of the other type, at a consumer', others)
    results.figure('peak memory of the server, MiB', peakMemoryMib(system.servers[0]))
    await system.close()
  },
}
