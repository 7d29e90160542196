import { at, Scenario } from './scenario'

let story
beforeEach(() => void (story = new Scenario()))

const iso = (time) => new Date(time).toISOString()
const ending = async () => {
  const { status, end_code } = await story.job()
  return [status, end_code]
}

describe('a start_at that has just passed', () => {
  test.each([
    [1, 1],
    [59_000, 1],
    [61_000, 0],
  ])('by %i ms gives %i runs now', async (agoMs, count) => {
    await story.send({ type: 'charge', every: '1 month', start_at: iso(story.world.now() - agoMs) })
    expect(story.executions()).toHaveLength(count)
  })

  test('is billed once if the command is sent again, and at once for a subscription that begins anew', async () => {
    const subscribe = (time) => story.send({ type: 'charge', every: '1 month', start_at: iso(time) })
    await subscribe(at('0s') - 5)
    await story.report('succeeded')
    await subscribe(at('0s') - 5)
    await story.send({ op: 'cancel' })
    await subscribe(at('0s') - 5)
    expect(story.executions()).toHaveLength(1)
    await story.send({ op: 'cancel' })
    await subscribe(story.world.now() - 5)
    expect(story.executions()).toHaveLength(2)
  })
})

describe('retry', () => {
  test.each([{}, { every: '1 month', start_at: iso(at('0s')) }])(
    'starts a waiting attempt now, under its run key: %j',
    async (schedule) => {
      await story.send({ type: 'charge', payload: 'old card', backoff: { delays: ['3d'] }, ...schedule })
      await story.report('failed')
      await story.send({ op: 'retry', payload: 'new card' })
      const [first, second] = story.executions()
      expect([second.scheduled_time, second.attempt, String(second.payload)]).toEqual([
        first.scheduled_time,
        2,
        '"new card"',
      ])
      await story.report('succeeded')
      story.world.clockShiftMs += 4 * 86_400_000
      await story.wait('3s')
      expect(story.executions()).toHaveLength(2)
      expect((await story.job()).payload).toBe(schedule.every ? '"old card"' : '"new card"')
    },
  )

  test('gives a failed run a new payload, which its later attempts keep', async () => {
    await story.send({ type: 'charge', payload: 1, max_attempts: 2, backoff: { delays: ['1s'] }, headers: { a: 'b' } })
    await story.report('failed', { retry: false })
    await story.send({ op: 'retry', payload: 2 })
    await story.report('failed')
    await story.outage('2s')
    expect(story.executions().map(({ payload }) => String(payload))).toEqual(['1', '2', '2'])
    expect((await story.job()).headers).toEqual({ a: 'b' })
  })

  test('ends the wait that the failure has put on the key', async () => {
    await story.send({ type: 'charge' }, '{acme}1')
    await story.report('failed', { delay_ms: 3_600_000, hold_key: true })
    await story.send({ op: 'retry' }, '{acme}1')
    expect(story.executions()).toHaveLength(2)
  })
})

