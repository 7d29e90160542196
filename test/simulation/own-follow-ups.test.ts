import { Scenario } from './scenario'

let story
beforeEach(() => void (story = new Scenario()))

const payloads = () => story.executions().map(({ payload }) => JSON.parse(payload))
const debounce = (payload) => story.send({ op: 'debounce', type: 'index', delay: '1s', payload })
const succeedAndFollowUp = (fields) =>
  story.report('succeeded', { follow_ups: [{ job_id: 'job', type: 'index', payload: 'again', ...fields }] })

test('a job that is paused while it runs stays paused through its own follow-up', async () => {
  await story.send({ type: 'index', payload: 'first' })
  await story.report('started')
  await story.send({ op: 'pause' })
  await succeedAndFollowUp()
  expect([payloads(), (await story.job()).status]).toEqual([['first'], 'PAUSED'])
  await story.send({ op: 'resume' })
  expect(payloads()).toEqual(['first', 'again'])
})

describe('a debounced job that is running', () => {
  beforeEach(async () => {
    await debounce('first')
    await story.wait('1s')
    await story.report('started')
  })

  test.each([
    ['alone', () => story.send({ op: 'resume' })],
    ['in bulk', () => story.world.bulk('resume', { type: 'index' })],
  ])('keeps a pause beyond the end of that run, until it is resumed %s', async (_, resume) => {
    await story.send({ op: 'pause' })
    await story.report('succeeded')
    await resume()
    await story.wait('2s')
    await debounce('second')
    await story.wait('1s')
    await story.send({ op: 'pause' })
    await story.report('succeeded')
    await debounce('third')
    await story.wait('2s')
    expect([payloads(), (await story.job()).status]).toEqual([['first', 'second'], 'PAUSED'])
  })

  test.each([{}, { op: 'debounce', delay: '1s' }])(
    'keeps its pending run through its own follow-up %j',
    async (fields) => {
      await debounce('last')
      await succeedAndFollowUp(fields)
      await story.wait('2s')
      expect(payloads()).toEqual(['first', 'last'])
    },
  )

  test('goes on through an update, which is for its pending run', async () => {
    await debounce('last')
    await story.send({ op: 'update', max_attempts: 7 })
    await story.wait('2s')
    expect([payloads(), story.world.records('control')]).toEqual([['first'], []])
    await story.report('succeeded')
    expect(story.executions().at(-1).max_attempts).toBe(7)
  })
})

test('a type that may send no follow-ups may still follow up its own job, and no other', async () => {
  await story.send({ type: 'untrusted', payload: 'first' })
  await succeedAndFollowUp({ type: 'untrusted' })
  await succeedAndFollowUp({ job_id: 'other' })
  expect([payloads(), (await story.job()).end_code]).toEqual([['first', 'again'], 'forbidden_follow_up'])
})

test('a debounced job whose last payload has expired behind an earlier run has not succeeded', async () => {
  await debounce('first')
  await story.wait('1s')
  await story.report('started')
  await story.send({ op: 'debounce', type: 'index', delay: '1s', expire_after: '2s', payload: 'last' })
  await story.wait('5s')
  await story.report('succeeded')
  expect(await story.job()).toMatchObject({ status: 'CANCELLED', end_code: 'expired' })
})
