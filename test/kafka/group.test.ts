import { GroupMember } from '../../src/kafka/consumer/group'
import { JOIN_GROUP } from '../../src/kafka/wire/apis'
import { KafkaTools, uniqueName } from '../support/kafka-tools'
import { until } from '../support/until'

test('a member that is fenced by a late join of its own joins again, but gives way if that goes on', async () => {
  const { cluster } = new KafkaTools()
  const timing = { sessionTimeoutMs: 6000, rebalanceTimeoutMs: 5000, heartbeatIntervalMs: 50 }
  const options = { groupId: uniqueName(), instanceId: 'one', protocolType: 'test', protocolName: 'test', ...timing }
  const seen = []
  const member = new GroupMember(cluster, options, {
    prepare: () => Buffer.alloc(0),
    assign: (members) => members.map(({ metadata }) => metadata),
    onAssigned: () => void seen.push('assigned'),
    onEvicted: () => seen.push('evicted'),
    onReplaced: () => seen.push('replaced'),
  })
  member.start()
  const request = { ...options, memberId: '', protocols: [{ name: 'test', metadata: Buffer.alloc(0) }] }
  for (const count of [1, 3]) {
    await until(() => seen.length >= count)
    await cluster.channel().send(await cluster.findCoordinator(options.groupId, false), JOIN_GROUP, request)
  }
  await until(() => seen.includes('replaced'))
  cluster.close()
  expect(seen).toEqual(['assigned', 'evicted', 'assigned', 'replaced'])
})
