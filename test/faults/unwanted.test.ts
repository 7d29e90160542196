import { appendFileSync, existsSync, readFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { LIMITS } from '../../src/model/limits'
import { deploymentTest } from '../support/deployment'
import { until } from '../support/until'

const HANDLERS = require.resolve('./blocking-handlers')
const many = (count, jobOf) => Array.from({ length: count }, (_, index) => jobOf(index))

deploymentTest('no cancelled job starts, though their aborts are more than a worker reads', async (deployment) => {
  const { client } = deployment
  await deployment.server('server', { partitions: 24 })
  // The jobs' key would pace the type, and its backlog would then stay in the shard.
  await client.operations.setType('email', { paced: false })
  const started = []
  const handlers = { email: ({ jobId }) => void started.push(jobId) }
  const first = await deployment.worker(handlers)
  await client.schedule({ jobId: '{acme}first', type: 'email' })
  await client.result('{acme}first')
  await first.stop()

  // One key's jobs share a shard, and a worker reads only its share of the latest aborts from each.
  const jobs = many(Math.ceil(LIMITS.workerAborts / 24) + 500, (index) => ({ jobId: `{acme}${index}`, type: 'email' }))
  await client.scheduleMany(jobs)
  await deployment.seen({ event: 'run.queued' }, jobs.length + 1)
  await Promise.all(jobs.map(({ jobId }) => client.cancel(jobId)))
  await deployment.seen({ event: 'run.cancelled' }, jobs.length)
  await client.schedule({ jobId: '{acme}last', type: 'email' })
  await deployment.worker(handlers)
  await client.result('{acme}last')
  expect(started).toEqual(['{acme}first', '{acme}last'])
})

deploymentTest('a worker that cannot read its aborts starts nothing until it can', async (deployment) => {
  const { client, tools, namespace } = deployment
  await deployment.server('server', { partitions: 1 })
  const started = []
  await deployment.worker({ email: ({ jobId }) => void started.push(jobId) })
  await client.schedule({ jobId: 'first', type: 'email' })
  await client.result('first')

  const hideAborts = async (producer) => {
    const transaction = await producer.transaction()
    await transaction.send({ topic: `${namespace}.control`, messages: [{ value: '{}' }] })
    // The worker may go on for a second.
    await sleep(1000)
    await client.scheduleMany(['cancelled', 'wanted'].map((jobId) => ({ jobId, type: 'email' })))
    await deployment.seen({ event: 'run.queued' }, 3)
    await client.cancel('cancelled')
    await deployment.seen({ event: 'run.cancelled' })
    await transaction.abort()
  }
  await tools.withKafkajs('producer', hideAborts, { transactionalId: namespace, idempotent: true })
  await client.result('wanted')
  expect(started).toEqual(['first', 'wanted'])
})

for (const type of ['single', 'batched']) {
  deploymentTest(
    `a ${type} job that waits behind a blocking handler heeds a cancel and its expiry`,
    async (deployment) => {
      const { client } = deployment
      await deployment.server('server', { partitions: 1 })
      const file = deployment.dataDir('starts')
      const started = () => (existsSync(file) ? readFileSync(file, 'utf8').trim().split('\n') : [])
      const job = (jobId, more) => ({ jobId, type, payload: { file }, ...more })
      deployment.process('worker', [HANDLERS])
      await client.schedule(job('first'))
      await client.result('first')

      const runAt = Date.now() + 500
      const jobs = [job('blocks'), job('expires', { expireAfter: '3s' }), job('cancelled'), job('wanted')]
      await client.scheduleMany(jobs.map((fields) => ({ ...fields, runAt })))
      await until(() => started().includes('blocks'))
      await client.cancel('cancelled')
      await deployment.seen({ event: 'run.cancelled' })
      await sleep(Math.max(runAt + 3100 - Date.now(), 1000))
      appendFileSync(`${file}.go`, '')
      await client.result('wanted')
      await deployment.seen({ event: 'run.skipped', jobId: 'expires' })
      expect(started()).toEqual(['first', 'blocks', 'wanted'])
    },
  )
}
