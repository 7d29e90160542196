import { at, Scenario } from './scenario'

let story
beforeEach(() => void (story = new Scenario()))

test('a job is dispatched when it is due, and not a millisecond before', async () => {
  await story.send({ type: 'email', payload: { to: 'a' }, delay: '10m' })
  expect(await story.job()).toMatchObject({
    status: 'PENDING',
    next_run_at: '2027-01-01T09:10:00.000Z',
    attempts: 0,
    version: 1,
  })
  await story.until('10m')
  expect(story.executions()).toMatchObject([
    {
      job_id: 'job',
      scheduled_time: at('10m'),
      attempt: 1,
      max_attempts: 10,
      timeout_ms: 900_000,
      payload: '{"to":"a"}',
    },
  ])
  expect(story.executions()[0].timestamp - at('10m')).toBeLessThan(5)
  expect(story.news()).toEqual(['job.scheduled', 'run.queued'])
  expect(await story.job()).toMatchObject({ status: 'QUEUED', next_run_at: null, attempts: 1 })
})

test('an overdue job is dispatched at once, under its own time', async () => {
  await story.send({ type: 'email' }, 'moves-the-cursor')
  await story.send({ type: 'email', run_at: '2020-01-01T00:00:00Z' })
  expect(story.executions()[1]).toMatchObject({ job_id: 'job', scheduled_time: Date.UTC(2020, 0, 1) })
})

test('the same definition again keeps its first time, and does not run a finished job again', async () => {
  await story.send('{"type":"email","payload":{"a":1,"b":2},"delay":"1m"}')
  await story.wait('30s')
  await story.send('{"delay":"60s","max_attempts":10,"payload":{"b":2,"a":1},"type":"email"}')
  await story.until('1m')
  await story.report('succeeded')
  await story.send({ type: 'email', payload: { a: 1, b: 2 }, delay: '1m', command_id: 'asks' })
  await story.wait('2m')
  expect(story.news()).toEqual(['job.scheduled', 'run.queued', 'run.succeeded', 'job.unchanged'])
})

test('a changed upsert counts its delay afresh, which debounces', async () => {
  await story.send({ type: 'email', payload: 1, delay: '1m' })
  await story.until('30s')
  await story.send({ type: 'email', payload: 2, delay: '1m' })
  await story.until('2m')
  expect(story.executions()).toMatchObject([{ payload: '2', scheduled_time: at('90s100ms') }])
})

test('update changes only the fields given, and null resets one', async () => {
  await story.send({ type: 'email', payload: 1, delay: '1m', max_attempts: 3, timeout: '5s', headers: { a: 'b' } })
  await story.send({ op: 'update', payload: 2, timeout: null })
  expect(await story.job()).toMatchObject({
    payload: '2',
    max_attempts: 3,
    timeout: '15m',
    headers: { a: 'b' },
    next_run_at: '2027-01-01T09:01:00.000Z',
    version: 2,
  })
  await story.send({ op: 'update', run_at: '2027-01-01T10:02', timezone: 'Europe/Paris' })
  await story.until('2m')
  expect(story.executions()).toMatchObject([{ scheduled_time: at('2m'), payload: '2' }])
})

test('an update that names the same delay counts it from now', async () => {
  await story.send({ type: 'email', delay: '1m' })
  await story.until('30s')
  await story.send({ op: 'update', delay: '1m' })
  expect((await story.job()).next_run_at).toBe('2027-01-01T09:01:30.100Z')
})

test.each([
  ['create over a different job', { op: 'create', type: 'other' }, 'conflict'],
  ['a stale if_version', { op: 'cancel', if_version: 7 }, 'conflict'],
  ['a field that is wrong', { op: 'update', payload: 2, cron: '0 0 30 2 *' }, 'invalid_field'],
  ['an update that removes the type', { op: 'update', type: null }, 'invalid_field'],
  ['text that is not JSON', 'hello', 'invalid_json'],
])('%s is rejected, and the job stays as it was', async (_, command, code) => {
  await story.send({ type: 'email', payload: 1, delay: '1m' })
  const before = await story.job()
  await story.send(command)
  expect(await story.job()).toEqual(before)
  await story.until('1m')
  expect(story.news()).toEqual(['job.scheduled', `command.rejected ${code}`, 'run.queued'])
})

test('an unknown job is not_found, and a finished one is a conflict', async () => {
  await story.send({ op: 'cancel' })
  await story.send({ type: 'email' })
  await story.report('succeeded')
  story.news()
  await story.send({ op: 'cancel' })
  await story.send({ op: 'update', delay: '1m' })
  expect(story.events()[0].code).toBe('not_found')
  expect(story.news()).toEqual(['command.rejected conflict', 'command.rejected conflict'])
})

test('a repeated command_id changes nothing, even after another command', async () => {
  await story.send({ type: 'email', payload: 1, delay: '1m', command_id: 'first' })
  await story.send({ op: 'update', payload: 2 })
  await story.send({ type: 'email', payload: 1, delay: '1m', command_id: 'first' })
  expect((await story.job()).payload).toBe('2')
})

test('a tombstone cancels, and an upsert revives', async () => {
  const job = { type: 'email', payload: 1, run_at: at('1m') }
  await story.send(job)
  await story.send(null)
  await story.until('2m')
  expect(await story.job()).toMatchObject({ status: 'CANCELLED', payload: '1' })
  await story.send(job)
  expect(story.news()).toEqual([
    'job.scheduled',
    'run.cancelled',
    'job.cancelled',
    'run.reopened',
    'job.scheduled',
    'run.queued',
  ])
})

test('rescheduling a dispatched job aborts its open run, whose success no longer counts', async () => {
  await story.send({ type: 'email' })
  await story.send({ op: 'update', delay: '1m' })
  await story.report('succeeded')
  expect(story.news()).toEqual(['job.scheduled', 'run.queued', 'run.cancelled', 'job.updated'])
  expect(story.world.records('control')).toEqual([
    { op: 'abort', job_id: 'job', scheduled_time: at('0s'), token: story.executions()[0].token },
  ])
})

test('a change that would reuse the key of a dispatched run is a conflict', async () => {
  await story.send({ type: 'email', payload: 1, run_at: at('0s') })
  await story.send({ op: 'update', payload: 2 })
  await story.report('succeeded')
  await story.send({ type: 'email', payload: 2, run_at: at('0s') })
  expect(story.news().slice(2)).toEqual(['command.rejected conflict', 'run.succeeded', 'command.rejected conflict'])
})

test('the type after the thousandth is refused', async () => {
  for (let index = 0; index <= 1000; index++) {
    story.world.produce('jobs', `job-${index}`, { type: `type-${index}`, delay: '1d' })
  }
  await story.wait('2s')
  expect(story.events().filter(({ code }) => code)).toMatchObject([{ job_id: 'job-1000', code: 'too_many_types' }])
})

test('a finished job is forgotten after the retention, and a failed one after 30 days', async () => {
  story = new Scenario({ retentionMs: 60_000 })
  await story.send({ type: 'email' }, 'succeeds')
  await story.report('succeeded')
  await story.send({ type: 'email', max_attempts: 1 }, 'fails')
  await story.report('failed')
  await story.until('59s')
  expect(await story.job('succeeds')).not.toBeNull()
  await story.until('61s')
  expect([await story.job('succeeds'), (await story.job('fails')).status]).toEqual([null, 'FAILED'])
  await story.outage('30d')
  expect(await story.job('fails')).toBeNull()
})
