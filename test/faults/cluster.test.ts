// Three brokers, set up and treated as clusters in production are.
import { join } from 'node:path'
import { Client } from '../../src'
import { LocalKafka } from '../../src/local-kafka/local-kafka'
import { freePorts } from '../../src/local-kafka/ports'
import { Fetcher } from '../../src/kafka/consumer/fetcher'
import { createTopic } from '../../src/namespace/topics'
import { shardOf } from '../../src/protocol/partition'
import { electOtherLeaders, partitionsOf, setQuotas } from '../support/broker-admin'
import { Deployment, deploymentTest, http } from '../support/deployment'
import { uniqueName } from '../support/kafka-tools'
import { until } from '../support/until'
import { javaWorker } from './java-worker'

const DAY_MS = 86_400_000
const many = (count, itemOf) => Array.from({ length: count }, (_, index) => itemOf(index))
let kafka

beforeAll(async () => {
  const properties = {
    'offsets.retention.minutes': 1,
    'offsets.retention.check.interval.ms': 500,
    'group.min.session.timeout.ms': 12_000,
    'log.retention.check.interval.ms': 200,
    'log.initial.task.delay.ms': 200,
    'auto.leader.rebalance.enable': 'false',
  }
  kafka = await LocalKafka.start({
    directory: join(process.env.TEST_DIRECTORY, 'cluster'),
    ports: await freePorts(3),
    properties,
  })
  process.env.TEST_BROKERS = kafka.brokers
})
afterAll(() => kafka.kill())

