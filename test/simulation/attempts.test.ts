import { Scenario } from './scenario'

let story
beforeEach(() => void (story = new Scenario()))

async function dispatched(options) {
  await story.send({ type: 'email', ...options })
  expect(story.news()).toEqual(['job.scheduled', 'run.queued'])
}

test('failures back off, and the last one goes to the dead letters', async () => {
  await dispatched({ payload: [1], max_attempts: 3, backoff: { initial: '10s', factor: 2, jitter: 0 } })
  for (const wait of ['10s', '20s', '1h']) {
    await story.report('failed', { error: 'declined', owner: 'w1' })
    await story.wait(wait)
  }
  expect(story.news()).toEqual([
    'run.retrying handler_error',
    'run.queued',
    'run.retrying handler_error',
    'run.queued',
    'run.failed handler_error',
  ])
  const retries = story.events().filter(({ event }) => event === 'run.retrying')
  expect(retries.map(({ at, next_run_at }) => next_run_at - at)).toEqual([10_000, 20_000])
  expect(story.world.records('dead')).toMatchObject([
    { job_id: 'job', attempt: 3, payload: [1], error: 'declined', code: 'handler_error' },
  ])
  const history = [1, 2, 3].map((attempt) => ({ attempt, outcome: 'failed', error: 'declined', owner: 'w1' }))
  expect(await story.job()).toMatchObject({ status: 'FAILED', attempts: 3, history })
})

test('jitter spreads retries over its share of the wait', async () => {
  for (let index = 0; index < 30; index++) {
    await story.send({ type: 'email', backoff: { initial: '100s' } }, `job-${index}`)
  }
  for (const execution of story.executions()) await story.report('failed', {}, execution)
  const waits = story
    .events()
    .flatMap(({ event, at, next_run_at }) => (event === 'run.retrying' ? next_run_at - at : []))
  expect([Math.floor(Math.min(...waits) / 5000) * 5, Math.ceil(Math.max(...waits) / 5000) * 5]).toEqual([75, 100])
})

test('retry: false ends the run, delay_ms overrides the backoff, and a snooze spends no attempt', async () => {
  await dispatched()
  await story.report('snoozed', { delay_ms: 0 })
  await story.report('failed', { delay_ms: 0 })
  await story.report('failed', { retry: false })
  expect(story.executions().map(({ attempt }) => attempt)).toEqual([1, 1, 2])
  expect(story.news().at(-1)).toBe('run.failed handler_error')
})

test('heartbeats hold a lease, and silence loses the attempt without spending it', async () => {
  await dispatched({ max_attempts: 1 })
  await story.report('started', { lease_ms: 15_000, owner: 'w1' })
  for (let beat = 0; beat < 10; beat++) {
    await story.wait('10s')
    await story.report('heartbeat', { progress: beat })
  }
  expect(await story.job()).toMatchObject({
    status: 'RUNNING',
    owner: 'w1',
    progress: 9,
    lock_until: expect.stringContaining('09:01:56'),
  })
  await story.wait('17s')
  expect(story.news()).toEqual(['run.retrying worker_lost', 'run.queued'])
  expect(story.executions().map(({ attempt }) => attempt)).toEqual([1, 1])
})

test('the fifth loss fails the run', async () => {
  await dispatched()
  for (let loss = 1; loss <= 5; loss++) {
    await story.report('started', { lease_ms: 1000 })
    await story.wait('35s')
  }
  expect(story.executions()).toHaveLength(5)
  expect(story.world.records('dead')).toMatchObject([{ code: 'worker_lost' }])
})

test('a timeout counts from the start, not from dispatch, and heartbeats do not extend it', async () => {
  await dispatched({ timeout: '10s' })
  await story.wait('5m')
  await story.report('started', { lease_ms: 15_000 })
  await story.wait('9s')
  await story.report('heartbeat')
  expect(story.news()).toEqual([])
  await story.wait('6s')
  expect(story.news()).toEqual(['run.retrying timeout'])
  expect(story.world.records('control')).toHaveLength(1)
})

test('the first success wins, even from an expired attempt; all else that comes late changes nothing', async () => {
  await dispatched()
  const [first] = story.executions()
  await story.report('started', { lease_ms: 1000 })
  await story.wait('3s')
  await story.report('failed', {}, first)
  await story.report('succeeded', { token: 'foreign' })
  expect(story.news()).toEqual(['run.retrying worker_lost', 'run.queued'])
  await story.report('succeeded', { result: '"first"' }, first)
  await story.report('succeeded', { result: '"second"' })
  expect(story.news()).toEqual(['run.succeeded'])
  expect((await story.job()).history.at(-1).result).toBe('"first"')
})

test('a start for a closed run is answered with another abort', async () => {
  await dispatched()
  await story.send({ op: 'cancel' })
  await story.report('started')
  expect(story.world.records('control')).toHaveLength(2)
})

test.each([
  ['a takeover', () => story.outage('1m')],
  [
    'an outage of Kafka',
    async () => [(story.world.broker.isAway = true), await story.wait('1m'), (story.world.broker.isAway = false)],
  ],
])('a lease starts afresh after %s', async (_, disturb) => {
  await dispatched()
  await story.report('started', { lease_ms: 15_000 })
  await disturb()
  await story.wait('12s')
  expect(story.news()).toEqual([])
  await story.wait('10s')
  expect(story.news()).toEqual(['run.retrying worker_lost', 'run.queued'])
})

test('an execution that may have aged out unread is dispatched again, but a running one is not', async () => {
  story = new Scenario({ runRetentionMs: 60_000 })
  await dispatched()
  await story.wait('61s')
  expect(story.news()).toEqual(['run.retrying execution_expired', 'run.queued'])
  await story.report('started')
  await story.wait('2m')
  expect(story.news()).toEqual([])
})

test('garbage and malformed details on the status topic cost no job its result', async () => {
  await dispatched()
  for (const garbage of ['{', 'null', '{"event":"attempt.failed","job_id":"job"}', null]) {
    story.world.produce('status', 'job', garbage)
  }
  await story.report('succeeded', { at: 'noon', owner: 7, duration_ms: -1, result: { raw: true } })
  expect(story.events().at(-1)).toMatchObject({ event: 'run.succeeded', result: '{"raw":true}' })
  expect(story.world.logged).toMatchObject([{ level: 'warn', count: 1 }])
})
