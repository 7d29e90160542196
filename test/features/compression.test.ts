import { randomBytes } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { readKafkaConfig } from '../../src'
import { Cluster } from '../../src/kafka/connection/cluster'
import { Producer } from '../../src/kafka/producer/producer'
import { TransactionalWriter } from '../../src/kafka/producer/transactional-writer'
import { startServer } from '../../src/server/start-server'
import { codecOf, codecsOf, WRITABLE_CODECS } from '../support/codecs'
import { deploymentTest } from '../support/deployment'
import { KafkaTools, uniqueName } from '../support/kafka-tools'

const compression = WRITABLE_CODECS.at(-1)
const tools = new KafkaTools()
afterAll(() => tools.close())

deploymentTest("a server starts with a Java client's lz4, says so, and a flag overrides it", async (deployment) => {
  const file = deployment.dataDir('client.properties')
  writeFileSync(file, 'compression.type=lz4\n')
  const server = await deployment.serverProcess('server', ['--kafka-config', file])
  await server.says(/written uncompressed.*cannot write lz4/)
  const args = ['--kafka-config', file, '--compression', 'gzip', '--type', 'email', '--exec', 'cat']
  deployment.process('worker', args)
  const payload = 'an invoice '.repeat(500)
  await deployment.client.schedule({ jobId: 'job', type: 'email', payload })
  await deployment.seen({ jobId: 'job', event: 'run.succeeded' })
  const partitions = [0, 1, 2, 3].map((partition) =>
    tools.batches({ topic: `${deployment.namespace}.status`, partition }),
  )
  expect(new Set((await Promise.all(partitions)).flat().map(codecOf))).toEqual(new Set(['none', 'gzip']))
})

deploymentTest('startServer takes the codec of a properties file', async (deployment) => {
  const { brokers, namespace, logger, client } = deployment
  const file = deployment.dataDir('client.properties')
  writeFileSync(file, `bootstrap.servers=${brokers}\ncompression.type=gzip\n`)
  const server = await startServer({ ...readKafkaConfig(file), namespace, logger, partitions: 1 })
  try {
    await client.schedule({ jobId: 'job', type: 'email', payload: 'an invoice '.repeat(500), delay: '1h' })
    await client.get('job')
    expect(await codecsOf(tools, `${namespace}.state`)).toEqual(['gzip'])
  } finally {
    await server.stop()
  }
})

describe.each([
  ['a producer', (cluster, target, records) => new Producer(cluster, { timeoutMs: 30_000 }).send(target, records)],
  [
    'a transaction',
    async (cluster, target, records) => {
      const writer = new TransactionalWriter(cluster, uniqueName())
      await writer.fence()
      await writer.commit([{ ...target, records }])
    },
  ],
])('%s', (_, write) => {
  test.concurrent.each([
    ['producer', [compression]],
    ['lz4', ['lz4']],
    ['uncompressed', []],
  ])('fits its batches to a small topic whose compression.type is %s', async (setting, stored) => {
    const configs = { 'compression.type': setting, 'max.message.bytes': '20000' }
    const target = await tools.createTopic({ configs: { ...configs, 'message.timestamp.type': 'LogAppendTime' } })
    const records = Array.from({ length: 100 }, (_, index) => ({
      key: String(index),
      value: randomBytes(250).toString('hex').padEnd(2000),
      timestamp: Date.now() - index,
    }))
    const cluster = new Cluster({ brokers: tools.brokers, compression }, tools.logger)
    await write(cluster, target, records).finally(() => cluster.close())
    const read = (await tools.read(target.topic)).map(({ key, value, producerTimestamp }) => ({
      key: String(key),
      value: String(value),
      timestamp: producerTimestamp,
    }))
    expect(read).toEqual(records)
    expect(await codecsOf(tools, target.topic)).toEqual(stored)
  })
})