describe('while all brokers run,', () => {
  deploymentTest('a longer session is asked for where the broker demands it', async (deployment) => {
    await deployment.server()
    expect(deployment.logger.entries.map(({ message }) => message)).toContain(
      'Kafka refuses a session of 10000 ms, so 15000 ms is tried',
    )
    const given = new Deployment()
    await given.server('server', { sessionTimeout: '12s' }).finally(() => given.close())
    expect(given.logger.entries.filter(({ message }) => message.includes('session'))).toEqual([])
  })

  deploymentTest(
    "finished jobs do not run again after their group's offsets would have expired",
    async (deployment) => {
      const { client, tools, namespace } = deployment
      await deployment.server('server', { partitions: 1 })
      const first = await deployment.worker({ ours: () => {} })
      await client.scheduleMany([...many(20, () => ({ type: 'ours' })), { type: 'foreign' }])
      await deployment.seen({ event: 'run.succeeded' }, 20)
      await deployment.seen({ event: 'run.queued', type: 'foreign' })
      await first.stop()

      await (await javaWorker(deployment, 'java')).stop()

      // Another client's offsets in a worker group, and then in a group of no concern to us, which shows the expiry.
      const topic = `${namespace}.run.foreign`
      const offsetOf = (groupId) =>
        tools.withKafkajs(
          'admin',
          async (admin) => (await admin.fetchOffsets({ groupId, topics: [topic] }))[0].partitions[0].offset,
        )
      for (const groupId of [`${namespace}.workers.foreign`, namespace]) {
        const consumer = tools.kafkajs.consumer({ groupId })
        await consumer.subscribe({ topic, fromBeginning: true })
        await consumer.run({ eachMessage: async () => {} })
        await until(async () => (await offsetOf(groupId)) !== '-1').finally(() => consumer.disconnect())
      }
      await until(async () => (await offsetOf(namespace)) === '-1', 120_000)
      expect(await offsetOf(`${namespace}.workers.foreign`)).not.toBe('-1')
      const [{ offset }] = await tools.admin.groupOffsets(`${namespace}.workers.java`, `${namespace}.run.java`, 1)
      expect(offset).toBeGreaterThan(0)

      const ran = []
      await deployment.worker({ ours: ({ jobId }) => void ran.push(jobId) })
      await client.schedule({ jobId: 'new', type: 'ours' })
      await client.result('new')
      expect(ran).toEqual(['new'])
    },
  )

  deploymentTest('a fetch quota slows a server, a worker and events(), and stops none', async (deployment) => {
    const { tools, namespace, brokers } = deployment
    const clientId = uniqueName()
    await (await deployment.server()).stop()
    await deployment.client.scheduleMany(
      many(300, (index) => ({ jobId: `job-${index}`, type: 'mail', payload: 'x'.repeat(2000) })),
    )
    await setQuotas(tools, clientId, { consumer_byte_rate: 40_000 })
    const client = new Client({ brokers, namespace, clientId })
    await deployment.server('server', { clientId })
    await deployment.worker({ mail: () => {} }, { clientId })
    try {
      let count = 0
      for await (const { event } of client.events({ from: 'start' })) {
        if (event === 'run.succeeded' && ++count === 300) break
      }
    } finally {
      await client.close()
    }
    expect(deployment.logger.entries.filter(({ message }) => /incomplete|cannot be reached/.test(message))).toEqual([])
  })

  deploymentTest('a reader follows a leader election', async ({ tools }) => {
    const target = await tools.createTopic({ replicationFactor: 3 })
    const fetcher = new Fetcher(tools.cluster, { onProgress() {}, onGap() {} })
    const feed = fetcher.follow(target, 0)
    await until(() => feed.end === 0)
    await electOtherLeaders(tools, [target.topic])
    await tools.producer.send(target, [{ key: 'a', value: 'b' }])
    await until(() => feed.hasRecords)
    const [{ partitions }] = await partitionsOf(tools, [target.topic])
    const asked = [...fetcher.polls.values()].find(({ feeds }) => feeds.size > 0).leader
    fetcher.close()
    expect(asked.nodeId).toBe(partitions[0].leader)
  })

  deploymentTest(
    'a burst reaches a target with a small message limit, and only what cannot fit fails',
    async (deployment) => {
      const { tools, client } = deployment
      const { topic } = await tools.createTopic({ configs: { 'max.message.bytes': '100000' } })
      await deployment.server('server', { partitions: 1, allowTarget: [topic] })
      const message = (jobId, length) => ({ jobId, target: { topic }, payload: 'x'.repeat(length), delay: '1s' })
      await client.scheduleMany(
        many(301, (index) => (index === 150 ? message('huge', 150_000) : message(`m-${index}`, 1000))),
      )
      await deployment.seen({ event: 'run.succeeded' }, 300)
      expect(await deployment.seen({ event: 'run.failed' })).toMatchObject([{ jobId: 'huge', code: 'too_large' }])
      expect(await tools.read(topic)).toHaveLength(300)
    },
  )

  deploymentTest('a producer splits a batch that its topic refuses', async ({ tools }) => {
    const target = await tools.createTopic({ configs: { 'max.message.bytes': '20000' } })
    const values = many(200, (index) => String(index).padEnd(1000))
    await tools.producer.send(
      target,
      values.map((value) => ({ key: null, value })),
    )
    expect((await tools.read(target.topic)).map(({ value }) => String(value))).toEqual(values)
  })

  deploymentTest(
    'a command that was stamped 15 days ago is kept, and its delay counts from its stamp',
    async (deployment) => {
      const { tools, namespace } = deployment
      await (await deployment.server()).stop()
      const timestamp = Date.now() - 15 * DAY_MS
      const record = { key: 'old', value: '{"type":"mail","delay":"20d"}', timestamp }
      await tools.producer.send({ topic: `${namespace}.jobs`, partition: shardOf('old', 4) }, [record])
      // A topic that goes by producers' stamps shows when retention has run.
      const witness = await tools.createTopic({ replicationFactor: 3 })
      await tools.producer.send(witness, [record])
      await until(async () => (await tools.admin.offset(witness, 'start')) === 1)
      await deployment.server()
      expect((await deployment.client.get('old'))?.nextRunAt).toEqual(new Date(timestamp + 20 * DAY_MS))
    },
  )

  deploymentTest(
    'a misplaced command applies although its stamp has become too old for the topic',
    async (deployment) => {
      const { tools, namespace } = deployment
      await (await deployment.server()).stop()
      const [topic, timestamp] = [`${namespace}.jobs`, Date.now() - DAY_MS]
      await tools.admin.configureTopic(topic, { 'message.timestamp.type': 'CreateTime' })
      await until(async () => (await tools.admin.topicConfig(topic, 'message.timestamp.type')) === 'CreateTime')
      await tools.producer.send({ topic, partition: (shardOf('old', 4) + 1) % 4 }, [
        { key: 'old', value: '{"type":"mail","delay":"2d"}', timestamp },
      ])
      await tools.admin.configureTopic(topic, { 'message.timestamp.before.max.ms': '3600000' })
      await deployment.server()
      expect(await deployment.seen({ event: 'job.scheduled' })).toMatchObject([
        { nextRunAt: new Date(timestamp + 2 * DAY_MS) },
      ])
    },
  )

  deploymentTest('a topic is made without a setting that the cluster refuses', async ({ tools }) => {
    const configs = { 'cleanup.policy': 'compact', 'no.such.setting': '1', 'delete.retention.ms': '5000' }
    const topic = uniqueName()
    await createTopic(tools.admin, { topic, partitionCount: 1, replicationFactor: 3, configs }, tools.logger)
    expect(await tools.admin.topicConfigs(topic, Object.keys(configs))).toEqual({
      'cleanup.policy': 'compact',
      'delete.retention.ms': '5000',
    })
    expect(tools.logger.entries).toMatchObject([{ level: 'warn', message: expect.stringContaining('no.such.setting') }])
  })
})

describe('while one broker is down,', () => {
  test('a new type still gets three replicas', async () => {
    const deployment = new Deployment()
    const { tools, namespace } = deployment
    try {
      const server = await deployment.server()
      await kafka.nodes[2].stop()
      await until(async () => (await tools.admin.brokerCount()) === 2)
      await until(async () => (await http(server, 'PUT', '/jobs/x', { type: 'mail' })).status < 300)
      await deployment.seen({ event: 'run.queued' })
      const topic = `${namespace}.run.mail`
      expect((await tools.admin.topics()).find((found) => found.topic === topic).replicationFactor).toBe(3)
      expect(await tools.admin.topicConfig(topic, 'min.insync.replicas')).toBe('2')
    } finally {
      await deployment.close()
    }
  })
})
