import { at, Scenario } from './scenario'

let story
beforeEach(() => void (story = new Scenario()))

const minutesRun = () => story.executions().map(({ scheduled_time }) => (scheduled_time - at('0s')) / 60_000)

test('every occurrence runs, whatever became of the last, until it is cancelled', async () => {
  await story.send({ type: 'report', cron: '* * * * *', max_attempts: 1 })
  await story.until('1m')
  await story.report('failed')
  expect(await story.job()).toMatchObject({ status: 'PENDING', next_run_at: '2027-01-01T09:02:00.000Z' })
  await story.until('3m')
  await story.send({ op: 'cancel' })
  await story.until('6m')
  expect(minutesRun()).toEqual([1, 2, 3])
  expect(story.news().slice(-4)).toEqual(['run.cancelled', 'run.cancelled', 'run.cancelled', 'job.cancelled'])
})

test('an edit leaves open runs alone, and applies from the next', async () => {
  await story.send({ type: 'report', payload: 'old', cron: '* * * * *', backoff: { initial: '1s' } })
  await story.until('1m')
  await story.send({ op: 'update', payload: 'new', cron: '*/5 * * * *' })
  await story.report('failed')
  await story.until('5m')
  expect(story.executions().map(({ payload }) => payload)).toEqual(['"old"', '"old"', '"new"'])
  expect(minutesRun()).toEqual([1, 1, 5])
})

test('after a long outage only the latest missed occurrence runs, and one event stands for the rest', async () => {
  await story.send({ type: 'report', cron: '* * * * *' })
  await story.outage('7d30s')
  expect(story.news()).toEqual(['job.scheduled', 'run.skipped misfire', 'run.queued'])
  expect(minutesRun()).toEqual([7 * 24 * 60])
})

test('a short outage misses nothing', async () => {
  await story.send({ type: 'report', cron: '*/10 * * * * *' })
  await story.outage('45s')
  expect(story.executions().map(({ scheduled_time }) => scheduled_time)).toEqual(['10s', '20s', '30s', '40s'].map(at))
})

test('with 100 runs open, occurrences are skipped until one ends', async () => {
  await story.send({ type: 'report', cron: '* * * * * *' })
  await story.until('102s')
  expect(story.news().slice(-3)).toEqual(['run.queued', 'run.skipped overlap', 'run.skipped overlap'])
  await story.report('succeeded')
  await story.until('103s')
  expect(story.news()).toEqual(['run.succeeded', 'run.queued'])
})

test('a command with an old timestamp starts with the latest occurrence, not with all since', async () => {
  await story.wait('3h')
  story.world.broker
    .partition({ topic: 'sim.jobs', partition: 0 })
    .append([{ key: 'job', value: '{"type":"report","cron":"* * * * *"}' }], at('0s'))
  await story.wait('5s')
  expect(minutesRun()).toEqual([180])
})

test('a cancelled occurrence that a new schedule comes to is reopened', async () => {
  await story.send({ type: 'report', cron: '2 * * * *' })
  await story.send({ op: 'cancel' })
  await story.send({ type: 'report', cron: '* * * * *' })
  await story.until('2m')
  expect(
    story
      .events()
      .filter(({ scheduled_time }) => scheduled_time === at('2m'))
      .map(({ event }) => event),
  ).toEqual(['job.scheduled', 'run.cancelled', 'run.reopened', 'run.queued'])
})