describe("a finished recurring job's status", () => {
  const JOB = { type: 'charge', every: '1m', end_at: iso(at('2m30s')), max_attempts: 2, backoff: { delays: ['1h'] } }
  const run = async (...outcomes) => {
    for (const [index, outcome] of outcomes.entries()) {
      await story.until(`${index + 1}m1s`)
      if (outcome) await story.report(outcome, { retry: outcome === 'failed' && index === 0 ? false : undefined })
    }
    await story.until('3m')
  }

  test('is FAILED if its last run expired after a failed attempt', async () => {
    await story.send({ ...JOB, expire_after: '20s' })
    await run('succeeded', 'failed')
    expect(await ending()).toEqual(['FAILED', 'expired'])
    expect(story.world.records('dead')).toMatchObject([{ code: 'expired', attempt: 1 }])
  })

  test.each([
    ['failed', ['FAILED', 'handler_error']],
    ['succeeded', ['SUCCEEDED', null]],
  ])('passes over a last occurrence that was skipped, to a run that %s', async (outcome, expected) => {
    await story.send({ ...JOB, calendar: { hours: '09:00-09:02', timezone: 'UTC', if_closed: 'skip' } })
    await run(outcome, null)
    expect(await ending()).toEqual(expected)
  })

  test('is CANCELLED if all its runs were skipped, and sending it again changes nothing', async () => {
    await story.send({ ...JOB, expire_after: '5s' })
    await run(null, null)
    await story.send({ ...JOB, expire_after: '5s', command_id: 'again' })
    expect([await ending(), story.news().at(-1)]).toEqual([['CANCELLED', 'expired'], 'job.unchanged'])
  })

  test('is not made SUCCEEDED by an earlier run that ends after the last has failed', async () => {
    await story.send({ ...JOB, max_attempts: 1 })
    await run(null, 'failed')
    await story.report('succeeded', {}, story.executions()[0])
    expect(await ending()).toEqual(['FAILED', 'handler_error'])
  })
})

test('an end_at in the past is refused for a job that has never run', async () => {
  await story.send({ type: 'charge', every: '1h' })
  await story.send({ op: 'update', end_at: iso(at('0s')) })
  expect([story.news().at(-1), (await story.job()).status]).toEqual(['command.rejected invalid_field', 'PENDING'])
})

test('a charge that was cancelled and retried ahead of its time can still be edited', async () => {
  await story.send({ type: 'charge', payload: 1, delay: '1m' })
  for (const command of [{ op: 'cancel' }, { op: 'retry' }, { op: 'update', payload: 2 }]) await story.send(command)
  await story.until('1m1s')
  expect(story.executions().map(({ payload }) => String(payload))).toEqual(['2'])
})

test('a trigger that waits behind an open run of a paused job starts when that run has ended', async () => {
  await story.send({ type: 'charge', every: '1h', start_at: iso(at('0s')), overlap: 'queue' })
  for (const op of ['pause', 'trigger']) await story.send({ op })
  await story.outage('1s')
  await story.report('succeeded')
  expect(story.executions()).toHaveLength(2)
})

test.each([
  ['ends a trial', { start_at: iso(at('14d')) }, {}, 1],
  ['changes the plan', { start_at: iso(at('0s')) }, { every: '1 year' }, 2],
  ['repeats a request', { start_at: iso(at('0s')) }, {}, 1],
])('an edit with a start_at of now that %s', async (_, first, edit, chargeCount) => {
  await story.send({ type: 'charge', every: '1 month', ...first })
  await story.wait('5s')
  await story.send({ op: 'update', start_at: iso(story.world.now() - 5), ...edit })
  expect(story.executions()).toHaveLength(chargeCount)
})

test('occurrences that expire while they wait for the calendar use up none of max_runs', async () => {
  const calendar = { hours: '09:00-09:02,09:05-09:10', timezone: 'UTC' }
  await story.send({ type: 'charge', every: '1m', max_runs: 2, expire_after: '30s', calendar })
  for (const minute of [1, 5]) {
    await story.until(`${minute}m1s`)
    await story.report('succeeded')
  }
  await story.until('8m')
  expect(story.executions().map(({ scheduled_time }) => scheduled_time)).toEqual([at('1m'), at('5m')])
  expect(await story.job()).toMatchObject({ status: 'SUCCEEDED', runs: 2 })
})

test('a charge that has succeeded with a new card is retried only by its scheduled time', async () => {
  await story.send({ type: 'charge', payload: 'old', max_attempts: 1 })
  await story.report('failed')
  await story.send({ type: 'charge', payload: 'new', max_attempts: 1 })
  await story.report('succeeded')
  await story.send({ op: 'retry' })
  expect(story.news().at(-1)).toBe('command.rejected conflict')
  await story.send({ op: 'retry', scheduled_time: story.executions()[0].scheduled_time })
  expect(story.executions()).toHaveLength(3)
})
