import { setTimeout as sleep } from 'node:timers/promises'
import { count } from '../harness/progress'
import { Tally } from '../harness/tally'
import { memoryMib } from '../harness/usage'
import { fullPayload, load } from '../harness/work'
import { Duewheel } from '../systems/duewheel'

const PARTS = 4
const SAMPLE_MS = 200
const HANDLER_MS = 1000
/** How much of the backlog the slow worker is watched for. A quick one then finishes it. */
const SLOW_SHARE = 0.2

/** The most memory that each process has while the action lasts. */
async function watch(processes, action, label, results) {
  const peaks = {}
  const sample = () => {
    for (const [name, child] of Object.entries(processes)) peaks[name] = Math.max(peaks[name] ?? 0, memoryMib(child))
  }
  const timer = setInterval(sample, SAMPLE_MS)
  await action()
  await sleep(SAMPLE_MS)
  clearInterval(timer)
  for (const [name, mib] of Object.entries(peaks)) results.figure(`${label}: ${name}, MiB`, mib)
}

export default {
  jobs: 2_000_000,
  title: (jobs) => `Memory, as a backlog of 1 KB jobs grows to ${count(jobs)} and then meets a slow worker`,
  async run(rig, options, results) {
    const share = Math.ceil(options.jobs / PARTS)
    const jobs = share * PARTS
    const system = await Duewheel.open(rig, options)
    const [server] = system.servers
    for (let part = 0; part < PARTS; part++) {
      const grow = () => load(system, share, (index) => fullPayload(part * share + index, Date.now()))
      await watch({ server }, grow, `backlog of ${count((part + 1) * share)}`, results)
    }

    const tally = new Tally(jobs)
    await system.startWorkers(tally, { handlerMs: HANDLER_MS })
    const [worker] = system.workers
    for (let part = 1; part <= PARTS; part++) {
      const handled = Math.floor((part * jobs * SLOW_SHARE) / PARTS)
      await watch({ server, worker }, () => tally.reach(handled), `${count(handled)} handled slowly`, results)
    }

    await rig.stop(worker)
    await system.startWorkers(tally)
    await tally.reach()
    await system.completed()
    tally.check('handled')
    await system.checkSucceeded(jobs)
    await system.close()
  },
}
