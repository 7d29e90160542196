import { setTimeout as sleep } from 'node:timers/promises'
import { Tally } from '../harness/tally'
import { cpuMicros } from '../harness/usage'
import { fullPayload, load } from '../harness/work'
import { DuewheelGo } from '../systems/duewheel-go'

const WORKERS = 200
const HANDLER_MS = 1000
/** Longer than a claim waits, so that each is renewed. */
const IDLE_MS = 25_000

async function idleShare({ servers: [{ pid }] }) {
  const before = cpuMicros(pid)
  await sleep(IDLE_MS)
  return (100 * (cpuMicros(pid) - before)) / (IDLE_MS * 1000)
}

export default {
  jobs: 4000,
  title: (jobs) => `${WORKERS} workers over HTTP with one slot each, and ${jobs} jobs of a second`,
  async run(rig, options, results) {
    const system = await DuewheelGo.open(rig, { ...options, concurrency: 1 })
    const tally = new Tally(options.jobs + 1)
    await system.add([fullPayload(options.jobs, Date.now())])
    await sleep(IDLE_MS / 5)
    results.figure('idle server with no workers, % of a core', await idleShare(system))
    await system.startWorkers(tally, { handlerMs: HANDLER_MS, workerCount: WORKERS })
    await tally.reach(1)
    results.figure('idle server with the workers, % of a core', await idleShare(system))

    const due = Date.now()
    await load(
      { stored: Date.now },
      options.jobs,
      (index) => fullPayload(index, due),
      (payloads) => system.add(payloads),
    )
    await tally.reach()
    const starts = tally.check('handled').slice(0, -1).sort()
    results.figure(
      'slots that are busy, %',
      (100 * options.jobs * HANDLER_MS) / WORKERS / (starts.at(-1) - starts[0] + HANDLER_MS),
    )
    await system.close()
  },
}
