import { count } from '../harness/progress'
import { cpuMicros } from '../harness/usage'
import { fullPayload, rateOf } from '../harness/work'
import { Duewheel } from '../systems/duewheel'

const CALLS_UNDER_WAY = 2000

export default {
  jobs: 100_000,
  title: (edits) => `${count(edits)} edits of one job of 1 KB, as updates and as debounces`,
  async run(rig, options, results) {
    const system = await Duewheel.open(rig, options)
    const { client, type } = system
    const edits = {
      update: (payload) => client.update('update', { payload, delay: '1h' }),
      debounce: (payload) => client.debounce({ jobId: 'debounce', type, payload, delay: '1h', maxWait: '1d' }),
    }
    await client.schedule({ jobId: 'update', type, delay: '1h' })
    // The first pass only warms the server.
    for (const isMeasured of [false, true]) {
      for (const [name, edit] of Object.entries(edits)) {
        const [startedAt, cpuBefore] = [Date.now(), cpuMicros(system.pids['the server'])]
        let next = 0
        const caller = async () => {
          while (next < options.jobs - 1) await edit(fullPayload(next++))
        }
        await Promise.all(Array.from({ length: CALLS_UNDER_WAY }, caller))
        await edit('last')
        if ((await client.get(name)).payload !== 'last') throw new Error(`the last ${name} was lost`)
        if (!isMeasured) continue
        results.figure(`${name}, edits/s`, rateOf(options.jobs, startedAt, Date.now()))
        results.figure(`${name}, server's µs`, (cpuMicros(system.pids['the server']) - cpuBefore) / options.jobs)
      }
    }
    await system.close()
  },
}
