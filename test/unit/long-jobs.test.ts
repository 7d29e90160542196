import { PermanentError, snooze, waitForCallback } from '../../src'
import { TestScheduler } from '../../src/testing'

const wait = { wait: true }
const NOW = '2027-01-04T00:00:00Z'

async function running(handle, fields) {
  const scheduler = new TestScheduler({ now: NOW, handlers: { t: (job) => handle(job, scheduler) } })
  await scheduler.schedule({ jobId: 'a', type: 't', ...fields })
  await scheduler.advance()
  return scheduler
}
const codesOf = (scheduler, name) => scheduler.events.filter(({ event }) => event === name).map(({ code }) => code)

describe('checkpoints', () => {
  test('each starts the timeout again, and the job shows the last', async () => {
    const scheduler = await running(async ({ checkpoint }, scheduler) => {
      for (let minute = 1; minute <= 20; minute++) {
        await scheduler.sleep('1m').then(() => checkpoint({ at_row: minute }))
      }
    })
    await scheduler.advance('18m')
    expect(await scheduler.get('a')).toMatchObject({ status: 'RUNNING', checkpoint: { at_row: 18 } })
    await scheduler.advance('2m')
    expect(await scheduler.get('a')).toMatchObject({ status: 'SUCCEEDED', attempts: 1, checkpoint: null })
  })

  test('one survives a snooze, a failure and a retry of the failed run, and a new run has none', async () => {
    const seen = []
    const scheduler = await running(
      async ({ checkpoint, lastCheckpoint }) => {
        await checkpoint(seen.push(lastCheckpoint))
        if (seen.length === 1) return snooze('1s')
        if (seen.length < 4) throw new Error('no')
      },
      { maxAttempts: 2 },
    )
    await scheduler.advance('1m')
    await scheduler.retry('a', wait)
    await scheduler.advance('1s')
    await scheduler.trigger('a', wait)
    await scheduler.advance()
    expect(seen).toEqual([undefined, 1, 2, 3, undefined])
  })

  test.each([null, 0, '', false, 2n ** 63n, { $steps: { a: 1 } }])(
    'the value %p comes back as it was',
    async (value) => {
      const seen = []
      const scheduler = await running(async (job) => {
        if (seen.push(job.lastCheckpoint) === 1) return job.checkpoint(value).then(() => snooze('1s'))
      })
      await scheduler.advance('1s')
      expect(seen).toEqual([undefined, value])
    },
  )

  test('a finished step is not run again, and steps leave the checkpoint alone', async () => {
    const calls = []
    const scheduler = await running(async ({ step, checkpoint, lastCheckpoint, attempt }) => {
      const work = (name, result) => step(name, () => (calls.push(name), result))
      const results = await Promise.all([work('__proto__', new Date(0)), work('b')])
      await checkpoint('mine')
      await step('c', () => (calls.push('c'), attempt === 1 ? new Error('no') : 3))
      return [...results, lastCheckpoint]
    })
    await scheduler.advance('1m')
    expect(calls).toEqual(['__proto__', 'b', 'c', 'c'])
    expect(await scheduler.result('a')).toEqual(['1970-01-01T00:00:00.000Z', null, 'mine'])
  })

  test.each([
    ['is 16386 bytes', ({ checkpoint }) => checkpoint('x'.repeat(16_384))],
    ['called twice', ({ step }) => step('a', () => 1).then(() => step('a', () => 2))],
  ])('the run fails at once if a checkpoint or step %s', async (cause, handle) => {
    await expect((await running(handle)).result('a')).rejects.toThrow(cause)
  })

  test('a handler whose attempt is over starts no further step', async () => {
    const work = jest.fn()
    const scheduler = await running((job, scheduler) => scheduler.sleep('2m').then(() => job.step('a', work)))
    await scheduler.cancel('a')
    await scheduler.advance('3m')
    expect(work).not.toHaveBeenCalled()
  })
})

