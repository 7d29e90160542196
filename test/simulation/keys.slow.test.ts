import { keysQuery } from './key-search'
import { at, Scenario } from './scenario'

let story
const NO_LIMITS = { concurrency: null, rate: null, ordered: false }
const limit = (limits) => story.world.setType('hook', { per_key: limits && { ...NO_LIMITS, ...limits } })
const setKey = (key, settings) => story.world.config.keys.change('hook', key, settings)
const ids = () => story.executions().map(({ job_id }) => job_id)
const range = (count, idOf) => Array.from({ length: count }, (_, index) => idOf(index))

async function schedule(jobIds, fields = {}) {
  for (const jobId of [jobIds].flat()) story.world.produce('jobs', jobId, { type: 'hook', ...fields })
  await story.wait('300ms')
}

/** A worker with that many slots, which takes executions in their order. Returns its starts, which go on growing. */
function work({ slots = 1, handlerMs = 10, reportsStarts = true, result = { event: 'attempt.succeeded' } } = {}) {
  const { world } = story
  const [partition] = world.runPartitions()
  const [starts, queue] = [[], []]
  let [position, running] = [0, 0]
  const next = () => {
    for (const { value } of partition.committed(position)) queue.push(JSON.parse(value))
    position = partition.stableEnd
    while (running < slots && queue.length > 0) {
      const { job_id, scheduled_time, attempt, token } = queue.shift()
      const say = (report) => world.produce('status', job_id, { ...report, job_id, scheduled_time, attempt, token })
      starts.push({ jobId: job_id, at: world.now(), running: ++running, queued: queue.length })
      if (reportsStarts) say({ event: 'attempt.started' })
      world.time.after(handlerMs, () => [say(result), running--, next()])
    }
  }
  partition.watchers.add(() => world.time.after(1, next))
  next()
  return starts
}

async function keys() {
  const answer = story.server.shards[0].query(keysQuery('hook'), 5000)
  await story.wait('300ms')
  return (await answer).keys
}

beforeEach(() => {
  story = new Scenario()
  story.world.setType('hook', { paced: true })
})

describe('turns', () => {
  test('a key that comes after a flood waits only for what is on the topic', async () => {
    await schedule(range(2000, (index) => `{flood}${index}`))
    const starts = work()
    await story.wait('2s')
    const sentAt = story.world.now()
    await schedule(['{small}1', '{other}1', 'no key'])
    await story.wait('1s')
    const others = starts.filter(({ jobId }) => !jobId.startsWith('{flood}'))
    expect(others).toHaveLength(3)
    expect(others.at(-1).at - sentAt).toBeLessThan(400)
    expect(await story.job('{flood}1999')).toMatchObject({ status: 'PENDING', waiting_for: { reason: 'turn' } })
  })

  test.each([1, 50])('weights divide the starts of %d slots', async (slots) => {
    setKey('big', { weight: 3 })
    await schedule(range(2000, (index) => `{${index % 2 ? 'big' : 'small'}}${index}`))
    const starts = work({ slots, handlerMs: 200 })
    await story.wait(slots === 1 ? '40s' : '4s')
    expect(starts.filter(({ jobId }) => jobId.startsWith('{big}')).length / starts.length).toBeCloseTo(0.75, 1)
  })

  test('priorities get starts in the ratio 16:4:1', async () => {
    story.world.pauseType('hook', true)
    for (const priority of ['low', 'normal', 'high']) {
      await schedule(
        range(1000, (index) => `${priority}-${index}`),
        { priority },
      )
    }
    story.world.pauseType('hook', false)
    await story.wait('1s')
    const starts = work({ slots: 5 })
    await story.wait('3s')
    const countOf = (priority) => starts.slice(210, 420).filter(({ jobId }) => jobId.startsWith(priority)).length
    expect(['high', 'normal', 'low'].map(countOf)).toEqual([160, 40, 10])
  })

  test.each([
    { reportsStarts: true, handlerMs: 10 },
    { reportsStarts: true, handlerMs: 1500 },
    { reportsStarts: false, handlerMs: 10 },
    { reportsStarts: false, handlerMs: 1500 },
  ])('the window fills the slots, and no more, with %j', async (worker) => {
    const [slots, halfMs] = worker.handlerMs > 100 ? [50, 15_000] : [4, 2000]
    await schedule(range(1800, (index) => `{key${index % 20}}${index}`))
    const from = story.world.now() + halfMs
    const starts = work({ slots, ...worker })
    await story.wait(`${2 * halfMs}ms`)
    const settled = starts.filter((start) => start.at >= from)
    expect((settled.length * worker.handlerMs) / slots / halfMs).toBeGreaterThan(0.9)
    expect(Math.max(...settled.map(({ queued }) => queued))).toBeLessThan(worker.handlerMs > 100 ? 2 * slots : 200)
  })

  test('with no worker, few executions pile up on the topic', async () => {
    await schedule(
      range(100, (index) => `{key${index}}1`),
      { timeout: '10s' },
    )
    await story.wait('3h')
    expect(ids().length).toBeLessThan(100)
    const starts = work({ slots: 10 })
    await story.wait('5s')
    expect(new Set(starts.map(({ jobId }) => jobId)).size).toBe(100)
  })

  test('held runs do not hold the watermark back', async () => {
    setKey('acme', { paused: true })
    await schedule('{acme}1', { every: '1s' })
    await story.wait('1m')
    const watermark = story.server.shards[0].query(({ core }) => core.checkpoint.watermark, 5000)
    await story.wait('100ms')
    expect(await watermark).toBeGreaterThan(at('58s'))
  })

  test('a lead is not used', async () => {
    story.world.setType('hook', { leadMs: 4000 })
    await schedule('{acme}1', { run_at: at('3s') })
    await story.until('2800ms')
    expect(ids()).toEqual([])
    await story.until('3s')
    expect(story.executions()).toMatchObject([{ job_id: '{acme}1' }])
    expect(story.executions()[0].not_before).toBeUndefined()
  })
})

