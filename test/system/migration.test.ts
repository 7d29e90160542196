import { ensureTopic } from '../../src/namespace/topics'
import { isMovedByKey, partitionOfText } from '../../src/protocol/partition'
import { deploymentTest, http } from '../support/deployment'

const SHARD_COUNT = 4
const IDS = Array.from({ length: 12 }, (_, index) => `{acme}job-${index}`)
const MOVING_IDS = IDS.filter((id) => isMovedByKey(id, SHARD_COUNT))
const wait = { wait: true }

/** Writes the records of the config topic as an earlier release did. */
async function writeConfig({ tools, namespace, logger }, records) {
  const topic = `${namespace}.config`
  await ensureTopic({ admin: tools.admin, shardCount: SHARD_COUNT, mayCreate: true, logger }, 'config', topic)
  const outgoing = Object.entries(records).map(([key, value]) => ({ key, value: JSON.stringify(value) }))
  await tools.producer.send({ topic, partition: 0 }, outgoing)
}

const settingsOf = (id, more) => ({ format: 1, id, shardCount: SHARD_COUNT, encoding: 'json', ...more })

function createChangelog({ tools, namespace, logger }) {
  return ensureTopic(
    { admin: tools.admin, shardCount: SHARD_COUNT, mayCreate: true, logger },
    'state',
    `${namespace}.state`,
  )
}

async function rowFormats({ tools, namespace }) {
  const rows = await tools.read(`${namespace}.state`)
  return [...new Set(rows.flatMap(({ value }) => value?.[0] ?? []))].sort()
}

deploymentTest('a new namespace keeps a key’s jobs on one shard, however they are sent', async (deployment) => {
  const { client, tools, namespace } = deployment
  const server = await deployment.server()
  await deployment.worker({ work: ({ jobId }) => jobId })
  const cli = (...args) =>
    deployment.program(process.execPath, ['dist/cli/main.js', ...args, '--url', server.url], {
      input: 'Key;Type\nacme;work\n',
    })
  const { jobId } = await client.schedule({ key: 'acme', type: 'work' }, wait)
  expect([jobId, await client.result(jobId)]).toEqual([expect.stringMatching(/^\{acme\}[\w-]{36}$/), jobId])
  expect((await http(server, 'POST', '/jobs', { key: 'acme', type: 'work' })).json.key).toBe('acme')
  await http(server, 'POST', '/batch', [{ key: 'acme', type: 'work' }])
  await cli('schedule', 'work', '--key', 'acme').output()
  await cli('import', '-').output()
  const messages = IDS.map((key) => ({ key, value: '{"type":"work"}' }))
  await tools.withKafkajs('producer', (producer) => producer.send({ topic: `${namespace}.jobs`, messages }))

  await deployment.seen({ event: 'run.succeeded' }, 5 + IDS.length)
  const partitions = new Set((await tools.read(`${namespace}.status`)).map(({ partition }) => partition))
  expect([...partitions]).toEqual([partitionOfText('acme', SHARD_COUNT)])
  expect((await client.get(MOVING_IDS[0])).key).toBe('acme')
})

deploymentTest(
  'two servers migrate a namespace at once, and its first settings stay the ones that count',
  async (deployment) => {
    const { client, tools, namespace } = deployment
    await writeConfig(deployment, { 'namespace/won': settingsOf('won'), 'namespace/lost': settingsOf('lost') })
    await createChangelog(deployment)
    await tools.admin.configureTopic(`${namespace}.state`, { 'max.compaction.lag.ms': String(2 ** 50) })
    const [server] = await Promise.all([deployment.server('a'), deployment.server('b')])
    expect((await http(server, 'GET', '/cluster')).json.format).toBe(3)
    expect(await client.schedule({ key: 'acme', type: 'work' }, wait)).toMatchObject({ outcome: 'created' })
    const compacted = new Map((await tools.read(`${namespace}.config`)).map(({ key, value }) => [String(key), value]))
    expect([JSON.parse(compacted.get('namespace/won')), compacted.get('namespace/lost')]).toEqual([
      settingsOf('won', { storageFormat: 3 }),
      null,
    ])
    expect(Number(await tools.admin.topicConfig(`${namespace}.state`, 'max.compaction.lag.ms'))).toBeLessThan(2 ** 50)
  },
)

deploymentTest('a namespace whose upgrade was cancelled still has format 1', async (deployment) => {
  await writeConfig(deployment, {
    'namespace/a': settingsOf('a'),
    'upgrade/cancelled/decision-1': { format: null },
    'upgrade/cancelled/decision-2': { format: 2 },
  })
  await createChangelog(deployment)
  await deployment.server()
  expect(deployment.logger.entries).toContainEqual(
    expect.objectContaining({ message: expect.stringContaining('from format 1 to format 3') }),
  )
})

deploymentTest('a namespace that had been upgraded to format 2 is migrated from that format', async (deployment) => {
  await writeConfig(deployment, { 'namespace/a': settingsOf('a'), 'upgrade/done/decision-1': { format: 2 } })
  await createChangelog(deployment)
  await deployment.server()
  expect(deployment.logger.entries).toContainEqual(
    expect.objectContaining({ message: expect.stringContaining('from format 2 to format 3') }),
  )
})

deploymentTest('a namespace of a later format is refused', async (deployment) => {
  await writeConfig(deployment, { 'namespace/a': settingsOf('a', { storageFormat: 4 }) })
  await expect(deployment.server()).rejects.toThrow('has format 4, and this release reads up to 3')
  expect(await rowFormats(deployment)).toEqual([])
})
