import { count, progress } from '../harness/progress'
import { flushDisks } from '../harness/rig'
import { peakMemoryMib } from '../harness/usage'
import { load } from '../harness/work'
import { Duewheel } from '../systems/duewheel'
import { dispatchJobs, loadJobs } from './stages'

const BURST_JOBS = 300_000
const READS = 2000
const FORECASTS = 30
const RESTARTS = 3
const YEAR_MS = 365 * 86_400_000
/** Commands and events that have been dealt with are dropped after this many, to leave the disk to the jobs. */
const JOBS_PER_SLICE = 5_000_000

/** Scattered, so that neither ids nor times arrive in order, which would spare RocksDB its compactions. */
const scatter = (index) => Math.imul(index, 0x9e3779b1) >>> 0
const idOf = (index) => `chore-${scatter(index).toString(16).padStart(8, '0')}`

async function fill(system, from, to) {
  const soonest = Date.now() + YEAR_MS
  const add = (payloads) =>
    system.add(payloads, ({ index }) => ({ type: 'later', jobId: idOf(index), runAt: soonest + scatter(index) }))
  const startedAt = Date.now()
  for (let start = from; start < to; start += JOBS_PER_SLICE) {
    const jobs = Math.min(JOBS_PER_SLICE, to - start)
    const { rate } = await load(system, jobs, (offset) => ({ index: start + offset, to: 'someone@example.com' }), add)
    progress(`  ${count(start + jobs)} stored, at ${count(rate)} jobs/s`)
    await system.forget(system.names.jobs, system.names.status)
  }
  return (to - from) / ((Date.now() - startedAt) / 1000)
}

/** Commands and events have been dropped meanwhile, so only these two mean anything. */
const growth = (before, after) =>
  Object.fromEntries(['data directory', 'changelog'].map((name) => [name, after[name] - before[name]]))

/** One after another, each for a job picked at random. */
async function timeReads({ url }, storedCount) {
  const latencies = []
  while (latencies.length < READS) {
    const startedAtMs = performance.now()
    const response = await fetch(`${url}/jobs/${idOf(Math.floor(Math.random() * storedCount))}`)
    if ((await response.json()).status !== 'PENDING') {
      throw new Error(`a stored job was answered with ${response.status}`)
    }
    latencies.push(performance.now() - startedAtMs)
  }
  return latencies
}

/** Each covers every stored job. */
async function timeForecasts({ client }, storedCount) {
  const latencies = []
  const from = Date.now() + YEAR_MS - 86_400_000
  while (latencies.length < FORECASTS) {
    const startedAtMs = performance.now()
    const intervals = await client.operations.forecast({ from, to: from + 60 * 86_400_000, step: '6h' })
    latencies.push(performance.now() - startedAtMs)
    const total = intervals.reduce((sum, { runs }) => sum + runs, 0)
    if (total !== storedCount) throw new Error(`the forecast has ${total} of ${storedCount} jobs`)
  }
  return latencies
}

async function measure(system, options, storedCount, results) {
  const label = `${count(storedCount)} stored`
  const jobs = Math.min(BURST_JOBS, options.jobs)
  flushDisks()
  results.percentiles(`${label}: GET`, await timeReads(system.servers[0], storedCount))
  results.percentiles(`${label}: forecast of 60 days`, await timeForecasts(system, storedCount))
  const { dueAt } = await loadJobs(system, { ...options, jobs })
  results.figure(`${label}: dispatch of ${count(jobs)}, jobs/s`, (await dispatchJobs(system, jobs, dueAt)).rate)
  await system.forget(system.runTopic, system.names.status)
  results.figure(`${label}: peak memory of the server, MiB`, peakMemoryMib(system.servers[0]))

  for (let restart = 0; restart < RESTARTS; restart++) {
    const [server] = system.servers
    await system.stopServer(server, 'SIGKILL')
    const startedAt = Date.now()
    await system.startServer(server)
    results.figure(`${label}: restart ${restart === 0 ? 'after the burst' : 'again'}, ms`, Date.now() - startedAt)
  }
}

export default {
  jobs: 10_000_000,
  title: (jobs) => `Up to ${count(jobs)} small jobs stored, besides those that each burst leaves`,
  async run(rig, options, results) {
    const system = await Duewheel.open(rig, options)
    // The first size stands for an empty namespace, with just enough to read.
    const sizes = [...[1000, 1e6, 1e7, 1e8].filter((size) => size < options.jobs), options.jobs]
    for (const [index, size] of sizes.entries()) {
      const formerUse = system.diskUse()
      const rate = await fill(system, sizes[index - 1] ?? 0, size)
      if (index > 0) results.figure(`${count(size)} stored: scheduling them, jobs/s`, rate)
      if (size === options.jobs) {
        results.sizes(growth(formerUse, system.diskUse()), size - (sizes[index - 1] ?? 0), 'of the last step')
      }
      await measure(system, options, size, results)
    }

    await system.close()
  },
}
