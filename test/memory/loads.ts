import { once } from 'node:events'
import { connect } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { CompressionTypes } from 'kafkajs'
import { shardOf } from '../../src/protocol/partition'
import { Child } from '../support/child'
import { http } from '../support/deployment'
import { until } from '../support/until'

// Legal inputs that are costly. Each load throws if it is not answered as it should be, and returns a line about it.

export const SHARDS = 12
const many = (count, itemOf) => Array.from({ length: count }, (_, index) => itemOf(index))
const tally = (answers) =>
  [...new Set(answers)]
    .sort()
    .map((answer) => `${answers.filter((other) => other === answer).length} × ${answer}`)
    .join(', ')

function demand(isMet, what) {
  if (!isMet) throw new Error(`expected ${what}`)
}

async function produce({ tools, namespace }, records) {
  const byShard = many(SHARDS, () => [])
  for (const record of records) byShard[shardOf(record.key, SHARDS)].push(record)
  await Promise.all(
    byShard.map((part, partition) => tools.producer.send({ topic: `${namespace}.jobs`, partition }, part)),
  )
}

const caughtUp = (server) => until(async () => (await http(server, 'GET', '/jobs?prefix=none')).status === 200, 300_000)
const counts = async (server) => (await http(server, 'GET', '/stats')).json.counts ?? {}

const post = (server, path, body) =>
  fetch(server.url + path, { method: 'POST', body }).then(
    async (response) => (await response.arrayBuffer(), response.status),
    (error) => error.cause?.code ?? error.message,
  )

const PYTHON_POST = `
import sys, urllib.error, urllib.request
try: print(urllib.request.urlopen(sys.argv[1], b" " * int(sys.argv[2])).status)
except urllib.error.HTTPError as error: print(error.code)`

async function stalledClients(server, path, count) {
  const sockets = many(count, () => connect(new URL(server.url).port, '127.0.0.1').on('error', () => {}))
  const statuses = await Promise.all(
    sockets.map(async (socket) => {
      socket.write(`GET ${path} HTTP/1.1\r\nhost: 127.0.0.1\r\n\r\n`)
      await once(socket, 'readable')
      return String(socket.read(12)).slice(9)
    }),
  )
  return { statuses, close: () => sockets.forEach((socket) => socket.destroy()) }
}

