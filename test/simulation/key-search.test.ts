import { readTypeTroubles } from '../../src/shard/queries/type-troubles'
import { keysQuery } from './key-search'
import { Scenario } from './scenario'

let story
const NO_LIMITS = { concurrency: null, rate: null, ordered: false }
const range = (count, itemOf) => Array.from({ length: count }, (_, index) => itemOf(index))

async function schedule(jobIds, fields = {}) {
  for (const jobId of jobIds) story.world.produce('jobs', jobId, { type: 'hook', ...fields })
  await story.wait('1s')
}

async function ask(query) {
  const answer = story.server.shards[0].query(query, 5000)
  await story.wait('300ms')
  return answer
}

const find = (search) => ask(keysQuery('hook', search))
const namesOf = async (search) => (await find(search)).keys.map(({ key }) => key)
const troubles = async () => Object.fromEntries((await ask(readTypeTroubles)).byType).hook

beforeEach(() => void (story = new Scenario()))

test('blocked, paused and searched keys are found behind more large keys than are ever read', async () => {
  story.world.setType('hook', { per_key: { ...NO_LIMITS, ordered: 'strict' } })
  await schedule(['{zz-blocked}1'], { max_attempts: 1 })
  await story.report('failed', { error: 'no' })
  story.world.config.keys.change('hook', 'zz-paused', { paused: true })
  await schedule(['{zz-paused}1', ...range(9, (index) => `{zy-flood}${index}`)])
  await schedule(
    range(4200, (index) => `{k${index >> 1}}${index}`),
    { delay: '1d' },
  )
  await schedule(['{zz-later}1'], { delay: '1d' })

  const withSettings = ['zz-paused']
  expect(await find({ countMax: 1 })).toMatchObject({ keys: [{ key: 'zy-flood' }], isComplete: false })
  expect(await find({ state: 'paused', withSettings })).toMatchObject({
    keys: [{ key: 'zz-paused', waiting: 1 }],
    isComplete: true,
  })
  expect(await namesOf({ prefix: 'zz-' })).toEqual(['zz-paused', 'zz-blocked', 'zz-later'])
  // A blocked key moves to another line after a minute, and a restart leaves nothing of that line in memory.
  for (const passTime of [() => story.wait('1s'), () => story.wait('1m'), () => story.outage('1s')]) {
    await passTime()
    expect(await find({ state: 'blocked' })).toMatchObject({ keys: [{ key: 'zz-blocked' }], isComplete: true })
    expect((await troubles()).blocked_keys).toBe(1)
  }
  await story.send({ op: 'retry' }, '{zz-blocked}1')
  expect(await namesOf({ state: 'blocked' })).toEqual([])
  expect((await troubles()).blocked_keys).toBe(0)
})

test.each([
  ['few keys', { paced: true }, (index) => `{k${index % 3}}${index}`],
  ['many keys', { paced: true }, (index) => `{k${index}}${index}`],
  ['a key at its rate', { per_key: { ...NO_LIMITS, rate: '1/h' } }, (index) => `{k}${index}`],
  ['a paused type', { isPaused: true }, String],
])('the runs that wait are counted at once and later, with %s', async (_, settings, idOf) => {
  story.world.setType('hook', settings)
  await schedule(range(400, idOf))
  await schedule(['{later}1'], { delay: '40s' })
  expect((await troubles()).waiting).toBe(400 - story.executions().length)
  await story.wait('1m')
  expect((await troubles()).waiting).toBe(401 - story.executions().length)
})
