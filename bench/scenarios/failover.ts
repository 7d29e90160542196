import { count } from '../harness/progress'
import { until } from '../harness/rig'
import { Tally } from '../harness/tally'
import { approach, rateOf } from '../harness/work'
import { Duewheel } from '../systems/duewheel'
import { loadJobs } from './stages'

/** A little under the time that the group waits for a silent server. */
const SESSION_MS = 5000

export default {
  jobs: 300_000,
  title: (jobs) => `${count(jobs)} jobs of 1 KB, end to end, with one of two servers killed halfway through dispatch`,
  async run(rig, options, results) {
    const { jobs } = options
    const system = await Duewheel.open(rig, options)
    const victim = await system.startServer()
    await until('both servers own shards', async () => victim.ownedCount > 0)
    // Each server is also the other's standby, which slows the load.
    const { dueAt } = await loadJobs(system, { jobs, loadRate: options.loadRate / 1.5 })
    const tally = new Tally(jobs)
    await system.startWorkers(tally)
    await approach(dueAt)

    await until('half is dispatched', async () => (await system.observer.size(system.runTopic)) >= jobs / 2)
    await system.stopServer(victim, 'SIGKILL')
    const killedAfterMs = Date.now() - dueAt
    results.figure('killed after, ms', killedAfterMs)
    await tally.reach()
    results.figure('end to end, jobs/s', rateOf(jobs, dueAt, await system.completed()))
    const appended = await system.checkDispatched(jobs)
    results.figure(
      'jobs that waited for the takeover',
      appended.filter((lateMs) => lateMs > killedAfterMs + SESSION_MS).length,
    )
    results.percentiles('lateness at the broker', appended)
    results.lateness(tally.check('handled'))
    await system.checkSucceeded(jobs)
    await system.close()
  },
}
