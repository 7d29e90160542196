import { at, Scenario } from './scenario'

const iso = (duration) => new Date(at(duration)).toISOString()
const AFTERNOON = { timezone: 'UTC', hours: '13:00-17:00' }

/** The scenario starts at 09:00 on a Friday. */
function withOffice(calendar, options) {
  const scenario = new Scenario(options)
  scenario.world.setCalendar('office', calendar)
  return scenario
}
const startsOf = (scenario) =>
  scenario.executions().map(({ job_id, timestamp }) => [job_id, new Date(timestamp).toISOString().slice(8, 16)])

describe.each([
  ['not paced', {}],
  ['paced', { paced: true }],
])('on a type that is %s,', (_, settings) => {
  let scenario
  beforeEach(() => {
    scenario = withOffice(AFTERNOON)
    scenario.world.setType('t', settings)
  })

  test('a run waits for the opening, says so, keeps its scheduled time, and can be edited meanwhile', async () => {
    await scenario.send({ type: 't', run_at: at('1m'), calendar: 'office' })
    await scenario.send({ type: 't', run_at: at('1m') }, 'other')
    await scenario.until('2m')
    await scenario.send({ op: 'update', payload: 2 })
    expect(await scenario.job()).toMatchObject({
      status: 'PENDING',
      next_run_at: iso('4h'),
      waiting_for: { reason: 'calendar', calendar: 'office', until: iso('4h') },
    })
    await scenario.report('succeeded')
    scenario.world.clockShiftMs += 4 * 3_600_000 - 130_000
    await scenario.until('4h')
    expect(startsOf(scenario)).toEqual([
      ['other', '01T09:01'],
      ['job', '01T13:00'],
    ])
    expect(scenario.executions()[1]).toMatchObject({ scheduled_time: at('1m'), payload: '2' })
  })

  test('a run with a spread says that it waits for the opening, during its spread and after it', async () => {
    await scenario.send({ type: 't', run_at: at('1s'), calendar: 'office', spread: '1h' })
    const { next_run_at: until, waiting_for: before } = await scenario.job()
    expect([before, until > iso('4h')]).toEqual([null, true])
    await scenario.until('2s')
    expect((await scenario.job()).waiting_for).toEqual({ reason: 'calendar', calendar: 'office', until })
    scenario.world.clockShiftMs += 3_600_000
    await scenario.wait('3s')
    expect((await scenario.job()).waiting_for).toEqual({ reason: 'calendar', calendar: 'office', until })
  })

  test('a run that only waits out its spread does not blame an open calendar', async () => {
    scenario.world.setCalendar('office', {})
    await scenario.send({ type: 't', calendar: 'office', spread: '1h' })
    await scenario.wait('1s')
    expect(await scenario.job()).toMatchObject({ status: 'PENDING', waiting_for: null })
  })

  test('an edit that opens it wakes the run, even if the shard was down then', async () => {
    await scenario.send({ type: 't', calendar: 'office' })
    scenario.world.crashAndRestart(scenario.server, 1000)
    scenario.world.setCalendar('office', {})
    await scenario.wait('3s')
    expect(startsOf(scenario)).toEqual([['job', '01T09:00']])
  })

  test('a retry waits even if the calendar skips, and a trigger does not', async () => {
    scenario.world.setCalendar('office', { timezone: 'UTC', hours: '09:00-09:01', if_closed: 'skip' })
    await scenario.send({ type: 't', calendar: 'office', backoff: { delays: ['1m'] } })
    await scenario.report('failed')
    await scenario.until('2m')
    expect((await scenario.job()).waiting_for).toMatchObject({ until: iso('24h') })
    await scenario.send({ op: 'trigger' })
    expect(scenario.executions().map(({ attempt }) => attempt)).toEqual([1, 2])
  })
})

test('runs that wait are not written again, and a spread counts from the opening and ends before the closing', async () => {
  const scenario = withOffice({ timezone: 'UTC', hours: '09:02-09:03' })
  const { world } = scenario
  for (let index = 0; index < 300; index++) {
    world.produce('jobs', `job-${index}`, { type: 't', calendar: 'office', run_at: at('0s') - 3_600_000, spread: '1h' })
  }
  await scenario.until('20s')
  const writes = () =>
    world.broker.topics
      .get(world.names.state)[0]
      .committed()
      .filter(({ key }) => /^[dj]/.test(key)).length
  const before = writes()
  world.setCalendar('office', { timezone: 'UTC', hours: '09:02-09:03', except: ['2027-12-25'] })
  await scenario.until('119s')
  expect([writes(), scenario.executions().length]).toEqual([before, 0])
  await scenario.until('3m')
  const seconds = scenario.executions().map(({ timestamp }) => Math.floor((timestamp - at('2m')) / 10_000))
  expect([seconds.length, new Set(seconds)]).toEqual([300, new Set([0, 1, 2, 3, 4, 5])])
})