export const LOADS = {
  async 'large heads'({ deployment, server, restart, scale }) {
    const ids = many(48_000 * scale, (index) => `job-${index}`)
    const worker = await deployment.worker({ big: () => 'x'.repeat(16_000) }, { concurrency: 500 })
    for (const [round, value] of ['{"type":"big"}', '{"op":"trigger"}'].entries()) {
      await produce(
        deployment,
        ids.map((key) => ({ key, value })),
      )
      await caughtUp(server)
      await until(async () => (await counts(server)).succeeded === ids.length, 300_000).catch(() =>
        demand(false, `round ${round} to end`),
      )
    }
    await worker.stop()
    await caughtUp(
      await restart(() =>
        produce(
          deployment,
          ids.map((key) => ({ key, value: '{"op":"pause"}' })),
        ),
      ),
    )
    return `${ids.length} jobs with two results of 16 KB, one command each`
  },

  async 'large batches'({ server }) {
    const line = (index) => `{"job_id":"job-${index}","type":"big","delay":"1d","payload":"${'x'.repeat(1450)}"}`
    const body = Buffer.from(many(10_000, line).join('\n'))
    const answers = await Promise.all(many(20, () => post(server, '/batch', body)))
    demand(
      answers.includes(200) && answers.every((status) => status === 200 || status === 503),
      `200 or 503, not ${tally(answers)}`,
    )
    const tooLarge = [
      await post(server, '/batch', Buffer.alloc(40e6)),
      Number(await new Child('python3', ['-c', PYTHON_POST, `${server.url}/batch`, 40e6]).output()),
    ]
    demand(String(tooLarge) === '413,413', `fetch and Python to see a 413, not ${tooLarge}`)
    return `twenty of 15 MB at once: ${tally(answers)}`
  },

  async 'many small commands'({ server }) {
    const answers = await Promise.all(
      many(100, (batch) =>
        post(server, '/batch', many(10_000, (index) => `{"op":"pause","job_id":"${batch}-${index}"}`).join('\n')),
      ),
    )
    demand(
      answers.every((status) => status === 200 || status === 503),
      `200 or 503, not ${tally(answers)}`,
    )
    return `a hundred batches of 10,000 at once: ${tally(answers)}`
  },

  async 'unread pages'({ deployment, server }) {
    await produce(
      deployment,
      many(1000, (index) => ({
        key: `job-${index}`,
        value: `{"type":"big","delay":"1d","payload":"${'x'.repeat(7000)}"}`,
      })),
    )
    await caughtUp(server)
    const { statuses, close } = await stalledClients(server, '/jobs?limit=1000', 100)
    const { status } = await http(server, 'PUT', '/jobs/small', { type: 'big', delay: '1d' })
    close()
    demand(status === 201, `a small request to get through, not ${status}`)
    await until(async () => (await http(server, 'GET', '/jobs?limit=1000')).status === 200)
    return `a hundred clients that do not read 7 MB: ${tally(statuses)}`
  },

  async 'unread event streams'({ deployment, server }) {
    await produce(
      deployment,
      many(100_000, (index) => ({ key: `${'x'.repeat(200)}-${index}`, value: '{"op":"pause"}' })),
    )
    await caughtUp(server)
    const { statuses, close } = await stalledClients(server, '/events?from=start', 100)
    // Nothing shows that a stream has filled its buffers, so they are given time to.
    await sleep(8000)
    close()
    return `a hundred that are not read: ${tally(statuses)}`
  },

  async 'nested batch'({ server }) {
    const half = 8 * 1024 * 1024
    const deep = `${'['.repeat(300_000)}${']'.repeat(300_000)}`
    const bodies = [
      '['.repeat(half) + ']'.repeat(half),
      `[${many(27, () => deep)}]`,
      `[${'0,'.repeat(half - 2)}0]`,
      '\n'.repeat(2 * half),
    ]
    const answers = []
    for (const body of bodies) answers.push(await post(server, '/batch', body))
    demand(String(answers) === '200,200,413,200', `200,200,413,200, not ${answers}`)
    return '16 MiB of brackets, of zeros, and of empty lines'
  },

  async 'deep payloads'({ deployment, server }) {
    const upsert = (last) =>
      `{"type":"big","delay":"1d","payload":${'['.repeat(99)}${'0,'.repeat(250_000)}${last}${']'.repeat(99)}}`
    await produce(
      deployment,
      many(12 * 12, (index) => ({ key: `job-${index % 12}`, value: upsert(index) })),
    )
    await caughtUp(server)
    return 'twelve upserts each of twelve 500 KB arrays, nested 99 deep'
  },

  async 'long cron expressions'({ deployment, server }) {
    const list = (seed, count, size) => many(count, (index) => `${(seed + 7 * index) % size}`).join()
    const cron = (index) => `${list(index, 55, 60)} ${list(index >> 6, 55, 60)} ${list(index >> 12, 20, 24)} 29 2 *`
    await produce(
      deployment,
      many(48_000, (index) => ({
        key: `job-${index}`,
        value: JSON.stringify({ type: 'big', cron: cron(index), timezone: 'Europe/Paris' }),
      })),
    )
    await caughtUp(server)
    demand((await counts(server)).jobs === 48_000, 'all of them to be stored')
    return '48,000 different ones of 370 characters, for 29 February'
  },

  async 'claims and reports'({ deployment, server, scale }) {
    const payload = 'x'.repeat(500_000)
    await deployment.client.scheduleMany(many(2000 * scale, () => ({ type: 'big', payload })))
    const claim = (index) => post(server, '/work/big/claim', `{"worker":"w${index}","max":1000,"wait":"10s"}`)
    const nested = `{"reports":[${'['.repeat(1_000_000)}${']'.repeat(1_000_000)}]}`
    const answers = await Promise.all([
      ...many(4500 * scale, claim),
      ...many(20, () => post(server, '/work/big/reports', nested)),
    ])
    demand(
      answers.includes(200) && answers.every((answer) => [200, 400, 503].includes(answer)),
      `only 200, 400 and 503, not ${tally(answers)}`,
    )
    return `claims for payloads of 500 KB, and deeply nested reports: ${tally(answers)}`
  },

  async 'compressed batches'({ deployment, restart }) {
    const { tools, namespace } = deployment
    const value = `{"op":"pause"${' '.repeat(500_000)}}`
    const send = async (producer) => {
      for (let partition = 0; partition < SHARDS; partition++) {
        const key = many(200, (index) => `job-${index}`).find((id) => shardOf(id, SHARDS) === partition)
        const messages = many(120, () => ({ key, value, partition }))
        await producer.send({ topic: `${namespace}.jobs`, compression: CompressionTypes.GZIP, messages })
      }
    }
    await caughtUp(await restart(() => tools.withKafkajs('producer', send)))
    return 'one on each partition that inflates to 60 MB'
  },
}
