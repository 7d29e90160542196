import { count, progressOf } from '../harness/progress'
import { fullPayload, load, rateOf } from '../harness/work'
import { Duewheel } from '../systems/duewheel'

export default {
  jobs: 200_000,
  title: (jobs) => `${count(jobs)} failed runs of 1 KB, redriven by one call, with the server killed on the way`,
  async run(rig, options, results) {
    const { jobs } = options
    const system = await Duewheel.open(rig, options)
    const { operations } = system.client
    const worker = await system.startOwnWorker(() => Promise.reject(new Error('no')), options.concurrency)
    await load(
      system,
      jobs,
      (index) => fullPayload(index),
      (payloads) => system.add(payloads, () => ({ maxAttempts: 1 })),
    )
    await system.observer.settled(system.names.dead, jobs)
    await worker.stop()

    let startedAt = Date.now()
    await operations.redrive({}, { dryRun: true })
    results.figure('dry run, ms', Date.now() - startedAt)
    let restarted
    const onProgress = ({ retried }) => {
      progressOf('retried', retried, jobs)
      if (restarted || retried < jobs / 3) return
      results.figure('killed after, runs', retried)
      const [server] = system.servers
      restarted = system.stopServer(server, 'SIGKILL').then(() => system.startServer(server))
    }
    startedAt = Date.now()
    await operations.redrive({}, { onProgress })
    results.figure('redrive, runs/s', rateOf(jobs, startedAt, Date.now()))
    await restarted
    await system.checkOnce('run.reopened', jobs)
    await system.close()
  },
}
