// What a job that is read says of its coming run, its last run and its waiters.
import { at, Scenario } from './scenario'

const iso = (duration) => new Date(at(duration)).toISOString()
const AFTERNOON = { timezone: 'UTC', hours: '13:00-17:00' }

// A scenario starts at 09:00 on a Friday.

test.each([
  ['a spread', { delay: '1m', spread: '2m' }],
  ['a calendar', { delay: '1m', calendar: { timezone: 'UTC', hours: '09:03-10:00' } }],
  ['both', { delay: '10s', spread: '1m', calendar: { timezone: 'UTC', hours: '09:02-10:00' } }],
  ['skipped runs', { cron: '* * * * *', calendar: { timezone: 'UTC', hours: '09:03-10:00', if_closed: 'skip' } }],
  ['runs that expire', { cron: '* * * * *', expire_after: '30s', calendar: { timezone: 'UTC', hours: '09:03-10:00' } }],
])('next_run_at is when the next attempt starts, with %s', async (_, fields) => {
  const scenario = new Scenario()
  await scenario.send({ type: 't', ...fields })
  const promised = Date.parse((await scenario.job()).next_run_at)
  expect(promised).toBeGreaterThan(at('1m'))
  await scenario.until('4m')
  const lateMs = scenario.executions()[0].timestamp - promised
  expect([lateMs >= 0, lateMs < 200]).toEqual([true, true])
})

test('next_run_at follows an edit of the calendar', async () => {
  const scenario = new Scenario()
  scenario.world.setCalendar('office', { timezone: 'UTC', if_closed: 'skip' })
  await scenario.send({ type: 't', cron: '0 10 * * *', calendar: 'office' })
  expect(await scenario.job()).toMatchObject({ next_run_at: iso('1h'), will_not_start: null })
  scenario.world.setCalendar('office', { timezone: 'UTC', if_closed: 'skip', except: ['2027-01-01'] })
  await scenario.wait('1s')
  expect(await scenario.job()).toMatchObject({
    next_run_at: iso('25h'),
    will_not_start: { scheduled_time: iso('1h'), code: 'calendar' },
  })
})

test.each([
  ['calendar', { run_at: at('1h'), calendar: { ...AFTERNOON, if_closed: 'skip' } }],
  ['expired', { run_at: at('1h'), calendar: AFTERNOON, expire_after: '1h' }],
  ['calendar', { cron: '0 10 * * *', calendar: { ...AFTERNOON, if_closed: 'skip' } }],
])('no start is promised for a run that will end with the code %s', async (code, fields) => {
  const scenario = new Scenario()
  await scenario.send({ type: 't', ...fields })
  expect(await scenario.job()).toMatchObject({ next_run_at: null, will_not_start: { scheduled_time: iso('1h'), code } })
})

test('an occurrence that overlap will skip is not the next attempt', async () => {
  const scenario = new Scenario()
  await scenario.send({ type: 't', cron: '* * * * *', overlap: 'skip', backoff: { delays: ['1h'] } })
  await scenario.until('1m')
  await scenario.report('failed', { error: 'no' })
  const { next_run_at, will_not_start } = await scenario.job()
  expect(Date.parse(next_run_at)).toBeGreaterThan(at('50m'))
  expect(will_not_start).toEqual({ scheduled_time: iso('2m'), code: 'overlap' })
})

test('the last run is one that has expired with no attempt, and it is overdue', async () => {
  const scenario = new Scenario()
  const lastRun = async () => (await scenario.job()).last_run
  await scenario.send({ type: 't', cron: '* * * * *', expire_after: '10s', alert_after: '5s', max_attempts: 1 })
  expect(await scenario.job()).toMatchObject({ last_run: null, overdue: null })
  await scenario.until('1m')
  await scenario.report('succeeded')
  expect(await lastRun()).toEqual({ scheduled_time: iso('1m'), outcome: 'succeeded', code: null })
  await scenario.until('2m8s')
  expect((await scenario.job()).overdue).toEqual({ scheduled_time: iso('2m'), reason: 'worker' })
  await scenario.until('2m30s')
  expect(await lastRun()).toEqual({ scheduled_time: iso('2m'), outcome: 'skipped', code: 'expired' })
  await scenario.until('3m')
  await scenario.report('failed', { error: 'no' })
  await scenario.send({ op: 'cancel' })
  expect(await lastRun()).toMatchObject({ scheduled_time: iso('3m'), outcome: 'failed' })
})

test('a retry that is planned too late is no next attempt, and the last run has failed', async () => {
  const scenario = new Scenario()
  await scenario.send({ type: 't', expire_after: '1m', backoff: { delays: ['1h'] } })
  await scenario.report('failed', { error: 'no' })
  expect(await scenario.job()).toMatchObject({ next_run_at: null, last_run: { outcome: 'failed', code: 'expired' } })
})

test('a job that has succeeded still names its waiters, early and late, until they are deleted', async () => {
  const scenario = new Scenario()
  const waiters = async () => (await scenario.wait('1s'), (await scenario.job()).waiters)
  await scenario.send({ type: 't' })
  await scenario.send({ type: 'u', after: ['job'], delay: '1h' }, 'early')
  await scenario.wait('1s')
  await scenario.report('succeeded')
  await scenario.send({ type: 'u', after: ['job'], delay: '1h' }, 'late')
  expect(await waiters()).toEqual(['early', 'late'])
  await scenario.send({ op: 'delete' }, 'early')
  expect(await waiters()).toEqual(['late'])
})
