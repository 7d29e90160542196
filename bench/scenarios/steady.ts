import { count } from '../harness/progress'
import { SYSTEMS } from '../systems'
import { loadJobs, runJobs } from './stages'

export default {
  jobs: 30_000,
  hasPeers: true,
  title: (jobs) => `${count(jobs)} jobs of 1 KB, one due each millisecond`,
  async run(rig, options, results) {
    const { jobs } = options
    const system = await SYSTEMS[options.system](rig, options)
    const { dueAt } = await loadJobs(system, options, jobs)
    const { cpu, lateness } = await runJobs(system, jobs, dueAt)
    results.lateness(lateness)
    results.cpu('steady', cpu)
    await system.close()
  },
}
