import { latenessDuring } from '../harness/bystanders'
import { count } from '../harness/progress'
import { until } from '../harness/rig'
import { fullPayload, load } from '../harness/work'
import { Duewheel } from '../systems/duewheel'

/** The first tenth wait for the job that fails, and each of those has nine more waiting for it. */
const awaitedBy = (index, jobs) => (index < jobs / 10 ? 'root' : `step-${index % Math.ceil(jobs / 10)}`)

export default {
  jobs: 100_000,
  title: (jobs) => `A job fails, with ${count(jobs)} jobs of 1 KB downstream`,
  async run(rig, options, results) {
    const { jobs } = options
    const system = await Duewheel.open(rig, options)
    const { client, observer, names } = system
    await client.schedule({ jobId: 'root', type: 'failing', maxAttempts: 1, delay: '1d' })
    const fieldsOf = ({ index }) => ({ jobId: `step-${index}`, after: [awaitedBy(index, jobs)] })
    await load(system, jobs, fullPayload, (payloads) => system.add(payloads, fieldsOf))
    await system.startOwnWorker(() => Promise.reject(new Error('no')), 1, 'failing')
    await observer.settled(names.inbox, 0)

    const cancelledCount = async () =>
      (await client.operations.types()).find(({ type }) => type === system.type).counts.cancelled
    const lateness = await latenessDuring(system, async () => {
      const startedAt = Date.now()
      await client.trigger('root')
      await until('all are cancelled', async () => (await cancelledCount()) === jobs, 100)
      results.figure('all cancelled after, ms', Date.now() - startedAt)
    })
    results.percentiles('lateness of other jobs', lateness)
    await system.close()
  },
}
