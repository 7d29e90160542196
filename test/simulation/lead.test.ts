import { at, Scenario } from './scenario'

let story
beforeEach(() => {
  story = new Scenario()
  story.world.setType('email', { leadMs: 4000 })
})

const published = () => story.executions().map(({ job_id, not_before }) => [job_id, not_before])

test('an execution is published between the whole lead and half of it before it is due', async () => {
  await story.send({ type: 'email', run_at: at('10s') }, 'first')
  await story.send({ type: 'email', run_at: at('11999ms') }, 'last')
  await story.send({ type: 'email', run_at: at('12s') }, 'next')
  await story.until('7800ms')
  expect(published()).toEqual([])
  await story.until('8s')
  expect(published()).toEqual([
    ['first', at('10s')],
    ['last', at('11999ms')],
  ])
  expect(await story.job('first')).toMatchObject({ status: 'QUEUED' })
})

test('a job that is due before those that were published keeps its own time, and so does a retry', async () => {
  await story.send({ type: 'email', run_at: at('3s') }, 'later')
  await story.send({ type: 'email', run_at: at('1s') }, 'sooner')
  await story.send({ type: 'email', backoff: { initial: '1s', jitter: 0 } }, 'now')
  await story.report('failed')
  await story.wait('100ms')
  const retrying = story.events().find(({ event }) => event === 'run.retrying')
  expect(retrying.next_run_at).toBe(retrying.at + 1000)
  expect(published()).toEqual([
    ['later', at('3s')],
    ['sooner', at('1s')],
    ['now', undefined],
    ['now', retrying.next_run_at],
  ])
})

test('when a worker that does not hold joins, nothing more is early, and a job for now still goes at once', async () => {
  await story.send({ type: 'email', run_at: at('1s') }, 'early')
  story.world.workersHold = false
  await story.send({ type: 'email', run_at: at('2s') }, 'on time')
  await story.send({ type: 'email' }, 'now')
  expect(published().slice(1)).toEqual([['now', undefined]])
  await story.until('2s')
  expect(published().at(-1)).toEqual(['on time', undefined])
})

test('a cancel from before the due time stops a run that an outage has made late', async () => {
  await story.send({ type: 'email', run_at: at('10s') })
  story.server.crash()
  await story.until('9500ms')
  for (let count = 0; count < 5000; count++) story.world.produce('jobs', `other-${count}`, { op: 'cancel' })
  story.world.produce('jobs', 'job', { op: 'cancel' })
  await story.until('11s')
  story.server.start()
  await story.wait('5s')
  expect(published()).toEqual([])
})

test('pausing a job inside the lead takes its execution back, and resuming it keeps its time', async () => {
  await story.send({ type: 'email', run_at: at('3s') })
  await story.send({ op: 'pause' })
  expect(story.world.records('control')).toMatchObject([{ op: 'abort', token: story.executions()[0].token }])
  await story.send({ op: 'resume' })
  await story.wait('100ms')
  expect(story.news().slice(2)).toEqual(['job.paused', 'run.retrying paused', 'job.resumed', 'run.queued'])
  expect(story.executions()[1]).toMatchObject({ attempt: 1, not_before: at('3s') })
})

test('a recurring job does not make up for the published runs that came due while it was paused', async () => {
  await story.send({ type: 'email', every: '1s' })
  await story.wait('300ms')
  await story.send({ op: 'pause' })
  const recalledCount = story.executions().length
  await story.until('1h')
  await story.send({ op: 'resume' })
  await story.wait('300ms')
  const times = story.executions().map(({ scheduled_time }) => scheduled_time)
  expect(recalledCount).toBeGreaterThan(1)
  expect(Math.min(...times.slice(recalledCount))).toBeGreaterThan(at('1h'))
  expect(await story.job()).toMatchObject({ runs: times.length - recalledCount })
})