describe('callbacks', () => {
  const pays = (job) => job.callback ?? waitForCallback('24h')

  test('a run waits with no attempt spent, and takes one callback for each command id', async () => {
    const scheduler = await running(pays)
    const waitingFor = { reason: 'callback', since: new Date(NOW), until: new Date('2027-01-05') }
    expect(await scheduler.get('a')).toMatchObject({ status: 'PENDING', waitingFor, nextRunAt: null })
    await scheduler.advance('23h')
    for (let count = 0; count < 2; count++) await scheduler.callback('a', { paid: true }, { commandId: 'c', ...wait })
    await scheduler.advance()
    expect(await scheduler.get('a')).toMatchObject({ status: 'SUCCEEDED', attempts: 1 })
    expect(await scheduler.result('a')).toEqual({ paid: true })
    await scheduler.callback('a', 1, { commandId: 'c', ...wait })
    await expect(scheduler.callback('a', 1, wait)).rejects.toMatchObject({ code: 'conflict' })
  })

  test('early callbacks are kept in order, also when the run is moved, and each wait takes one', async () => {
    const seen = []
    const handle = ({ callback }) => (seen.push(callback), callback === true ? 'done' : waitForCallback('1h'))
    const scheduler = await running(handle, { delay: '1h' })
    await scheduler.callback('a', 'pending', wait)
    await scheduler.update('a', { delay: '2h' }, wait)
    await scheduler.callback('a', undefined, wait)
    await scheduler.trigger('a', wait)
    await scheduler.advance()
    expect(seen).toEqual([undefined, 'pending', true])
  })

  test('the value is given to later attempts too, and to a retry of the failed run', async () => {
    const seen = []
    const handle = ({ callback }) => (seen.push(callback), callback ? new Error('no') : waitForCallback('1h'))
    const scheduler = await running(handle, { maxAttempts: 2 })
    await scheduler.callback('a', 'paid')
    await scheduler.advance('1m')
    await scheduler.retry('a')
    await scheduler.advance()
    expect(seen).toEqual([undefined, 'paid', 'paid', 'paid'])
  })

  test('with none, each attempt fails at its time, unless the job is paused', async () => {
    const scheduler = await running(pays, { maxAttempts: 2 })
    await scheduler.advance('24h')
    expect(codesOf(scheduler, 'run.retrying')).toEqual(['callback', 'callback_timeout'])
    await scheduler.advance('1h')
    await scheduler.pause('a')
    await scheduler.advance('90 days')
    expect(codesOf(scheduler, 'run.failed')).toEqual([])
    await scheduler.resume('a')
    await scheduler.advance()
    expect(await scheduler.get('a')).toMatchObject({ status: 'FAILED', endCode: 'callback_timeout', attempts: 2 })
  })

  test('a callback to a paused job waits for the resume, and expire_after ends a wait', async () => {
    const scheduler = await running(pays, { expireAfter: '2h' })
    await scheduler.schedule({ jobId: 'b', type: 't', expireAfter: '2h' })
    await scheduler.pause('a')
    await scheduler.callback('a', 1, wait)
    await scheduler.advance('1h')
    expect((await scheduler.get('a')).status).toBe('PAUSED')
    await scheduler.resume('a')
    await scheduler.advance('61m')
    expect(await scheduler.result('a')).toBe(1)
    expect(await scheduler.get('b')).toMatchObject({ status: 'CANCELLED', endCode: 'expired' })
  })

  test('one that comes after the wait has timed out ends the backoff, and goes to the next attempt', async () => {
    const handle = jest.fn(pays)
    const scheduler = await running(handle, { backoff: { initial: '1h', jitter: 0 } })
    await scheduler.advance('24h1m')
    await scheduler.callback('a', 'late', wait)
    await scheduler.advance()
    expect(await scheduler.get('a')).toMatchObject({ status: 'SUCCEEDED', attempts: 2 })
    expect(handle.mock.calls.map(([job]) => job.callback)).toEqual([undefined, 'late'])
  })

  test("a debounce neither ends a wait nor takes the waiting run's callback", async () => {
    const seen = []
    const t = (job) => (job.callback ? seen.push([job.payload, job.callback]) : waitForCallback('1h'))
    const scheduler = new TestScheduler({ now: NOW, handlers: { t } })
    for (const payload of [1, 2]) {
      await scheduler.debounce({ jobId: 'a', type: 't', payload, delay: '1s' })
      await scheduler.advance('1m')
    }
    for (const value of ['first', 'second']) await scheduler.callback('a', value).then(() => scheduler.advance('1m'))
    expect(seen.flat()).toEqual([1, 'first', 2, 'second'])
  })

  test('a wait stands if it is thrown, or wrapped by a middleware, and is refused from a step', async () => {
    const handlers = {
      thrown: () => Promise.reject(waitForCallback('1h')),
      wrapped: pays,
      step: (job) => job.step('ask', () => pays(job)),
    }
    const scheduler = new TestScheduler({ handlers, middleware: [async (_, next) => ({ data: await next() })] })
    for (const type of Object.keys(handlers)) await scheduler.schedule({ jobId: type, type })
    await scheduler.advance()
    for (const jobId of ['thrown', 'wrapped']) {
      expect(await scheduler.get(jobId)).toMatchObject({ waitingFor: { reason: 'callback' } })
    }
    await expect(scheduler.result('step')).rejects.toThrow('the step "ask" returned a wait')
  })

  test("a waiting run holds its ordered key, and frees its type's concurrency", async () => {
    const started = []
    const scheduler = new TestScheduler({ handlers: { t: (job) => (started.push(job.jobId), pays(job)) } })
    await scheduler.setType('t', { concurrency: 1, perKey: { ordered: true } })
    for (const jobId of ['{k}1', '{k}2', '{k}3', '{other}1']) await scheduler.schedule({ jobId, type: 't' })
    await scheduler.advance('1h')
    expect(started.splice(0).sort()).toEqual(['{k}1', '{other}1'])
    await scheduler.callback('{k}1')
    await scheduler.advance('1h')
    await scheduler.cancel('{k}2')
    await scheduler.advance('1h')
    expect(started).toEqual(['{k}1', '{k}2', '{k}3'])
  })

  test('a recurring job with several open runs needs to be told which', async () => {
    const scheduler = await running(pays, { cron: '0 * * * *' })
    await expect(scheduler.callback('a', 1, wait)).rejects.toThrow('no open run')
    await scheduler.advance('2h')
    await expect(scheduler.callback('a', 1, wait)).rejects.toMatchObject({ field: 'scheduled_time' })
    await scheduler.callback('a', 1, { scheduledTime: '2027-01-04T01:00Z', ...wait })
    await scheduler.advance()
    expect(scheduler.events.at(-1)).toMatchObject({
      event: 'run.succeeded',
      scheduledTime: new Date('2027-01-04T01:00Z'),
    })
  })

  test('too large a value, or too many, are refused', async () => {
    const scheduler = await running(pays, { delay: '1h' })
    await expect(scheduler.callback('a', 'x'.repeat(16_384))).rejects.toMatchObject({ code: 'too_large' })
    for (let count = 0; count < 16; count++) await scheduler.callback('a', count, wait)
    await expect(scheduler.callback('a', 16, wait)).rejects.toMatchObject({ code: 'too_large' })
  })
})

