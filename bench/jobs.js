const { randomBytes } = require('node:crypto')
const { Client } = require('../dist')

const CHUNK = 10_000
/** Jobs are made due late enough for a load that is this slow. */
const LOAD_RATE_MIN = 10_000
const NOISE = randomBytes(8 * 1024 * 1024)
const TEXT = 'Your invoice is attached. Thank you for your order. '.repeat(10)

/** About 1 KB, half of it random. */
function payload(index) {
  const start = (index * 240) % (NOISE.length - 240)
  return { index, token: NOISE.toString('hex', start, start + 240), text: TEXT }
}

/** Schedules jobs, the first due at `dueAt` and each later one `spacingMs` after it, and waits until all are applied. */
async function load(rig, observer, namespace, { type, jobs, spacingMs = 0 }) {
  const client = new Client({ brokers: rig.kafka.brokers, namespace })
  const startedAt = Date.now()
  const dueAt = startedAt + Math.ceil((jobs / LOAD_RATE_MIN) * 1000) + 8000
  for (let start = 0; start < jobs; start += CHUNK) {
    const indexes = Array.from({ length: Math.min(CHUNK, jobs - start) }, (_, offset) => start + offset)
    await client.scheduleMany(
      indexes.map((index) => ({ type, payload: payload(index), runAt: dueAt + Math.floor(index * spacingMs) })),
    )
  }
  await client.close()
  const loadedAt = await observer.settled(`${namespace}.status`, jobs)
  if (Date.now() > dueAt - 200) throw new Error('the jobs came due before they were all scheduled')
  return { dueAt, loadRate: jobs / ((loadedAt - startedAt) / 1000) }
}

/** Fails unless every job was dispatched once and not early. Returns how late each was, by the broker's clock. */
async function checkDispatched(observer, namespace, { type, jobs }) {
  const copies = new Uint8Array(jobs)
  const lateness = []
  await observer.scan(`${namespace}.run.${type}`, ({ payload, scheduled_time }, timestamp) => {
    copies[payload.index]++
    lateness.push(timestamp - scheduled_time)
  })
  if (copies.some((count) => count !== 1)) throw new Error('a job was not dispatched exactly once')
  if (lateness.some((lateMs) => lateMs < 0)) throw new Error('a job was dispatched early')
  return lateness
}

/** Fails unless every job succeeded once. Returns how late each handler started, which is what it returns. */
async function checkSucceeded(observer, namespace, { jobs }) {
  const ids = new Set()
  const lateness = []
  await observer.scan(`${namespace}.status`, ({ event, job_id, result }) => {
    if (event !== 'run.succeeded') return
    ids.add(job_id)
    lateness.push(Number(result))
  })
  if (ids.size !== jobs || lateness.length !== jobs) {
    throw new Error(`${ids.size} of ${jobs} jobs succeeded, in ${lateness.length} events`)
  }
  return lateness
}

module.exports = { load, checkDispatched, checkSucceeded }
