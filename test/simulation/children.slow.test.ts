import { Scenario } from './scenario'

let story
beforeEach(() => void (story = new Scenario({ shardCount: 3 })))

const executionsOf = (jobId) => story.executions().filter(({ job_id }) => job_id === jobId)
const parentRuns = () => executionsOf('p').map(({ children }) => children)
const succeeded = (count) => ({ succeeded: count, failed: 0, cancelled: 0 })
const rowsNaming = (text) => story.world.storedKeys().filter((key) => key.includes(text))

async function send(jobId, fields) {
  await story.send({ ...(!fields.op && { type: 't', max_attempts: 1 }), ...fields }, jobId)
  await story.wait('500ms')
}
async function end(jobId, event = 'succeeded', details = {}) {
  await story.report(event, details, executionsOf(jobId).at(-1))
  await story.wait('500ms')
}
async function runChild(jobId, fields = {}, event = 'succeeded') {
  await send(jobId, { parent: 'p', ...fields })
  await end(jobId, event)
}

test.each([
  ['keeps its parent', {}, 1],
  ['counts as succeeded if it moves to another', { parent: 'other' }, 0],
  ['counts as succeeded if it begins to recur', { every: '1h' }, 0],
])('a child that follows up its own id %s', async (_, fields, runsLeft) => {
  await send('p', { children: 1 })
  await send('a', { parent: 'p' })
  await end('a', 'succeeded', { follow_ups: [{ job_id: 'a', type: 't', ...fields }] })
  expect(parentRuns()).toHaveLength(1 - runsLeft)
  if (runsLeft > 0) await end('a')
  expect(parentRuns()).toEqual([succeeded(1)])
})

test('a child that moves to another parent and back counts once', async () => {
  await send('p', { children: 2 })
  await runChild('a')
  await runChild('a', { parent: 'other' })
  await runChild('a')
  expect(parentRuns()).toEqual([])
  await runChild('b')
  expect(parentRuns()).toEqual([succeeded(2)])
})

describe.each([
  ['new ids', ['c', 'd']],
  ['the same ids', ['a', 'b']],
])("a parent's second round, with children that have %s,", (_, [first, second]) => {
  beforeEach(async () => {
    await send('p', { children: 2 })
    await runChild('a')
    await runChild('b')
    await end('p')
  })

  test('starts from zero', async () => {
    await send('p', { children: 2, payload: 2 })
    await runChild(first, { payload: 2 })
    await send(second, { parent: 'p', payload: 2 })
    expect((await story.job('p')).child_counts).toEqual({ ...succeeded(1), unfinished: 1 })
    await end(second)
    expect(parentRuns()).toEqual([succeeded(2), succeeded(2)])
  })

  test('counts children that came before it was scheduled', async () => {
    await runChild(first, { payload: 2 })
    expect((await story.job('p')).child_counts).toMatchObject(succeeded(2))
    await send('p', { children: 2, payload: 2 })
    expect(parentRuns()).toHaveLength(1)
    await runChild(second, { payload: 2 })
    expect(parentRuns()).toHaveLength(2)
  })
})

test('a late ending in the first round does not count for the second', async () => {
  await send('p', { children: 1 })
  await send('late', { parent: 'p' })
  await runChild('a')
  await end('p')
  await send('p', { children: 1, payload: 2 })
  await end('late')
  expect(parentRuns()).toHaveLength(1)
})

test('a parent that is deleted and created again remembers its ended children', async () => {
  await send('p', { children: 2 })
  await runChild('a')
  await send('p', { op: 'delete' })
  await send('p', { children: 2 })
  await runChild('b')
  expect(parentRuns()).toEqual([succeeded(2)])
})

test('a failed child that is deleted and created again revives its parent', async () => {
  await send('p', { children: 1 })
  await runChild('a', {}, 'failed')
  await send('a', { op: 'delete' })
  expect((await story.job('p')).status).toBe('CANCELLED')
  await runChild('a')
  expect(parentRuns()).toEqual([succeeded(1)])
})

