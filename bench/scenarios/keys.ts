import { count } from '../harness/progress'
import { peakMemoryMib } from '../harness/usage'
import { Duewheel } from '../systems/duewheel'
import { loadJobs, runJobs } from './stages'

export default {
  jobs: 1_000_000,
  title: (jobs) => `${count(jobs)} keys with one job each, due at one instant, against a tenth as many`,
  async run(rig, options, results) {
    for (const jobs of [options.jobs / 10, options.jobs]) {
      const system = await Duewheel.open(rig, { ...options, settings: { paced: true } })
      const loaded = await loadJobs(system, { ...options, jobs, keyCount: jobs })
      const { rate, costs } = await runJobs(system, jobs, loaded.dueAt)
      const label = `${count(jobs)} keys`
      results.costs(`${label}, scheduling`, loaded.costs)
      results.figure(`${label}, end to end, jobs/s`, rate)
      results.costs(`${label}, end to end`, costs)
      results.figure(`${label}: peak memory of the server, MiB`, peakMemoryMib(system.servers[0]))
      await system.close()
    }
  },
}
