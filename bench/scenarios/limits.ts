import { setTimeout as sleep } from 'node:timers/promises'
import { count } from '../harness/progress'
import { until } from '../harness/rig'
import { fullPayload, load } from '../harness/work'
import { Duewheel } from '../systems/duewheel'

const WORKERS = 3
const HANDLER_MS = 100
const [RATE, CONCURRENCY] = [100, 20]
const WATCH_MS = 5000
const SETTLE_MS = 2000

/** The most starts that fall within any one second. */
function busiestSecond(starts) {
  let first = 0
  return starts.reduce((most, { at }, index) => {
    while (at - starts[first].at >= 1000) first++
    return Math.max(most, index + 1 - first)
  }, 0)
}

export default {
  jobs: 300_000,
  title: (jobs) =>
    `Limits on a backlog of ${count(jobs)}, with ${WORKERS} workers whose handlers take ${HANDLER_MS} ms`,
  async run(rig, options, results) {
    const system = await Duewheel.open(rig, options)
    const starts = []
    let running = 0
    const handler = async () => {
      starts.push({ at: Date.now(), running: ++running })
      await sleep(HANDLER_MS)
      running--
    }
    const set = async (changes) => {
      const at = Date.now()
      await system.client.operations.setType(system.type, changes)
      return at
    }
    /** Resolves to the starts that were made once the change had had its time. */
    const watch = async (changes) => {
      const from = (await set(changes)) + SETTLE_MS
      await sleep(from + WATCH_MS - Date.now())
      return starts.filter(({ at }) => at >= from && at < from + WATCH_MS)
    }
    await load(system, options.jobs, (index) => fullPayload(index, Date.now()))
    await system.dispatched(options.jobs)
    for (let index = 0; index < WORKERS; index++) await system.startOwnWorker(handler, 100)
    await until('jobs run', async () => starts.length > 0)

    const rated = await watch({ rate: `${RATE}/s` })
    results.figure(`rate ${RATE}/s: starts a second`, rated.length / (WATCH_MS / 1000))
    results.figure(`rate ${RATE}/s: most in any second`, busiestSecond(rated))
    const bounded = await watch({ rate: null, concurrency: CONCURRENCY })
    results.figure(`concurrency ${CONCURRENCY}: most at once`, Math.max(0, ...bounded.map(({ running }) => running)))
    results.figure(
      `concurrency ${CONCURRENCY}: share of the slots in use`,
      (bounded.length * HANDLER_MS) / WATCH_MS / CONCURRENCY,
    )
    await set({ concurrency: null })
    await sleep(SETTLE_MS)
    const pausedAt = await set({ paused: true })
    await sleep(SETTLE_MS + 1000)
    results.figure('pause: until the last start, ms', Math.max(starts.at(-1).at - pausedAt, 0))
    await system.close()
  },
}
