import { execFileSync } from 'node:child_process'
import { mkdtempSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { Client, Worker } from '../../src'
import { LATEST_FORMAT } from '../../src/model/format'
import { Server } from '../../src/server/server'
import { finishFormat2Features } from '../compatibility/format-2-features'
import { archiveOf, SERVER, startKafka, STORED_FORMATS } from '../compatibility/stored-namespace'
import { http } from '../support/deployment'
import { KafkaTools, recordingLogger } from '../support/kafka-tools'

const CASES = STORED_FORMATS.flatMap((format) => [
  [format, 'with its data directory', 'data'],
  [format, 'without its data directory', 'lost'],
])

test.each(CASES)(
  'a namespace of format %i opens whole %s, and its jobs finish',
  async (format, _, dataDir) => {
    const directory = mkdtempSync(join(process.env.TEST_DIRECTORY, 'stored-'))
    execFileSync('tar', ['xzf', archiveOf(format), '-C', directory])
    const kafka = await startKafka(directory)
    const logger = recordingLogger()
    const place = { brokers: kafka.brokers, namespace: SERVER.namespace, logger }
    const server = new Server({ ...SERVER, ...place, dataDir: join(directory, dataDir) })
    const [tools, client] = [new KafkaTools(kafka.brokers), new Client(place)]
    const echo = ({ rawPayload, headers }) => ({ rawPayload, headers })
    const worker = new Worker({ ...place, handlers: { work: echo, held: echo } })
    try {
      await server.start()
      await server.ready()
      const answers = JSON.parse(readFileSync(join(directory, 'answers.json'), 'utf8'))
      await expectAsStored(server, answers)
      expect((await http(server, 'GET', '/cluster')).json.format).toBe(LATEST_FORMAT)
      await worker.start()
      await (format === 1 ? finishJobs(client) : finishFormat2Features(client, place, () => finishJobs(client)))
      expect((await tools.read('orders')).map(({ key, value }) => `${key} ${value}`)).toEqual(['k later'])
      // A store that cannot show that it has no hole is rebuilt. Nothing else is.
      const rebuilds = logger.entries.filter(({ message }) => /rebuilding.*no record of its writes/.test(message))
      expect(logger.entries.filter(({ level, message }) => level === 'error' || /rebuild/.test(message))).toEqual(
        rebuilds,
      )
    } finally {
      await Promise.all([worker.stop(), server.stop(), client.close()])
      tools.close()
      await kafka.kill()
    }
  },
  180_000,
)

async function expectAsStored(server, { '/jobs': page, '/types': { types }, ...answers }) {
  for (const job of page.jobs) {
    // What was under way moves on with the time that has passed, but keeps its definition.
    const { job_id, payload, version, scheduled_time } = job
    const expected = ['QUEUED', 'RUNNING'].includes(job.status) ? { job_id, payload, version, scheduled_time } : job
    expect((await http(server, 'GET', `/jobs/${encodeURIComponent(job_id)}`)).json).toMatchObject(expected)
  }
  for (const [path, answer] of Object.entries(answers)) {
    expect((await http(server, 'GET', path)).json).toMatchObject(answer)
  }
  expect((await http(server, 'GET', '/types')).json.types[0]).toMatchObject(types.find(({ type }) => type === 'held'))
}

async function finishJobs(client) {
  const wait = { wait: true }
  await client.operations.setType('held', { paused: false })
  await client.resume('paused', wait)
  for (const id of ['pending', 'message', 'paused', 'retrying']) await client.trigger(id, wait)
  expect(await client.operations.redrive({})).toEqual({ matched: 1, retried: 1 })
  for (const id of ['queued', 'running', 'retrying', 'failed', 'unread']) {
    expect((await client.result(id)).rawPayload).toBe(`"${id}"`)
  }
  expect(await client.result('pending')).toEqual({
    rawPayload: '{"big":9007199254740993,"price":1.10}',
    headers: { tenant: 'é', traceparent: `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01` },
  })
  for (const id of ['message', 'paused', 'held']) await client.result(id)
  expect(await client.result('succeeded')).toEqual({ sent: 1 })
  for (const id of ['cron', 'every']) {
    const events = client.events({ jobId: id, from: 'start' })
    await client.trigger(id, wait)
    for await (const { event } of events) if (event === 'run.succeeded') break
  }
}
