import { execFileSync } from 'node:child_process'
import { existsSync, mkdtempSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { Client, Worker } from '../../src'
import { TransactionalWriter } from '../../src/kafka/producer/transactional-writer'
import { isMovedByKey, partitionOfText, shardOf } from '../../src/protocol/partition'
import { Server } from '../../src/server/server'
import { CHECKPOINT_KEY, CHORE_KEYS, positionOf, TABLE } from '../../src/shard/format/keys'
import { CHORE, LANE } from '../../src/shard/format/values'
import { KEYED_JOBS, startKafka } from '../compatibility/stored-namespace'
import { http } from '../support/deployment'
import { KafkaTools, recordingLogger } from '../support/kafka-tools'
import { until } from '../support/until'

// The namespace is one that release 1 has stored: see compatibility/store-keyed-jobs.ts. Each state has three jobs, of
// which two have to change shards.

const { namespace, partitions } = KEYED_JOBS.server
const wait = { wait: true }
let directory, kafka, place, tools, client, answers, running

beforeEach(async () => {
  directory = mkdtempSync(join(process.env.TEST_DIRECTORY, 'moved-'))
  execFileSync('tar', ['xzf', KEYED_JOBS.archive, '-C', directory])
  answers = JSON.parse(readFileSync(join(directory, 'answers.json'), 'utf8'))
  kafka = await startKafka(directory)
  place = { brokers: kafka.brokers, namespace, logger: recordingLogger() }
  tools = new KafkaTools(kafka.brokers)
  client = new Client(place)
  running = []
})

afterEach(async () => {
  jest.restoreAllMocks()
  await Promise.all([...running.map((program) => program.stop()), client.close()])
  tools.close()
  await kafka.kill()
})

test('three servers that start at once move the jobs, which then carry on', async () => {
  const servers = await Promise.all(['data', 'second', 'third'].map(startServer))
  await Promise.all(servers.map((server) => server.ready()))
  await expectJobsToCarryOn(servers[0])
})

test('a move that is interrupted after each of its transactions comes out the same', async () => {
  const choresBefore = choresOf(await readShards())
  const { commit } = TransactionalWriter.prototype
  let server, shards
  let interruptions = 0
  const spy = jest.spyOn(TransactionalWriter.prototype, 'commit').mockImplementation(async function (writes) {
    const offsets = await commit.call(this, writes)
    const isProgress = writes.some(({ partition, records }) => partition > 0 && records.at(-1).key === CHECKPOINT_KEY)
    if (!isProgress) return offsets
    interruptions++
    void server.stop()
    throw new Error('the server was killed')
  })
  const logInfo = place.logger.info
  place.logger.info = (details, message) =>
    message.startsWith('migrated') ? spy.mockRestore() : logInfo(details, message)
  while (jest.isMockFunction(TransactionalWriter.prototype.commit)) {
    shards = await readShards()
    server = await startServer('data')
    await server.ready()
  }

  expect(interruptions).toBeGreaterThan(15)
  expect(choresOf(shards)).toEqual(
    choresBefore.map((chore) => ({ ...chore, shard: shardOf(chore.subject, partitions) })),
  )
  expect(new Set(choresBefore.map(({ lane }) => lane.split(' ')[0]))).toEqual(
    new Set(['audit', 'expire', 'forget', 'plan', 'rewind']),
  )
  await expectJobsToCarryOn(server)
})

async function startServer(dataDir) {
  const server = new Server({ ...KEYED_JOBS.server, ...place, dataDir: join(directory, dataDir) })
  running.push(server)
  await server.start()
  return server
}

const idsIn = (...states) =>
  answers['/jobs'].jobs.map(({ job_id }) => job_id).filter((id) => states.includes(/([\w-]+)\.\d$/.exec(id)[1]))

/** On the partition of the whole id, where release 1's clients and workers write. */
const sendAsRelease1 = (topic, key, value) =>
  tools.producer.send({ topic: `${namespace}.${topic}`, partition: partitionOfText(key, partitions) }, [
    { key, value: JSON.stringify(value) },
  ])

async function expectJobsToCarryOn(server) {
  const {
    '/jobs': page,
    '/types': { types },
    ...unchanged
  } = answers
  expect(page.jobs.filter(({ job_id }) => isMovedByKey(job_id, partitions))).toHaveLength((page.jobs.length * 2) / 3)
  for (const id of idsIn('unread-report')) expect(await client.result(id)).toEqual({ sent: 1 })
  for (const id of idsIn('unread-edit')) expect(await client.get(id)).toMatchObject({ payload: 'edited', version: 2 })
  for (const id of idsIn('expired')) await until(async () => (await client.get(id)) === null)
  const changed = idsIn('unread-report', 'unread-edit', 'expired')
  for (const job of page.jobs.filter(({ job_id }) => !changed.includes(job_id))) {
    const lock_until = job.lock_until && expect.any(String)
    expect((await http(server, 'GET', `/jobs/${encodeURIComponent(job.job_id)}`)).json).toMatchObject({
      ...job,
      lock_until,
    })
  }
  for (const [path, answer] of Object.entries(unchanged)) {
    expect((await http(server, 'GET', path)).json).toMatchObject(answer)
  }
  // Three have expired, and three have gone from queued to succeeded.
  const countsOf = ({ type, counts }) =>
    type === 'work' ? { ...counts, jobs: counts.jobs - 3, queued: counts.queued - 3 } : counts
  expect((await http(server, 'GET', '/types')).json.types).toMatchObject(
    types.map((type) => ({ counts: countsOf(type) })),
  )

  await finishAttemptsFromBefore()
  await runTheRest()
  await expectNothingLeftOnceDeleted(page.jobs)
  expect(place.logger.entries.filter(({ level, message }) => level === 'error' && !/rebuilding/.test(message))).toEqual(
    [],
  )
  expect(existsSync(join(directory, 'data', 'migration'))).toBe(false)
}

/** Their tokens name the shards that the jobs have left. */
async function finishAttemptsFromBefore() {
  const executions = await tools.readJson(`${namespace}.run.work`)
  const executionOf = (id) => executions.find(({ job_id }) => job_id === id)
  for (const id of idsIn('running', 'late')) {
    const { job_id, scheduled_time, token } = executionOf(id)
    await sendAsRelease1('status', id, {
      event: 'attempt.succeeded',
      job_id,
      scheduled_time,
      token,
      result: '"in time"',
    })
    expect(await client.result(id)).toBe('in time')
  }
  for (const id of idsIn('unwanted')) {
    await sendAsRelease1('jobs', id, { op: 'cancel' })
    await until(async () => (await client.get(id)).status === 'CANCELLED')
    const abort = expect.objectContaining({ op: 'abort', token: executionOf(id).token })
    expect(await tools.readJson(`${namespace}.control`)).toContainEqual(abort)
  }
}

async function runTheRest() {
  const calls = []
  const handler = ({ jobId, payload, attempt }) => void calls.push(`${jobId} ${payload} ${attempt}`)
  const worker = new Worker({ ...place, handlers: { work: handler, held: handler } })
  running.push(worker)
  await worker.start()
  await client.operations.setType('held', { paused: false })
  for (const id of idsIn('paused', 'paused-retry')) await client.resume(id, wait)
  for (const id of idsIn('pending', 'message', 'paused')) await client.trigger(id, wait)
  for (const id of idsIn('retrying', 'paused-retry')) await client.trigger(id, wait)
  expect(await client.operations.redrive({})).toEqual({ matched: 3, retried: 3 })

  const attempts = {
    queued: [1],
    held: [1],
    pending: [1],
    paused: [1],
    backfilled: [1, 1, 1],
    retrying: [2],
    'paused-retry': [2],
    failed: [2],
  }
  const expected = Object.entries(attempts).flatMap(([state, numbers]) =>
    idsIn(state).flatMap((id) => numbers.map((number) => `${id} ${state} ${number}`)),
  )
  for (const id of idsIn(...Object.keys(attempts).filter((state) => state !== 'backfilled'), 'message')) {
    await client.result(id)
  }
  for (const id of idsIn('backfilled')) {
    await until(
      async () => (await client.get(id)).history.filter(({ outcome }) => outcome === 'succeeded').length === 3,
    )
  }
  expect(calls.sort()).toEqual(expected.sort())
  expect((await tools.read('orders')).map(({ value }) => String(value))).toEqual(['message', 'message', 'message'])
}

/** A count, a forecast or a lane's size that was wrong on any shard would now not be zero, and so would keep its row. */
async function expectNothingLeftOnceDeleted(jobs) {
  for (const { job_id } of jobs) if (!idsIn('expired').includes(job_id)) await client.delete(job_id, wait)
  const { job, parked, failed, lease, due, dueLane, counts, forecast } = TABLE
  const keys = (await readShards()).flatMap((rows) => [...rows.keys()])
  expect(keys.filter((key) => [job, parked, failed, lease, due, dueLane, counts, forecast].includes(key[0]))).toEqual(
    [],
  )
}

async function readShards() {
  const shards = Array.from({ length: partitions }, () => new Map())
  for (const { partition, key, value } of await tools.read(`${namespace}.state`)) {
    if (value) shards[partition].set(String(key), value)
    else shards[partition].delete(String(key))
  }
  return shards
}

/** One entry for each job of each chore. It also checks the size of each lane. */
function choresOf(shards) {
  const chores = shards.flatMap((rows, shard) =>
    [...rows].flatMap(([laneKey, laneValue]) => {
      if (laneKey[0] !== TABLE.choreLane) return []
      const { id, name, rowCount } = LANE.decode(laneKey, laneValue)
      const [from, to] = [CHORE_KEYS.row({ lane: id, fireAt: 0, sequence: 0 }), CHORE_KEYS.laneEnd(id)]
      const inLane = [...rows].filter(([key]) => from <= key && key < to)
      expect([inLane.length, rows.has(to)]).toEqual([rowCount, true])
      return inLane.flatMap(([key, value]) =>
        CHORE.decode(key, value).jobIds.map((subject) => ({
          lane: name,
          at: positionOf(id, key).fireAt,
          subject,
          shard,
        })),
      )
    }),
  )
  const order = ({ lane, at, subject }) => `${lane} ${at} ${subject}`
  return chores.sort((left, right) => order(left).localeCompare(order(right)))
}
