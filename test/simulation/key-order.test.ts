import { at, Scenario } from './scenario'

let story
const order = (ordered) => story.world.setType('hook', { per_key: { concurrency: null, rate: null, ordered } })
const started = () => story.executions().map(({ job_id }) => job_id.slice('{k}'.length))
const send = (name, fields = {}) => story.send({ ...(!fields.op && { type: 'hook' }), ...fields }, `{k}${name}`)

/** Lets every execution succeed, until no more come. */
async function drain() {
  for (let count = -1; count < story.executions().length; await story.wait('300ms')) {
    count = story.executions().length
    if (count > 0) await story.report('succeeded')
  }
}

/** Sends the jobs in one instant, behind one that keeps the key busy. */
async function queueUp(names, fields = {}) {
  await send('first')
  for (const name of names) story.world.produce('jobs', `{k}${name}`, { type: 'hook', ...fields })
  await story.wait('300ms')
}

beforeEach(() => {
  story = new Scenario()
  order(true)
})

describe('a job keeps its place', () => {
  test.each([5, 2500])('when %i jobs are paused and resumed in bulk', async (count) => {
    const names = Array.from({ length: count }, (_, index) => String(9999 - index))
    await queueUp(names)
    story.world.bulk('pause', { prefix: '{k}', status: 'pending' })
    await story.wait('3s')
    await story.report('succeeded')
    story.world.bulk('resume', { prefix: '{k}' })
    await story.wait('3s')
    for (let index = 0; index < 4; index++) await story.report('succeeded')
    expect(started()).toEqual(['first', ...names.slice(0, 5)])
  })

  test.each([
    ['an update', { op: 'update', payload: 2 }],
    ['an upsert', { payload: 2 }],
    ['a trigger', { op: 'trigger' }],
    ['a pause', { op: 'pause' }, { op: 'resume' }],
    ['a cancel and a retry', { op: 'cancel' }, { op: 'retry' }],
  ])('through %s', async (_, ...commands) => {
    await queueUp(['c', 'b', 'a'])
    for (const command of commands) await send('b', command)
    await drain()
    expect(started()).toEqual(['first', 'c', 'b', 'a'])
  })

  test('through an edit while it waits for its calendar, and holds up only the jobs after it', async () => {
    await send('first')
    await send('c')
    await send('b', { calendar: { hours: '09:01-10:00', timezone: 'UTC' } })
    await send('a')
    await drain()
    await send('b', { op: 'update', payload: 2 })
    await story.outage('2s')
    expect(started()).toEqual(['first', 'c'])
    expect((await story.job('{k}a')).waiting_for).toMatchObject({
      held: 'order',
      until: new Date(at('1m')).toISOString(),
    })
    await story.until('1m')
    await drain()
    expect(started()).toEqual(['first', 'c', 'b', 'a'])
  })

  test('ahead of a later job that has begun to wait for its retry meanwhile', async () => {
    await queueUp(['b', 'a'], { backoff: { delays: ['1h'] } })
    await send('b', { op: 'pause' })
    await story.report('succeeded')
    await story.report('failed')
    await send('b', { op: 'resume' })
    expect(started()).toEqual(['first', 'a', 'b'])
  })
})

test.each([-200, -60_000, 5000])(
  "jobs run in the order of their commands if a producer's clock is off by %i ms",
  async (offMs) => {
    const partition = story.world.broker.partition({ topic: 'sim.jobs', partition: 0 })
    await queueUp(['c'])
    partition.append(
      [{ key: '{k}b', value: '{"type":"hook"}', producerTimestamp: story.world.now() + offMs }],
      story.world.now(),
    )
    await story.wait('10ms')
    await send('a')
    await drain()
    expect(started()).toEqual(['first', 'c', 'b', 'a'])
    expect(Math.abs(story.executions()[2].scheduled_time - story.executions()[3].scheduled_time)).toBeGreaterThan(
      offMs < 0 ? 150 : 0,
    )
  },
)

test('a retry that waited on an ordered key keeps its time, and holds nobody up, once the key is not ordered', async () => {
  await queueUp(['a'])
  await story.report('failed', { delay_ms: 60_000 })
  order(false)
  await story.wait('3s')
  expect(started()).toEqual(['first', 'a'])
  await story.until('1m1s')
  expect(story.executions().at(-1)).toMatchObject({ job_id: '{k}first', attempt: 2 })
})

describe('a strict key that a failed job blocks', () => {
  beforeEach(async () => {
    order('strict')
    await send('m', { max_attempts: 1 })
    await send('a')
    await story.report('failed')
  })

  test.each([{ op: 'trigger' }, { payload: 'mended' }])(
    'runs that job once, and first, after %j and a retry',
    async (command) => {
      await send('m', command)
      await send('m', { op: 'retry' })
      await drain()
      await send('m', { op: 'retry' })
      await drain()
      expect(started()).toEqual(['m', 'm', 'a'])
    },
  )

  test('starts nothing while it is deleted in bulk', async () => {
    for (let index = 0; index < 2500; index++) story.world.produce('jobs', `{k}z${index}`, { type: 'hook' })
    await story.wait('2s')
    story.world.bulk('delete', { prefix: '{k}' })
    await story.wait('5s')
    expect([started(), story.world.storedKeys().filter((key) => key.includes('{k}'))]).toEqual([['m'], []])
  })
})

test('a failure whose retry would expire blocks a strict key', async () => {
  order('strict')
  await send('b', { expire_after: '1m', backoff: { delays: ['1h'] } })
  await send('a')
  await story.report('failed')
  expect((await story.job('{k}a')).waiting_for).toMatchObject({ held: 'failed_run', failed_run: { job_id: '{k}b' } })
  await send('b', { op: 'dismiss' })
  expect(started()).toEqual(['b', 'a'])
})

test('a job that is brought forward goes after the commands before it, also within one millisecond', async () => {
  await send('first')
  await send('a', { delay: '1h' })
  for (const name of ['b', 'a']) story.world.produce('jobs', `{k}${name}`, { type: 'hook' })
  await drain()
  expect(started()).toEqual(['first', 'b', 'a'])
})

test.each([86_400_000, -5000])("jobs keep their order while the server's clock is off by %i ms", async (offMs) => {
  await queueUp(['c'])
  story.server.clockSkewMs = offMs
  await send('b')
  story.server.clockSkewMs = 0
  await send('a')
  await story.wait('2s')
  await drain()
  expect([...new Set(started())]).toEqual(['first', 'c', 'b', 'a'])
})

test("a job that has failed on one type's strict key, and is scheduled anew on another's, goes to the back", async () => {
  story.world.setType('other', { per_key: { concurrency: null, rate: null, ordered: 'strict' } })
  await send('moved', { type: 'other', max_attempts: 1 })
  await story.report('failed')
  await queueUp(['second'])
  await send('moved')
  const ofHook = () => story.executions().filter(({ type }) => type === 'hook')
  for (let count = 0; count < 2; count++) {
    await story.report('succeeded', {}, ofHook().at(-1))
    await story.wait('300ms')
  }
  expect(ofHook().map(({ job_id }) => job_id)).toEqual(['{k}first', '{k}second', '{k}moved'])
})
