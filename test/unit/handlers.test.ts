import { z } from 'zod'
import { EventPrinter } from '../../src/cli/dev/event-printer'
import { InvalidPayloadError, PermanentError, RetryAfterError, snooze } from '../../src'
import { TestScheduler } from '../../src/testing'

const NOW = '2027-01-01T00:00:00.000Z'
const schedulerOf = (handlers, more) => new TestScheduler({ now: NOW, handlers, ...more })
const jobsOf = (type, ...payloads) => payloads.map((payload) => ({ jobId: `${type}-${payload}`, type, payload }))
const historyOf = async (scheduler, jobId) => (await scheduler.get(jobId)).history

async function run(scheduler, jobs, duration) {
  await scheduler.scheduleMany(jobs)
  await scheduler.advance(duration)
}

test("a handler gets its schema's output, and a payload that does not fit fails at once", async () => {
  const errors = []
  const schema = z.object({ count: z.coerce.number(), to: z.array(z.string()).default([]) })
  const scheduler = schedulerOf(
    { t: { schema, handle: ({ payload }) => payload } },
    { onError: (error) => errors.push(error) },
  )
  await run(
    scheduler,
    [
      { jobId: 'good', type: 't', payload: { count: '2' } },
      { jobId: 'bad', type: 't', payload: { count: 1, to: [7] } },
    ],
    '1h',
  )

  expect(await scheduler.result('good')).toEqual({ count: 2, to: [] })
  await expect(scheduler.result('bad')).rejects.toMatchObject({
    code: 'invalid_payload',
    cause: { message: expect.stringMatching(/^payload\.to\.0: /) },
  })
  expect(errors).toEqual([expect.any(InvalidPayloadError)])
})

describe('a batch handler', () => {
  test('gives each job its own outcome, and never sees one whose payload is invalid', async () => {
    const calls = []
    const outcomes = { 1: 'one', 2: new PermanentError('no'), 3: new RetryAfterError('later', '1m'), 4: snooze('2m') }
    const handle = (jobs) => {
      calls.push(jobs.map(({ payload }) => payload))
      return jobs.map(({ payload, now }) => (now().toISOString() === NOW ? outcomes[payload] : 'again'))
    }
    const scheduler = schedulerOf({ t: { schema: z.number(), batch: { size: 3 }, handle } })
    await run(scheduler, jobsOf('t', 1, 2, 'x', 3, 4), '1h')

    expect(calls).toEqual([[1, 2, 3], [4], [3], [4]])
    const jobs = []
    for await (const { status, attempts } of scheduler.list({ prefix: 't-' })) jobs.push(`${status} ${attempts}`)
    expect(jobs).toEqual(['SUCCEEDED 1', 'FAILED 1', 'SUCCEEDED 2', 'SUCCEEDED 1', 'FAILED 1'])
  })

  test.each([
    ['throws', () => Promise.reject(new Error('down')), 'down'],
    ['returns too few outcomes', () => [1], 'the batch handler got 2 jobs, and returned 1 outcome'],
  ])('that %s fails every job', async (_, handle, error) => {
    const scheduler = schedulerOf({ t: { batch: { size: 5 }, handle } })
    await run(scheduler, jobsOf('t', 1, 2))
    expect(scheduler.events.filter(({ event }) => event === 'run.retrying')).toMatchObject([{ error }, { error }])
  })

  test("times one job out, and keeps the other's result", async () => {
    const handle = (jobs) => scheduler.sleep('10s').then(() => jobs.map(({ signal }) => signal.aborted))
    const scheduler = schedulerOf({ t: { batch: { size: 5 }, handle } })
    await run(
      scheduler,
      [
        { jobId: 'short', type: 't', timeout: '5s', maxAttempts: 1 },
        { jobId: 'long', type: 't' },
      ],
      '1m',
    )
    await expect(scheduler.result('short')).rejects.toMatchObject({ code: 'timeout' })
    expect(await scheduler.result('long')).toBe(false)
  })
})

