import { once } from 'node:events'
import { count } from '../harness/progress'
import { SYSTEMS } from '../systems'
import { loadJobs, runJobs } from './stages'

const KEYS = 1000
const [SLOTS, HANDLER_MS] = [20, 10]

async function burst(rig, options, handlerMs) {
  const system = await SYSTEMS[options.system](rig, options)
  const { dueAt } = await loadJobs(system, { ...options, keyCount: KEYS })
  const ran = await runJobs(system, options.jobs, dueAt, { handlerMs })
  // The worker's next message counts every handler.
  const [{ busyMs }] = handlerMs > 0 ? await once(system.workers[0], 'message') : [{}]
  await system.close()
  return { ...ran, busyMs }
}

export default {
  jobs: 200_000,
  hasVariants: true,
  title: (jobs) => `${count(jobs)} jobs of 1 KB over ${count(KEYS)} keys, due at one instant`,
  async run(rig, options, results) {
    for (const [label, settings] of Object.entries({ unpaced: { paced: false }, paced: { paced: true } })) {
      const empty = await burst(rig, { ...options, settings })
      results.figure(`${label}, empty handlers, jobs/s`, empty.rate)
      results.costs(`${label}, empty handlers`, empty.costs)
      const jobs = Math.ceil(options.jobs / 5)
      const { rate, busyMs } = await burst(rig, { ...options, settings, jobs, concurrency: SLOTS }, HANDLER_MS)
      results.figure(
        `${label}, share of ${SLOTS} slots in handlers of ${HANDLER_MS} ms`,
        busyMs / SLOTS / ((jobs / rate) * 1000),
      )
    }
  },
}
