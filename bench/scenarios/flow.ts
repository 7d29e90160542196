import { DAY_MS } from '../../src/model/time/duration'
import { count } from '../harness/progress'
import { Tally } from '../harness/tally'
import { fullPayload, rateOf } from '../harness/work'
import { SYSTEMS } from '../systems'

export default {
  jobs: 100_000,
  hasPeers: true,
  title: (jobs) => `A parent and ${count(jobs)} children of 1 KB, from adding them until the parent has run`,
  async run(rig, options, results) {
    const { jobs } = options
    const system = await SYSTEMS[options.system](rig, options)
    if (!system.addFlow) throw new Error(`${options.system} has no jobs that wait for children`)
    const tally = new Tally(jobs + 1)
    // A worker of duewheel joins its group only once the type has a topic.
    await system.createRunTopic?.(DAY_MS)
    await system.startWorkers(tally)
    const [parent, ...children] = Array.from({ length: jobs + 1 }, (_, index) => fullPayload(index, Date.now()))

    const startedAt = Date.now()
    await system.addFlow(parent, children)
    await tally.reach()
    results.figure('children/s', rateOf(jobs, startedAt, Date.now()))
    tally.check('handled')
    await system.close()
  },
}
