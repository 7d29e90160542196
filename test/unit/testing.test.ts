import { AsyncLocalStorage } from 'node:async_hooks'
import { setImmediate } from 'node:timers/promises'
import { PermanentError, RetryAfterError, snooze } from '../../src'
import { TestScheduler } from '../../src/testing'

const now = '2027-03-27T00:00:00Z'

test('a day of cron runs in order, at the scheduler’s own times, through a clock change', async () => {
  const times = []
  const scheduler = new TestScheduler({
    now,
    handlers: { tick: ({ scheduledTime }) => times.push([+scheduledTime, +scheduler.now]) },
  })
  await scheduler.schedule({ type: 'tick', cron: '30 2 * * *', timezone: 'Europe/Paris' })
  await scheduler.advance('72h')
  const expected = ['2027-03-27T01:30Z', '2027-03-28T01:00Z', '2027-03-29T00:30Z'].map(Date.parse)
  expect([times, scheduler.now]).toEqual([expected.map((time) => [time, time]), new Date('2027-03-30T00:00Z')])
})

test("a recurring job's result is that of its last run that ended, and a failure is not passed off as null", async () => {
  let count = 0
  const tick = () => (++count === 1 ? 'first' : Promise.reject(new Error('no')))
  const scheduler = new TestScheduler({ now, handlers: { tick } })
  const { jobId } = await scheduler.schedule({ type: 'tick', every: '1h', maxAttempts: 2, backoff: { initial: '10m' } })
  await scheduler.advance('121m')
  expect([count, await scheduler.result(jobId)]).toEqual([2, 'first'])
  await scheduler.advance('30m')
  await expect(scheduler.result(jobId)).rejects.toMatchObject({ name: 'JobFailedError' })
})

test("a key's order, rate and pause follow the real rules", async () => {
  const starts = []
  const hook = ({ payload, attempt }) => {
    starts.push([payload, Math.round((scheduler.now - Date.parse(now)) / 60_000)])
    if (payload === 1 && attempt === 1) throw new RetryAfterError('busy', '5m')
  }
  const scheduler = new TestScheduler({ now, handlers: { hook } })
  await scheduler.setType('hook', { perKey: { ordered: true, rate: '1/m' } })
  await scheduler.setKey('hook', 'globex', { paused: true })
  await scheduler.scheduleMany([1, 2, 3].map((payload) => ({ type: 'hook', key: 'acme', payload })))
  await scheduler.schedule({ type: 'hook', jobId: '{globex}1', priority: 'high' })
  await scheduler.advance('1h')
  expect(starts).toEqual([
    [1, 0],
    [1, 5],
    [2, 6],
    [3, 7],
  ])
  expect((await scheduler.get('{globex}1')).waitingFor).toMatchObject({ reason: 'key', held: 'paused' })
})

test('retries, snoozes, permanent errors and retention follow the real rules, under fake timers too', async () => {
  jest.useFakeTimers()
  const scheduler = new TestScheduler({
    now,
    handlers: {
      flaky: ({ attempt }) => (attempt < 3 ? Promise.reject(new Error('busy')) : 'done'),
      sleepy: () => snooze('1h'),
      doomed: () => Promise.reject(new PermanentError('no')),
    },
  })
  const types = ['flaky', 'sleepy', 'doomed', 'unhandled']
  const statuses = () => Promise.all(types.map(async (jobId) => (await scheduler.get(jobId))?.status))
  await scheduler.scheduleMany(types.map((type) => ({ type, jobId: type, backoff: { jitter: 0 } })))
  await scheduler.advance('19s')
  await expect(scheduler.result('flaky')).rejects.toThrow('still PENDING')
  await scheduler.advance('1s')
  expect([await scheduler.result('flaky'), await statuses()]).toEqual([
    'done',
    ['SUCCEEDED', 'PENDING', 'FAILED', 'QUEUED'],
  ])
  await expect(scheduler.result('doomed')).rejects.toThrow('failed: no')
  await expect(scheduler.cancel('doomed', { wait: true })).rejects.toMatchObject({ code: 'conflict' })
  await scheduler.advance('8d')
  expect(await statuses()).toEqual([undefined, 'PENDING', 'FAILED', 'QUEUED'])
  jest.useRealTimers()
})

test('a handler can schedule and cancel', async () => {
  const handlers = {
    first: () => scheduler.schedule({ type: 'second', jobId: 'second', delay: '1m' }),
    second: ({ jobId, signal }) => scheduler.cancel(jobId).then(() => (wasAborted = signal.aborted)),
  }
  let wasAborted
  const scheduler = new TestScheduler({ now, handlers })
  await scheduler.schedule({ type: 'first' })
  await scheduler.advance('1m')
  expect([wasAborted, scheduler.events.at(-1).event]).toEqual([true, 'job.cancelled'])
})

test('schedulers share one AsyncLocalStorage, since each one slows every promise on Node 20', async () => {
  const run = jest.spyOn(AsyncLocalStorage.prototype, 'run')
  for (let count = 0; count < 3; count++) {
    const scheduler = new TestScheduler({ now, handlers: { tick() {} } })
    await scheduler.schedule({ type: 'tick' })
    await scheduler.advance('1s')
  }
  const storages = new Set(run.mock.contexts)
  run.mockRestore()
  expect(storages.size).toBe(1)
})

test('a handler that sleeps on another scheduler’s clock holds its own clock still', async () => {
  const other = new TestScheduler({ now })
  const times = []
  const nap = async () => {
    const slept = other.sleep('1m')
    await setImmediate()
    await setImmediate()
    await other.advance('1m')
    await slept
    times.push(+scheduler.now)
  }
  const scheduler = new TestScheduler({ now, handlers: { nap } })
  await scheduler.schedule({ type: 'nap' })
  await scheduler.advance('1h')
  expect(times).toEqual([Date.parse(now)])
})

test('a run that waits for a slot until its calendar has closed starts at the next opening', async () => {
  const starts = []
  const handle = ({ attempt }) => {
    starts.push([scheduler.now.toISOString(), attempt])
    return scheduler.sleep('10m')
  }
  const scheduler = new TestScheduler({ now, handlers: { call: { concurrency: 1, handle } } })
  const job = { type: 'call', maxAttempts: 1, calendar: { timezone: 'UTC', hours: '00:00-00:05' } }
  await scheduler.scheduleMany([job, job])
  await scheduler.advance('25h')
  expect(starts).toEqual([
    ['2027-03-27T00:00:00.000Z', 1],
    ['2027-03-28T00:00:00.000Z', 1],
  ])
})
