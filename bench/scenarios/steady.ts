import { count } from '../harness/progress'
import { SYSTEMS } from '../systems'
import { loadJobs, runJobs } from './stages'

export default {
  jobs: 60_000,
  hasPeers: true,
  isSteady: true,
  // Twice as many as are busy, so that a system that has fallen behind can catch up.
  slotsForRealHandlers: ({ rate }) => 2 * rate,
  title: (jobs, { rate }) => `${count(jobs)} jobs of 1 KB, ${count(rate)} due each second`,
  async run(rig, options, results) {
    const { jobs, rate } = options
    const system = await SYSTEMS[options.system](rig, options)
    const { dueAt } = await loadJobs(system, options, (jobs / rate) * 1000)
    const { costs, lateness } = await runJobs(system, jobs, dueAt)
    results.lateness(lateness)
    results.costs('steady', costs)
    await system.close()
  },
}
