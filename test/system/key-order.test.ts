import { Kafka, logLevel, Partitioners } from 'kafkajs'
import { deploymentTest } from '../support/deployment'
import { until } from '../support/until'

const upTo = (count) => Array.from({ length: count }, (_, index) => index)

deploymentTest(
  'order holds for any producer, through a failover, with a worker that sends only results',
  async (deployment) => {
    const { namespace, brokers, client } = deployment
    const first = await deployment.server('first')
    await deployment.server('second')
    await client.operations.setType('hook', { perKey: { ordered: true } })
    const kafka = new Kafka({ brokers: brokers.split(','), logLevel: logLevel.NOTHING })
    const producer = kafka.producer({ createPartitioner: Partitioners.LegacyPartitioner })
    const consumer = kafka.consumer({ groupId: `${namespace}.workers.hook`, maxWaitTimeInMs: 100 })
    deployment.adopt({ kill: () => Promise.all([consumer.disconnect(), producer.disconnect()]) })
    await producer.connect()
    const keys = ['acme', 'globex', 'initech', 'umbrella']
    const messages = upTo(10).flatMap((payload) =>
      keys.map((key) => ({
        key: `{${key}}`,
        value: JSON.stringify({ job_id: `{${key}}${payload}`, type: 'hook', payload }),
      })),
    )
    await producer.send({ topic: `${namespace}.jobs`, messages })
    await deployment.seen({ event: 'run.queued' })

    const handled = []
    await consumer.subscribe({ topic: `${namespace}.run.hook`, fromBeginning: true })
    await consumer.run({
      async eachMessage({ message }) {
        const { job_id, scheduled_time, token } = JSON.parse(message.value)
        if (handled.push(job_id) === 12) void first.stop()
        const value = JSON.stringify({ event: 'attempt.succeeded', job_id, scheduled_time, token })
        await producer.send({ topic: `${namespace}.status`, messages: [{ key: job_id, value }] })
      },
    })
    await until(() => handled.length === messages.length)
    for (const key of keys) {
      expect(handled.filter((jobId) => jobId.includes(key))).toEqual(upTo(10).map((index) => `{${key}}${index}`))
    }
  },
)
