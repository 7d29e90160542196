import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { findClassPath, findJava } from '../../src/local-kafka/jars'
import { Cluster } from '../../src/kafka/connection/cluster'
import { TransactionalWriter } from '../../src/kafka/producer/transactional-writer'
import { CODECS } from '../../src/kafka/wire/compression'
import { codecOf, WRITABLE_CODECS } from '../support/codecs'
import { KafkaTools, uniqueName } from '../support/kafka-tools'
import { until } from '../support/until'

const tools = new KafkaTools()
afterAll(() => tools.close())

test("Apache's Java client reads what we write, and we read what it writes, in every codec", async () => {
  const [ours, theirs] = [await tools.createTopic(), await tools.createTopic()]
  const [value, timestamp] = ['x'.repeat(100_000), Date.now()]
  const records = [value, null].map((value) => ({
    key: 'key',
    value,
    timestamp,
    headers: [{ name: 'h', value: 'header' }],
  }))
  const ourCodecs = ['none', ...WRITABLE_CODECS]
  let end
  for (const compression of ourCodecs) {
    const cluster = new Cluster({ brokers: tools.brokers, compression }, tools.logger)
    const writer = new TransactionalWriter(cluster, uniqueName())
    await writer.fence()
    end = (await writer.commit([{ ...ours, records }]).finally(() => cluster.close()))[0]
  }
  expect((await tools.batches(ours)).filter(({ count }) => count === records.length).map(codecOf)).toEqual(ourCodecs)

  const options = ['-XX:TieredStopAtLevel=1', '-cp', await findClassPath(), require.resolve('./JavaPeer.java')]
  const { stdout } = await promisify(execFile)(await findJava(), [
    ...options,
    tools.brokers,
    ours.topic,
    theirs.topic,
    String(end),
  ])
  expect(stdout.trim().split(/\r?\n/)).toEqual(
    ourCodecs.flatMap(() => [value, null].map((value) => `key header ${timestamp} ${value}`)),
  )
  const read = (await tools.read(theirs.topic)).map(({ key, value }) => [String(key), value && String(value)])
  expect(read).toEqual(
    CODECS.flatMap((codec) => [
      [codec, 'é'.repeat(100_000)],
      [codec, null],
    ]),
  )
})

test('aborted records stay hidden when several transactions interleave on one partition', async () => {
  const { topic } = await tools.createTopic()
  const writeRounds = (name) => async (producer) => {
    for (let round = 0; round < 4; round++) {
      const transaction = await producer.transaction()
      const outcome = (round + name) % 2 ? 'abort' : 'commit'
      await transaction.send({ topic, messages: [{ value: outcome }] })
      await transaction[outcome]()
    }
  }
  await Promise.all(
    [0, 1, 2, 3, 4, 5].map((name) =>
      tools.withKafkajs('producer', writeRounds(name), { transactionalId: uniqueName(), idempotent: true }),
    ),
  )
  expect((await tools.read(topic)).map(({ value }) => String(value))).toEqual(Array(12).fill('commit'))
})

test('many sends at once arrive once each, in order', async () => {
  const target = await tools.createTopic()
  const sends = []
  for (let index = 0; index < 3000; index++) {
    sends.push(tools.producer.send(target, [{ key: String(index), value: 'x'.repeat(1000) }]))
    if (index % 500 === 0) await sends[0]
  }
  await Promise.all(sends)
  expect((await tools.read(target.topic)).map(({ key }) => Number(key))).toEqual(sends.map((_, index) => index))
})

test('a batch that the broker refuses names the cause, and the producer goes on', async () => {
  const target = await tools.createTopic({ configs: { 'max.message.bytes': '1000' } })
  await expect(tools.producer.send(target, [{ key: null, value: 'x'.repeat(2000) }])).rejects.toThrow(
    `write to ${target.topic}: MESSAGE_TOO_LARGE`,
  )
  await tools.producer.send(target, [{ key: null, value: 'small' }])
  expect(await tools.read(target.topic)).toHaveLength(1)
})

test('an idle connection keeps no timer running', async () => {
  const timers = () => process.getActiveResourcesInfo().filter((kind) => kind === 'Timeout').length
  const target = await tools.createTopic()
  const before = timers()
  const channels = Array.from({ length: 20 }, () => new KafkaTools())
  await Promise.all(channels.map(({ admin }) => admin.offset(target, 'end')))
  await until(() => timers() < before + 10, 5000)
  expect(timers()).toBeLessThan(before + 10)
  for (const channel of channels) channel.close()
})
