import { at, Scenario } from './scenario'

let story
beforeEach(() => void (story = new Scenario()))

const minutesRun = () => story.executions().map(({ scheduled_time }) => (scheduled_time - at('0s')) / 60_000)
const minutely = (fields) => story.send({ type: 'report', cron: '* * * * *', ...fields })

test('every counts from its anchor, through an outage and an unchanged upsert', async () => {
  const job = { type: 'report', every: '90s' }
  await story.send(job)
  await story.until('100s')
  await story.send(job)
  await story.outage('10m')
  await story.until('12m')
  expect(minutesRun()).toEqual([1.5, 10.5, 12])
})

test.each([
  [{ start_at: at('2m'), end_at: at('3m') }, [2, 3], 'end_at'],
  [{ max_runs: 2 }, [1, 2], 'max_runs'],
  [{ cron: '0 1,2 9 1 1 ? 2027' }, [1, 2], 'last_occurrence'],
  [{ cron: null, every: '2m', start_at: at('1m'), max_runs: 2 }, [1, 3], 'max_runs'],
])('a job with %j runs at %j, and says why it stops', async (fields, minutes, code) => {
  await minutely(fields)
  await story.until('5m')
  for (const execution of story.executions()) await story.report('succeeded', {}, execution)
  expect([minutesRun(), (await story.job()).status]).toEqual([minutes, 'SUCCEEDED'])
  expect(story.news()).toContain(`job.exhausted ${code}`)
})

test.each([{ end_at: at('30s') }, { cron: '0 0 0 1 1 ? 2020' }, { cron: null, delay: '1m', overlap: 'skip' }])(
  '%j is refused',
  async (fields) => {
    await minutely(fields)
    expect(story.news()).toEqual(['command.rejected invalid_field'])
  },
)

test('an exhausted job says so once, however it is edited while its last run is open', async () => {
  await minutely({ max_runs: 1 })
  await story.until('1m')
  await story.send({ op: 'update', payload: 'new' })
  await story.report('succeeded')
  expect(story.news()).toEqual([
    'job.scheduled',
    'run.queued',
    'job.exhausted max_runs',
    'job.updated',
    'run.succeeded',
  ])
  expect(await story.job()).toMatchObject({ status: 'SUCCEEDED', payload: '"new"' })
})

test('spread delays dispatch by a hash, and leaves the time alone', async () => {
  for (let index = 0; index < 20; index++) {
    await story.send({ type: 'a', run_at: at('1m'), spread: '1m' }, `job-${index}`)
  }
  await story.until('2m')
  const delays = story.executions().map(({ timestamp }) => timestamp - at('1m'))
  expect([minutesRun(), Math.min(...delays) < 20_000, Math.max(...delays) > 40_000]).toEqual([
    Array(20).fill(1),
    true,
    true,
  ])
})

test.each([
  ['once', [5, 6]],
  ['skip', [6]],
  ['all', [1, 2, 3, 4, 5, 6]],
])('misfire %s runs %j after an outage', async (misfire, minutes) => {
  await minutely({ misfire })
  await story.outage('5m30s')
  await story.until('6m')
  expect(minutesRun()).toEqual(minutes)
})

test('a week’s outage of an every-second job leaves one event, and its last thousand runs', async () => {
  await story.send({ type: 'report', cron: '* * * * * *', misfire: 'all', end_at: at('7d') })
  await story.outage('7d1h')
  for (let done = 0; done < story.executions().length;) {
    for (const { job_id, scheduled_time, token } of story
      .executions()
      .slice(done, (done = story.executions().length))) {
      story.world.produce('status', job_id, { event: 'attempt.succeeded', job_id, scheduled_time, token })
    }
    await story.wait('1s')
  }
  const expected = Array.from({ length: 1000 }, (_, index) => at('7d') - (999 - index) * 1000)
  expect(story.executions().map(({ scheduled_time }) => scheduled_time)).toEqual(expected)
  expect(story.news().filter((news) => news.startsWith('run.skipped'))).toEqual(['run.skipped misfire'])
})

test.each([
  ['allow', [1, 2, 3], []],
  ['skip', [1], ['run.skipped overlap', 'run.skipped overlap']],
  ['queue', [1, 2], ['run.skipped overlap']],
  ['replace', [1, 2, 3], ['run.cancelled', 'run.cancelled']],
])('overlap %s, when the first run ends after the third is due', async (overlap, minutes, endings) => {
  await minutely({ overlap })
  await story.until('3m')
  await story.report('succeeded', {}, story.executions()[0])
  expect([minutesRun(), story.news().filter((news) => /skipped|cancelled/.test(news))]).toEqual([minutes, endings])
})

