import { Scenario } from './scenario'

test('a topic that the servers create counts as blocked only once it has been refused for a while', async () => {
  const story = new Scenario()
  const blockedTopics = () => story.server.shards[0].health().blocked.map(({ topic }) => topic)
  story.world.broker.forbidden.add('sim.run.new')
  await story.send({ type: 'new' })
  await story.send({ target: { topic: 'out' }, payload: 1 }, 'message')
  await story.wait('2s')
  expect(blockedTopics()).toEqual(['out'])
  await story.wait('10s')
  expect(blockedTopics()).toEqual(['sim.run.new', 'out'])
})
