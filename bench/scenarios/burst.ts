import { count } from '../harness/progress'
import { SYSTEMS } from '../systems'
import { loadJobs, runJobs } from './stages'

async function run(rig, options, results) {
  const system = await SYSTEMS[options.system](rig, options)
  const loaded = await loadJobs(system, options)
  results.figure('scheduling, jobs/s', loaded.rate)
  results.costs('scheduling', loaded.costs)
  const { rate, costs, lateness } = await runJobs(system, options.jobs, loaded.dueAt)
  results.figure('end to end, jobs/s', rate)
  results.costs('end to end', costs)
  results.lateness(lateness)
  await system.close()
}

export default {
  jobs: 300_000,
  hasPeers: true,
  // A slot runs one real handler a second, so this is above any system's rate.
  slotsForRealHandlers: () => 50_000,
  title: (jobs) => `${count(jobs)} jobs of 1 KB, due at one instant`,
  run,
}
