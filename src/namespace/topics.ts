import type { Admin, TopicPlan } from '../kafka/admin'
import { readPackageJson } from '../runtime/package-files'

export type TopicKind = 'jobs' | 'run' | 'status' | 'dead' | 'control' | 'state' | 'config'

interface TopicDefinition {
  partitions: number | 'shards'
  configs: Record<string, string>
}

const REPLICAS_MAX = 3

export function topicDefinition(kind: TopicKind): TopicDefinition {
  return readPackageJson(`topics/${kind}.json`) as TopicDefinition
}

/** Three replicas of which two must have each write, or as near to that as the cluster allows. */
export function planTopic(kind: TopicKind, topic: string, shardCount: number, brokerCount: number): TopicPlan {
  const { partitions, configs } = topicDefinition(kind)
  const replicationFactor = Math.min(brokerCount, REPLICAS_MAX)
  return {
    topic,
    partitionCount: partitions === 'shards' ? shardCount : partitions,
    replicationFactor,
    configs: { ...configs, 'min.insync.replicas': String(Math.max(replicationFactor - 1, 1)) },
  }
}

/** A topic that cannot serve as it is. Waiting will not help. */
export class UnfitTopic extends Error {
  override readonly name = 'UnfitTopic'
}

/** Creates the topic if it is missing, and returns how many partitions it has. */
export async function ensureTopic(
  admin: Admin,
  kind: TopicKind,
  topic: string,
  shardCount: number,
  brokerCount: number,
): Promise<number> {
  const plan = planTopic(kind, topic, shardCount, brokerCount)
  const partitionCount = (await admin.partitionCount(topic)) ?? (await admin.createTopic(plan))
  if (partitionCount < plan.partitionCount) {
    throw new UnfitTopic(
      `the topic ${topic} has ${partitionCount} partitions and needs ${plan.partitionCount}, one for each shard: add partitions to it`,
    )
  }
  return partitionCount
}
