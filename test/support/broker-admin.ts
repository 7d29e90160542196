import { succeeded } from '../../src/kafka/errors'
import { array, boolean, int8, int16, int32, nullableString, string, struct } from '../../src/kafka/wire/wire'
import { until } from './until'

// What a cluster's operators do to it, and kafkajs cannot.

const float64 = {
  write(value, output) {
    const at = output.reserve(8)
    output.chunk.writeDoubleBE(value, at)
  },
}
const api = (name, key, version, request, response) => ({
  name,
  key,
  versions: { min: version, max: version },
  request: struct(request),
  response: struct(response),
})
const ALTER_QUOTAS = api(
  'AlterClientQuotas',
  49,
  0,
  {
    entries: array(
      struct({
        entity: array(struct({ type: string, name: nullableString })),
        ops: array(struct({ key: string, value: float64, remove: boolean })),
      }),
    ),
    validateOnly: boolean,
  },
  { throttleMs: int32, count: int32, errorCode: int16 },
)
const ELECT_LEADERS = api(
  'ElectLeaders',
  43,
  1,
  { type: int8, topics: array(struct({ topic: string, partitions: array(int32) })), timeoutMs: int32 },
  { throttleMs: int32, errorCode: int16 },
)

async function send({ cluster }, api, request) {
  const channel = cluster.channel()
  await channel
    .retrying(30_000, () =>
      cluster.onAnyBroker(async (broker) => succeeded(await channel.send(broker, api, request), api.name)),
    )
    .finally(() => channel.close())
}

/** `quotas` has names such as `consumer_byte_rate`. Null lifts one. */
export function setQuotas(tools, clientId, quotas) {
  const ops = Object.entries(quotas).map(([key, value]) => ({ key, value: value ?? 0, remove: value === null }))
  return send(tools, ALTER_QUOTAS, {
    entries: [{ entity: [{ type: 'client-id', name: clientId }], ops }],
    validateOnly: false,
  })
}

export function partitionsOf(tools, topics) {
  return tools.withKafkajs('admin', async (admin) => (await admin.fetchTopicMetadata({ topics })).topics)
}

/** Makes another replica the leader of each partition of the topics, with no broker stopped. */
export async function electOtherLeaders(tools, topics) {
  const before = await partitionsOf(tools, topics)
  const reordered = before.map(({ name, partitions }) => ({
    topic: name,
    partitionAssignment: partitions.map(({ partitionId, leader, replicas }) => ({
      partition: partitionId,
      replicas: [...replicas.filter((replica) => replica !== leader), leader],
    })),
  }))
  await tools.withKafkajs('admin', (admin) => admin.alterPartitionReassignments({ topics: reordered }))
  const all = before.map(({ name, partitions }) => ({
    topic: name,
    partitions: partitions.map(({ partitionId }) => partitionId),
  }))
  await until(async () => {
    await send(tools, ELECT_LEADERS, { type: 0, topics: all, timeoutMs: 5000 })
    const after = await partitionsOf(tools, topics)
    return after.every(({ partitions }) => partitions.every(({ leader, replicas }) => leader === replicas[0]))
  })
}