describe('limits', () => {
  test("a key's concurrency holds through a failover, and binds no other key", async () => {
    limit({ concurrency: 2 })
    setKey('wide', { concurrency: 3 })
    await schedule(range(15, (index) => [`{acme}${index}`, `{wide}${index}`, `none${index}`][index % 3]))
    for (let index = 0; index < ids().length; index++) await story.report('started', {}, story.executions()[index])
    await story.outage('1s')
    await story.wait('2s')
    expect(['{acme}', '{wide}', 'none'].map((prefix) => ids().filter((id) => id.startsWith(prefix)).length)).toEqual([
      2, 3, 5,
    ])
    expect((await story.job('{acme}12')).waiting_for).toMatchObject({ reason: 'key', key: 'acme', held: 'concurrency' })
    expect(await keys()).toMatchObject([
      { key: 'acme', waiting: 3, running: 2, hold: { held: 'concurrency' } },
      { key: 'wide', waiting: 2, running: 3 },
    ])
  })

  test('a rate is exact at the handlers, and is nearly reached', async () => {
    limit({ rate: '20/s' })
    await schedule(range(300, (index) => `{acme}${index}`))
    await story.wait('20s')
    const starts = work({ slots: 100 })
    await story.wait('10s')
    expect(Math.min(...starts.slice(20).map((start, index) => start.at - starts[index].at))).toBeGreaterThanOrEqual(
      1000,
    )
    expect(starts.length).toBeGreaterThan(180)
  })

  test('a rate is remembered while its key has no jobs, and binds delayed messages', async () => {
    story.world.broker.createTopic('out', 1)
    limit({ rate: '1/m' })
    const published = () => story.world.broker.topics.get('out')[0].committed().length
    await schedule('{acme}1', { target: { topic: 'out' } })
    await story.outage('5s')
    await schedule('{acme}2', { target: { topic: 'out' } })
    await story.until('59s')
    expect(published()).toBe(1)
    await story.until('61s')
    expect(published()).toBe(2)
  })

  test.each(['failed', 'snoozed'])('hold_key in attempt.%s makes the whole key wait', async (event) => {
    await schedule('{acme}1')
    await story.report(event, { delay_ms: 30_000, hold_key: true })
    await schedule(['{acme}2', '{globex}1'])
    await story.report('succeeded')
    expect((await story.job('{acme}2')).waiting_for).toMatchObject({ held: 'hold_key', until: expect.any(String) })
    await story.until('30s')
    expect(ids()).toEqual(['{acme}1', '{globex}1'])
    await story.until('31s')
    expect(ids()).toContain('{acme}2')
  })

  test('an execution that is never reported is sent again after its timeout', async () => {
    limit({ ordered: true })
    await schedule(['{acme}1', '{acme}2'], { timeout: '10s' })
    await story.until('14s')
    expect(ids()).toEqual(['{acme}1'])
    await story.until('16s')
    expect(story.executions()[1]).toMatchObject({ job_id: '{acme}1', attempt: 1 })
    expect(story.world.records('control')).toMatchObject([{ token: story.executions()[0].token }])
  })

  test('a trigger ends the wait that hold_key asked for', async () => {
    await schedule('{acme}1')
    await story.report('snoozed', { delay_ms: 86_400_000, hold_key: true })
    await story.send({ op: 'trigger' }, '{acme}1')
    expect(ids()).toEqual(['{acme}1', '{acme}1'])
  })

  test('a recurring run whose execution expires while its job is paused still runs', async () => {
    await schedule('{acme}tick', { cron: '1 * * * * *', timeout: '1s' })
    await story.until('2s')
    await story.send({ op: 'pause' }, '{acme}tick')
    await story.until('20s')
    await story.send({ op: 'resume' }, '{acme}tick')
    expect(story.executions()).toMatchObject([{ scheduled_time: at('1s') }, { scheduled_time: at('1s') }])
  })

  test('messages for a topic that cannot be written hold up no other job, and go once it can', async () => {
    const stuck = ['no key', ...range(40, (index) => `{key${index}}1`)]
    await schedule(stuck, { target: { topic: 'out' } })
    await schedule(['plain', '{acme}1'])
    work()
    await story.wait('1s')
    expect(ids().sort()).toEqual(['plain', '{acme}1'])
    story.world.broker.createTopic('out', 1)
    await story.wait('10s')
    expect(story.world.broker.topics.get('out')[0].committed()).toHaveLength(stuck.length)
  })

  test('runs that are not due yet are not counted as waiting', async () => {
    setKey('acme', { paused: true })
    await schedule(
      range(5, (index) => `{acme}later${index}`),
      { delay: '1h' },
    )
    await schedule(['{acme}1', '{acme}2'])
    await schedule('{globex}1', { delay: '1h' })
    expect(await keys()).toMatchObject([{ key: 'acme', waiting: 2, running: 0, hold: { held: 'paused' } }])
    expect((await story.job('{acme}later0')).waiting_for).toBeNull()
  })
})

