// What managed services do, and Apache Kafka cannot be made to.
import { once } from 'node:events'
import { createServer } from 'node:net'
import { Admin } from '../../src/kafka/admin'
import { Cluster } from '../../src/kafka/connection/cluster'
import { BatchSender } from '../../src/kafka/producer/batch-sender'
import { METADATA } from '../../src/kafka/wire/apis'
import { array, bytes, encode, int16, int32, nullableString, string, struct } from '../../src/kafka/wire/wire'
import { recordingLogger } from '../support/kafka-tools'

const [SASL_HANDSHAKE, API_VERSIONS, SASL_AUTHENTICATE, SASL_AUTHENTICATION_FAILED] = [17, 18, 36, 58]
const answerOf = (fields, value) => encode(struct(fields), value)

/** Asks for the broker count, of a broker that refuses the first login with this message. */
async function afterOneRefusal(message) {
  const refusals = [message]
  const answers = {
    [API_VERSIONS]: () =>
      answerOf(
        { code: int16, apis: array(struct({ key: int16, min: int16, max: int16 })), throttleMs: int32 },
        {
          code: 0,
          apis: Object.entries({ [METADATA.key]: 4, [SASL_HANDSHAKE]: 1, [SASL_AUTHENTICATE]: 0 }).map(
            ([key, max]) => ({
              key: Number(key),
              min: 0,
              max,
            }),
          ),
          throttleMs: 0,
        },
      ),
    [SASL_HANDSHAKE]: () => answerOf({ code: int16, mechanisms: array(string) }, { code: 0, mechanisms: ['PLAIN'] }),
    [SASL_AUTHENTICATE]() {
      const message = refusals.pop() ?? null
      const code = message ? SASL_AUTHENTICATION_FAILED : 0
      return answerOf({ code: int16, message: nullableString, data: bytes }, { code, message, data: Buffer.alloc(0) })
    },
    [METADATA.key]: () => {
      const brokers = [{ nodeId: 1, host: '127.0.0.1', port: broker.address().port, rack: null }]
      return encode(METADATA.response, { throttleMs: 0, brokers, clusterId: null, controllerId: 1, topics: [] })
    },
  }
  const broker = createServer((socket) => {
    let received = Buffer.alloc(0)
    socket.on('error', () => {})
    // The client sends one request at a time.
    socket.on('data', (part) => {
      received = Buffer.concat([received, part])
      if (received.length < 4 || received.length < 4 + received.readInt32BE()) return
      socket.write(encode(bytes, Buffer.concat([received.subarray(8, 12), answers[received.readInt16BE(4)]()])))
      received = Buffer.alloc(0)
    })
  })
  await once(broker.listen(0, '127.0.0.1'), 'listening')
  const sasl = { mechanism: 'plain', username: 'user', password: 'password' }
  const cluster = new Cluster({ brokers: `127.0.0.1:${broker.address().port}`, sasl }, recordingLogger())
  return new Admin(cluster).brokerCount().finally(() => (cluster.close(), broker.close()))
}

test.each([
  '[446c81dc]: Too many connects',
  'Cannot change principals during re-authentication from IAM.arn:a: IAM.arn:b',
])('a login is tried again after "%s"', async (message) => {
  expect(await afterOneRefusal(message)).toBe(1)
})

test('a wrong password is not tried again', async () => {
  await expect(afterOneRefusal('Invalid username or password')).rejects.toMatchObject({ code: 'AUTHENTICATION_FAILED' })
})

test('batches for Event Hubs share requests of under a megabyte', async () => {
  const requests = []
  const channel = {
    async send(_, api, request) {
      requests.push({ bytes: encode(api.request, request).length, batches: request.partitions.length })
      return { partitions: request.partitions.map((target) => ({ ...target, errorCode: 0, baseOffset: 0 })) }
    },
  }
  const sender = new BatchSender(
    { onLeader: (_, request) => request({ host: 'a.servicebus.invalid', port: 1 }) },
    channel,
    null,
  )
  const sizes = [960 * 1024, 400_000, 400_000, 400_000, 100, 100]
  await Promise.all(sizes.map((size, partition) => sender.send({ topic: 'a', partition }, Buffer.alloc(size))))
  expect(requests.map(({ batches }) => batches)).toEqual([1, 2, 3])
  expect(Math.max(...requests.map(({ bytes }) => bytes))).toBeLessThan(1_000_000)
})
