import { ensureTopic } from '../../src/namespace/topics'
import { upgradeRequest } from '../../src/namespace/upgrade-records'
import { movesInUpgrade, partitionOfText } from '../../src/protocol/partition'
import { deploymentTest, http } from '../support/deployment'
import { until } from '../support/until'

const SHARD_COUNT = 4
const IDS = Array.from({ length: 12 }, (_, index) => `{acme}job-${index}`)
const MOVING_IDS = IDS.filter((id) => movesInUpgrade(id, SHARD_COUNT))
const STAYING_ID = IDS.find((id) => !movesInUpgrade(id, SHARD_COUNT))
const LATER = { type: 'work', delay: '1h' }
const wait = { wait: true }

/** Writes the settings as release 1 does. */
async function makeFormat1({ tools, namespace, logger }) {
  const topic = `${namespace}.config`
  await ensureTopic({ admin: tools.admin, shardCount: SHARD_COUNT, mayCreate: true, logger }, 'config', topic)
  const value = JSON.stringify({ format: 1, id: 'abcd1234', shardCount: SHARD_COUNT, encoding: 'json' })
  await tools.producer.send({ topic, partition: 0 }, [{ key: 'namespace/abcd1234', value }])
}

const upgrade = (deployment, ...args) => deployment.process('upgrade', args).outcome()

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
  expect((await upgrade(deployment)).stdout).toBe(`The namespace ${namespace} already has format 2.\n`)
})

deploymentTest(
  'format 1 refuses what needs format 2, until it is upgraded under a running client',
  async (deployment) => {
    const { client, tools, namespace } = deployment
    await makeFormat1(deployment)
    const [server] = await Promise.all([deployment.server('a'), deployment.server('b')])
    await deployment.worker({ work: () => 'done' })
    const keyed = { key: 'acme', type: 'work' }
    const refusal = { code: 'needs_upgrade', field: 'key' }
    await expect(client.schedule(keyed)).rejects.toMatchObject({
      ...refusal,
      message: expect.stringContaining('"duewheel upgrade"'),
    })
    expect(await http(server, 'POST', '/jobs', keyed)).toMatchObject({ status: 409, json: refusal })
    const { results } = (await http(server, 'POST', '/batch', [keyed, LATER])).json
    expect(results).toMatchObject([{ job_id: null, outcome: 'rejected', ...refusal }, { outcome: 'created' }])
    await tools.withKafkajs('producer', (producer) => producer.send(client.record(keyed)))
    await deployment.seen({ event: 'command.rejected', code: 'needs_upgrade' })
    await client.schedule({ jobId: STAYING_ID, ...LATER }, wait)
    expect((await client.get(STAYING_ID)).key).toBeNull()
    expect(await rowFormats(deployment)).toEqual([1])

    const { code, stdout } = await upgrade(deployment, '--json')
    expect([code, JSON.parse(stdout)]).toEqual([0, { namespace, format: 2, previous_format: 1 }])
    await client.schedule({ ...keyed, jobId: MOVING_IDS[0] }, wait)
    expect(await client.result(MOVING_IDS[0])).toBe('done')
    expect((await client.get(STAYING_ID)).key).toBe('acme')
    expect(await rowFormats(deployment)).toEqual([1, 2])
  },
)

deploymentTest('an upgrade names the jobs that would move, with servers or without', async (deployment) => {
  const { client } = deployment
  await makeFormat1(deployment)
  const server = await deployment.server('a', { retention: '1s' })
  for (const jobId of [...IDS, '{no rest}', 'plain']) await client.schedule({ jobId, ...LATER }, wait)
  const namedIds = ({ code, stderr }) => [code, stderr.match(/(?<=")\{.*?(?=")/g)]
  expect(namedIds(await upgrade(deployment))).toEqual([1, MOVING_IDS.toSorted()])
  await server.stop()
  expect(namedIds(await upgrade(deployment))).toEqual([1, MOVING_IDS.toSorted()])

  const restarted = await deployment.server('a', { retention: '1s' })
  for (const jobId of MOVING_IDS) await client.cancel(jobId, wait)
  for (const jobId of MOVING_IDS) await until(async () => (await client.get(jobId)) === null)
  await restarted.stop()
  expect(await rowFormats(deployment)).toEqual([1])
  expect((await upgrade(deployment)).code).toBe(0)
  // These rows are what stops a server of release 1 that starts now.
  expect(await rowFormats(deployment)).toEqual([1, 2])
  await deployment.server('a')
  expect(await client.get(STAYING_ID)).toMatchObject({ key: 'acme', status: 'PENDING' })
})

deploymentTest(
  'servers cancel an upgrade that was killed, and then apply the commands that waited',
  async (deployment) => {
    const { client, tools, namespace } = deployment
    await makeFormat1(deployment)
    const server = await deployment.server()
    const config = { topic: `${namespace}.config`, partition: 0 }
    const upgradeRecords = async () =>
      (await tools.read(config.topic)).filter(({ key }) => String(key).startsWith('upgrade/'))
    await tools.producer.send(config, [upgradeRequest('killed', 2, 3000)])
    await until(async () => (await upgradeRecords()).length > SHARD_COUNT)
    await client.schedule({ jobId: MOVING_IDS[0], ...LATER }, wait)
    expect(JSON.parse((await upgradeRecords()).at(-1).value)).toEqual({ format: null })
    expect((await http(server, 'GET', '/cluster')).json.format).toBe(1)
    expect(await client.get(MOVING_IDS[0])).toMatchObject({ key: null, status: 'PENDING' })
  },
)

deploymentTest('an upgrade of a namespace that does not exist says so', async (deployment) => {
  expect(await upgrade(deployment)).toMatchObject({ code: 1, stderr: expect.stringContaining('there is no namespace') })
})
