const { setTimeout: sleep } = require('node:timers/promises')
const { checkDispatched, checkSucceeded, load } = require('./jobs')
const { Observer } = require('./observer')
const { count, report, reportLateness } = require('./report')
const { usageOf } = require('./rig')

const IDLE_MS = 20_000

/** Jobs that are due at one instant: first with no worker, to time dispatch alone, and then end to end. */
async function burst(rig, { jobs = 300_000, concurrency }) {
  console.log(`${count(jobs)} jobs of 1 KB, due at one instant\nDispatch only`)
  await measure(rig, 'dispatch', { type: 'bench', jobs })
  console.log(`End to end, one worker with concurrency ${concurrency}`)
  await measure(rig, 'full', { type: 'bench', jobs }, concurrency)
}

/** A thousand jobs come due every second. */
async function steady(rig, { jobs = 30_000, concurrency }) {
  console.log(`${count(jobs)} jobs of 1 KB, 1,000 due a second`)
  await measure(rig, 'steady', { type: 'bench', jobs, spacingMs: 1 }, concurrency)
}

async function measure(rig, namespace, work, concurrency) {
  const { jobs } = work
  const server = await rig.server(namespace)
  const worker = concurrency && rig.worker(namespace, concurrency)
  const observer = new Observer(rig.kafka.brokers)
  const pids = { server: server.pid, broker: rig.kafka.nodes[0].pid, ...(worker && { worker: worker.pid }) }

  const { dueAt, loadRate } = await load(rig, observer, namespace, work)
  report('scheduling', `${count(loadRate)} jobs/s, until applied`)
  await sleep(dueAt - Date.now() - 200)
  const before = Object.values(pids).map(usageOf)
  // Each job has a job.scheduled and a run.queued; with a worker, two reports and a run.succeeded as well.
  const doneAt = await observer.settled(`${namespace}.status`, jobs * (worker ? 5 : 2))
  const after = Object.values(pids).map(usageOf)

  const cpuOf = (name, index) =>
    `${name} ${(((after[index].cpuSeconds - before[index].cpuSeconds) * 1e6) / jobs).toFixed(1)} µs`
  report(worker ? 'end to end' : 'dispatch', `${count(jobs / ((doneAt - dueAt) / 1000))} jobs/s`)
  report('CPU a job', Object.keys(pids).map(cpuOf).join(', '))
  report(
    'peak memory',
    `server ${count(after[0].peakMib)} MiB${worker ? `, worker ${count(after[2].peakMib)} MiB` : ''}`,
  )
  reportLateness(await checkDispatched(observer, namespace, work), 'the broker')
  if (worker) reportLateness(await checkSucceeded(observer, namespace, work), 'the handler')
  report('checked', `each dispatched once${worker ? ' and succeeded once' : ''}, none early`)

  if (worker) await rig.stop(worker)
  else report('idle server', `${(await idlePercent(server)).toFixed(1)}% of a core`)
  observer.close()
  await rig.stop(server)
}

async function idlePercent({ pid }) {
  const before = usageOf(pid).cpuSeconds
  await sleep(IDLE_MS)
  return ((usageOf(pid).cpuSeconds - before) / (IDLE_MS / 1000)) * 100
}

module.exports = { burst, steady }
