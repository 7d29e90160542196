import { mkdtempSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { isMovedByKey, partitionOfText } from '../../src/protocol/partition'
import { stderrLogger as logger } from '../../src/support/logger'
import { http } from '../support/deployment'
import { KafkaTools } from '../support/kafka-tools'
import { until } from '../support/until'
import { archive, KEYED_JOBS, startKafka } from './stored-namespace'

// Stores a namespace of format 1 that has jobs with `{key}` ids in every state. Give it the folder of release 1, built.

const release1 = createRequire(resolve(process.argv[2], 'package.json'))
const { Client } = release1('./dist')
const { Server } = release1('./dist/server/server')

const { namespace, partitions } = KEYED_JOBS.server
const FAR = '2200-01-01T00:00:00Z'
const FAILURE = { event: 'attempt.failed', error: 'not yet', delay_ms: 3e12 }
const START = { event: 'attempt.started', lease_ms: 600_000 }
const SUCCESS = { event: 'attempt.succeeded', result: '{"sent":1}' }
const BACKFILL = { op: 'backfill', from: '2020-01-01T00:00:00Z', to: '2020-01-03T12:00:00Z' }

/** By state: the job, what its worker reports, and a command that follows. `isUnread` leaves those last two unapplied. */
const STATES = {
  pending: { job: { run_at: FAR, headers: { tenant: 'é' } } },
  cron: { job: { cron: '0 9 * * MON', timezone: 'Europe/Paris', start_at: FAR } },
  message: { job: { type: undefined, target: { topic: 'orders', encoding: 'text' }, run_at: FAR } },
  paused: { job: { run_at: FAR }, command: { op: 'pause' } },
  cancelled: { job: { run_at: FAR }, command: { op: 'cancel' } },
  backfilled: { job: { cron: '0 9 * * *', start_at: FAR, overlap: 'queue' }, command: BACKFILL },
  held: { job: { type: 'held' } },
  queued: {},
  running: { report: START },
  unwanted: { report: START },
  retrying: { report: FAILURE },
  'paused-retry': { report: FAILURE, command: { op: 'pause' } },
  late: { report: FAILURE },
  failed: { report: { ...FAILURE, retry: false } },
  succeeded: { report: SUCCESS },
  'unread-report': { report: SUCCESS, isUnread: true },
  'unread-edit': { job: { run_at: FAR }, command: { op: 'update', payload: 'edited' }, isUnread: true },
}

/** The two keys have different shards, and none of their jobs is on that shard yet. Jobs with no key share their lanes. */
function idsOf(state) {
  const moving = (key) =>
    [0, 1, 2, 3, 4, 5].map((n) => `{${key}}${state}.${n}`).find((id) => isMovedByKey(id, partitions))
  return [moving('acme'), moving('zeta'), `${state}.0`]
}

async function main() {
  const directory = mkdtempSync(join(tmpdir(), 'duewheel-stored-'))
  const kafka = await startKafka(directory)
  const { brokers } = kafka
  const [tools, client] = [new KafkaTools(brokers), new Client({ brokers, namespace })]
  let server
  const restart = async (more) => {
    await server?.stop()
    server = new Server({ ...KEYED_JOBS.server, brokers, logger, dataDir: join(directory, 'data'), ...more })
    await server.start()
    await server.ready()
  }
  const send = (topic, key, value) =>
    tools.producer.send({ topic: `${namespace}.${topic}`, partition: partitionOfText(key, partitions) }, [
      { key, value: JSON.stringify(value) },
    ])
  const read = async (id) => (await http(server, 'GET', `/jobs/${encodeURIComponent(id)}`)).json
  const create = (id, state) =>
    send('jobs', id, { type: 'work', payload: state, timeout: '36500d', ...STATES[state]?.job })
  const advance = async (id, { report, command, isUnread }) => {
    if (report) {
      const find = async () => (await tools.readJson(`${namespace}.run.work`)).find(({ job_id }) => job_id === id)
      const { scheduled_time, attempt, token } = await until(find)
      await send('status', id, { ...report, job_id: id, scheduled_time, attempt, token, owner: 'worker-1' })
      if (!isUnread) await until(async () => (await read(id)).history.length > 0)
    }
    if (command) await send('jobs', id, command)
  }
  const each = (isWanted, act) =>
    Promise.all(
      Object.keys(STATES).flatMap((state) => (isWanted(STATES[state]) ? idsOf(state).map((id) => act(id, state)) : [])),
    )

  await tools.createTopic({ topic: 'orders' })
  // Nothing may age out, or count as too old to be read.
  const configs = { 'retention.ms': '6000000000000', 'message.timestamp.type': 'LogAppendTime' }
  await tools.createTopic({ topic: `${namespace}.run.work`, partitionCount: partitions, configs })
  await restart()
  await tools.admin.configureTopic(`${namespace}.state`, { 'delete.retention.ms': '6000000000000' })
  for (const topic of ['jobs', 'status']) {
    await tools.admin.configureTopic(`${namespace}.${topic}`, { 'retention.ms': '-1' })
  }
  await client.operations.setType('held', { paused: true })
  await each(() => true, create)
  await each(
    ({ isUnread }) => !isUnread,
    (id, state) => advance(id, STATES[state]),
  )

  // These are kept for just long enough to be stored, so only their chores can remove them.
  await restart({ retention: '10s' })
  for (const id of idsOf('expired')) await create(id, 'expired').then(() => advance(id, { report: SUCCESS }))
  const answers = {}
  for (const path of ['/jobs', '/dead', '/types', `/forecast?from=${FAR}&step=1d&to=2200-01-09T00:00:00Z`]) {
    answers[path] = (await http(server, 'GET', path)).json
  }
  writeFileSync(join(directory, 'answers.json'), JSON.stringify(answers))
  await server.stop()
  await each(
    ({ isUnread }) => isUnread,
    (id, state) => advance(id, STATES[state]),
  )
  await client.close()
  tools.close()
  await kafka.stop()
  archive(directory, KEYED_JOBS.archive)
}

main().catch((error) => {
  console.error(error)
  process.exit(1)
})
