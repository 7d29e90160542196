import { count } from '../harness/progress'
import { SYSTEMS } from '../systems'
import { dispatchJobs, loadJobs, runJobs } from './stages'

async function endToEnd(rig, options, results) {
  const system = await SYSTEMS[options.system](rig, options)
  const loaded = await loadJobs(system, options)
  results.figure('scheduling, jobs/s', loaded.rate)
  results.cpu('scheduling', loaded.cpu)
  const { rate, cpu, lateness } = await runJobs(system, options.jobs, loaded.dueAt)
  results.figure('end to end, jobs/s', rate)
  results.cpu('end to end', cpu)
  results.lateness(lateness)
  await system.close()
}

async function dispatchOnly(rig, options, results) {
  const system = await SYSTEMS[options.system](rig, options)
  const { dueAt } = await loadJobs(system, options)
  const { rate, cpu } = await dispatchJobs(system, options.jobs, dueAt)
  results.figure('dispatch, jobs/s', rate)
  results.cpu('dispatch', cpu)
  await system.close()
}

export default {
  jobs: 300_000,
  hasPeers: true,
  title: (jobs) => `${count(jobs)} jobs of 1 KB, due at one instant`,
  async run(rig, options, results) {
    if (options.system.startsWith('duewheel')) await dispatchOnly(rig, options, results)
    await endToEnd(rig, options, results)
  },
}
