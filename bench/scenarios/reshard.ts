import { latenessDuring } from '../harness/bystanders'
import { count } from '../harness/progress'
import { until } from '../harness/rig'
import { peakMemoryMib } from '../harness/usage'
import { fullPayload, load } from '../harness/work'
import { Duewheel } from '../systems/duewheel'

const PHASE_MAX_MS = 3_600_000

export default {
  jobs: 1_000_000,
  title: (jobs) => `${count(jobs)} stored jobs of 1 KB, whose shards are doubled while other jobs come due`,
  async run(rig, options, results) {
    const { jobs } = options
    const system = await Duewheel.open(rig, options)
    const [server] = system.servers
    await load(system, jobs, fullPayload, (payloads) => system.add(payloads, () => ({ delay: '1d' })))
    const call = async (init) => (await fetch(`${server.url}/reshard`, init)).json()
    const lateness = await latenessDuring(system, async () => {
      const answer = await call({ method: 'POST', body: JSON.stringify({ partitions: 2 * system.shards }) })
      if (answer.phase !== 'copying') throw new Error(`the reshard did not begin: ${answer.detail}`)
      for (const phase of ['copying', 'cutting_over', 'pruning']) {
        const startedAt = Date.now()
        await until(`${phase} has ended`, async () => (await call()).phase !== phase, 100, PHASE_MAX_MS)
        results.figure(`${phase}, ms`, Date.now() - startedAt)
      }
    })
    results.percentiles('lateness of other jobs', lateness)
    results.figure('peak memory of the server, MiB', peakMemoryMib(server))
    const { counts } = (await system.client.operations.types()).find(({ type }) => type === system.type)
    if (counts.pending !== jobs) throw new Error(`${counts.pending} of ${jobs} jobs are left`)
    await system.close()
  },
}
