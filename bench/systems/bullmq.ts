import { Queue, Worker } from 'bullmq'
import { until } from '../harness/rig'

const QUEUE = 'bench'
/** Synced once a second, with no rewrite inside a run. */
const REDIS = {
  bind: '127.0.0.1',
  save: '',
  appendonly: 'yes',
  appendfsync: 'everysec',
  'auto-aof-rewrite-min-size': '8gb',
  'maxmemory-policy': 'noeviction',
}

const connectionTo = (port) => ({ host: REDIS.bind, port })

async function startServer(rig, dir, port) {
  const flags = Object.entries({ ...REDIS, dir, port }).flatMap(([name, value]) => [`--${name}`, value])
  const server = rig.spawn('redis-server', flags, { cwd: dir, stdio: ['ignore', 'pipe', 'inherit'] })
  let log = ''
  server.stdout.on('data', (text) => (log += text))
  await until('Redis serves', async () => log.includes('Ready to accept connections'))
  return server
}

async function connect(port) {
  const queue = new Queue(QUEUE, { connection: connectionTo(port) })
  await queue.waitUntilReady()
  // A job is due at its timestamp plus its delay.
  const jobOf = (data, timestamp) => ({ name: QUEUE, data, opts: { timestamp, delay: data.due - timestamp } })
  return {
    add: (payloads) => queue.addBulk(payloads.map((data) => jobOf(data, Date.now()))),
    isDrained: async () => (await queue.getJobCountByTypes('delayed', 'waiting', 'active')) === 0,
    close: () => queue.close(),
  }
}

function work(port, handle, concurrency = 200) {
  const options = { concurrency, removeOnComplete: { count: 0 }, connection: connectionTo(port) }
  const worker = new Worker(QUEUE, async (job) => handle(job.data, job), options)
  return worker.on('error', console.error).waitUntilReady()
}

export default { processes: 1, startServer, connect, work }
