// A pipeline that is sent again under the same ids. No waiter may go by an earlier run of a job that is scheduled anew.
import { shardOf } from '../../src/protocol/partition'
import { Reshards } from './generator/reshards'
import { Scenario } from './scenario'

let story, world
beforeEach(() => void ({ world } = story = new Scenario({ shardCount: 3 })))

const idOn = (shard, name) => [...'abcdefghij'].map((letter) => name + letter).find((id) => world.shardOf(id) === shard)
const executionsOf = (jobId) => story.executions().filter(({ job_id }) => job_id === jobId)

async function send(jobId, command) {
  await story.send(command, jobId)
  await story.wait('1s')
}

async function succeed(jobId, details) {
  await story.report('succeeded', details, executionsOf(jobId).at(-1))
  await story.wait('2s')
}

/** Shard 0 cannot write to shard 1 until the result is called. */
function holdFollowUpsUp() {
  const inbox = world.broker.partition({ topic: world.names.inbox, partition: 1 })
  const append = inbox.append.bind(inbox)
  const spy = jest.spyOn(inbox, 'append').mockImplementation((records, ...rest) => {
    if (records.some(({ value }) => value.includes(`${world.namespaceId}.0.`))) throw new Error('no route')
    return append(records, ...rest)
  })
  return () => (spy.mockRestore(), story.wait('3s'))
}

/** Kafka takes shard 1's commands, but does not hand them out until the result is called. */
function holdCommandsUp() {
  const commands = world.broker.partition({ topic: world.names.jobs, partition: 1 })
  commands.isSlow = true
  return () => ((commands.isSlow = false), story.wait('5s'))
}

test('a job that follows itself up waits for the new run of a job that it schedules anew', async () => {
  await send('step', { type: 't', payload: 1 })
  await succeed('step', { result: '"old"' })
  await send('loop', { type: 't' })
  const follow_ups = [
    { job_id: 'loop', type: 't', after: ['step'] },
    { job_id: 'step', type: 't', payload: 2 },
  ]
  await succeed('loop', { follow_ups })
  expect(executionsOf('loop')).toHaveLength(1)
  await succeed('step', { result: '"new"' })
  expect(executionsOf('loop')[1].results).toEqual({ step: '"new"' })
})

describe('while the first round has not finished', () => {
  const sendRound = async (payload) => {
    for (const [jobId, after] of [['a'], ['b', ['a']], ['c', ['a', 'b']]]) {
      await send(jobId, { type: 't', payload, after })
    }
  }

  beforeEach(async () => {
    await sendRound(1)
    await succeed('a', { result: '"a1"' })
  })

  test.each(['b', 'c'])('the second has only its own results, if %s was dispatched last', async (last) => {
    if (last === 'c') await succeed('b', { result: '"b1"' })
    await sendRound(2)
    await succeed('a', { result: '"a2"' })
    expect(executionsOf('b').at(-1)).toMatchObject({ payload: '2', results: { a: '"a2"' } })
    await succeed('b', { result: '"b2"' })
    expect(executionsOf('c').at(-1)).toMatchObject({ payload: '2', results: { a: '"a2"', b: '"b2"' } })
  })

  test('an update keeps what its job has heard', async () => {
    await send('a', { type: 't', payload: 2 })
    await send('c', { op: 'update', payload: 2 })
    await succeed('b', { result: '"b1"' })
    expect(executionsOf('c')).toMatchObject([{ results: { a: '"a1"', b: '"b1"' } }])
  })

  test('an upsert keeps the outcome of a job that is gone', async () => {
    await send('a', { op: 'delete' })
    await send('c', { type: 't', payload: 2, after: ['a', 'b'] })
    await succeed('b', { result: '"b1"' })
    expect(executionsOf('c')).toMatchObject([{ results: { a: '"a1"', b: '"b1"' } }])
  })
})

test.each([
  [1, ['first', 'waiter', 'last']],
  [2, ['first', 'last']],
])('an ordered key waits while its job asks again, and not for a new run: case %i', async (payload, order) => {
  world.setType('hook', { per_key: { concurrency: null, rate: null, ordered: true } })
  const step = idOn((world.shardOf('{k}') + 1) % 3, 'step')
  await send(step, { type: 't', payload: 1 })
  await succeed(step)
  await send('{k}first', { type: 'hook' })
  await send('{k}waiter', { type: 'hook', after: [step] })
  await send('{k}last', { type: 'hook' })
  const started = () => story.executions().flatMap(({ type, job_id }) => (type === 'hook' ? job_id.slice(3) : []))
  const inbox = world.broker.partition({ topic: world.names.inbox, partition: world.shardOf(step) })
  await send(step, { type: 't', payload })
  inbox.isLeaderless = true
  await send('{k}waiter', { type: 'hook', after: [step], payload: 2 })
  await succeed('{k}first')
  expect(started()).toEqual(['first'])
  inbox.isLeaderless = false
  await story.wait('3s')
  await succeed(story.executions().at(-1).job_id)
  expect(started()).toEqual(order)
})