test('middleware runs outermost first, and one that forgets to return loses no outcome', async () => {
  const order = []
  const middleware = [
    async (_, next) => void order.push('outer', await next().catch(() => 'failed')),
    (_, next) => void (order.push('inner'), next()),
  ]
  const scheduler = schedulerOf(
    { t: ({ payload }) => payload || Promise.reject(new PermanentError('no')) },
    { middleware },
  )
  await run(scheduler, jobsOf('t', 7))
  await run(scheduler, jobsOf('t', 0))
  expect(order).toEqual(['inner', 'outer', 7, 'inner', 'outer', 'failed'])
  expect([await scheduler.result('t-7'), (await scheduler.get('t-0')).status]).toEqual([7, 'FAILED'])
})

test('onError gets the error that was thrown, and may throw itself', async () => {
  const thrown = Object.assign(new PermanentError('no'), { status: 402 })
  const onError = jest.fn(() => Promise.reject(new Error('the hook is broken')))
  const logged = jest.spyOn(console, 'error').mockImplementation(() => {})
  const scheduler = schedulerOf({ t: () => Promise.reject(thrown) }, { onError })
  await run(scheduler, jobsOf('t', 1)).finally(() => logged.mockRestore())
  expect(onError.mock.calls).toEqual([[thrown, expect.objectContaining({ jobId: 't-1' })]])
  expect(await historyOf(scheduler, 't-1')).toMatchObject([
    { error: 'no', stack: expect.stringContaining('handlers.test.ts') },
  ])
})

test('the history keeps the end of a log, and drops old logs before old attempts', async () => {
  const t = ({ log, attempt }) => {
    for (let line = 1; line <= 1000; line++) log('line %d', line, { attempt })
    throw new Error('no')
  }
  const scheduler = schedulerOf({ t })
  await run(scheduler, [{ jobId: 'job', type: 't' }], '1d')
  const history = await historyOf(scheduler, 'job')
  expect([history.length, history[0].logs, history[9].logs.at(-1), history[9].logs[0][0]]).toEqual([
    10,
    [],
    'line 1000 { attempt: 10 }',
    '…',
  ])
})

describe('on the test clock', () => {
  test("a handler's concurrency and a type's rate make jobs wait", async () => {
    const starts = { slow: [], rated: [] }
    const note = ({ type, now }) => void starts[type].push((now() - Date.parse(NOW)) / 1000)
    const scheduler = schedulerOf({
      slow: { concurrency: 2, handle: (job) => note(job) ?? scheduler.sleep('10s') },
      rated: note,
    })
    await scheduler.setType('rated', { rate: '1/s' })
    await run(scheduler, [...jobsOf('slow', 1, 2, 3), ...jobsOf('rated', 1, 2, 3)], '1m')
    expect(starts).toEqual({ slow: [0, 0, 10], rated: [0, 1, 2] })
  })

  test('a handler that never returns times out, with its log', async () => {
    const errors = []
    const scheduler = schedulerOf(
      { t: ({ log }) => new Promise(() => log('waiting')) },
      { onError: ({ name }) => errors.push(name) },
    )
    await run(scheduler, [{ jobId: 'job', type: 't', timeout: '20ms', maxAttempts: 1 }], '1s')
    expect([await historyOf(scheduler, 'job'), errors]).toMatchObject([
      [{ outcome: 'timed_out', logs: ['waiting'] }],
      ['TimeoutError'],
    ])
  })

  test('a job can schedule itself again for now', async () => {
    const pages = []
    const scheduler = schedulerOf({
      t: ({ jobId, payload, followUp }) =>
        pages.push(payload) < 3 && followUp({ jobId, type: 't', payload: payload + 1 }),
    })
    await run(scheduler, jobsOf('t', 1), '1s')
    expect(pages).toEqual([1, 2, 3])
  })

  test('schedule says what it has done', async () => {
    const scheduler = schedulerOf({ t() {} })
    const schedule = (payload) => scheduler.schedule({ jobId: 'job', type: 't', payload, delay: '1s' }, { wait: true })
    const outcomes = [await schedule(1), await schedule(2), await scheduler.advance('1s').then(() => schedule(2))]
    expect(outcomes.map(({ outcome, status }) => `${outcome} ${status}`)).toEqual([
      'created PENDING',
      'changed PENDING',
      'unchanged SUCCEEDED',
    ])
  })
})

test.each([
  [{ t: { handel() {} } }, 'unknown field "handlers.t.handel": did you mean "handle"?'],
  [{ t: { schema: {}, handle() {} } }, 'handlers.t.schema: is not a Standard Schema'],
  [{ t: { batch: 100, handle() {} } }, 'handlers.t.batch: expected an object like'],
  [{ t: { batch: { size: 0 }, handle() {} } }, 'handlers.t.batch.size: expected a number from 1'],
])('bad handlers are refused (%#)', (handlers, message) => {
  expect(() => schedulerOf(handlers)).toThrow(message)
})

