import { Tally } from '../harness/tally'
import { meterCosts } from '../harness/usage'
import { approach, dueTimeFor, fullPayload, load, rateOf } from '../harness/work'

// The parts that scenarios are made of.

/** Loads 1 KB jobs that come due evenly over `overMs`. With `keyCount`, they have that many keys. */
export async function loadJobs(system, options, overMs = 0) {
  const { jobs, keyCount } = options
  const dueAt = dueTimeFor(options)
  const meter = meterCosts({ 'the client': process.pid, ...system.pids })
  const { rate } = await load(system, jobs, (index) => {
    const payload = fullPayload(index, dueAt + Math.floor((index * overMs) / jobs))
    return keyCount ? { ...payload, key: `key-${index % keyCount}` } : payload
  })
  return { dueAt, rate, costs: meter(jobs) }
}

/** Times loaded jobs from their due time until every result is recorded. Fails unless each ran once, and none early. */
export async function runJobs(system, jobs, dueAt, workerOptions) {
  const tally = new Tally(jobs)
  await system.startWorkers(tally, workerOptions)
  await approach(dueAt)
  const meter = meterCosts(system.pids)
  await tally.reach()
  const rate = rateOf(jobs, dueAt, await system.completed())
  const costs = meter(jobs)
  await system.checkSucceeded?.(jobs)
  return { rate, costs, lateness: tally.check('handled') }
}

/** As `runJobs`, with no worker, and until every execution is committed. Only duewheel has such a stage. */
export async function dispatchJobs(system, jobs, dueAt, aftermath) {
  await approach(dueAt)
  const meter = meterCosts(system.pids)
  const rate = rateOf(jobs, dueAt, await system.dispatched(jobs))
  const costs = meter(jobs)
  // Checking would take CPU from whatever is still being timed.
  await aftermath
  return { rate, costs, lateness: await system.checkDispatched(jobs) }
}
