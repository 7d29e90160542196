import { count } from '../harness/progress'
import { SYSTEMS } from '../systems'
import { loadJobs, runJobs } from './stages'

const KEYS = 1000
const ONE_KEY_JOBS_MAX = 500

export default {
  jobs: 50_000,
  hasPeers: true,
  /** The systems that keep an order, under the names that `--systems` knows them by. */
  systems: { duewheel: 'duewheel-ordered', 'pg-boss': 'pg-boss-ordered' },
  title: (jobs) => `${count(jobs)} jobs of 1 KB over ${count(KEYS)} ordered keys, due at one instant`,
  async run(rig, options, results) {
    const measure = async (label, jobs, keyCount) => {
      const system = await SYSTEMS[options.system](rig, options)
      const { dueAt } = await loadJobs(system, { ...options, jobs, keyCount })
      const { rate, costs } = await runJobs(system, jobs, dueAt)
      results.figure(`${label}, jobs/s`, rate)
      results.costs(label, costs)
      await system.close()
    }
    await measure(`${count(KEYS)} keys`, options.jobs, KEYS)
    // pg-boss would wait for a poll between any two jobs.
    if (options.system === 'duewheel-ordered') {
      await measure('one key', Math.min(Math.ceil(options.jobs / 100), ONE_KEY_JOBS_MAX), 1)
    }
  },
}
