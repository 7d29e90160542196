import { Scenario } from './scenario'

let story
beforeEach(async () => {
  story = new Scenario()
  story.world.workersHold = false
  story.world.limitType('email', 2)
  for (const jobId of ['a', 'b', 'c', 'd', 'e']) await story.send({ type: 'email' }, jobId)
})

/** Starts each execution as it comes, and returns how many there are in the end. */
async function startAll() {
  for (let started = 0; started < story.executions().length; await story.wait('1s')) {
    story.world.report(story.executions()[started++], 'started', {})
  }
  return story.executions().length
}

test("the servers keep a type's concurrency for plain consumers, and an ending frees a place", async () => {
  expect(await startAll()).toBe(2)
  expect(await story.job('e')).toMatchObject({ status: 'PENDING' })
  await story.report('succeeded')
  expect(await startAll()).toBe(3)
})

test('attempts that were running before a takeover still count', async () => {
  await startAll()
  story.world.crashAndRestart(story.world.servers[0])
  await story.wait('30s')
  expect(await startAll()).toBe(2)
})

test('workers that keep the limits themselves need no permits', async () => {
  story.world.workersHold = true
  await story.wait('2s')
  expect(await startAll()).toBe(5)
})
