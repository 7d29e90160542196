// A reshard needs a partition for each new shard in nearly every topic, and workers that read the new ones.
import { hasCode } from '../../kafka/errors'
import { assignedPartitions } from '../../kafka/wire/consumer-protocol'
import { FIXED_KINDS, planTopic } from '../../namespace/topics'
import type { Backend } from '../http/backend'

export interface ShortTopic {
  topic: string
  partitionCount: number
  /** Set for an execution topic. */
  type?: string
}

/** The topics that have too few partitions for that many shards. */
export async function shortTopics(backend: Backend, shardCount: number): Promise<ShortTopic[]> {
  const { names } = backend
  const fixed = FIXED_KINDS.filter((kind) => planTopic(kind, '', shardCount, 1).partitionCount === shardCount).map(
    (kind) => names[kind],
  )
  const own = (await topicsOf(backend)).filter(({ topic, type }) => type !== undefined || fixed.includes(topic))
  return own.filter(({ partitionCount }) => partitionCount < shardCount)
}

async function topicsOf({ admin, names }: Backend): Promise<ShortTopic[]> {
  const prefix = names.run('')
  return (await admin.topics()).map(({ topic, partitionCount }) => ({
    topic,
    partitionCount,
    type: topic.startsWith(prefix) ? topic.slice(prefix.length) : undefined,
  }))
}

/** Returns what the operator must do, if this server may not grow the topics. */
export async function growTopics(
  backend: Backend,
  topics: readonly ShortTopic[],
  shardCount: number,
  validateOnly = false,
): Promise<string | null> {
  const { admin, names, mayCreateTopics } = backend
  const advice = `run "duewheel topics apply --namespace ${names.namespace} --partitions ${shardCount}" as a Kafka user who may alter topics`
  if (topics.length > 0 && !mayCreateTopics) {
    return `${topics[0]!.topic} needs more partitions, and the servers have --no-create-topics: ${advice}`
  }
  for (const { topic } of topics) {
    try {
      await admin.growTopic(topic, shardCount, validateOnly)
    } catch (error) {
      if (hasCode(error, 'TOPIC_AUTHORIZATION_FAILED', 'POLICY_VIOLATION')) return `${error.message}: ${advice}`
      // Someone else has just grown it.
      if (!hasCode(error, 'INVALID_PARTITIONS')) throw error
    }
  }
  return null
}

/** A type whose workers have yet to notice some of its partitions. Another client can take five minutes to. */
export async function typeWithUnreadPartitions(backend: Backend, shardCount: number): Promise<string | undefined> {
  const { admin, names } = backend
  const runTopics = (await topicsOf(backend)).filter(({ type }) => type !== undefined)
  const areRead = await Promise.all(
    runTopics.map(async ({ topic, type }) => {
      const members = await admin.groupMembers(names.workerGroup(type!))
      const assigned = members.flatMap(({ assignment }) => assignedPartitions(topic, assignment))
      return members.length === 0 || assigned.includes(shardCount - 1)
    }),
  )
  return runTopics[areRead.indexOf(false)]?.type
}
