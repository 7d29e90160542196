import { count } from '../harness/progress'
import { SYSTEMS } from '../systems'
import { loadJobs, runJobs } from './stages'

export default {
  jobs: 30_000,
  hasPeers: true,
  warmUpRate: 1000,
  title: (jobs) => `${count(jobs)} jobs of 1 KB, one due each millisecond`,
  async run(rig, options, results) {
    const { jobs } = options
    const system = await SYSTEMS[options.system](rig, options)
    const { dueAt } = await loadJobs(system, options, jobs)
    const { costs, lateness } = await runJobs(system, jobs, dueAt)
    results.lateness(lateness)
    results.costs('steady', costs)
    await system.close()
  },
}
