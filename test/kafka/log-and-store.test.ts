// One suite for the real Log and Store and for their simulations, so that the simulator can be believed.
import { join } from 'node:path'
import { encodeJson, JSON_ONLY } from '../../src/protocol/encoding/encoding'
import { Names } from '../../src/protocol/names'
import { KafkaLog } from '../../src/server/kafka-log'
import { RocksLocation } from '../../src/store/rocks-location'
import { Broker } from '../simulation/broker'
import { Disk } from '../simulation/disk'
import { SimulatedLog } from '../simulation/log'
import { KafkaTools, uniqueName } from '../support/kafka-tools'
import { until } from '../support/until'

const tools = new KafkaTools()
afterAll(() => tools.close())

const names = new Names(uniqueName())
const soon = (action) => Promise.resolve().then(action)
const broker = new Broker()
const LOGS = {
  Kafka: [
    new KafkaLog(tools.cluster, names, {
      config: { shardCount: 2, reshard: null },
      mayCreate: true,
      encoding: JSON_ONLY,
    }),
    (topic) => tools.createTopic({ topic }),
  ],
  simulated: [
    new SimulatedLog(
      broker,
      { now: Date.now, request: soon, poll: setImmediate },
      { names, shardCount: 2, runRetentionMs: 7 * 86_400_000 },
    ),
    (topic) => (broker.createTopic(topic, 1), { topic, partition: 0 }),
  ],
}

describe.each(Object.keys(LOGS))('the %s log', (kind) => {
  const [log, createTopic] = LOGS[kind]
  const write = (target, ...values) => ({ ...target, records: values.map((value) => ({ key: 'key', value })) })

  async function read(target, end, { from = 0, ...options } = {}) {
    const reader = log.read({ onProgress() {}, onGap() {}, ...options })
    const [feed, values] = [reader.follow(target, from), []]
    await until(
      () => values.push(...feed.take(2).map(({ value }) => value?.toString() ?? null)) >= 0 && feed.readOffset >= end,
    )
    reader.close()
    return values
  }

  test('a commit covers several topics, and its marker takes one offset', async () => {
    const [left, right] = [await createTopic(uniqueName()), await createTopic(uniqueName())]
    const writer = await log.fence(uniqueName())
    expect(await writer.commit([write(left, 'a', null), write(right, 'b')])).toEqual([2, 1])
    expect(await writer.commit([write(left, 'c')])).toEqual([4])
    expect([await read(left, 5), await read(right, 2)]).toEqual([['a', null, 'c'], ['b']])
    expect(await log.end(left)).toBe(5)
  })

  test('a fenced writer commits nothing', async () => {
    const [target, id] = [await createTopic(uniqueName()), uniqueName()]
    const [zombie, owner] = [await log.fence(id), await log.fence(id)]
    await expect(zombie.commit([write(target, 'stale')])).rejects.toThrow(/PRODUCER/)
    const [end] = await owner.commit([write(target, 'fresh')])
    expect(await read(target, end)).toEqual(['fresh'])
  })

  test('a feed starts inside a batch, and can pass over one producer', async () => {
    const target = await createTopic(uniqueName())
    await log.append(write(target, 'a', 'b', 'c'))
    const writer = await log.fence(uniqueName())
    const [end] = await writer.commit([write(target, 'own')])
    expect(await read(target, end, { from: 1, skipProducerId: writer.producerId })).toEqual(['b', 'c'])
  })

  test('a feed that is past the end says so, and starts again', async () => {
    const target = await createTopic(uniqueName())
    await log.append(write(target, 'a'))
    const gaps = []
    const reader = log.read({ onProgress() {}, onGap: (gap) => gaps.push(gap) })
    const feed = reader.follow(target, 9)
    await until(() => feed.hasRecords)
    expect([gaps, feed.take(9).length]).toEqual([[{ ...target, from: 9, to: 0, cause: 'truncated' }], 1])
    reader.close()
  })

  test("a type's topic is made on first use", async () => {
    expect(await log.partitionCount(names.run('email'))).toBe(0)
    expect(await log.openRunTopic('email')).toEqual({
      id: expect.stringMatching(/[1-9a-f]/),
      partitionCount: 2,
      encoder: encodeJson,
      retentionMs: 7 * 86_400_000,
    })
  })
})

const HOMES = {
  RocksDB: () => new RocksLocation(join(process.env.TEST_DIRECTORY, uniqueName())),
  simulated: () => new Disk().home(soon),
}

describe.each(Object.keys(HOMES))('the %s store', (kind) => {
  const put = (key, value = key) => ({ key, value: value && Buffer.from(value) })
  const keysOf = ({ rows, isComplete }) => [rows.map(({ key }) => key), isComplete]

  test('writes apply in order, and last until a wipe', async () => {
    const home = HOMES[kind]()
    let store = await home.open()
    await store
      .batch()
      .add([put('a'), put('é😀'), put('a', null), put('b', 'old'), put('b', 'new')])
      .write()
    await store.close()
    store = await home.open()
    expect((await store.getMany(['a', 'b', 'é😀'])).map((value) => value?.toString())).toEqual([
      undefined,
      'new',
      'é😀',
    ])
    await store.close()
    await home.wipe()
    store = await home.open()
    expect(await store.getMany(['b'])).toEqual([undefined])
    await store.close()
  })

  test('a scan is ordered, half-open and bounded', async () => {
    const store = await HOMES[kind]().open()
    const many = Array.from({ length: 5000 }, (_, index) => `k${10_000 + index}`)
    await store
      .batch()
      .add([put('c'), put('a'), put('b'), put('d'), ...many.map((key) => put(key))])
      .write()
    expect(keysOf(await store.scan('b', 'd', Infinity))).toEqual([['b', 'c'], true])
    expect(keysOf(await store.scan('a', 'z', 3))).toEqual([['a', 'b'], false])
    expect(keysOf(await store.scan('x', 'e', 1))).toEqual([[], true])
    expect(keysOf(await store.scan('k', 'l', Infinity))).toEqual([many, true])
    await store.close()
  })
})
