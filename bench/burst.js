const { randomBytes } = require('node:crypto')
const { setTimeout: sleep } = require('node:timers/promises')
const { Client } = require('../dist')
const { Observer } = require('./observer')
const { Rig, usageOf } = require('./rig')

const CHUNK = 10_000
/** Jobs are made due late enough for a load that is this slow. */
const LOAD_RATE_MIN = 10_000

const IDLE_MS = 10_000

const count = (number) => Math.round(number).toLocaleString('en-US')
const report = (label, text) => console.log(`  ${label.padEnd(14)}${text}`)

const NOISE = randomBytes(8 * 1024 * 1024)

/** About 1 KB, half of it random. */
function payload(index) {
  const start = (index * 240) % (NOISE.length - 240)
  return {
    index,
    token: NOISE.toString('hex', start, start + 240),
    text: 'Your invoice is attached. Thank you for your order. '.repeat(10),
  }
}

/** N jobs due at one instant: first with no worker, to time dispatch alone, and then end to end. */
async function burst({ jobs, concurrency, profile }) {
  const rig = await new Rig().start(profile)
  console.log(`${count(jobs)} jobs of 1 KB, due at one instant (Node ${process.versions.node})`)

  console.log('Dispatch only')
  await measure(rig, 'dispatch', jobs, null)
  console.log(`End to end, one worker with concurrency ${concurrency}`)
  await measure(rig, 'full', jobs, concurrency)
  await rig.kafka.kill()
}

async function measure(rig, namespace, jobs, concurrency) {
  const server = await rig.server(namespace)
  const worker = concurrency && rig.worker(namespace, concurrency)
  const observer = new Observer(rig.kafka.brokers)
  const processes = { server: server.pid, broker: rig.kafka.nodes[0].pid, ...(worker && { worker: worker.pid }) }

  const dueAt = await load(rig, observer, namespace, jobs)
  await sleep(dueAt - Date.now() - 200)
  const before = Object.values(processes).map(usageOf)
  // Each job has a job.scheduled and a run.queued; with a worker, two reports and a run.succeeded as well.
  const doneAt = await observer.settled(`${namespace}.status`, jobs * (worker ? 5 : 2))
  const after = Object.values(processes).map(usageOf)

  report(worker ? 'end to end' : 'dispatch', `${count(jobs / ((doneAt - dueAt) / 1000))} jobs/s`)
  report(
    'CPU a job',
    Object.keys(processes)
      .map(
        (name, index) =>
          `${name} ${(((after[index].cpuSeconds - before[index].cpuSeconds) * 1e6) / jobs).toFixed(1)} µs`,
      )
      .join(', '),
  )
  report(
    'peak memory',
    `server ${count(after[0].peakMib)} MiB${worker ? `, worker ${count(after[2].peakMib)} MiB` : ''}`,
  )
  await check(observer, namespace, jobs, dueAt, Boolean(worker))
  if (worker) await rig.stop(worker)
  else report('idle server', `${(await idlePercent(server)).toFixed(1)}% of a core`)
  observer.close()
  await rig.stop(server)
}

async function schedule(rig, namespace, jobs, runAt) {
  const client = new Client({ brokers: rig.kafka.brokers, namespace })
  for (let start = 0; start < jobs; start += CHUNK) {
    const length = Math.min(CHUNK, jobs - start)
    await client.scheduleMany(
      Array.from({ length }, (_, index) => ({ type: 'bench', payload: payload(start + index), runAt })),
    )
  }
  await client.close()
}

async function load(rig, observer, namespace, jobs) {
  const startedAt = Date.now()
  const dueAt = startedAt + Math.ceil((jobs / LOAD_RATE_MIN) * 1000) + 8000
  await schedule(rig, namespace, jobs, dueAt)
  const loadedAt = await observer.settled(`${namespace}.status`, jobs)
  if (Date.now() > dueAt - 200) throw new Error('the jobs came due before they were all scheduled')
  report('scheduling', `${count(jobs / ((loadedAt - startedAt) / 1000))} jobs/s, until applied`)
  return dueAt
}

/** Fails unless every job was dispatched once and not early, and with a worker also ran and succeeded once. */
async function check(observer, namespace, jobs, dueAt, hasWorker) {
  const times = { execution: [], 'attempt.started': [], 'run.succeeded': [] }
  const dispatched = new Uint8Array(jobs)
  const succeeded = new Set()
  await observer.scan(`${namespace}.run.bench`, ({ payload }, timestamp) => {
    dispatched[payload.index]++
    times.execution.push(timestamp)
  })
  await observer.scan(`${namespace}.status`, ({ event, job_id, at }) => {
    times[event]?.push(at)
    if (event === 'run.succeeded') succeeded.add(job_id)
  })
  if (dispatched.some((copies) => copies !== 1)) throw new Error('a job was not dispatched exactly once')
  if (hasWorker && (succeeded.size !== jobs || times['run.succeeded'].length !== jobs)) {
    throw new Error(`${succeeded.size} of ${jobs} jobs succeeded`)
  }

  const lateness = Float64Array.from(times[hasWorker ? 'attempt.started' : 'execution'], (time) => time - dueAt).sort()
  if (lateness[0] < 0) throw new Error(`a job was ${-lateness[0]} ms early`)
  const percentiles = Object.entries({ first: 0, p50: 0.5, p99: 0.99, last: 1 }).map(
    ([name, share]) => `${name} ${count(lateness[Math.floor(share * (lateness.length - 1))])} ms`,
  )
  report('lateness', `${percentiles.join(', ')} (at ${hasWorker ? 'the claim' : 'dispatch'})`)
  report(
    'checked',
    hasWorker ? 'each dispatched once and succeeded once, none early' : 'each dispatched once, none early',
  )
}

async function idlePercent({ pid }) {
  const before = usageOf(pid).cpuSeconds
  await sleep(IDLE_MS)
  return ((usageOf(pid).cpuSeconds - before) / (IDLE_MS / 1000)) * 100
}

module.exports = { burst }
