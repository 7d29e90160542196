// Faults that need several things to happen within a moment. Random seeds meet these only once in thousands.
import { isUnderWay } from '../../src/model/reshard'
import { passCutOver } from '../../src/shard/driver/split/cut-over'
import { MemoryStore } from '../../src/testing/memory-store'
import { Reshards } from './generator/reshards'
import { at, Scenario } from './scenario'

let story
beforeEach(() => (story = new Scenario()))

const endingsOf = (time) =>
  story
    .events()
    .flatMap(({ event, scheduled_time }) => (event.startsWith('run.') && scheduled_time === at(time) ? event : []))

test.each([
  ['gives the job that very time', { type: 'email', run_at: at('20s') }],
  ['was sent by a clock that is behind', { type: 'email', cron: '*/5 * * * * *', overlap: 'skip' }],
])('a skipped run does not end again after an edit that %s', async (_, command) => {
  const { world } = story
  await story.send({ type: 'email', cron: '*/10 * * * * *', overlap: 'skip' })
  await story.until('21s')
  const record = { key: 'job', value: JSON.stringify(command), producerTimestamp: at('19s') }
  world.broker.partition({ topic: world.names.jobs, partition: 0 }).append([record], world.now())
  await story.until('24s')
  expect(endingsOf('20s')).toEqual(['run.skipped'])
})

test('a command that follows a resume in the same step waits for the report that makes way for the next run', async () => {
  const { world, server } = story
  await story.send({ type: 'email', cron: '8,16 0 * * * *', overlap: 'skip' })
  await story.until('9s')
  await story.report('started')
  await story.send({ op: 'pause' })
  server.crash()
  for (let count = 0; count < 500; count++) {
    world.produce('status', 'other', { event: 'none', job_id: 'other', event_id: 1 })
  }
  await story.report('succeeded')
  world.produce('jobs', 'job', { op: 'resume' })
  await story.until('17s')
  world.produce('jobs', 'job', { op: 'update', cron: '30 0 * * * *' })
  server.start()
  await story.until('19s')
  expect(endingsOf('16s')).toEqual(['run.queued'])
})

test('a shard that waits for its turn at a bulk operation does not spin while a read waits for commands', async () => {
  const { world, server } = story
  await story.send({ type: 'email', delay: '1h' })
  const commands = world.broker.partition({ topic: world.names.jobs, partition: 0 })
  commands.isSlow = true
  world.produce('jobs', 'other', { type: 'email', delay: '1h' })
  const read = world.read('other')
  await story.wait('50ms')
  // Another shard has the turn.
  server.backlogSemaphore.request(() => {})
  world.bulk('pause', { prefix: 'job' })
  server.shards[0].wake()
  await story.wait('1s')
  commands.isSlow = false
  await story.wait('2s')
  expect([(await read).job.status, (await story.job()).status]).toEqual(['PENDING', 'PAUSED'])
})

test('a child of a reshard that was called off copies nothing for a smaller one', async () => {
  const stop = new AbortController()
  const reshard = { number: 2, from: 2, to: 4, phase: 'copying' }
  const environment = { shard: 4, config: { shardCount: 2, reshard, catchUp() {} }, log: { read: jest.fn() } }
  const replica = { store: new MemoryStore(), commit: jest.fn() }
  const term = { replica, signal: stop.signal, wakeSignal: { wait: () => stop.abort() } }
  expect(await passCutOver(environment, term)).toBe(false)
  expect(environment.log.read).not.toHaveBeenCalled()
})

test.each([0, 100, 200, 300, 400].flatMap((delayMs) => [false, true].map((isCalledOff) => ({ delayMs, isCalledOff }))))(
  'a command on a partition that a reshard has just added is not overtaken: %j',
  async ({ delayMs, isCalledOff }) => {
    const { world } = story
    await world.time.run(1000 + delayMs)
    const reshards = new Reshards(world)
    reshards.start(2)
    while (world.broker.topics.get(world.names.jobs).length < 2) await world.time.run(1)
    if (isCalledOff) reshards.callOff()
    while (isCalledOff && isUnderWay(story.server.config.reshard)) {
      story.server.hearOfReshard(0)
      await world.time.run(1)
    }
    world.produce('jobs', 'job', { type: 'email', delay: '1h' }, 1)
    await world.time.run(1)
    await story.send({ op: 'cancel' })
    await story.wait('2s')
    expect(story.events().map(({ event }) => event)).toContain('job.cancelled')
  },
)
