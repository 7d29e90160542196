import { deploymentTest } from '../support/deployment'
import { until } from '../support/until'

const reported = ({ logger }, type, cause) =>
  until(() => logger.entries.some((entry) => entry.type === type && entry.message.includes(cause)))
const deleteTopic = ({ tools, namespace }, type) =>
  tools.withKafkajs('admin', (admin) => admin.deleteTopics({ topics: [`${namespace}.run.${type}`] }))

async function isQueued(deployment, jobId, type) {
  await deployment.client.schedule({ jobId, type })
  await deployment.seen({ jobId, event: 'run.queued' })
}

deploymentTest('a type whose topic would collide waits alone, is reported, and recovers', async (deployment) => {
  await deployment.server('server', { partitions: 1, retention: '0s' })
  await isQueued(deployment, 'dotted', 'a.b')
  await deployment.client.schedule({ jobId: 'colliding', type: 'a_b' })
  await reported(deployment, 'a_b', 'collides')
  await isQueued(deployment, 'other', 'other')

  await deployment.client.cancel('dotted')
  await until(async () => (await deployment.client.get('dotted')) === null)
  await deleteTopic(deployment, 'a.b')
  expect(await deployment.seen({ jobId: 'colliding', event: 'run.queued' })).toHaveLength(1)
})

deploymentTest('so does one whose topic refuses its executions', async (deployment) => {
  const { tools, namespace } = deployment
  const { topic } = await tools.createTopic({
    topic: `${namespace}.run.narrow`,
    configs: { 'max.message.bytes': '100' },
  })
  await deployment.server('server', { partitions: 1 })
  await deployment.client.schedule({ jobId: 'waits', type: 'narrow' })
  await reported(deployment, 'narrow', 'MESSAGE_TOO_LARGE')
  await isQueued(deployment, 'other', 'other')

  await tools.configure(topic, { 'max.message.bytes': '100000' })
  await deployment.seen({ jobId: 'waits', event: 'run.queued' })
  expect(await tools.read(topic)).toHaveLength(1)
})

deploymentTest(
  'a deleted topic is made again, and a worker gets the runs that were queued on it',
  async (deployment) => {
    const { client } = deployment
    let release
    const held = new Promise((resolve) => (release = resolve))
    await deployment.server('server', { partitions: 1 })
    await isQueued(deployment, 'first', 'task')
    await deployment.worker({ task: () => held })
    await deployment.seen({ jobId: 'first', event: 'attempt.started' })
    await isQueued(deployment, 'unattended', 'later')

    await Promise.all([deleteTopic(deployment, 'task'), deleteTopic(deployment, 'later')])
    release()
    await client.result((await client.schedule({ type: 'task' })).jobId)
    await deployment.worker({ later: () => 'found' })
    expect(await client.result('unattended')).toBe('found')
  },
)