describe('order', () => {
  test('is by scheduled time and then by arrival, whatever the priority or the spread', async () => {
    limit({ ordered: true })
    await schedule('{acme}c', { run_at: at('3s'), priority: 'high' })
    await schedule('{acme}d', { run_at: at('3s'), priority: 'low', spread: '1h' })
    await schedule('{acme}e', { run_at: at('3s') })
    await schedule('{acme}a', { run_at: at('2s'), priority: 'low' })
    await story.until('4s')
    await schedule('{acme}b', { run_at: at('2500ms') })
    const starts = work({ slots: 10 })
    await story.wait('2s')
    expect(starts.map(({ jobId, running }) => jobId.at(-1) + running)).toEqual(['a1', 'b1', 'c1', 'd1', 'e1'])
  })

  test('among jobs of one time survives an edit, and the type becoming ordered', async () => {
    story.world.setType('hook', { paced: false })
    await schedule('{acme}1', { run_at: at('3s') })
    limit({ ordered: true })
    await schedule(['{acme}2', '{acme}3'], { run_at: at('3s') })
    await story.send({ op: 'update', payload: 'new' }, '{acme}2')
    await story.until('3s')
    work()
    await story.wait('1s')
    expect(ids()).toEqual(['{acme}1', '{acme}2', '{acme}3'])
  })

  test('holds in a redrive that takes several steps', async () => {
    limit({ ordered: true })
    const jobIds = range(1100, (index) => `{acme}${2000 - index}`)
    await schedule(jobIds)
    const failing = work({ handlerMs: 0, result: { event: 'attempt.failed', retry: false } })
    while (failing.length < jobIds.length) await story.wait('1s')
    await story.wait('1s')
    story.world.redrive()
    await story.wait('2s')
    expect(failing.slice(1100, 1110).map(({ jobId }) => jobId)).toEqual(jobIds.slice(0, 10))
  })

  test('if strict, a recurring job that may not overlap can retry the run that holds its key', async () => {
    limit({ ordered: 'strict' })
    await schedule('{acme}tick', { every: '10s', overlap: 'skip' })
    await story.until('11s')
    await story.report('failed', { retry: false })
    await story.until('25s')
    await story.send({ op: 'retry' }, '{acme}tick')
    await story.wait('100ms')
    const [first, second] = story.executions()
    expect(second).toMatchObject({ scheduled_time: first.scheduled_time, attempt: 2 })
  })

  test('if strict, a backfill releases the key even after a change of type', async () => {
    limit({ ordered: 'strict' })
    await schedule('{acme}tick', { cron: '*/10 * * * * *' })
    await story.until('10s')
    await story.report('failed', { retry: false })
    await schedule('{acme}next')
    await story.send({ op: 'update', type: 'other' }, '{acme}tick')
    await story.send({ op: 'backfill', from: at('10s'), to: at('10s') }, '{acme}tick')
    expect(ids()).toContain('{acme}next')
  })

  test('a retry keeps its place, and a final failure lets the next go', async () => {
    limit({ ordered: true })
    await schedule(['{acme}1', '{acme}2'], { max_attempts: 2 })
    await story.report('failed', { delay_ms: 10_000 })
    expect((await story.job('{acme}2')).waiting_for).toMatchObject({ held: 'order' })
    await story.until('11s')
    await story.report('failed')
    expect(ids()).toEqual(['{acme}1', '{acme}1', '{acme}2'])
  })

  test.each([
    ['retry', '{acme}1'],
    ['dismiss', '{acme}2'],
  ])('if strict, a final failure holds the key until %s', async (op, next) => {
    limit({ ordered: 'strict' })
    await schedule(['{acme}1', '{acme}2'])
    await story.report('failed', { retry: false })
    await story.wait('2m')
    await story.outage('1s')
    expect((await story.job('{acme}2')).waiting_for).toMatchObject({
      held: 'failed_run',
      failed_run: { job_id: '{acme}1' },
    })
    expect(story.server.shards[0].health().vitals.pacing).toMatchObject([{ stuckKeys: { count: 1, names: ['acme'] } }])
    await story.send({ op }, '{acme}1')
    await story.wait('100ms')
    expect(ids()).toEqual(['{acme}1', next])
    expect(story.server.shards[0].health().vitals.pacing).toMatchObject([{ stuckKeys: { count: 0, names: [] } }])
  })

  test.each(['cancel', 'pause'])('a %s of a job that waits for its retry lets the next go', async (op) => {
    limit({ ordered: true })
    await schedule(['{acme}1', '{acme}2'])
    await story.report('failed', { delay_ms: 60_000 })
    await story.send({ op }, '{acme}1')
    expect(ids()).toEqual(['{acme}1', '{acme}2'])
  })
})