test.each([
  [{ delay: NaN }, 'delay: NaN is not a duration'],
  [{ delay: new Date() }, 'delay: expected a duration such as "90s", got a Date: for a time, give runAt'],
  [
    { runAt: { toJSON: () => NOW } },
    `runAt: expected a Date, ISO 8601 text or epoch milliseconds, got an object of another library`,
  ],
  [{ runAt: 'run_at' }, 'runAt: "run_at" is not a time'],
  [{ maxAttempts: 2n }, 'maxAttempts: expected a whole number, got 2'],
  [{ ifVersion: 3 }, 'ifVersion: is 3, but the job does not exist'],
])("a refusal has the library's names (%#)", async (fields, message) => {
  await expect(schedulerOf().schedule({ type: 't', ...fields }, { wait: true })).rejects.toThrow(message)
})

test('dev sums events up once they come too fast to read', () => {
  const lines = []
  const printer = new EventPrinter((line) => lines.push(line))
  for (let index = 0; index < 5000; index++) printer.add({ event: 'run.succeeded', jobId: 'a' })
  printer.add({ event: 'run.failed', jobId: 'b', error: 'no' })
  printer.close()
  expect(lines.slice(20)).toEqual([
    expect.stringMatching(/4,980 run.succeeded, 1 run.failed; the last error was b: no$/),
  ])
})

test('a middleware may call next again, and the payload is validated only once', async () => {
  const handle = jest.fn().mockRejectedValueOnce(new Error('busy')).mockReturnValue('done')
  const schema = z.string().transform(Number)
  const scheduler = schedulerOf({ t: { schema, handle } }, { middleware: [(_, next) => next().catch(next)] })
  await run(scheduler, jobsOf('t', '7'))
  expect([await scheduler.result('t-7'), handle.mock.calls[1][0].payload]).toEqual(['done', 7])
})

test('a test scheduler keeps to a rate of over 1,000 a second', async () => {
  const t = jest.fn()
  const scheduler = schedulerOf({ t })
  await scheduler.setType('t', { rate: '4000/s' })
  await run(scheduler, jobsOf('t', ...Array(100).keys()), '10ms')
  expect(t).toHaveBeenCalledTimes(41)
})

test('a test scheduler applies a state, lists by links, and redrives', async () => {
  const scheduler = schedulerOf({ t: ({ attempt }) => attempt === 1 && Promise.reject(new PermanentError('no')) })
  const collect = async (items) => {
    const jobIds = []
    for await (const { jobId } of items) jobIds.push(jobId)
    return jobIds
  }
  const jobs = [
    { jobId: 'x-a', type: 't', parent: 'x-b' },
    { jobId: 'x-cron', type: 't', cron: '0 9 * * *', calendar: 'office' },
  ]
  const state = {
    prefix: 'x-',
    types: { t: { paced: true, keys: { acme: { weight: 2 } } } },
    calendars: { office: { days: 'MON-FRI' } },
    jobs,
  }
  expect((await scheduler.apply(state)).changes.map(({ kind }) => kind)).toEqual([
    'calendar',
    'type',
    'key',
    'job',
    'job',
  ])
  expect((await scheduler.apply(state)).changes).toEqual([])
  expect(await collect(scheduler.list({ recurring: true }))).toEqual(['x-cron'])
  expect(await collect(scheduler.list({ parent: 'x-b' }))).toEqual(['x-a'])
  expect(await scheduler.bulk('cancel', { prefix: 'x-' }, { dryRun: true })).toMatchObject({ matched: 2, changed: 0 })
  await scheduler.apply({ ...state, jobs: [jobs[0]] }, { prune: true })
  expect((await scheduler.get('x-cron')).status).toBe('CANCELLED')

  await scheduler.advance()
  expect(await collect(scheduler.failedRuns({ group: 'no' }))).toEqual(['x-a'])
  expect(await scheduler.redrive({ skipSuperseded: true })).toEqual({ matched: 1, retried: 1 })
  await scheduler.advance()
  expect((await scheduler.get('x-a')).status).toBe('SUCCEEDED')
})
