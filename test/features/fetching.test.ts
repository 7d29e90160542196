import { Channel } from '../../src/kafka/connection/channel'
import { FETCH } from '../../src/kafka/wire/apis'
import { KafkaTools } from '../support/kafka-tools'

const tools = new KafkaTools()
afterAll(() => tools.close())

test('of large batches, only the first that a fetch cuts short is fetched twice', async () => {
  const [batchCount, batchBytes] = [8, 600_000]
  const target = await tools.createTopic()
  for (let index = 0; index < batchCount; index++) {
    await tools.producer.send(target, [{ key: String(index), value: 'x'.repeat(batchBytes) }])
  }
  const { send } = Channel.prototype
  let fetchedBytes = 0
  jest.spyOn(Channel.prototype, 'send').mockImplementation(async function (broker, api, ...rest) {
    const response = await send.call(this, broker, api, ...rest)
    if (api === FETCH) fetchedBytes += response.partitions[0].batches.length
    return response
  })
  const keys = (await tools.read(target.topic)).map(({ key }) => Number(key))
  expect(keys).toEqual([...Array(batchCount).keys()])
  expect(Math.floor(fetchedBytes / batchBytes)).toBe(batchCount)
})
