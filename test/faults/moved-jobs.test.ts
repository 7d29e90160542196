import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { TransactionalWriter } from '../../src/kafka/producer/transactional-writer'
import { isMovedByKey, partitionOfText, shardOf } from '../../src/protocol/partition'
import { sourcesForwardedFrom } from '../../src/shard/driver/forwarded-records'
import { CHECKPOINT_KEY, CHORE_KEYS, positionOf, TABLE } from '../../src/shard/format/keys'
import { CHECKPOINT, CHORE, LANE } from '../../src/shard/format/values'
import { OpenedNamespace } from '../compatibility/opened-namespace'
import { KEYED_JOBS } from '../compatibility/stored-namespace'
import { http } from '../support/deployment'
import { until } from '../support/until'

// The namespace is one that release 1 has stored: see compatibility/store-keyed-jobs.ts. Each state has three jobs, of
// which two have to change shards.

const { namespace, partitions } = KEYED_JOBS.server
const wait = { wait: true }
let opened, tools, client, answers

beforeEach(async () => {
  opened = await OpenedNamespace.open(KEYED_JOBS.archive, KEYED_JOBS.server)
  ;({ tools, client, answers } = opened)
})

afterEach(() => {
  jest.restoreAllMocks()
  return opened.close()
})

test('three servers that start at once move the jobs, which then carry on', async () => {
  const servers = await Promise.all(['data', 'second', 'third'].map((dataDir) => opened.server(dataDir)))
  // The first to join hands shards over to the others, and a read gets 503 while its shard moves.
  await until(async () => {
    const { shards } = (await http(servers[0], 'GET', '/cluster')).json
    return new Set(shards.flatMap(({ owner, serving }) => (serving ? owner : []))).size === servers.length
  })
  await expectJobsToCarryOn(servers[0])
})

test('a move that is interrupted after each of its transactions comes out the same', async () => {
  const choresBefore = choresOf(await opened.readShards())
  const { commit } = TransactionalWriter.prototype
  let server, shards
  let interruptions = 0
  const spy = jest.spyOn(TransactionalWriter.prototype, 'commit').mockImplementation(async function (writes) {
    const offsets = await commit.call(this, writes)
    const isProgress = writes.some(({ partition, records }) => partition > 0 && records.at(-1).key === CHECKPOINT_KEY)
    if (!isProgress) return offsets
    interruptions++
    void opened.latestServer.stop()
    throw new Error('the server was killed')
  })
  const logInfo = opened.logger.info
  opened.logger.info = (details, message) =>
    message.startsWith('migrated') ? spy.mockRestore() : logInfo(details, message)
  while (jest.isMockFunction(TransactionalWriter.prototype.commit)) {
    shards = await opened.readShards()
    server = await opened.server()
  }

  expect(interruptions).toBeGreaterThan(15)
  expect(choresOf(shards)).toEqual(
    choresBefore.map((chore) => ({ ...chore, shard: shardOf(chore.subject, partitions) })),
  )
  expect(new Set(choresBefore.map(({ lane }) => lane.split(' ')[0]))).toEqual(
    new Set(['audit', 'expire', 'forget', 'plan', 'rewind']),
  )
  // No lease may lapse while its heartbeats wait on the partition of a shard that is still being restored.
  for (const id of idsIn('running').filter((id) => isMovedByKey(id, partitions))) {
    const checkpoint = CHECKPOINT.decode(CHECKPOINT_KEY, shards[shardOf(id, partitions)].get(CHECKPOINT_KEY))
    expect(sourcesForwardedFrom(checkpoint)).toContain(partitionOfText(id, partitions))
  }
  await expectJobsToCarryOn(server)
})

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
      // The stored answers do not say that these wait for their type's pause.
      ...(job.type === 'held' && { waiting_for: { reason: 'pause', scope: 'type' } }),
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
  await opened.expectNothingLeftOnceDeleted(
    page.jobs.map(({ job_id }) => job_id).filter((id) => !id.includes('expired')),
  )
  opened.expectNoErrors()
  expect(existsSync(join(opened.directory, 'data', 'migration'))).toBe(false)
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
  await opened.worker({ work: handler, held: handler })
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
