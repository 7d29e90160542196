import { setTimeout as sleep } from 'node:timers/promises'
import { count } from '../harness/progress'
import { cpuMicros } from '../harness/usage'
import { fullPayload, load, rateOf } from '../harness/work'
import { Duewheel } from '../systems/duewheel'

const IDLE_MS = 5000
const dayIn = (days) => new Date(Date.now() + days * 86_400_000).toISOString().slice(0, 10)

async function measureIdle(system, what, results) {
  const { observer, names, pids } = system
  await observer.settled(names.state, 0)
  const [cpuBefore, sizeBefore] = [cpuMicros(pids['the server']), await observer.size(names.state)]
  await sleep(IDLE_MS)
  results.figure(`${what}: server's CPU, ms a second`, (cpuMicros(pids['the server']) - cpuBefore) / IDLE_MS)
  results.figure(`${what}: changelog records`, (await observer.size(names.state)) - sizeBefore)
}

export default {
  jobs: 1_000_000,
  title: (jobs) => `${count(jobs)} due jobs of 1 KB wait for a closed calendar, which an edit then opens`,
  async run(rig, options, results) {
    const { jobs } = options
    const system = await Duewheel.open(rig, options)
    const { operations } = system.client
    await operations.setCalendar('office', { except: [`${dayIn(-1)}..${dayIn(2)}`] })
    await measureIdle(system, 'with no jobs', results)
    await load(
      system,
      jobs,
      (index) => fullPayload(index, 0),
      (payloads) => system.add(payloads, () => ({ calendar: 'office' })),
    )
    await measureIdle(system, 'while they wait', results)

    const openedAt = Date.now()
    await operations.setCalendar('office', {})
    results.figure('dispatched after the edit, jobs/s', rateOf(jobs, openedAt, await system.dispatched(jobs)))
    await system.checkOnce('run.queued', jobs)
    await system.close()
  },
}
