import { progress } from '../harness/progress'
import { Duewheel } from '../systems/duewheel'
import { loadJobs, runJobs } from './stages'

const SPREAD_JOBS_PER_SECOND = 4000

/** A broker in production has long since been compiled. Jobs that are spread out make it serve many requests. */
export default async function warmUp(rig, jobs) {
  progress('warming the broker up')
  const system = await Duewheel.open(rig, { concurrency: 1000 })
  const { dueAt } = await loadJobs(system, { jobs, loadRate: 10_000 }, (jobs / SPREAD_JOBS_PER_SECOND) * 1000)
  await runJobs(system, jobs, dueAt)
  await system.close()
}
