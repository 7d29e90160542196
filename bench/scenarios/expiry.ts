import { count } from '../harness/progress'
import { until } from '../harness/rig'
import { Tally } from '../harness/tally'
import { meterCosts } from '../harness/usage'
import { approach } from '../harness/work'
import { SYSTEMS } from '../systems'
import { loadJobs } from './stages'

const JOBS_PER_SECOND = 4000

/**
 * Each job leaves work for later: its expiry, and an audit when its execution may have aged out. Here both retentions
 * last a third of the run. So the first third has none of that work, and the last has as much as it ever will.
 */
export default {
  jobs: 240_000,
  hasVariants: true,
  title: (jobs) => `${count(jobs)} jobs of 1 KB, ${count(JOBS_PER_SECOND)} a second, with short retentions`,
  async run(rig, options, results) {
    const { jobs } = options
    const third = Math.floor(jobs / 3)
    const retentionMs = Math.max(Math.ceil((third / JOBS_PER_SECOND) * 1000), 5000)
    const system = await SYSTEMS[options.system](rig, { ...options, retention: `${retentionMs}ms` })
    await system.createRunTopic(retentionMs)
    const { dueAt } = await loadJobs(system, options, (jobs / JOBS_PER_SECOND) * 1000)
    const tally = new Tally(jobs)
    await system.startWorkers(tally)
    await approach(dueAt)
    for (const [index, stage] of ['before any expiry', null, 'in the steady state'].entries()) {
      const meter = meterCosts(system.pids)
      await tally.reach((index + 1) * third)
      if (stage) results.costs(stage, meter(third))
    }
    await tally.reach()
    results.lateness(tally.check('handled'))
    const storedCount = async () => (await (await fetch(`${system.servers[0].url}/stats`)).json()).counts.jobs
    results.figure('jobs stored at the end of the load', await storedCount())
    await until('every job has expired', async () => (await storedCount()) === 0, 200)
    await system.checkSucceeded(jobs)
    await system.close()
  },
}