test('a pause holds runs and retries, outlasts an upsert and a crash, and skips what it held', async () => {
  await minutely({ backoff: { initial: '10s' } })
  await story.until('1m')
  await story.report('failed')
  await story.send({ op: 'pause' })
  await minutely({ payload: 2 })
  await story.outage('5s')
  await story.until('3m30s')
  expect([minutesRun(), await story.job()]).toMatchObject([[1], { status: 'PAUSED', next_run_at: null }])
  story.news()
  await story.send({ op: 'resume' })
  expect(story.news()).toEqual(['run.skipped paused', 'job.resumed', 'run.queued'])
  await story.until('4m')
  expect(minutesRun()).toEqual([1, 1, 4])
})

test('trigger adds a run to a recurring job, and brings a one-off job forward', async () => {
  await minutely({ overlap: 'skip' })
  await story.send({ type: 'a', delay: '2m' }, 'once')
  for (const jobId of ['job', 'once']) await story.send({ op: 'trigger' }, jobId)
  story.news()
  for (const jobId of ['job', 'once']) await story.send({ op: 'trigger' }, jobId)
  await story.until('2m')
  expect(story.executions().map(({ job_id }) => job_id)).toEqual(['job', 'once'])
  expect(story.news()).toEqual([...Array(2).fill('command.rejected conflict'), ...Array(2).fill('run.skipped overlap')])
})

test('a backfill runs in order, is bounded, and says when it uses a run key again', async () => {
  await minutely({ overlap: 'queue' })
  await story.send({ op: 'backfill', from: at('0s') - 86_400_000, to: at('0s') })
  await story.send({ op: 'backfill', from: at('0s') - 120_000, to: at('1h') })
  expect(story.news()).toEqual(['job.scheduled', 'command.rejected too_large', 'job.updated', 'run.queued'])
  for (let count = 0; count < 3; count++) await story.report('succeeded')
  story.news()
  await story.send({ op: 'backfill', from: at('0s'), to: at('0s') })
  expect([minutesRun(), story.news()]).toEqual([
    [-2, -1, 0, 0],
    ['run.reopened', 'job.updated', 'run.queued'],
  ])
})

test('retry numbers on, starts the backoff afresh, and reaches a run of long ago with the payload that it had', async () => {
  await minutely({ max_attempts: 2, payload: 'old', backoff: { initial: '1s', jitter: 0 } })
  await story.until('1m')
  await story.report('failed', { retry: false })
  await story.send({ op: 'update', payload: 'new' })
  for (let minute = 2; minute < 20; minute++) await story.until(`${minute}m`).then(() => story.report('succeeded'))
  await story.send({ op: 'retry' })
  expect(story.executions().at(-1)).toMatchObject({
    scheduled_time: at('1m'),
    attempt: 2,
    max_attempts: 3,
    payload: '"old"',
  })
  await story.report('failed')
  await story.wait('1s')
  await story.report('succeeded')
  await story.send({ op: 'retry', scheduled_time: at('1m') })
  expect(story.news().slice(-4)).toEqual([
    'run.retrying handler_error',
    'run.queued',
    'run.succeeded',
    'command.rejected conflict',
  ])
})

test('retry revives a cancelled job, but not before its time', async () => {
  await story.send({ type: 'a', run_at: at('1m') })
  await story.send({ op: 'cancel' })
  await story.send({ op: 'retry' })
  expect([story.executions(), (await story.job()).status]).toEqual([[], 'PENDING'])
  await story.until('1m')
  expect(story.executions()).toMatchObject([{ attempt: 1 }])
})

test('a redrive waits for room in a job that has many failed runs, and retries none twice', async () => {
  await minutely({ max_attempts: 1, overlap: 'skip', max_runs: 3 })
  for (const minute of ['1m', '2m', '3m']) {
    await story.until(minute).then(() => story.report('failed', { error: 'Timeout' }))
  }
  story.world.redrive({ error: 'other' })
  story.world.redrive({ type: 'report', error: 'timeout' })
  for (let count = 0; count < 3; count++) {
    await story.wait('3s').then(() => story.report('failed', { error: 'Timeout' }))
  }
  await story.outage('5s')
  await story.wait('5s')
  expect(minutesRun()).toEqual([1, 2, 3, 1, 2, 3])
})

test('a type’s pause holds its dispatch, and counts as an outage for its recurring jobs', async () => {
  story.world.pauseType('report', true)
  await minutely()
  await story.send({ type: 'other', run_at: at('2m') }, 'other')
  await story.until('5m30s')
  story.world.pauseType('report', false)
  await story.wait('2s')
  expect(minutesRun().sort()).toEqual([2, 5])
})

