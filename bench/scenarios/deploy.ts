import { count } from '../harness/progress'
import { load } from '../harness/work'
import { Duewheel } from '../systems/duewheel'

/** Enough to reach every shard. */
const PROBES = 200

export default {
  jobs: 2_000_000,
  title: (jobs) => `${count(jobs)} small recurring jobs, upserted again unchanged`,
  async run(rig, options, results) {
    const { jobs } = options
    const system = await Duewheel.open(rig, options)
    const definitionOf = ({ index }) => ({ jobId: `sync-${index}`, every: '30d', overlap: 'skip' })
    const payloadOf = (index) => ({ index })
    const add = (payloads) => system.add(payloads, definitionOf)
    results.figure('first upsert, jobs/s', (await load(system, jobs, payloadOf, add)).rate)

    const starts = await system.observer.ends(system.names.state)
    // An unchanged upsert has no event, but a read waits for all commands before it.
    const stored = async () => {
      for (let index = 0; index < PROBES; index++) await system.client.get(`sync-${index}`)
      return Date.now()
    }
    results.figure('second upsert, jobs/s', (await load({ stored }, jobs, payloadOf, add)).rate)
    let written = 0
    const read = ({ key }) => /^[a-z]/.test(key)
    await system.observer.scan(system.names.state, (isOfAJob) => (written += isOfAJob), { starts, read })
    if (written > 0) throw new Error(`${written} rows of jobs were written`)
    await system.close()
  },
}
