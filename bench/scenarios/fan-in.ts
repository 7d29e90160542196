import { count } from '../harness/progress'
import { Tally } from '../harness/tally'
import { peakMemoryMib } from '../harness/usage'
import { approach, dueTimeFor, fullPayload, load, rateOf } from '../harness/work'
import { Duewheel } from '../systems/duewheel'

/** Until the last job has succeeded, which is the parent if there is one. */
async function measure(rig, options, results, hasParent) {
  const { jobs } = options
  const system = await Duewheel.open(rig, options)
  const dueAt = dueTimeFor(options)
  const parent = hasParent ? 'parent' : undefined
  const tally = new Tally(jobs + Number(hasParent))
  if (hasParent) await system.add([fullPayload(jobs, dueAt)], () => ({ jobId: parent, children: jobs }))
  await load(
    system,
    jobs,
    (index) => fullPayload(index, dueAt),
    (payloads) => system.add(payloads, () => ({ runAt: dueAt, parent })),
  )
  await system.startWorkers(tally)
  await approach(dueAt)
  await tally.reach()

  const name = hasParent ? 'children of one parent' : 'plain'
  results.figure(`${name}, jobs/s`, rateOf(jobs, dueAt, await system.completed()))
  results.figure(`${name}, server's peak memory, MiB`, peakMemoryMib(system.servers[0]))
  const lateness = tally.check('handled')
  if (hasParent && lateness.some((lateMs) => lateMs > lateness[jobs])) throw new Error('the parent ran before a child')
  await system.close()
}

export default {
  jobs: 1_000_000,
  title: (jobs) => `${count(jobs)} jobs of 1 KB due at one instant, plain and as children of one parent`,
  async run(rig, options, results) {
    await measure(rig, options, results, false)
    await measure(rig, options, results, true)
  },
}
