import { mkdtempSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { findJava } from '../../src/local-kafka/jars'
import { freePorts } from '../../src/local-kafka/ports'
import { zookeeperKafkaJars } from '../ecosystem/install'
import { Child } from '../support/child'
import { Deployment, http } from '../support/deployment'

let stops
beforeEach(() => void (stops = []))
afterEach(async () => {
  for (const stop of stops.reverse()) await stop()
})

/** Starts ZooKeeper and one broker, and returns the broker's address. */
async function startKafka(version) {
  const directory = mkdtempSync(join(process.env.TEST_DIRECTORY, `kafka-${version}-`))
  const [java, classPath] = [await findJava(), zookeeperKafkaJars(version)]
  const start = (mainClass, properties) => {
    const file = join(directory, `${mainClass}.properties`)
    writeFileSync(
      file,
      Object.entries(properties)
        .map((pair) => `${pair.join('=')}\n`)
        .join(''),
    )
    const child = new Child(java, ['-XX:TieredStopAtLevel=1', '-Xmx512m', '-cp', classPath, mainClass, file])
    stops.push(() => child.kill())
    return child
  }
  const [zookeeperPort, port] = await freePorts(2)
  await start('org.apache.zookeeper.server.ZooKeeperServerMain', {
    dataDir: join(directory, 'zookeeper'),
    clientPortAddress: '127.0.0.1',
    clientPort: zookeeperPort,
    'admin.enableServer': false,
  }).says(/binding to port/)
  await start('kafka.Kafka', {
    'zookeeper.connect': `127.0.0.1:${zookeeperPort}`,
    listeners: `PLAINTEXT://127.0.0.1:${port}`,
    'log.dirs': join(directory, 'kafka'),
    'group.initial.rebalance.delay.ms': 0,
    'offsets.topic.num.partitions': 1,
    'offsets.topic.replication.factor': 1,
    'transaction.state.log.num.partitions': 1,
    'transaction.state.log.replication.factor': 1,
    'transaction.state.log.min.isr': 1,
  }).says(/KafkaServer id=\d+\] started/, 120_000)
  return `127.0.0.1:${port}`
}

test.each(['2.8.2', '3.9.1'])('a job with a retry and a dependency runs on Kafka %s', async (version) => {
  const deployment = new Deployment(await startKafka(version))
  stops.push(() => deployment.close())
  const { client, logger } = deployment
  const server = await deployment.server()
  await client.schedule({ jobId: 'first', type: 'flaky', backoff: { initial: '100ms' } })
  await client.schedule({ jobId: 'second', type: 'next', after: ['first'] })
  await deployment.seen({ jobId: 'first', event: 'run.queued' })
  // The type's group does not exist yet, and these brokers lack the newer request that describes a group.
  expect((await http(server, 'GET', '/workers')).json.types).toContainEqual(
    expect.objectContaining({ type: 'flaky', workers: [] }),
  )

  await deployment.worker({
    flaky: ({ attempt }) => (attempt === 1 ? Promise.reject(new Error('not yet')) : attempt),
    next: ({ results }) => `after attempt ${results.first}`,
  })
  expect(await client.result('second')).toBe('after attempt 2')
  expect(logger.entries.filter(({ level }) => level === 'error')).toEqual([])
})
