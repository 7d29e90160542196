// Each case runs against a TestScheduler and against a real server, so that the two cannot drift apart.
import { Client, PermanentError } from '../../src'
import { TestScheduler } from '../../src/testing'
import { Deployment } from '../support/deployment'
import { until } from '../support/until'

const handlers = {
  doomed() {
    throw new PermanentError('declined')
  },
}

function inMemory(onRejected) {
  const scheduler = new TestScheduler({ handlers, onRejected })
  return { jobs: scheduler, operations: scheduler, runDueJobs: () => scheduler.advance(), close() {} }
}

async function onKafka(onRejected) {
  const deployment = new Deployment()
  await deployment.server('server', { partitions: 2 })
  await deployment.worker(handlers)
  const { brokers, namespace } = deployment
  const client = new Client({ brokers, namespace, onRejected })
  deployment.adopt({ kill: () => client.close() })
  return { jobs: client, operations: client.operations, runDueJobs() {}, close: () => deployment.close() }
}

const refusal = (call) =>
  call.then(
    () => 'accepted',
    ({ code, message }) => `${code}: ${message}`,
  )

async function all(items) {
  const found = []
  for await (const item of items) found.push(item)
  return found
}

describe.each([
  ['a TestScheduler', inMemory],
  ['a server', onKafka],
])('%s', (_, start) => {
  let jobs, operations, runDueJobs, close
  const onRejected = jest.fn()
  beforeAll(async () => void ({ jobs, operations, runDueJobs, close } = await start(onRejected)))
  afterAll(() => close())

  test("answers a change of a type with the type's settings", async () => {
    await operations.setType('mail', { rate: '5/s', perKey: { concurrency: 2 } })
    expect(await operations.setType('mail', { paused: true, lead: '1s', perKey: { rate: '1/s' } })).toMatchObject({
      type: 'mail',
      paused: true,
      rate: '5/s',
      concurrency: null,
      lead: '1s',
      paced: true,
      perKey: { concurrency: 2, rate: '1/s', ordered: false },
    })
  })

  test("refuses a type's bad settings in the library's spelling", async () => {
    expect(await refusal(operations.setType('bad', { perKey: { ordered: 'yes' } }))).toBe(
      'invalid_field: perKey.ordered: expected true, false or "strict", got "yes"',
    )
    expect(await refusal(operations.setType('bad', { pause: true }))).toMatch(/^unknown_field: .*"paused"/)
    expect(await refusal(operations.setType('a/b', { paused: true }))).toMatch(/^invalid_field: type/)
  })

  test("answers a change of a key with the key's settings", async () => {
    await operations.setType('hook', { paced: true })
    await operations.setKey('hook', 'a/b c', { weight: 3 })
    const settings = await operations.setKey('hook', 'a/b c', { paused: true })
    expect(settings).toEqual({ key: 'a/b c', paused: true, concurrency: null, rate: null, weight: 3 })
    expect(await refusal(operations.setType('hook', { paced: false }))).toMatch(/^conflict: .*1 paused key/)
  })

  test('lets a key of a type that is not paced be reset, but not be limited', async () => {
    await operations.setType('plain', { paced: false })
    expect(await refusal(operations.setKey('plain', 'acme', { weight: 2 }))).toMatch(/^not_paced/)
    expect(await refusal(operations.setKey('plain', 'acme', { weight: null }))).toBe('accepted')
  })

  test('refuses a concurrency for an ordered key', async () => {
    await operations.setType('ledger', { perKey: { ordered: true } })
    expect(await refusal(operations.setKey('ledger', 'acme', { concurrency: 2 }))).toBe(
      'invalid_field: concurrency: must be 1 or null, since the keys of the type ledger are ordered',
    )
  })

  test('creates a calendar only if no different one has its name', async () => {
    await operations.createCalendar('new', { days: 'mon' })
    await operations.createCalendar('new', { days: 'MON' })
    expect(await refusal(operations.createCalendar('new', { days: 'tue' }))).toBe(
      'conflict: there is a different calendar "new" already',
    )
  })

  test('keeps a calendar for as long as a job names it', async () => {
    expect(await refusal(operations.setCalendar('office', { ifClosed: 'run' }))).toMatch(/^invalid_field: .*ifClosed/)
    await operations.setCalendar('office', { days: 'mon-fri', timezone: 'UTC' })
    await jobs.schedule({ jobId: 'call', type: 'call', calendar: 'office', delay: '1h' }, { wait: true })
    expect(await refusal(operations.deleteCalendar('office'))).toMatch(/^conflict: .*1 unfinished job/)
    await jobs.cancel('call', { wait: true })
    await operations.deleteCalendar('office')
    expect(await refusal(operations.deleteCalendar('office'))).toMatch(/^not_found/)
  })

  test('lets no job meet hours that are in no time zone', async () => {
    const daytime = { hours: '08:00-21:00' }
    const job = { jobId: 'remind', type: 'remind', cron: '0 0 1 1 *', calendar: 'shop' }
    await operations.setCalendar('shop', { days: 'mon-fri' })
    await jobs.schedule(job, { wait: true })
    expect(await refusal(operations.setCalendar('shop', daytime))).toMatch(/^invalid_field: .*1 unfinished job with no/)
    await jobs.update('remind', { timezone: 'UTC' }, { wait: true })
    await operations.setCalendar('shop', daytime)

    const noZone = /^invalid_field: .*neither it nor the job has a time zone/
    expect(await refusal(jobs.schedule(job))).toMatch(noZone)
    expect(await refusal(jobs.schedule({ type: 'remind', runAt: new Date(), calendar: daytime }))).toMatch(noZone)
    expect(await refusal(jobs.update('remind', { timezone: null }, { wait: true }))).toMatch(noZone)
  })

  test('throws a refusal that depends on the job only with wait, and otherwise reports it', async () => {
    expect(await refusal(jobs.cancel('gone', { wait: true }))).toMatch(/^not_found/)
    await jobs.pause('gone', { commandId: 'p1' })
    await until(() => onRejected.mock.calls.length > 0)
    expect(onRejected.mock.calls).toEqual([
      [expect.objectContaining({ code: 'not_found' }), { jobId: 'gone', commandId: 'p1' }],
    ])
  })

  test('schedules none of many jobs if the settings refuse one', async () => {
    const many = [
      { jobId: 'first', type: 'call' },
      { type: 'call', calendar: 'unheard-of' },
    ]
    expect(await refusal(jobs.scheduleMany(many))).toMatch(/^unknown_calendar: the job at index 1: calendar:/)
    expect(await jobs.get('first')).toBeNull()
  })

  test('applies a state, prunes what it leaves out, and then plans nothing', async () => {
    const job = (name) => ({ jobId: `app/${name}`, type: 'report', cron: '0 0 1 1 *', calendar: 'always' })
    const state = {
      prefix: 'app/',
      types: { report: { paced: true, keys: { 'x/y': { weight: 2 } } } },
      calendars: { always: {} },
      jobs: [job('a'), { ...job('b'), paused: true }],
    }
    const changesOf = async (wanted) =>
      (await operations.apply(wanted, { prune: true })).changes.map(({ action, name }) => `${action} ${name}`)
    expect(await changesOf(state)).toEqual([
      'create always',
      'update report',
      'update report/x/y',
      'create app/a',
      'create app/b',
    ])
    expect(await jobs.get('app/b')).toMatchObject({ status: 'PAUSED' })
    expect(await changesOf(state)).toEqual([])
    expect(await changesOf({ ...state, jobs: [job('a')] })).toEqual(['cancel app/b'])
  })

  test('changes jobs in bulk, and reports the progress', async () => {
    for (const jobId of ['bulk-1', 'bulk-2']) await jobs.schedule({ jobId, type: 'later', delay: '1h' }, { wait: true })
    const filter = { prefix: 'bulk-' }
    expect(await refusal(operations.bulk('pause', filter, { dryRun: 'yes' }))).toMatch(/^invalid_field/)
    expect(await operations.bulk('pause', filter, { dryRun: true })).toMatchObject({ matched: 2, changed: 0 })
    const onProgress = jest.fn()
    const result = await operations.bulk('pause', filter, { onProgress })
    expect(result).toEqual({ id: expect.any(String), matched: 2, exact: true, changed: 2, stopped: false })
    expect(onProgress).toHaveBeenLastCalledWith(expect.objectContaining({ op: 'pause', changed: 2, done: true }))
  })

  test('undoes a bulk pause, and answers a repeat as it did the first', async () => {
    for (const jobId of ['undo-1', 'undo-2', 'undo-3']) {
      await jobs.schedule({ jobId, type: 'later', delay: '1h' }, { wait: true })
    }
    await jobs.pause('undo-1', { wait: true })
    const pause = () => operations.bulk('pause', { prefix: 'undo-' }, { requestId: 'once' })
    const paused = await pause()
    expect([paused.changed, await pause()]).toEqual([2, paused])
    const resumed = await operations.bulk('resume', { undoes: paused.id })
    expect(resumed).toMatchObject({ matched: 2, changed: 2 })
    expect(await jobs.get('undo-1')).toMatchObject({ status: 'PAUSED' })
    expect(await refusal(operations.bulk('resume', { undoes: resumed.id }))).toMatch(/only a pause can be undone/)
    expect(await refusal(operations.bulk('resume', { undoes: 'typo' }))).toMatch(/^not_found: undoes/)
    expect(await refusal(operations.bulk('cancel', { undoes: paused.id }))).toMatch(/goes only with resume/)
  })

  test('lists and redrives failed runs', async () => {
    await jobs.scheduleMany([{ type: 'doomed' }, { type: 'doomed' }])
    await runDueJobs()
    await until(async () => (await all(operations.failedRuns({ type: 'doomed', error: '' }))).length === 2)
    expect(await refusal(all(operations.failedRuns({ tpye: 'doomed' })))).toMatch(/^unknown_field: .*"type"/)
    expect(await refusal(operations.redrive({}, { spread: 'soon', dryRun: true }))).toMatch(/^invalid_field: spread/)
    const onProgress = jest.fn()
    const result = await operations.redrive({ type: 'doomed' }, { spread: '1h', requestId: 'once', onProgress })
    expect(result).toEqual({ matched: 2, retried: 2 })
    expect(await operations.redrive({ type: 'doomed' }, { spread: '1h', requestId: 'once' })).toEqual(result)
    expect(onProgress).toHaveBeenLastCalledWith(result)
  })
})
