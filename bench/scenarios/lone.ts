import { setTimeout as sleep } from 'node:timers/promises'
import { count } from '../harness/progress'
import { Tally } from '../harness/tally'
import { fullPayload } from '../harness/work'
import { SYSTEMS } from '../systems'

const PAUSE_MS = 100
/** They create the type's topic and bring the worker into its group, and are not measured. */
const FIRST_JOBS = 20

export default {
  jobs: 100,
  hasPeers: true,
  warmUpRate: 1000,
  title: (jobs) =>
    `${count(jobs)} jobs of 1 KB, each due now and alone: from the call that schedules it to its handler`,
  async run(rig, options, results) {
    const system = await SYSTEMS[options.system](rig, options)
    const tally = new Tally(FIRST_JOBS + options.jobs)
    await system.add([fullPayload(0, Date.now())])
    await system.startWorkers(tally)
    for (let index = 1; index < FIRST_JOBS + options.jobs; index++) {
      await tally.reach(index)
      await sleep(PAUSE_MS + Math.random() * 20)
      await system.add([fullPayload(index, Date.now())])
    }
    await tally.reach()
    results.percentiles('until the handler starts', tally.check('handled').slice(FIRST_JOBS))
    await system.close()
  },
}