describe('alertAfter', () => {
  const fail = () => new Error('no')

  test.each([
    ['running', (_, scheduler) => scheduler.sleep('2h'), { timeout: '3h' }],
    ['worker', () => {}, { type: 'unworked' }],
    ['retry', fail, { backoff: { delays: ['2h'] } }],
    ['callback', () => waitForCallback('2h'), {}],
    ['calendar', () => {}, { calendar: { days: 'TUE' } }],
    ['dependencies', () => {}, { children: 1 }],
  ])('a run that is still open is overdue once, as "%s"', async (code, handle, fields) => {
    const scheduler = await running(handle, { alertAfter: '1h', ...fields })
    await scheduler.advance('59m')
    expect(codesOf(scheduler, 'run.overdue')).toEqual([])
    await scheduler.advance('1m')
    expect(codesOf(scheduler, 'run.overdue')).toEqual([code])
    await scheduler.advance('3 days')
    expect(codesOf(scheduler, 'run.overdue')).toEqual([code])
  })

  test('a pause of the job, of its type or of its key hides nothing', async () => {
    const scheduler = await running(() => {}, { cron: '0 1 * * *', alertAfter: '1h' })
    await scheduler.pause('a')
    await scheduler.setType('u', { paused: true })
    await scheduler.setKey('t', 'k', { paused: true })
    await scheduler.schedule({ type: 'u', alertAfter: '3h' })
    await scheduler.schedule({ type: 't', key: 'k', alertAfter: '4h' })
    await scheduler.advance('5h')
    await scheduler.resume('a')
    expect(codesOf(scheduler, 'run.overdue')).toEqual(['paused', 'paused', 'turn'])
  })

  test('a run that fails, expires or loses a dependency is overdue at once, and not again when it is retried', async () => {
    const scheduler = await running(() => new PermanentError('no'), { alertAfter: '6h' })
    await scheduler.schedule({ type: 't', after: ['a'], alertAfter: '6h' })
    await scheduler.schedule({ type: 'unworked', expireAfter: '1m', alertAfter: '6h' })
    await scheduler.advance('2m')
    await scheduler.retry('a', wait)
    await scheduler.advance('1 day')
    expect(codesOf(scheduler, 'run.overdue')).toEqual(['failed', 'dependency_failed', 'skipped'])
  })

  test('a skipped run that is overdue can be dismissed, once', async () => {
    const scheduler = await running(() => {}, { type: 'unworked', expireAfter: '1m', alertAfter: '6h' })
    await scheduler.advance('2m')
    await scheduler.dismiss('a', wait)
    await expect(scheduler.dismiss('a', wait)).rejects.toMatchObject({ code: 'conflict' })
  })

  test('success in time, a cancel, a day off and a longer alertAfter are no news', async () => {
    const calendar = { days: 'MON-FRI', ifClosed: 'skip' }
    const scheduler = await running(() => {}, { cron: '0 2 * * *', calendar, alertAfter: '1h' })
    await scheduler.schedule({ type: 't', alertAfter: '1h' })
    for (const jobId of ['b', 'c']) await scheduler.schedule({ jobId, type: 'u', children: 1, alertAfter: '1h' })
    await scheduler.cancel('b')
    await scheduler.update('c', { alertAfter: '9 days' })
    await scheduler.advance('8 days')
    expect(codesOf(scheduler, 'run.overdue')).toEqual([])
  })
})
