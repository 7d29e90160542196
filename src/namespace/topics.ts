import type { Admin, TopicPlan } from '../kafka/admin'
import { readPackageJson } from '../runtime/package-files'

export type TopicKind = 'jobs' | 'run' | 'status' | 'dead' | 'control' | 'permits' | 'state' | 'config'

/** Those of which a namespace has one each. */
export const FIXED_KINDS = ['config', 'state', 'status', 'dead', 'control', 'permits', 'jobs'] as const

interface TopicDefinition {
  partitions: number | 'shards'
  configs: Record<string, string>
}

const REPLICAS_MAX = 3

function topicDefinition(kind: TopicKind): TopicDefinition {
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
    configs: { ...configs, ...inSyncConfig(replicationFactor) },
  }
}

export function inSyncConfig(replicationFactor: number): Record<string, string> {
  return { 'min.insync.replicas': String(Math.max(replicationFactor - 1, 1)) }
}

/** A topic that cannot serve as it is. Waiting will not help. */
export class UnfitTopic extends Error {
  override readonly name = 'UnfitTopic'
}

/** What is needed to make a namespace's topics. */
export interface TopicMaker {
  admin: Admin
  shardCount: number
  mayCreate: boolean
}

/** Creates the topic if it is missing and that is allowed, and returns how many partitions it has. */
export async function ensureTopic(
  { admin, shardCount, mayCreate }: TopicMaker,
  kind: TopicKind,
  topic: string,
): Promise<number> {
  const plan = planTopic(kind, topic, shardCount, await admin.brokerCount())
  const partitionCount = (await admin.partitionCount(topic)) ?? (mayCreate ? await admin.createTopic(plan) : null)
  if (partitionCount === null) {
    throw new UnfitTopic(`the topic ${topic} does not exist, and may not be created: run "duewheel topics apply"`)
  }
  if (partitionCount < plan.partitionCount) {
    throw new UnfitTopic(
      `the topic ${topic} has ${partitionCount} partitions and needs ${plan.partitionCount}, one for each shard: add partitions to it`,
    )
  }
  return partitionCount
}
