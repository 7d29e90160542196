import { existsSync, mkdtempSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { Client } from '../../src'
import { LATEST_FORMAT } from '../../src/model/format'
import { Server } from '../../src/server/server'
import { stderrLogger as logger } from '../../src/support/logger'
import { http } from '../support/deployment'
import { KafkaTools } from '../support/kafka-tools'
import { until } from '../support/until'
import { FORMAT_2_PATHS, storeFormat2Features } from './format-2-features'
import { FORMAT_3_PATHS, storeFormat3Features } from './format-3-features'
import { archive, archiveOf, SERVER, startKafka } from './stored-namespace'

// Stores a namespace of the present format, with a job in every state. Run it once for each format, at its release.

const FAR = '2200-01-01T00:00:00Z'
const TRACEPARENT = `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01`
const JOBS = {
  pending: `{"type":"work","run_at":"${FAR}","payload":{"big":9007199254740993,"price":1.10},"headers":{"tenant":"é"}}`,
  cron: {
    type: 'work',
    cron: '0 9 * * MON',
    timezone: 'Europe/Paris',
    start_at: FAR,
    overlap: 'queue',
    dst: { gap: 'skip' },
  },
  every: { type: 'work', every: '1h', start_at: FAR, max_runs: 3, spread: '1m', misfire: 'all' },
  message: { target: { topic: 'orders', key: 'k', encoding: 'text' }, payload: 'later', run_at: FAR },
  paused: { type: 'work', run_at: FAR },
  cancelled: { type: 'work', run_at: FAR },
  ...Object.fromEntries(
    ['queued', 'running', 'retrying', 'failed', 'succeeded'].map((id) => [id, { type: 'work', payload: id }]),
  ),
}
const REPORTS = {
  running: { event: 'attempt.started', lease_ms: 60_000 },
  retrying: { event: 'attempt.failed', error: 'not yet', delay_ms: 3e12 },
  failed: { event: 'attempt.failed', error: 'no', retry: false },
  succeeded: { event: 'attempt.succeeded', result: '{"sent":1}' },
}

async function fill(server, tools, client) {
  await tools.createTopic({ topic: 'orders' })
  for (const [id, job] of Object.entries(JOBS)) {
    await http(server, 'PUT', `/jobs/${id}`, job, { headers: { traceparent: TRACEPARENT } })
  }
  await client.pause('paused', { wait: true })
  await client.cancel('cancelled', { wait: true })
  await client.operations.setType('held', { paused: true, rate: '5/s', concurrency: 2 })
  await client.schedule({ jobId: 'held', type: 'held' }, { wait: true })

  await until(async () => (await tools.read('stored.run.work')).length === 5)
  for (const { value, partition } of await tools.read('stored.run.work')) {
    const { job_id, scheduled_time, attempt, token } = JSON.parse(value)
    const report = JSON.stringify({ ...REPORTS[job_id], job_id, scheduled_time, attempt, token, owner: 'worker-1' })
    if (job_id in REPORTS) {
      await tools.producer.send({ topic: 'stored.status', partition }, [{ key: job_id, value: report }])
    }
  }
  await until(async () => (await client.operations.types()).find(({ type }) => type === 'work').counts.queued === 1)
}

async function main() {
  if (existsSync(archiveOf(LATEST_FORMAT))) {
    throw new Error(`format ${LATEST_FORMAT} is stored already, and must stay as it was released`)
  }
  const directory = mkdtempSync(join(tmpdir(), 'duewheel-stored-'))
  const kafka = await startKafka(directory)
  const { brokers } = kafka
  const server = new Server({ ...SERVER, partitions: 1, brokers, logger, dataDir: join(directory, 'data') })
  const [tools, client] = [new KafkaTools(brokers), new Client({ brokers, namespace: SERVER.namespace })]
  await server.start()
  await server.ready()
  // Or else the data directory would soon count as too old, and be rebuilt rather than read.
  await tools.admin.configureTopic('stored.state', { 'delete.retention.ms': '6000000000000' })
  // The log cleaner's first pass would delete the unread command, whatever the broker's settings.
  await tools.admin.configureTopic('stored.jobs', { 'retention.ms': '-1' })
  await client.schedule({ jobId: 'before-the-reshard', type: 'work', runAt: FAR }, { wait: true })
  await http(server, 'POST', '/reshard', { partitions: SERVER.partitions })
  await until(async () => (await http(server, 'GET', '/reshard')).json.phase === 'done')
  await fill(server, tools, client)
  const place = { brokers, namespace: SERVER.namespace }
  await storeFormat2Features(client, place)
  await storeFormat3Features(client, place, tools)
  const answers = {}
  for (const path of [
    '/jobs',
    '/dead',
    '/types',
    `/forecast?from=${FAR}&step=1d&to=2200-01-09T00:00:00Z`,
    ...FORMAT_2_PATHS,
    ...FORMAT_3_PATHS,
  ]) {
    answers[path] = (await http(server, 'GET', path)).json
  }
  writeFileSync(join(directory, 'answers.json'), JSON.stringify(answers))
  await server.stop()
  await client.schedule({ jobId: 'unread', type: 'work', payload: 'unread' })
  await client.close()
  tools.close()
  await kafka.stop()
  archive(directory, archiveOf(LATEST_FORMAT))
}

main().catch((error) => {
  console.error(error)
  process.exit(1)
})
