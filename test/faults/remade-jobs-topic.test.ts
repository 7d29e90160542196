import { deploymentTest } from '../support/deployment'

deploymentTest(
  'a jobs topic that was made anew is read from its start, even once it is longer than before',
  async (deployment) => {
    const { client, tools, namespace } = deployment
    const topic = `${namespace}.jobs`
    const jobsOf = (prefix, length) =>
      Array.from({ length }, (_, index) => ({ jobId: `${prefix}-${index}`, type: 'later', delay: '1h' }))
    const server = await deployment.server('server', { partitions: 2 })
    await client.scheduleMany(jobsOf('old', 10))
    await deployment.seen({ event: 'job.scheduled' }, 10)
    await server.stop()

    await tools.admin.deleteTopic(topic)
    await tools.createTopic({ topic, partitionCount: 2, configs: { 'message.timestamp.type': 'LogAppendTime' } })
    const messages = jobsOf('new', 40).flatMap((job) => client.record(job).messages)
    await tools.withKafkajs('producer', (producer) => producer.send({ topic, messages }))
    await deployment.server('server', { partitions: 2 })

    await deployment.seen({ event: 'job.scheduled' }, 50)
    expect(await client.get('new-0')).toMatchObject({ status: 'PENDING' })
  },
)
