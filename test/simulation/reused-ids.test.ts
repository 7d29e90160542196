// One handler's follow-ups reach their shards in any order. A waiter among them must not go by an earlier run.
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

describe('while the follow-ups for one shard are held up', () => {
  let plan, step, merge, release

  beforeEach(async () => {
    ;[plan, step, merge] = ['plan', 'step', 'merge'].map((name, shard) => idOn(shard, name))
    await send(step, { type: 't', payload: 1 })
    await succeed(step, { result: '"old"' })
    await send(plan, { type: 't' })
    const inbox = world.broker.partition({ topic: world.names.inbox, partition: 1 })
    const append = inbox.append.bind(inbox)
    const spy = jest.spyOn(inbox, 'append').mockImplementation((records, ...rest) => {
      if (records.some(({ value }) => value.includes(`${world.namespaceId}.0.`))) throw new Error('no route')
      return append(records, ...rest)
    })
    release = () => (spy.mockRestore(), story.wait('3s'))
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
