import { count, progress } from '../harness/progress'
import { flushDisks } from '../harness/rig'
import { diskBytes, meterCosts, peakMemoryMib } from '../harness/usage'
import { load } from '../harness/work'
import { Duewheel } from '../systems/duewheel'
import { dispatchJobs, loadJobs } from './stages'

const BURST_JOBS = 300_000
const BURSTS = 3
/** A burst is loaded this much more slowly than `--load-rate` says, lest a slow load end a run of hours. */
const LOAD_RATE_MARGIN = 2.5
const READS = 2000
const FORECASTS = 30
const RESTARTS = 3
const YEAR_MS = 365 * 86_400_000
/** Just enough to read. */
const EMPTY_STORE_JOBS = 1000
/** A larger run is measured at this size too, in case it is cut off. */
const INTERIM_JOBS = 10_000_000
const JOBS_PER_SLICE = 1_000_000
/** All shards compact at about the same time, every few million jobs. So one slice alone is lucky or unlucky. */
const LAST_SLICES = 5
/** Kafka frees the disk a whole segment at a time, and a partition's are 1 GiB by default. */
const SEGMENT_BYTES = 32 * 1024 * 1024

/** Scattered, so that neither ids nor times arrive in order, which would spare RocksDB its compactions. */
const scatter = (index) => Math.imul(index, 0x9e3779b1) >>> 0
const idOf = (index) => `chore-${scatter(index).toString(16).padStart(8, '0')}`

export async function openNamespace(rig, options) {
  const system = await Duewheel.open(rig, options)
  for (const topic of [system.names.jobs, system.names.status]) {
    await system.observer.admin.configureTopic(topic, { 'segment.bytes': String(SEGMENT_BYTES) })
  }
  return system
}

/**
 * Returns each slice's rate. A slice's commands and events are deleted once the next slice is stored too, which caps
 * their topics at two slices. `retention.bytes` would not wait for the server to read them.
 */
export async function fill(system, from, to) {
  const soonest = Date.now() + YEAR_MS
  const add = (payloads) =>
    system.add(payloads, ({ index }) => ({ type: 'later', jobId: idOf(index), runAt: soonest + scatter(index) }))
  const rates = []
  for (let start = from; start < to; start += JOBS_PER_SLICE) {
    const jobs = Math.min(JOBS_PER_SLICE, to - start)
    const meter = meterCosts(system.pids)
    const { rate } = await load(system, jobs, (offset) => ({ index: start + offset, to: 'someone@example.com' }), add)
    rates.push(rate)
    progress(`  ${count(start + jobs)} stored, at ${count(rate)} jobs/s; ${describeUse(system, meter(jobs))}`)
    await system.forget(system.names.jobs, system.names.status)
  }
  return rates
}

/** Kafka's index files are sparse. */
const isFilled = (path) => !path.endsWith('index')

function describeUse({ servers: [server], rig }, costs) {
  const [serverMicros, machineMicros] = [costs['CPU of the server, µs'], costs['CPU of the machine, µs']]
  return [
    `${count(serverMicros)} µs a job in the server, and ${count(machineMicros)} in the machine`,
    `${count(peakMemoryMib(server))} MiB at the peak`,
    `${(diskBytes(rig.directory, isFilled) / 1e9).toFixed(1)} GB of disk`,
  ].join('; ')
}

const overallRate = (rates) => rates.length / rates.reduce((sum, rate) => sum + 1 / rate, 0)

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

/** Returns the median rate of dispatch. */
async function timeBursts(system, options, label, results) {
  const burst = { jobs: Math.min(BURST_JOBS, options.jobs), loadRate: options.loadRate / LOAD_RATE_MARGIN }
  const rates = []
  while (rates.length < BURSTS) {
    const { dueAt } = await loadJobs(system, burst)
    rates.push((await dispatchJobs(system, burst.jobs, dueAt)).rate)
    results.figure(`${label}: dispatch of ${count(burst.jobs)}, jobs/s`, rates.at(-1))
    await system.forget(system.runTopic, system.names.jobs, system.names.status)
  }
  return rates.sort((a, b) => a - b)[Math.floor(BURSTS / 2)]
}

/** Returns the median rate of dispatch. */
async function measure(system, options, storedCount, results) {
  const label = `${count(storedCount)} stored`
  flushDisks()
  results.figure(`${label}: peak memory of the server before the bursts, MiB`, peakMemoryMib(system.servers[0]))
  results.percentiles(`${label}: GET`, await timeReads(system.servers[0], storedCount))
  results.percentiles(`${label}: forecast of 60 days`, await timeForecasts(system, storedCount))
  const dispatchRate = await timeBursts(system, options, label, results)
  results.figure(`${label}: peak memory of the server, MiB`, peakMemoryMib(system.servers[0]))

  for (let restart = 0; restart < RESTARTS; restart++) {
    const [server] = system.servers
    await system.stopServer(server, 'SIGKILL')
    const startedAt = Date.now()
    await system.startServer(server)
    results.figure(`${label}: restart ${restart === 0 ? 'after the bursts' : 'again'}, ms`, Date.now() - startedAt)
  }
  return dispatchRate
}

export default {
  jobs: INTERIM_JOBS,
  title: (jobs) => `Up to ${count(jobs)} small jobs stored, besides those that each burst leaves`,
  async run(rig, options, results) {
    // In a namespace of its own, so that the first million do not come on top of its bursts.
    const empty = await openNamespace(rig, options)
    await fill(empty, 0, EMPTY_STORE_JOBS)
    const emptyDispatchRate = await measure(empty, options, EMPTY_STORE_JOBS, results)
    await empty.close()

    const system = await openNamespace(rig, options)
    const sizes = options.jobs > INTERIM_JOBS ? [INTERIM_JOBS, options.jobs] : [options.jobs]
    let firstRate
    for (const [index, size] of sizes.entries()) {
      const [label, from, formerUse] = [`${count(size)} stored`, sizes[index - 1] ?? 0, system.diskUse()]
      const rates = await fill(system, from, size)
      if (index === 0) results.figure('storing the first million, jobs/s', (firstRate = rates[0]))
      results.figure(`${label}: storing the last million, jobs/s`, rates.at(-1))
      results.figure(`${label}: storing the last million, against the first`, rates.at(-1) / firstRate)
      const lastRate = overallRate(rates.slice(-LAST_SLICES))
      results.figure(`${label}: storing the last five million, against the first million`, lastRate / firstRate)
      results.figure(`${label}: storing the slowest million, jobs/s`, Math.min(...rates))
      results.sizes(growth(formerUse, system.diskUse()), size - from, `at ${count(size)}`)
      const dispatchRate = await measure(system, options, size, results)
      results.figure(`${label}: dispatch, against an empty store's`, dispatchRate / emptyDispatchRate)
    }
    await system.close()
  },
}
