import { at, Scenario } from './scenario'

async function watermarkOf(story) {
  const answer = story.server.shards[0].query(({ core }) => core.checkpoint.watermark, 1000)
  await story.wait('100ms')
  return answer
}

test('after a restart, a type whose jobs have all finished does not hold the watermark back', async () => {
  const story = new Scenario()
  await story.send({ type: 'email' })
  await story.report('succeeded')
  await story.wait('20s')
  await story.outage('1s')
  await story.until('1m')
  expect(await watermarkOf(story)).toBeGreaterThan(at('58s'))
})

test('after a restart, a topic that cannot be written holds the watermark back only once a job is due', async () => {
  const story = new Scenario()
  await story.send({ target: { topic: 'out' }, run_at: at('2m'), payload: 1 })
  await story.outage('1s')
  await story.until('1m')
  expect(await watermarkOf(story)).toBeGreaterThan(at('58s'))
  await story.until('3m')
  expect(await watermarkOf(story)).toBeLessThanOrEqual(at('2m'))
})
