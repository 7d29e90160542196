import { rmSync } from 'node:fs'
import { count } from '../harness/progress'
import { flushDisks } from '../harness/rig'
import { rateOf } from '../harness/work'
import { Duewheel } from '../systems/duewheel'
import { dispatchJobs, loadJobs } from './stages'

export default {
  jobs: 1_000_000,
  title: (jobs) => `${count(jobs)} jobs of 1 KB, rebuilt from the changelog after their disk is lost`,
  async run(rig, options, results) {
    const { jobs } = options
    const system = await Duewheel.open(rig, options)
    // Due late enough for the rebuild too.
    const { dueAt, rate } = await loadJobs(system, { jobs, loadRate: options.loadRate / 1.5 })
    results.figure('scheduling, jobs/s', rate)

    const [server] = system.servers
    await system.stopServer(server)
    rmSync(server.dataDir, { recursive: true })
    flushDisks()
    const startedAt = Date.now()
    await system.startServer(server)
    const rebuildRate = rateOf(jobs, startedAt, Date.now())
    results.figure('rebuild, from the start of the process, jobs/s', rebuildRate)
    results.figure('times the scheduling rate', rebuildRate / rate)
    await dispatchJobs(system, jobs, dueAt)
    await system.close()
  },
}