test('nothing is left of a family once its jobs have been deleted or forgotten', async () => {
  await send('p', { children: 2 })
  await runChild('a')
  await runChild('b')
  await send('b', { op: 'delete' })
  await end('p')
  expect(story.world.storedKeys().filter((key) => key.startsWith('3'))).toHaveLength(2)
  story.world.clockShiftMs += 40 * 86_400_000
  await story.wait('5s')
  expect(story.world.storedKeys().filter((key) => /^[3jlmp]/.test(key))).toEqual([])
})

test.each([1, 200])('%i waiters that are deleted leave the job that they waited for', async (count) => {
  const name = 'w'.repeat(200)
  await send('a', { delay: '1h' })
  for (let index = 0; index < count; index++) story.world.produce('jobs', name + index, { type: 't', after: ['a'] })
  await send('stays', { after: ['a'] })
  await send('edited', { after: ['a'] })
  await send('edited', { op: 'update', after: null, delay: '1h' })
  story.world.bulk('delete', { prefix: name })
  await story.wait('3s')
  const latest = new Map(
    story.world.broker.topics
      .get('sim.state')
      .flatMap((log) => log.committed().map(({ key, value }) => [`${log.partition} ${key}`, value])),
  )
  const naming = [...latest].filter(([key, value]) => /^\S+ [jlm]/.test(key) && value?.includes(name))
  expect([naming, rowsNaming(name)]).toEqual([[], []])
  expect((await story.job('a')).waiters.filter((id) => id !== 'stays')).toEqual([])
  await send('a', { op: 'trigger' })
  await end('a')
  expect(executionsOf('stays')).toHaveLength(1)
})

test('a bulk cancel is for good, also for jobs that its own cancels have reached first', async () => {
  await send('x-0', { delay: '1h' })
  // The operation goes by id, so these keep it from the waiters for several steps.
  for (let index = 1; index < 18_000; index++) story.world.produce('jobs', `x-${index}`, { type: 't', delay: '1h' })
  for (const name of 'abcdef') story.world.produce('jobs', `x-${name}`, { type: 't', after: ['x-0'] })
  await story.wait('10s')
  story.world.bulk('cancel', { prefix: 'x-', status: 'pending' })
  await story.wait('10s')
  expect(story.events().filter(({ code }) => code === 'dependency_failed')).toHaveLength(6)
  await send('x-0', { op: 'retry' })
  await story.wait('5s')
  expect(story.events().filter(({ event }) => event === 'run.reopened')).toHaveLength(1)
})

test('a waiter hears of a message that is scheduled anew in the moment of its publication', async () => {
  story.world.broker.createTopic('out', 1)
  const message = { target: { topic: 'out' }, run_at: new Date(story.world.now() + 5000).toISOString() }
  await send('m', message)
  await send('w', { after: ['m'] })
  const again = () => story.world.produce('jobs', 'm', { target: message.target, delay: '1h' })
  story.world.broker.topics.get('out').forEach(({ watchers }) => watchers.add(again))
  await story.wait('6s')
  expect([executionsOf('w').length, (await story.job('m')).status]).toEqual([1, 'PENDING'])
})

test.each([
  ['a', 'b', 'p'],
  ['p', 'a', 'b'],
  ['a', 'p', 'b'],
])('a family that is deleted in the order %s, %s, %s starts over', async (...jobIds) => {
  await send('p', { children: 3 })
  await runChild('a')
  await send('b', { parent: 'p' })
  for (const jobId of jobIds) await send(jobId, { op: 'delete' })
  await send('p', { children: 2 })
  expect((await story.job('p')).child_counts).toEqual({ ...succeeded(0), unfinished: 0 })
  await runChild('c')
  await runChild('a')
  expect(parentRuns()).toEqual([succeeded(2)])
})

test('a job that begins to wait and is deleted by its own follow-ups is no waiter', async () => {
  await send('a', { delay: '1h' })
  await send('w', {})
  const follow_ups = [
    { job_id: 'w', type: 't', after: ['a'] },
    { job_id: 'w', op: 'delete' },
  ]
  await end('w', 'succeeded', { follow_ups })
  expect((await story.job('a')).waiters).toEqual([])
})
