import { tidyConfig } from '../../src/server/operation-keeper'
import { cliFor } from '../support/cli-process'
import { deploymentTest, http } from '../support/deployment'
import { until } from '../support/until'

const DAY_MS = 86_400_000

/** The keys that compaction would leave. */
async function operationKeys({ tools, namespace }) {
  const latest = new Map((await tools.read(`${namespace}.config`)).map(({ key, value }) => [String(key), value]))
  return [...latest].flatMap(([key, value]) => (value && /bulk|redrive/.test(key) ? key : []))
}

deploymentTest('each of many operations at once gets its result, and is removed a day later', async (deployment) => {
  const { client } = deployment
  const server = await deployment.server('server', { partitions: 2 })
  const users = Array.from({ length: 60 }, (_, index) => `user-${index}:`)
  await client.scheduleMany(users.map((user) => ({ jobId: `${user}a`, type: 'mail', delay: '1h' })))
  const [bulks, redrives] = await Promise.all([
    Promise.all(users.map((prefix) => client.operations.bulk('delete', { prefix }))),
    Promise.all(users.slice(0, 20).map((jobId) => client.operations.redrive({ jobId }))),
  ])
  expect(bulks.map(({ changed }) => changed)).toEqual(users.map(() => 1))
  expect(redrives).toEqual(Array(20).fill({ matched: 0, retried: 0 }))

  const { backend } = server.context
  const progressCount = (shard) =>
    shard.query(({ core: { checkpoint } }) => checkpoint.bulks.length + checkpoint.redrives.length, 5000)
  await until(async () => (await Promise.all(backend.ownership.shards.map(progressCount))).join() === '0,0')
  const listed = await client.operations.bulks()
  expect(listed.map(({ changed, done }) => [changed, done])).toEqual(users.map(() => [1, true]))

  await tidyConfig(backend, Date.now() + DAY_MS)
  expect(await operationKeys(deployment)).toEqual([])
  expect((await http(server, 'GET', `/bulk/${listed[0].id}`)).status).toBe(404)
  await client.schedule({ jobId: 'again', type: 'mail', delay: '1h' })
  expect(await client.operations.bulk('cancel', { prefix: 'again' })).toMatchObject({ changed: 1 })
})

deploymentTest(
  'an erased id leaves the config topic, even if nothing else is ever written there',
  async (deployment) => {
    const { client, tools, namespace } = deployment
    const { backend } = (await deployment.server('server', { partitions: 1 })).context
    await tools.admin.configureTopic(`${namespace}.config`, { 'max.compaction.lag.ms': '200' })
    await client.operations.bulk('delete', { prefix: 'ada@example.com' })
    await until(() => backend.config.bulks.length === 0)
    const hasId = async () => (await tools.read(`${namespace}.config`)).some(({ value }) => value?.includes('ada@'))
    expect(await hasId()).toBe(true)
    await until(async () => {
      await tidyConfig(backend, Date.now() + DAY_MS)
      return !(await hasId())
    })
  },
)

deploymentTest('a bulk pause is undone by its id, even once its record has been removed', async (deployment) => {
  const { client } = deployment
  const server = await deployment.server('server', { partitions: 2 })
  const { backend } = server.context
  await client.scheduleMany(['a', 'b', 'c'].map((jobId) => ({ jobId, type: 'mail', delay: '1h' })))
  await client.pause('a', { wait: true })
  const pause = () => client.operations.bulk('pause', { type: 'mail' }, { requestId: 'once' })
  const [first, second] = await Promise.all([pause(), pause()])
  expect([first.changed, second]).toEqual([2, first])
  await until(() => backend.config.bulks.length === 0)
  await tidyConfig(backend, Date.now() + DAY_MS)

  const printed = await cliFor(deployment, server)(['resume', '--undo', first.id]).output()
  expect(printed.trim()).toBe('Resumed 2 jobs.')
  expect(await client.get('a')).toMatchObject({ status: 'PAUSED' })
})
