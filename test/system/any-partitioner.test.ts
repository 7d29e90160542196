import { shardOf } from '../../src/protocol/partition'
import { deploymentTest } from '../support/deployment'

const SHARD_COUNT = 4
const IDS = Array.from({ length: 25 }, (_, index) => `job-${index}`)

function sendMisplaced({ tools, namespace }, key, command) {
  const partition = (shardOf(key, SHARD_COUNT) + 1) % SHARD_COUNT
  return tools.producer.send({ topic: `${namespace}.jobs`, partition }, [{ key, value: JSON.stringify(command) }])
}

deploymentTest('a cancel does not overtake its job, whichever of the two is misplaced', async (deployment) => {
  const { client } = deployment
  await Promise.all([deployment.server('a'), deployment.server('b')])
  for (const jobId of IDS) {
    await sendMisplaced(deployment, jobId, { type: 'mail', delay: '1h' })
    await client.cancel(jobId)
    await client.schedule({ jobId: `${jobId}-again`, type: 'mail', delay: '1h' })
    await sendMisplaced(deployment, `${jobId}-again`, { op: 'cancel' })
  }
  const answers = await deployment.seen({}, 3 * 2 * IDS.length)
  expect(answers.filter(({ event }) => event === 'job.cancelled')).toHaveLength(2 * IDS.length)
})

deploymentTest('a read sees a misplaced command as soon as Kafka has acknowledged it', async (deployment) => {
  await deployment.server()
  for (const jobId of IDS.slice(0, 10)) {
    await sendMisplaced(deployment, jobId, { type: 'mail', delay: '1h', payload: jobId })
    expect((await deployment.client.get(jobId))?.payload).toBe(jobId)
  }
})
