// Measures the longest gap in dispatch when a server goes, and how soon a killed worker's job runs again.
import { setTimeout as sleep } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import { Client } from '../../src'
import { shardOf } from '../../src/protocol/partition'
import { until } from '../support/until'
import { describeEvictions } from './evictions'
import { freeze } from './faults'
import { SHARDS, Stage } from './stage'

const TICK_MS = 50
const WINDOW_MS = 14_000

const WAYS = {
  'graceful stop': async (server) => [await server.stop('SIGTERM'), await sleep(4000), server.start()],
  'kill -9, standby takes over': async (server) => [await server.stop('SIGKILL'), await sleep(8000), server.start()],
  'frozen, standby takes over': (server) => freeze(server, 8000),
  'kill -9, immediate restart': async (server) => [await server.stop('SIGKILL'), server.start()],
}

async function main() {
  const text = (value) => ({ type: 'string', default: value })
  const { values } = parseArgs({ options: { stored: text('0'), rounds: text('3') } })
  const [stored, rounds] = [values.stored, values.rounds].map(Number)
  if (!(stored >= 0 && rounds >= 1)) throw new Error('usage: npm run failover -- [--stored 0] [--rounds 3]')
  const stage = new Stage()
  try {
    await stage.start({ brokerCount: 1, serverCount: 2, workerCount: 2 })
    const client = new Client(stage.clientOptions)
    await store(client, stored)
    for (const [way, harm] of Object.entries(WAYS)) {
      const gapsMs = []
      for (let round = 0; round < rounds; round++) gapsMs.push(await longestGap(stage, client, harm))
      console.log(`${way}: ${gapsMs.join(', ')} ms`)
    }
    console.log(describeEvictions(stage.servers))
    console.log(`killed worker, until its job starts again: ${await workerGap(stage, client)} ms`)
    await client.close()
  } finally {
    await stage.close(false)
  }
}

async function store(client, count) {
  for (let start = 0; start < count; start += 50_000) {
    const ids = await client.scheduleMany(
      Array.from({ length: Math.min(50_000, count - start) }, () => ({ type: 'work', delay: '30d' })),
    )
    await Promise.all(ids.slice(-50).map(({ jobId }) => client.get(jobId)))
  }
  console.log(`${count} jobs stored`)
}

let probeCount = 0

/** A job is due on every shard every 50 ms. The gap is how late the latest of them reached a consumer. */
async function longestGap(stage, client, harm) {
  await until(() => stage.servers.every(({ log }) => log.match(/owns \d+ of/g)?.at(-1) === `owns ${SHARDS / 2} of`))
  await stage.ready()
  const start = Date.now() + 3000
  const jobs = []
  for (let runAt = start; runAt < start + WINDOW_MS; runAt += TICK_MS) {
    for (let shard = 0; shard < SHARDS; shard++) {
      while (shardOf(`probe-${++probeCount}`, SHARDS) !== shard);
      jobs.push({ jobId: `probe-${probeCount}`, type: 'probe', runAt })
    }
  }
  const events = client.events({ type: 'probe' })
  await client.scheduleMany(jobs)
  const harmed = sleep(start + 1000 - Date.now()).then(() => harm(stage.servers[0]))
  let [gapMs, left] = [0, jobs.length]
  for await (const { event, scheduledTime } of events) {
    if (event !== 'run.queued') continue
    gapMs = Math.max(gapMs, Date.now() - scheduledTime)
    if (--left === 0) break
  }
  await harmed
  return gapMs
}

async function workerGap(stage, client) {
  const events = client.events({ jobId: 'orphan' })
  await client.schedule({ jobId: 'orphan', type: 'work', payload: { sleepMs: 60_000 } })
  let killedAt = null
  for await (const { event, owner } of events) {
    // Just after a heartbeat is the worst moment.
    if (event === 'attempt.heartbeat' && !killedAt) {
      killedAt = Date.now()
      await stage.workers.find(({ process }) => owner.endsWith(`:${process.child.pid}`)).stop('SIGKILL')
    } else if (event === 'attempt.started' && killedAt) {
      break
    }
  }
  return Date.now() - killedAt
}

main().then(process.exit, (error) => {
  console.error(error)
  process.exit(1)
})
