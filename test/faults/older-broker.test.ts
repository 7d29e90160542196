import { join } from 'node:path'
import { LocalKafka } from '../../src/local-kafka/local-kafka'
import { freePorts } from '../../src/local-kafka/ports'
import { Deployment } from '../support/deployment'
import { watchEachOther } from '../support/peers'
import { olderBroker } from './older-broker'

const [LIST_OFFSETS, METADATA, LEAVE_GROUP] = [2, 3, 13]
/** Those of Redpanda 24.3. */
const versionsMax = { [LIST_OFFSETS]: 4, [METADATA]: 8 }
let kafka, proxy, deployment

beforeAll(async () => {
  const [port, advertised] = await freePorts(2)
  proxy = await olderBroker(advertised, port, versionsMax)
  kafka = await LocalKafka.start({
    directory: join(process.env.TEST_DIRECTORY, 'older'),
    ports: [port],
    advertisedPorts: [advertised],
    properties: { 'group.min.session.timeout.ms': 1000 },
  })
  process.env.TEST_BROKERS = kafka.brokers
})
afterAll(() => kafka.kill().then(() => proxy.close()))
beforeEach(() => void (deployment = new Deployment()))
afterEach(() => deployment.close())

test('a broker with no topic ids and no delete.retention.ms runs jobs, and a store outlives a restart', async () => {
  const server = await deployment.server()
  await deployment.worker({ mail: () => 'sent' })
  await deployment.client.schedule({ jobId: 'x', type: 'mail' })
  expect(await deployment.client.result('x')).toBe('sent')
  await server.stop()
  await deployment.server()
  expect((await deployment.client.get('x')).status).toBe('SUCCEEDED')
  expect(deployment.logger.entries.filter(({ level }) => level !== 'info')).toEqual([])
})

test.each([
  ['ACLs refuse LeaveGroup', () => (proxy.refusesLeaving = true), 'GROUP_AUTHORIZATION_FAILED'],
  ['LeaveGroup is too old', () => (versionsMax[LEAVE_GROUP] = 2), 'of the LeaveGroup request'],
])("where %s, a killed server's shards move when its session ends", async (_, restrict, cause) => {
  restrict()
  const start = (name) => deployment.serverProcess(name, ['--session-timeout', name === 'victim' ? '4s' : '1m'])
  const [victim, other] = await Promise.all([start('victim'), start('other')])
  await watchEachOther([victim, other])
  await victim.kill()
  await other.says(/could not evict[^]*owns 4 of 4/)
  expect(other.stderr.match(/.*evict.*/g)).toEqual([expect.stringContaining(cause)])
})

test('a request that the broker lacks is named', async () => {
  versionsMax[LIST_OFFSETS] = 3
  await expect(deployment.server()).rejects.toThrow(
    /has only versions \d to 3 of the ListOffsets request, and duewheel needs version 4 to 5/,
  )
})
