// Publishes an order and schedules its reminder in one Kafka transaction: both happen, or neither does.
// node examples/transaction.mjs TOPIC
import { Client } from 'duewheel'
import { Kafka, logLevel, Partitioners } from 'kafkajs'

const { DUEWHEEL_BROKERS: brokers = 'localhost:9092', DUEWHEEL_NAMESPACE: namespace } = process.env
const [, , ordersTopic] = process.argv

const client = new Client({ brokers, namespace })
const producer = new Kafka({ brokers: brokers.split(','), logLevel: logLevel.NOTHING }).producer({
  transactionalId: 'orders',
  createPartitioner: Partitioners.DefaultPartitioner,
})
await producer.connect()

const transaction = await producer.transaction()
try {
  await transaction.send({ topic: ordersTopic, messages: [{ key: 'order-42', value: '{"total":19.9}' }] })
  await transaction.send(
    client.record({ jobId: 'remind-order-42', type: 'email', payload: { to: 'a@example.com' }, delay: '3d' }),
  )
  await transaction.commit()
} catch (error) {
  await transaction.abort()
  throw error
} finally {
  await producer.disconnect()
}