test.each(['commands', 'follow-ups'])('no waiter takes a success that overtakes one of the %s', async (kind) => {
  const [plan, step, merge] = ['plan', 'step', 'merge'].map((name, shard) => idOn(shard, name))
  await send(step, { type: 't', payload: 1 })
  await send(plan, { type: 't' })
  const round = [
    { job_id: step, type: 't', payload: 2 },
    { job_id: merge, type: 't', after: [step] },
  ]
  const release = kind === 'commands' ? holdCommandsUp() : holdFollowUpsUp()
  if (kind === 'commands') for (const command of round) await send(command.job_id, command)
  else await succeed(plan, { follow_ups: round })
  await story.report('succeeded', { result: '"old"' }, executionsOf(step)[0])
  await story.wait('2s')
  await release()
  await succeed(step, { result: '"new"' })
  expect(executionsOf(merge)).toMatchObject([{ results: { [step]: '"new"' } }])
})

test.each(['commands', 'follow-ups'])(
  'no waiter keeps the outcome of a deleted job that one of the %s makes again',
  async (kind) => {
    const [plan, step, merge] = ['plan', 'step', 'merge'].map((name, shard) => idOn(shard, name))
    const roundOf = (payload) => [
      { job_id: step, type: 't', payload },
      { job_id: merge, type: 't', payload, after: [step], delay: '1m' },
    ]
    for (const command of [...roundOf(1), { job_id: plan, type: 't' }]) await send(command.job_id, command)
    await succeed(step, { result: '"old"' })
    await send(step, { op: 'delete' })
    const release = kind === 'commands' ? holdCommandsUp() : holdFollowUpsUp()
    if (kind === 'commands') for (const command of roundOf(2)) await send(command.job_id, command)
    else await succeed(plan, { follow_ups: roundOf(2) })
    await release()
    await succeed(step, { result: '"new"' })
    await story.wait('1m')
    expect(executionsOf(merge)).toMatchObject([{ results: { [step]: '"new"' } }])
  },
)

test('a question that a reshard hands to a new shard still waits for the commands before it', async () => {
  const step = [...'abcdefghijklmnopqrstuvwxyz'].find((id) => shardOf(id, 6) === 4)
  const merge = idOn(2, 'merge')
  await send(step, { type: 't', payload: 1 })
  await succeed(step, { result: '"old"' })
  const release = holdCommandsUp()
  await send(step, { type: 't', payload: 2 })
  await send(merge, { type: 't', after: [step] })
  new Reshards(world).start(2)
  await story.wait('10s')
  expect(world.shardCount).toBe(6)
  await release()
  await succeed(step, { result: '"new"' })
  expect(executionsOf(merge)).toMatchObject([{ results: { [step]: '"new"' } }])
})

describe('while the follow-ups for one shard are held up', () => {
  let plan, step, merge, release

  beforeEach(async () => {
    ;[plan, step, merge] = ['plan', 'step', 'merge'].map((name, shard) => idOn(shard, name))
    await send(step, { type: 't', payload: 1 })
    await succeed(step, { result: '"old"' })
    await send(plan, { type: 't' })
    release = holdFollowUpsUp()
  })

  const followUp = (payload) =>
    succeed(plan, {
      follow_ups: [
        { job_id: step, type: 't', payload },
        { job_id: merge, type: 't', after: [step] },
      ],
    })

  test('a waiter on another shard gets the new result', async () => {
    await followUp(2)
    await release()
    expect(executionsOf(merge)).toEqual([])
    await succeed(step, { result: '"new"' })
    expect(executionsOf(merge)).toMatchObject([{ results: { [step]: '"new"' } }])
  })

  test('it gets the old result if its job stays as it was', async () => {
    await followUp(1)
    await release()
    expect(executionsOf(merge)).toMatchObject([{ results: { [step]: '"old"' } }])
  })

  test('a waiter that is deleted meanwhile is not listed', async () => {
    await followUp(2)
    await send(merge, { op: 'delete' })
    await release()
    expect(await story.job(step)).toMatchObject({ status: 'QUEUED', waiters: [] })
  })
})
