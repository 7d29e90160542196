import { setTimeout as sleep } from 'node:timers/promises'
import { count } from '../harness/progress'
import { Tally } from '../harness/tally'
import { approach, dueTimeFor, fullPayload, load, rateOf } from '../harness/work'
import { Duewheel } from '../systems/duewheel'

const [CALLS, CALL_MS, SIZE] = [2, 20, 100]

async function measure(rig, options, jobs, isBatched) {
  const system = await Duewheel.open(rig, options)
  const dueAt = dueTimeFor({ ...options, jobs })
  await load(system, jobs, (index) => fullPayload(index, dueAt))
  const tally = new Tally(jobs)
  const handle = async (given) => {
    await sleep(CALL_MS)
    for (const { payload } of [given].flat()) tally.add(payload.index, Date.now() - payload.due)
  }
  await system.startOwnWorker(isBatched ? { batch: { size: SIZE }, handle } : handle, CALLS)
  await approach(dueAt)
  await tally.reach()
  const rate = rateOf(jobs, dueAt, Date.now())
  tally.check('handled')
  await system.close()
  return rate
}

export default {
  jobs: 100_000,
  title: (jobs) => `${count(jobs)} jobs of 1 KB, for ${CALLS} calls at once that take ${CALL_MS} ms each`,
  async run(rig, options, results) {
    results.figure('single calls, jobs/s', await measure(rig, options, Math.ceil(options.jobs / SIZE), false))
    results.figure(`batches of ${SIZE}, jobs/s`, await measure(rig, options, options.jobs, true))
  },
}
