import { progress } from '../harness/progress'
import { Duewheel } from '../systems/duewheel'
import { loadJobs, runJobs } from './stages'

/**
 * A broker in production has long since been compiled. The JVM compiles what it runs most, so the jobs come at the
 * rate of the scenario that follows.
 */
export default async function warmUp(rig, { warmUp: seconds, loadRate }, jobsPerSecond = 4000) {
  const jobs = seconds * jobsPerSecond
  progress('warming the broker up')
  const system = await Duewheel.open(rig, { concurrency: 1000 })
  const { dueAt } = await loadJobs(system, { jobs, loadRate: Math.min(loadRate, 4000) }, seconds * 1000)
  await runJobs(system, jobs, dueAt)
  await system.close()
}
