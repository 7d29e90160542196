import { LIMITS } from '../../src/model/limits'
import { Scenario } from './scenario'

const JOB_IDS = ['a-1', 'a-2', 'a-3', 'b-1']
let scenario

beforeEach(async () => {
  scenario = new Scenario()
  for (const jobId of JOB_IDS) await scenario.send({ type: 't', delay: '1h' }, jobId)
})

async function bulk(op, filter) {
  const { id } = scenario.world.bulk(op, filter)
  await scenario.wait('1s')
  return id
}

async function pausedJobs() {
  const paused = []
  for (const jobId of JOB_IDS) if ((await scenario.job(jobId)).status === 'PAUSED') paused.push(jobId)
  return paused
}

test('an undo leaves paused what was so before, and what a command has paused since, through a crash', async () => {
  await scenario.send({ op: 'pause' }, 'a-1')
  const undoes = await bulk('pause', { type: 't' })
  await scenario.send({ op: 'pause' }, 'a-2')
  await scenario.send({ op: 'resume' }, 'a-3')
  await scenario.send({ op: 'pause' }, 'a-3')
  await scenario.outage('1s')
  await bulk('resume', { undoes })
  expect(await pausedJobs()).toEqual(['a-1', 'a-2', 'a-3'])
})

test.each([
  ['earlier', 0, JOB_IDS],
  ['later', 1, ['a-1', 'a-2', 'a-3']],
])('a job of two bulk pauses runs once both are undone, the %s one first', async (_, first, left) => {
  const ids = [await bulk('pause', { prefix: 'a-' }), await bulk('pause', { type: 't' })]
  await bulk('resume', { undoes: ids[first] })
  expect(await pausedJobs()).toEqual(left)
  await bulk('resume', { undoes: ids[1 - first] })
  expect(await pausedJobs()).toEqual([])
})

test('a job of too many bulk pauses stays paused until a plain resume', async () => {
  const ids = []
  while (ids.length <= LIMITS.bulkPausesOfJob) ids.push(await bulk('pause', { prefix: 'b-' }))
  for (const undoes of ids) await bulk('resume', { undoes })
  expect(await pausedJobs()).toEqual(['b-1'])
  await bulk('resume', { prefix: 'b-' })
  expect(await pausedJobs()).toEqual([])
})

test('a bulk operation or a redrive that two servers have both written is done once', async () => {
  const { world } = scenario
  const writeAgain = (operation) => (operation.offset = world.writeConfig(operation.id))
  await bulk('pause', { prefix: 'a-' })
  await scenario.send({ op: 'resume' }, 'a-1')
  writeAgain(world.config.bulks[0])
  await bulk('pause', { prefix: 'b-' })
  expect(await pausedJobs()).toEqual(['a-2', 'a-3', 'b-1'])

  await scenario.send({ type: 't', max_attempts: 1 })
  await scenario.report('failed', { error: 'no' })
  world.redrive()
  await scenario.wait('2s')
  await scenario.report('failed', { error: 'no' })
  writeAgain(world.config.redrives[0])
  await scenario.wait('2s')
  expect([scenario.executions().length, (await scenario.job()).status]).toEqual([2, 'FAILED'])
})
