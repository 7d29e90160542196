import { Client } from '../../src'
import { codecOf, codecsOf, WRITABLE_CODECS } from '../support/codecs'
import { deploymentTest } from '../support/deployment'

const compression = WRITABLE_CODECS.at(-1)

deploymentTest('a client, a server and a worker compress, and a store is rebuilt from that', async (deployment) => {
  const { brokers, namespace, logger, tools } = deployment
  const payload = 'an invoice '.repeat(500)
  const server = await deployment.server('first', { partitions: 1, compression })
  await deployment.worker({ email: (job) => job.payload }, { compression })
  const client = new Client({ brokers, namespace, logger, compression })
  try {
    await client.scheduleMany([
      { jobId: 'now', type: 'email', payload },
      { jobId: 'later', type: 'email', payload, delay: '1h' },
    ])
    expect(await client.result('now')).toBe(payload)
    for (const topic of ['jobs', 'state', 'run.email']) {
      expect([topic, await codecsOf(tools, `${namespace}.${topic}`)]).toEqual([topic, [compression]])
    }
    // Both the worker's report and the server's event have the result.
    const status = await tools.batches({ topic: `${namespace}.status`, partition: 0 })
    const writers = status.filter((batch) => codecOf(batch) !== 'none').map(({ producerId }) => producerId)
    expect(new Set(writers).size).toBe(2)

    await server.stop()
    await deployment.server('second', { partitions: 1 })
    expect(await client.get('later')).toMatchObject({ status: 'PENDING', payload })
  } finally {
    await client.close()
  }
})
