import { randomBytes } from 'node:crypto'
import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { deploymentTest, http } from '../support/deployment'
import { filesHolding, zeroPage } from '../support/store-files'
import { until } from '../support/until'

const secret = () => randomBytes(48).toString('base64url')

deploymentTest('every job runs after a page of the write-ahead log has been zeroed', async (deployment) => {
  const { client, logger } = deployment
  const server = await deployment.server('server', { partitions: 1 })
  await client.operations.setType('task', { paused: true })
  // Each group is a write of its own, and the last ones lie in a later block of the log than the hole.
  for (let group = 0; group < 10; group++) {
    await client.batch(Array.from({ length: 30 }, () => ({ type: 'task', payload: secret().repeat(4) })))
  }
  await server.stop()
  const store = join(deployment.dataDir('server'), 'shard-0')
  zeroPage(
    join(
      store,
      readdirSync(store).find((name) => name.endsWith('.log')),
    ),
    10,
  )

  await deployment.server('server', { partitions: 1 })
  await client.operations.setType('task', { paused: false })
  await deployment.seen({ event: 'run.queued' }, 300)
  expect(logger.entries.map(({ message }) => message)).toContain(
    'rebuilding the store of shard 0 from Kafka: some of its writes are missing',
  )
})

deploymentTest("a deleted job's payload leaves the disks of its owner and its standby", async (deployment) => {
  const { client, tools, namespace } = deployment
  const configs = { 'cleanup.policy': 'compact', 'max.compaction.lag.ms': '3000' }
  await tools.createTopic({ topic: `${namespace}.state`, configs })
  const names = ['owner', 'standby']
  const [server] = await Promise.all(names.map((name) => deployment.server(name, { partitions: 1 })))
  const serversHolding = (bytes) => names.filter((name) => filesHolding(deployment.dataDir(name), bytes).length > 0)
  const [erased, kept] = [secret(), secret()]
  await client.schedule({ jobId: 'erased', type: 'task', payload: erased, delay: '1h' })
  await client.schedule({ jobId: 'kept', type: 'task', payload: kept, delay: '1h' })
  await until(() =>
    names.every((name) => filesHolding(deployment.dataDir(name), erased).some((path) => path.endsWith('.sst'))),
  )

  await client.delete('erased', { wait: true })
  await until(() => serversHolding(erased).length === 0)
  expect(serversHolding(kept)).toEqual(names)
  expect((await http(server, 'GET', '/jobs/kept')).json.payload).toBe(kept)
})