describe('a change of settings', () => {
  test('reaches jobs that were stored before the type was paced', async () => {
    story.world.setType('hook', { paced: false })
    await schedule(
      range(1200, (index) => `{acme}${index}`),
      { run_at: at('5s') },
    )
    limit({ ordered: true })
    await story.until('6s')
    const starts = work({ slots: 10 })
    await story.wait('2s')
    expect(starts.slice(0, 30)).toMatchObject(range(30, (index) => ({ jobId: `{acme}${index}`, running: 1 })))
  })

  test('lets a whole backlog go when the type is no longer paced', async () => {
    limit({ rate: '1/h' })
    setKey('key0', { paused: true })
    await schedule(range(3000, (index) => `{key${index % 30}}${index}`))
    story.world.setType('hook', { paced: false, per_key: null })
    await story.wait('2s')
    expect(new Set(ids()).size).toBe(3000)
  })

  test.each([false, true])('wakes a paused key, even if the shard is down: %s', async (isDown) => {
    setKey('acme', { paused: true })
    await schedule('{acme}1')
    if (isDown) story.server.crash()
    setKey('acme', { paused: false })
    if (isDown) story.server.start()
    await story.wait('2s')
    expect(ids()).toEqual(['{acme}1'])
  })
})

test('a recurring job follows its misfire policy after an outage', async () => {
  await schedule('{acme}tick', { every: '1m' })
  await story.outage('10m')
  await story.wait('1s')
  expect(story.news()).toEqual(['job.scheduled', 'run.skipped misfire', 'run.queued'])
})

test('a type that opts out of pacing refuses a priority, and its jobs keep theirs', async () => {
  await schedule('job', { priority: 'high', delay: '1h' })
  story.world.setType('hook', { paced: false })
  await story.send({ op: 'update', payload: 1 })
  await story.send({ type: 'hook', priority: 'low' }, 'other')
  expect(story.news()).toEqual(['job.scheduled', 'job.updated', 'command.rejected not_paced'])
  expect(story.events().at(-1).error).toContain('duewheel types hook --paced')
  expect(await story.job()).toMatchObject({ priority: 'high' })
})

test('a record key of the key alone is taken only for a job of that key', async () => {
  await story.send({ type: 'hook', job_id: '{acme}1', delay: '1h' }, '{acme}')
  await story.send({ type: 'hook', job_id: '{globex}1', delay: '1h' }, '{acme}')
  expect(story.events()).toMatchObject([{ event: 'job.scheduled', job_id: '{acme}1' }, { code: 'invalid_field' }])
})
