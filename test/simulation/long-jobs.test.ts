import { LIMITS } from '../../src/model/limits'
import { TABLE } from '../../src/shard/format/keys'
import { findOverdueJobs, findWatchedJobs } from '../../src/shard/queries/alerts'
import { at, Scenario } from './scenario'
import { askShards } from './settle'

let story
beforeEach(() => (story = new Scenario()))
afterEach(() => jest.restoreAllMocks())

const save = (value, more, execution) =>
  story.report('heartbeat', { checkpoint: JSON.stringify(value), ...more }, execution)
const ask = async (question) => (await askShards(story.world, question)).flat()

async function loseAttempt(value) {
  const count = story.executions().length
  await story.report('started', { lease_ms: 1000 })
  await save(value)
  while (story.executions().length === count && (await story.job()).status !== 'FAILED') await story.wait('1s')
}

test('a loss counts only if its attempt has saved nothing new', async () => {
  await story.send({ type: 't' })
  for (let row = 1; row <= 2 * LIMITS.losses; row++) await loseAttempt(row)
  expect(story.executions().at(-1)).toMatchObject({ attempt: 1, checkpoint: '10' })
  for (let count = 0; count < LIMITS.losses; count++) await loseAttempt(10)
  expect(await story.job()).toMatchObject({ status: 'FAILED', end_code: 'worker_lost' })
})

test("a stale attempt's checkpoint counts until there is a later one, and so does an overtaken request's", async () => {
  await story.send({ type: 't' })
  await loseAttempt(1)
  const [stale] = story.executions()
  await save(2, {}, stale)
  expect((await story.job()).checkpoint).toBe('2')
  await save(4, { duration_ms: 400 })
  await save(3, { duration_ms: 300 })
  await save(2, {}, stale)
  expect((await story.job()).checkpoint).toBe('4')
})

test('a checkpoint and the timeout that it has restarted survive a takeover', async () => {
  await story.send({ type: 't', timeout: '20s' })
  await story.report('started')
  await story.until('15s')
  await save('half')
  await story.outage('1s')
  await story.until('34s')
  expect(await story.job()).toMatchObject({ status: 'RUNNING', checkpoint: '"half"' })
  await story.until('50s')
  expect(story.executions().at(-1)).toMatchObject({ attempt: 2, checkpoint: '"half"' })
})

test('a checkpoint over the limit fails the run', async () => {
  await story.send({ type: 't' })
  await save('x'.repeat(LIMITS.checkpointBytes))
  expect(story.news().at(-1)).toBe('run.failed invalid_checkpoint')
})

test('a callback that was sent in time counts, however late its shard reads it', async () => {
  await story.send({ type: 't' })
  await story.report('snoozed', { callback: true, delay_ms: 5000 })
  story.world.time.after(2000, () => story.world.produce('jobs', 'job', { op: 'callback', payload: 1 }))
  await story.outage('20s')
  expect(story.executions().at(-1)).toMatchObject({ attempt: 1, callback: '1' })
})

test('a job that finishes in time is never read for its alert', async () => {
  await story.send({ type: 't', delay: '1s', alert_after: '5s' })
  const get = jest.spyOn(story.server.disks[0].rows, 'get')
  await story.until('2s')
  await story.report('succeeded')
  await story.until('20s')
  expect(story.news()).toEqual(['job.scheduled', 'run.queued', 'run.succeeded'])
  expect(get.mock.calls.flat(2).filter((key) => key[0] === TABLE.job)).toEqual([])
  await story.job()
  expect(get.mock.calls.flat(2)).toContain(`${TABLE.job}job`)
})

test.each([
  [2000, []],
  [10_000, ['run.overdue late']],
])('a success after %i ms of an outage is judged by its own time', async (afterMs, alerts) => {
  await story.send({ type: 't', alert_after: '5s' })
  story.news()
  const { world } = story
  world.time.after(afterMs, () => world.report(story.executions()[0], 'succeeded', { at: world.now() }))
  await story.outage('20s')
  expect(story.news()).toEqual([...alerts, 'run.succeeded'])
})

test('the first and the last event with a final status is the ending, also if that makes its run overdue', async () => {
  await story.send({ type: 't', alert_after: '1h', max_attempts: 1 })
  await story.report('started')
  await story.report('failed')
  expect(story.events().slice(-2)).toMatchObject([
    { event: 'run.overdue', code: 'failed', status: 'RUNNING', attempt: 1 },
    { event: 'run.failed', status: 'FAILED' },
  ])
})

test.each([
  [false, 'worker'],
  [true, 'turn'],
])('a due run whose topic cannot be written waits for a turn only if its type is paced: %s', async (paced, code) => {
  const { world } = story
  world.setType('t', { paced })
  world.broker.forbidden.add(world.names.run('t'))
  await story.send({ type: 't', alert_after: '1s' })
  await story.until('5s')
  expect(story.news()).toEqual(['job.scheduled', `run.overdue ${code}`])
})

test('an overdue job is named until its run ends, and a failed one until the next success', async () => {
  await story.send({ type: 't', cron: '1/20 * * * * *', alert_after: '5s' })
  expect(await ask(findWatchedJobs)).toEqual([{ jobId: 'job', type: 't', lastSuccessAt: null }])
  await story.until('7s')
  await story.outage('1s')
  expect(await ask(findOverdueJobs)).toEqual([{ jobId: 'job', type: 't', scheduledTime: at('1s'), reason: 'worker' }])
  await story.report('succeeded', { at: at('8s') })
  expect(await ask(findOverdueJobs)).toEqual([])
  await story.until('21s')
  await story.report('failed', { retry: false })
  await story.until('41s')
  expect(await ask(findOverdueJobs)).toMatchObject([{ scheduledTime: at('21s'), reason: 'failed' }])
  expect(await ask(findWatchedJobs)).toMatchObject([{ lastSuccessAt: at('8s') }])
  await story.report('succeeded')
  expect(await ask(findOverdueJobs)).toEqual([])
  await story.send({ op: 'cancel' })
  expect(await ask(findWatchedJobs)).toEqual([])
})

test.each([
  ['once', ['3m']],
  ['all', ['1m', '2m', '3m']],
])('a repeat rule follows the misfire policy "%s"', async (misfire, times) => {
  await story.send({ type: 't', rrule: 'FREQ=MINUTELY;BYSECOND=0', misfire })
  await story.outage('190s')
  expect(story.executions().map(({ scheduled_time }) => scheduled_time)).toEqual(times.map(at))
})
