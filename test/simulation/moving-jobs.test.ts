import { Scenario } from './scenario'

let story
const sentTo = (type) => story.executions().flatMap((execution) => (execution.type === type ? execution.job_id : []))

async function move() {
  story.world.bulk('move', { type: 'hok', toType: 'hook' })
  await story.wait('1s')
}

beforeEach(() => void (story = new Scenario()))

test('a move keeps times, payloads and pauses, and leaves a job that a worker has begun', async () => {
  await story.send({ type: 'hok' }, 'begun')
  await story.report('started')
  await story.send({ type: 'hok', payload: 7 }, 'queued')
  await story.send({ type: 'hok', delay: '1h' }, 'later')
  await story.send({ type: 'hok', cron: '0 12 * * *' }, 'daily')
  await story.send({ op: 'pause' }, 'daily')
  const before = [await story.job('later'), await story.job('daily')]
  await move()

  expect(sentTo('hook')).toEqual(['queued'])
  expect(story.executions().at(-1).payload).toBe('7')
  for (const { job_id, status, next_run_at } of before) {
    expect(await story.job(job_id)).toMatchObject({ type: 'hook', status, next_run_at })
  }
  expect(await story.job('begun')).toMatchObject({ type: 'hok', status: 'RUNNING' })
  expect(story.world.records('rejected')).toMatchObject([{ job_id: 'begun', code: 'conflict' }])
})

test("a key's jobs keep their order when they move to an ordered type", async () => {
  story.world.setType('hook', { per_key: { concurrency: null, rate: null, ordered: true } })
  const jobIds = ['{k}c', '{k}b', '{k}d', '{k}a']
  for (const jobId of jobIds) await story.send({ type: 'hok' }, jobId)
  await move()
  for (let count = 1; count < jobIds.length; count++) await story.report('succeeded')
  expect(sentTo('hook')).toEqual(jobIds)
})
