import { count } from '../harness/progress'
import { fullPayload, load, rateOf } from '../harness/work'
import { latenessDuring } from '../harness/bystanders'
import { Duewheel } from '../systems/duewheel'

export default {
  jobs: 500_000,
  title: (jobs) => `${count(jobs)} stored jobs of 1 KB, paused, cancelled and deleted while other jobs come due`,
  async run(rig, options, results) {
    const { jobs } = options
    const system = await Duewheel.open(rig, options)
    const fieldsOf = ({ index }) => ({ jobId: `bulk-${index}`, delay: '1d' })
    await load(system, jobs, fullPayload, (payloads) => system.add(payloads, fieldsOf))
    const lateness = await latenessDuring(system, async () => {
      for (const op of ['pause', 'cancel', 'delete']) {
        const startedAt = Date.now()
        const { changed } = await system.client.operations.bulk(op, { prefix: 'bulk-' })
        if (changed !== jobs) throw new Error(`${op} changed ${changed} of ${jobs} jobs`)
        results.figure(`${op}, jobs/s`, rateOf(jobs, startedAt, Date.now()))
      }
    })
    results.percentiles('lateness of other jobs', lateness)
    await system.close()
  },
}
