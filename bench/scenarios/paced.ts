import { count } from '../harness/progress'
import { Duewheel } from '../systems/duewheel'
import { loadJobs, runJobs } from './stages'

const KEYS = 1000
const [SLOTS, HANDLER_MS] = [50, 10]

async function burst(rig, options, handlerMs) {
  const system = await Duewheel.open(rig, options)
  const { dueAt } = await loadJobs(system, { ...options, keyCount: KEYS })
  const ran = await runJobs(system, options.jobs, dueAt, { handlerMs })
  await system.close()
  return ran
}

export default {
  jobs: 200_000,
  title: (jobs) => `${count(jobs)} jobs of 1 KB over ${count(KEYS)} keys, due at one instant`,
  async run(rig, options, results) {
    for (const [label, settings] of Object.entries({ unpaced: undefined, paced: { paced: true } })) {
      const empty = await burst(rig, { ...options, settings })
      results.figure(`${label}, empty handlers, jobs/s`, empty.rate)
      results.costs(`${label}, empty handlers`, empty.costs)
      const jobs = Math.ceil(options.jobs / 4)
      const { rate } = await burst(rig, { ...options, settings, jobs, concurrency: SLOTS }, HANDLER_MS)
      results.figure(
        `${label}, share of ${SLOTS} slots in handlers of ${HANDLER_MS} ms`,
        (rate * HANDLER_MS) / 1000 / SLOTS,
      )
    }
  },
}
