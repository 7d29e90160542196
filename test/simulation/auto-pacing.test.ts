import './no-stacks'
import { isPaced } from '../../src/model/type-settings'
import { at, Scenario } from './scenario'

let story
const isHookPaced = () => isPaced(story.world.config.types.get('hook'))

/** Sends 200 jobs at once. No worker takes any. */
async function flood(idOf, fields) {
  for (let index = 0; index < 200; index++) story.world.produce('jobs', idOf(index), { type: 'hook', ...fields })
  await story.wait('900ms')
}
const keyed = (index) => `{key${index}}1`
const plain = (index) => `job${index}`

beforeEach(() => {
  story = new Scenario({ shardCount: 4, serverCount: 2 })
})

test.each([
  ['keys', {}, keyed, {}],
  ['a priority', {}, plain, { priority: 'low' }],
  ['a priority, despite a lead', { lead: '1s', leadMs: 1000 }, plain, { priority: 'high' }],
])('the first flood is paced on every shard, if it has %s', async (_, settings, idOf, fields) => {
  story.world.setType('hook', settings)
  await flood(idOf, fields)
  expect(story.executions().length).toBeLessThanOrEqual(4)
  expect(isHookPaced()).toBe(true)
})

test.each([
  ['neither keys nor a priority', {}, plain, { priority: 'normal' }],
  ['keys and a lead', { lead: '1s', leadMs: 1000 }, keyed, {}],
  ['keys and an opt-out', { paced: false }, keyed, {}],
])('a type with %s is not paced', async (_, settings, idOf, fields) => {
  story.world.setType('hook', settings)
  await flood(idOf, fields)
  expect(story.executions()).toHaveLength(200)
  expect(isHookPaced()).toBe(false)
})

test('an update paces the type, if it gives a priority or brings a keyed job', async () => {
  await story.send({ type: 'hook', delay: '1h' })
  await story.send({ op: 'update', priority: 'high' })
  expect(isHookPaced()).toBe(true)
  await story.send({ type: 'typo', delay: '1h' }, '{acme}1')
  await story.send({ op: 'update', type: 'mail' }, '{acme}1')
  expect(isPaced(story.world.config.types.get('mail'))).toBe(true)
})

test.each([
  ['keys', keyed, {}],
  ['priorities', plain, { priority: 'low' }],
])('a new owner paces waiting %s that the namespace has no record of', async (_, idOf, fields) => {
  await flood(idOf, fields)
  for (const server of story.world.servers) server.crash()
  story.world.config.types.clear()
  for (const server of story.world.servers) server.start()
  await story.wait('900ms')
  expect(story.executions().length).toBeLessThanOrEqual(4)
  expect(isHookPaced()).toBe(true)
})

test('keyed jobs that were stored while their type was not paced are paced when they come due', async () => {
  story.world.setType('hook', { paced: false })
  await flood(keyed, { run_at: at('1m') })
  story.world.config.types.clear()
  await story.until('60500ms')
  expect(story.executions().length).toBeGreaterThan(0)
  expect(story.executions().length).toBeLessThanOrEqual(4)
})

test('a shard paces, and goes on working, while the config topic cannot be written', async () => {
  const setType = jest.spyOn(story.world, 'setType').mockImplementation(() => {
    throw new Error('NOT_ENOUGH_REPLICAS')
  })
  await flood(keyed)
  await story.send({ type: 'other' })
  expect(story.executions().length).toBeLessThanOrEqual(5)
  expect(story.executions().map(({ type }) => type)).toContain('other')
  setType.mockRestore()
  await story.wait('7s')
  expect(isHookPaced()).toBe(true)
})
