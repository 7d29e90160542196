import { deploymentTest } from '../support/deployment'

/** Knows nothing of limits, starts all that it reads at once, and reports only results. */
async function plainConsumer(deployment, type, handle, body) {
  const { tools, namespace } = deployment
  await tools.withKafkajs('producer', (producer) =>
    tools.withKafkajs(
      'consumer',
      async (consumer) => {
        const run = async ({ job_id, scheduled_time, token }) => {
          await handle()
          const value = JSON.stringify({ event: 'attempt.succeeded', job_id, scheduled_time, token })
          await producer.send({ topic: `${namespace}.status`, messages: [{ key: job_id, value }] })
        }
        await consumer.subscribe({ topic: `${namespace}.run.${type}`, fromBeginning: true })
        await consumer.run({ eachMessage: async ({ message }) => void run(JSON.parse(message.value)) })
        await body()
      },
      { groupId: `${namespace}.workers.${type}`, maxWaitTimeInMs: 50 },
    ),
  )
}

async function backlog(deployment, settings, count) {
  await Promise.all([deployment.server('a'), deployment.server('b')])
  await deployment.client.operations.setType('t', settings)
  await deployment.client.scheduleMany(Array.from({ length: count }, () => ({ type: 't' })))
  await deployment.seen({ event: 'run.queued' })
}

deploymentTest("a type's rate binds a plain consumer that comes to a backlog", async (deployment) => {
  await backlog(deployment, { rate: '10/s' }, 50)
  const starts = []
  const handle = () => starts.push(Date.now())
  await plainConsumer(deployment, 't', handle, () => deployment.seen({ event: 'run.succeeded' }, 50))
  expect(starts.at(-1) - starts[0]).toBeGreaterThan(3500)
})

deploymentTest("a type's concurrency binds a plain consumer", async (deployment) => {
  await backlog(deployment, { concurrency: 3 }, 30)
  let [running, runningMax] = [0, 0]
  const handle = async () => {
    runningMax = Math.max(runningMax, ++running)
    await new Promise((resolve) => setTimeout(resolve, 200))
    running--
  }
  await plainConsumer(deployment, 't', handle, () => deployment.seen({ event: 'run.succeeded' }, 30))
  expect(runningMax).toBeLessThanOrEqual(3)
})

deploymentTest(
  "a rate binds a plain consumer that takes a backlog over from duewheel's workers",
  async (deployment) => {
    await backlog(deployment, { rate: '10/s' }, 80)
    const worker = await deployment.worker({ t() {} })
    await deployment.seen({ event: 'run.succeeded' }, 20)
    await worker.stop()
    const starts = []
    const handle = () => starts.push(Date.now())
    await plainConsumer(deployment, 't', handle, () => deployment.seen({ event: 'run.succeeded' }, 80))
    expect(starts.at(-1) - starts[0]).toBeGreaterThan(2500)
  },
)
