import { CompressionTypes } from 'kafkajs'
import { deploymentTest, http } from '../support/deployment'

deploymentTest(
  'a batch that is too large to decompress is kept as one refusal, and holds nothing up',
  async (deployment) => {
    const { client, tools, namespace } = deployment
    const server = await deployment.server('server', { partitions: 2 })
    const messages = Array(130).fill({ key: 'a', value: Buffer.alloc(520_000, ' '), partition: 1 })
    await tools.withKafkajs('producer', (producer) =>
      producer.send({ topic: `${namespace}.jobs`, compression: CompressionTypes.GZIP, messages }),
    )
    await deployment.seen({ event: 'command.rejected' })
    await client.scheduleMany(['a', 'b', 'c', 'd'].map((jobId) => ({ jobId, type: 'mail' })))
    await deployment.seen({ event: 'run.queued' }, 4)
    expect((await http(server, 'GET', '/rejected')).json.rejected).toMatchObject([
      { job_id: '', code: 'unreadable_batch', error: expect.stringContaining('offsets 0 to 129 of partition 1') },
    ])
  },
)
