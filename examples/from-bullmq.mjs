// A typical BullMQ service, ported: queues, a repeatable job, a flow, a limiter and events. docs/guides/from-bullmq.md explains it.
// It starts a Kafka of its own, runs one order through, and exits: node examples/from-bullmq.mjs
import { Client, PermanentError, Worker } from 'duewheel'
import { startServer } from 'duewheel/server'

const server = await startServer({ localKafka: true, partitions: 2 })
const { brokers } = server
const client = new Client({ brokers })

// The limiter and the repeatable job. Applying this again at each start changes nothing.
await client.operations.apply({
  types: { email: { rate: '10/s' } },
  jobs: [{ jobId: 'nightly-digest', type: 'digest', cron: '0 2 * * *', timezone: 'Europe/Paris' }],
})

const worker = new Worker({
  brokers,
  handlers: {
    digest: () => 'sent',
    price: { concurrency: 5, handle: ({ payload }) => payload.quantity * payload.cents },
    invoice: ({ results }) => Object.values(results).reduce((sum, cents) => sum + cents, 0),
    email({ payload, results, log }) {
      if (!payload.to) throw new PermanentError('no recipient')
      log('sending to', payload.to)
      return `${payload.to} owes ${results['order-1/invoice']} cents`
    },
  },
  onError: (error, job) => console.error(job.jobId, error),
})
await worker.start()

const events = client.events()
const listening = (async () => {
  for await (const { event, jobId } of events) if (event === 'run.succeeded') console.log('completed', jobId)
})()

// The flow.
await client.scheduleMany([
  { jobId: 'order-1/books', type: 'price', payload: { quantity: 2, cents: 1500 } },
  { jobId: 'order-1/pens', type: 'price', payload: { quantity: 10, cents: 120 } },
  { jobId: 'order-1/invoice', type: 'invoice', after: ['order-1/books', 'order-1/pens'] },
  {
    jobId: 'order-1/email',
    type: 'email',
    payload: { to: 'a@example.com' },
    after: ['order-1/invoice'],
    maxAttempts: 3,
  },
])
console.log(await client.result('order-1/email'))

await Promise.all([worker.stop(), client.close(), listening])
await server.stop()
