// A waiter that names a command of its job in `after_commands`, as one does that is sent together with that job.
import { LIMITS } from '../../src/model/limits'
import { Scenario } from './scenario'

const WAITER = { type: 't', after: ['step'], after_commands: { step: 'second' } }
const STEP = { type: 't', payload: 1 }

let story
const executionsOf = (jobId) => story.executions().filter(({ job_id }) => job_id === jobId)
const resultsOf = (jobId) => executionsOf(jobId).map(({ results }) => JSON.parse(results.step))

async function send(jobId, command) {
  await story.send(command, jobId)
  await story.wait('1s')
}

async function succeed(jobId, result, details) {
  await story.report('succeeded', { result: JSON.stringify(result), ...details }, executionsOf(jobId).at(-1))
  await story.wait('1s')
}

beforeEach(async () => {
  story = new Scenario({ shardCount: 3 })
  await send('step', STEP)
})

test("the old run's success does not count while the command has not come", async () => {
  await send('waiter', WAITER)
  await succeed('step', 'old')
  expect(await story.job('waiter')).toMatchObject({ waiting_for: { missing: ['step'] } })
  await send('step', { ...STEP, payload: 2, command_id: 'second' })
  await succeed('step', 'new')
  expect(resultsOf('waiter')).toEqual(['new'])
})

describe('after the first round', () => {
  beforeEach(() => succeed('step', 'old'))

  test('more waiters than a finished job keeps go on when the command changes nothing', async () => {
    const ids = Array.from({ length: 5 * LIMITS.waitersShown }, (_, index) => `waiter-${index}`.padEnd(250, '.'))
    for (const jobId of ids) story.world.produce('jobs', jobId, WAITER)
    await story.wait('2s')
    await send('step', { op: 'update', command_id: 'another' })
    expect(ids.flatMap(resultsOf)).toEqual([])
    await send('step', { ...STEP, command_id: 'second' })
    expect(ids.flatMap(resultsOf)).toEqual(ids.map(() => 'old'))
  })

  test('a waiter stays through the deletion of its job', async () => {
    await send('waiter', WAITER)
    await send('step', { op: 'delete' })
    await send('step', { ...STEP, command_id: 'second' })
    await succeed('step', 'new')
    expect(resultsOf('waiter')).toEqual(['new'])
  })

  test('a refused command fails the waiter after an hour, and correcting it revives that', async () => {
    await send('step', { ...STEP, payload: 2, if_version: 7, command_id: 'second' })
    await send('waiter', WAITER)
    await story.wait('61m')
    expect(story.events().findLast(({ event }) => event === 'run.cancelled')).toMatchObject({
      job_id: 'waiter',
      error: expect.stringMatching(/"step" was sent with this one, but its command was refused/),
    })
    await send('step', { ...STEP, payload: 2 })
    await succeed('step', 'new')
    expect(resultsOf('waiter')).toEqual(['new'])
  })

  test.each([
    ['before', ['waiter', 'step']],
    ['after', ['step', 'waiter']],
  ])('a call with if_version may be sent again, with the waiter %s its job', async (_, order) => {
    for (const command_id of ['first', 'second']) {
      const commands = {
        step: { ...STEP, payload: 2, if_version: 1, command_id },
        waiter: { ...WAITER, after_commands: { step: command_id } },
      }
      for (const jobId of order) await send(jobId, commands[jobId])
    }
    await succeed('step', 'new')
    expect(resultsOf('waiter')).toEqual(['new'])
  })

  test('a waiter that is sent again unchanged waits for the new run too', async () => {
    await send('waiter', { type: 't', after: ['step'], delay: '1m' })
    await send('waiter', { ...WAITER, delay: '1m' })
    await send('step', { ...STEP, payload: 2, command_id: 'second' })
    await story.wait('1m')
    await succeed('step', 'new')
    expect(resultsOf('waiter')).toEqual(['new'])
  })

  test('a parent goes on if a child that it expects is deleted, and its run knows nothing of that', async () => {
    await send('child', { type: 't', parent: 'parent' })
    await succeed('child', 'old')
    await send('parent', { type: 't', children: 1, after_commands: { child: 'never' } })
    expect(executionsOf('parent')).toEqual([])
    await send('child', { op: 'delete' })
    expect(executionsOf('parent')).toMatchObject([{ children: { succeeded: 1 } }])
    expect(JSON.stringify([executionsOf('parent'), await story.job('parent')])).not.toContain('"child"')
  })

  test('a follow-up does not take the old result of one that is refused', async () => {
    await send('plan', { type: 't' })
    const follow_ups = [
      { job_id: 'step', type: 't', delay: 'soon' },
      { job_id: 'waiter', type: 't', after: ['step'] },
    ]
    await succeed('plan', null, { follow_ups })
    expect(await story.job('waiter')).toMatchObject({ status: 'PENDING', waiting_for: { missing: ['step'] } })
  })
})

test.each([
  [
    'a delete that found nothing',
    [
      { op: 'delete', command_id: 'second' },
      { ...STEP, op: 'create' },
    ],
    false,
  ],
  ['a lost command that was sent again with no id', [STEP], true],
])('%s holds up no waiter of a new job', async (_, commands, isWaiterFirst) => {
  const { world } = story
  const inbox = world.broker.partition({ topic: world.names.inbox, partition: world.shardOf('new') })
  const sendWaiter = () => send('waiter', { type: 't', after: ['new'], after_commands: { new: 'second' } })
  inbox.isLeaderless = true
  if (isWaiterFirst) await sendWaiter()
  for (const command of commands) await send('new', command)
  if (!isWaiterFirst) await sendWaiter()
  inbox.isLeaderless = false
  await story.wait('3s')
  await succeed('new', 1)
  expect(executionsOf('waiter')).toHaveLength(1)
})