test('the watermark waits for a lane that is blocked, whose target holds up nothing else', async () => {
  const watermark = async () => {
    const answer = story.server.shards[0].query(({ core }) => core.checkpoint.watermark, 1000)
    await story.wait('100ms')
    return answer
  }
  await story.send({ target: { topic: 'out' }, run_at: at('10s'), payload: 1 })
  await story.send({ type: 'a', run_at: at('20s') }, 'other')
  await story.send({ target: { topic: 'secret' } }, 'forbidden')
  await story.until('30s')
  expect([story.executions().length, (await watermark()) <= at('10s')]).toEqual([1, true])
  story.world.broker.createTopic('out', 1)
  await story.until('70s')
  expect([(await watermark()) >= at('70s'), (await story.job()).status]).toEqual([true, 'SUCCEEDED'])
  expect(story.news()).toContain('command.rejected forbidden_target')
})

test('the watermark keeps up, and is never early, while there is always something to plan and to judge', async () => {
  for (let index = 0; index < 400; index++) {
    const job = {
      type: 'a',
      every: '1s',
      start_at: at('2s') + Math.floor(index * 2.5),
      overlap: index % 2 ? 'replace' : 'allow',
    }
    story.world.produce('jobs', `job-${index}`, job)
  }
  await story.until('8s')
  const samples = []
  while (samples.length < 20) {
    const sample = ({ core, instant }) => ({ ...instant, ...core.checkpoint, dispatched: story.executions().length })
    void story.server.shards[0].query(sample, 1000).then((answer) => samples.push(answer))
    await story.wait('110ms')
  }
  await story.wait('1s')
  const executions = story.executions()
  for (const { now, watermark, dispatched } of samples) {
    expect(now - watermark).toBeLessThan(500)
    expect(executions.slice(dispatched).filter(({ scheduled_time }) => scheduled_time < watermark)).toEqual([])
  }
})

test('a cancelled job stays so when a run of it is redriven, and can be revived', async () => {
  await minutely({ max_attempts: 1 })
  await story.until('1m').then(() => story.report('failed'))
  await story.send({ op: 'cancel' })
  story.world.redrive()
  await story.wait('2s').then(() => story.report('succeeded'))
  expect((await story.job()).status).toBe('CANCELLED')
  await minutely({ max_attempts: 1 })
  await story.until('2m')
  expect(minutesRun()).toEqual([1, 1, 2])
})

test.each([null, '20m'])('what a pause held is backfilled once each, with a spread of %s', async (spread) => {
  await minutely({ spread, end_at: at('3m') })
  await story.send({ op: 'pause' })
  await story.until('3m30s')
  await story.send({ op: 'backfill', from: at('1m'), to: at('1h') })
  await story.send({ op: 'resume' })
  await story.until('30m')
  expect(minutesRun()).toEqual([1, 2, 3])
})

test('a type’s pause keeps a run from replacing another', async () => {
  await minutely({ overlap: 'replace' })
  await story.until('1m')
  story.world.pauseType('report', true)
  await story.until('4m30s')
  expect([(await story.job()).status, story.news()]).toEqual(['QUEUED', ['job.scheduled', 'run.queued']])
  story.world.pauseType('report', false)
  await story.wait('2s')
  expect(minutesRun()).toEqual([1, 4])
})

test('a run that the schedule may come to by itself is not retried', async () => {
  await story.send({ type: 'a', run_at: at('2m') })
  await story.send({ op: 'cancel' })
  await minutely()
  await story.send({ op: 'retry' })
  expect(story.news().at(-1)).toBe('command.rejected conflict')
})

describe('a job that has had its max_runs', () => {
  const job = { type: 'report', every: '1s', max_runs: 3 }
  async function runsAfter(change) {
    const story = new Scenario()
    await story.send(job)
    await story.until('4s')
    for (const execution of story.executions()) await story.report('succeeded', {}, execution)
    await story.send({ ...job, ...change })
    await story.wait('10s')
    return { runs: story.executions().length - 3, job: await story.job() }
  }

  test('takes another timeout or payload, and stays finished', async () => {
    expect(await runsAfter({ timeout: '1m', payload: 2 })).toMatchObject({
      runs: 0,
      job: { status: 'SUCCEEDED', timeout: '1m', payload: '2', runs: 3 },
    })
  })

  test.each([
    [{ max_runs: 5 }, 2],
    [{ every: '2s' }, 3],
    [{ start_at: at('6s') }, 3],
  ])('upserted with %j runs %d more times', async (change, runs) => {
    expect(await runsAfter(change)).toMatchObject({ runs })
  })
})

test('a one-off job that was cancelled and retried ahead of its time can be triggered, and runs once', async () => {
  const story = new Scenario()
  for (const command of [{ type: 'report', delay: '1m' }, { op: 'cancel' }, { op: 'retry' }, { op: 'trigger' }]) {
    await story.send(command)
  }
  expect(story.executions()).toHaveLength(1)
  await story.report('succeeded')
  await story.until('2m')
  expect([story.executions().length, (await story.job()).status]).toEqual([1, 'SUCCEEDED'])
})