test('an edit that closes it for longer holds the run back', async () => {
  const scenario = withOffice({ timezone: 'UTC', hours: '09:01-10:00' })
  await scenario.send({ type: 't', calendar: 'office' })
  scenario.world.setCalendar('office', { timezone: 'UTC', hours: '09:02-10:00' })
  await scenario.wait('2s')
  expect((await scenario.job()).waiting_for.until).toBe(iso('2m'))
  await scenario.until('2m')
  expect(startsOf(scenario)).toEqual([['job', '01T09:02']])
})

test('a skipped one-off job is cancelled, and sending it again changes nothing', async () => {
  const scenario = new Scenario()
  const job = { type: 't', run_at: at('0s'), calendar: { ...AFTERNOON, if_closed: 'skip' }, command_id: undefined }
  await scenario.send(job)
  await scenario.send({ ...job, command_id: 'again' })
  expect(scenario.news()).toEqual(['job.scheduled', 'run.skipped calendar', 'job.unchanged'])
  expect((await scenario.job()).status).toBe('CANCELLED')
})

test.each([
  ['allow', ['1m', '2m', '3m']],
  ['skip', ['1m']],
  ['replace', ['3m']],
])('with overlap %s, the recurring runs that wait are those of %j', async (overlap, times) => {
  const scenario = withOffice({ timezone: 'UTC', hours: '09:04-10:00' })
  await scenario.send({ type: 't', cron: '1-3 * * * *', overlap, calendar: 'office' })
  await scenario.until('4m')
  expect(scenario.executions().map(({ scheduled_time }) => scheduled_time)).toEqual(times.map(at))
})

test('a skipped occurrence does not count towards max_runs, and replaces no open run', async () => {
  const scenario = withOffice({ timezone: 'UTC', hours: '09:01-09:02,09:03-09:04', if_closed: 'skip' })
  await scenario.send({ type: 't', cron: '* * * * *', overlap: 'replace', max_runs: 2, calendar: 'office' })
  await scenario.until('2m')
  expect(scenario.news()).toEqual(['job.scheduled', 'run.queued', 'run.skipped calendar'])
  await scenario.until('3m')
  expect(scenario.executions().map(({ scheduled_time }) => scheduled_time)).toEqual([at('1m'), at('3m')])
})

test("an ordered key's later jobs wait behind one that waits for its calendar", async () => {
  const scenario = withOffice({ timezone: 'UTC', hours: '09:01-10:00' })
  scenario.world.setType('t', { per_key: { ordered: true, concurrency: null, rate: null } })
  await scenario.send({ type: 't', calendar: 'office' }, '{k}first')
  await scenario.send({ type: 't' }, '{k}second')
  await scenario.until('1m')
  await scenario.report('succeeded')
  expect(startsOf(scenario)).toEqual([
    ['{k}first', '01T09:01'],
    ['{k}second', '01T09:01'],
  ])
})

test('an unknown name is rejected, and a job whose calendar is deleted waits until it is back or taken off', async () => {
  const scenario = withOffice({})
  await scenario.send({ type: 't', calendar: 'ofice' })
  expect(scenario.events().at(-1)).toMatchObject({
    code: 'unknown_calendar',
    error: expect.stringMatching(/did you mean "office"/),
  })
  await scenario.send({ type: 't', delay: '5s', calendar: 'office' })
  await scenario.send({ type: 't', every: '5s', max_runs: 1, calendar: 'office' }, 'recurring')
  scenario.world.setCalendar('office', null)
  await scenario.wait('10s')
  expect((await scenario.job()).waiting_for).toEqual({ reason: 'calendar', calendar: 'office', until: null })
  expect(scenario.server.shards[0].health().vitals.calendarCounts).toMatchObject([{ name: 'office', jobs: 2 }])
  await scenario.send({ op: 'update', calendar: null }, 'recurring')
  scenario.world.setCalendar('office', {})
  await scenario.wait('2s')
  expect(scenario.executions().map(({ job_id }) => job_id)).toEqual(['recurring', 'job'])
  await scenario.report('succeeded')
  await scenario.wait('1s')
  expect(scenario.server.shards[0].health().vitals.calendarCounts).toEqual([])
})

test('the occurrences after one that is skipped are judged at their own times', async () => {
  const story = new Scenario()
  const calendar = { hours: '09:02-09:10', timezone: 'UTC', if_closed: 'skip' }
  await story.send({ type: 'email', cron: '1,3 9 * * *', calendar })
  await story.until('2m30s')
  expect([story.executions(), (await story.job()).waiting_for]).toEqual([[], null])
  await story.until('3m')
  expect(story.executions()).toHaveLength(1)
})

test('reading a job while its type is paused puts none of its occurrences off, so they are all missed', async () => {
  const story = new Scenario()
  await story.send({ type: 'email', every: '1m', misfire: 'skip', calendar: { hours: '09:05-10:00', timezone: 'UTC' } })
  story.world.pauseType('email', true)
  await story.until('3m30s')
  await story.job()
  await story.until('5m30s')
  story.world.pauseType('email', false)
  await story.wait('5s')
  expect(story.executions()).toEqual([])
})
