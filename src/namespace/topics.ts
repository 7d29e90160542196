import type { Admin, TopicPlan } from '../kafka/admin'
import { hasCode } from '../kafka/errors'
import type { Names } from '../protocol/names'
import type { Logger } from '../support/logger'
import { readPackageJson } from '../support/package-files'

/** The kinds of which a namespace has exactly one topic. */
export const FIXED_KINDS = [
  'config',
  'state',
  'status',
  'dead',
  'rejected',
  'audit',
  'control',
  'permits',
  'inbox',
  'jobs',
] as const

export type TopicKind = (typeof FIXED_KINDS)[number] | 'run'

interface TopicDefinition {
  partitions: number | 'shards'
  configs: Record<string, string>
}

const REPLICAS_MAX = 3

function topicDefinition(kind: TopicKind): TopicDefinition {
  return readPackageJson(`topics/${kind}.json`) as TopicDefinition
}

/** Plans three replicas with `min.insync.replicas=2`, or as close to that as the cluster allows. */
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

/** A topic is missing or misconfigured. Retrying will not help. */
export class UnusableTopic extends Error {
  override readonly name = 'UnusableTopic'
}

/** What is needed to make a namespace's topics. */
export interface TopicMaker {
  admin: Admin
  shardCount: number
  mayCreate: boolean
  logger: Logger
}

/**
 * Returns the topic's partition count. If only two brokers are listed, three replicas are tried first: a broker that is
 * restarting is not listed, but can still be assigned replicas.
 */
export async function createTopic(admin: Admin, plan: TopicPlan, logger: Logger): Promise<number> {
  const fullPlan = {
    ...plan,
    replicationFactor: REPLICAS_MAX,
    configs: { ...plan.configs, ...inSyncConfig(REPLICAS_MAX) },
  }
  try {
    if (plan.replicationFactor === REPLICAS_MAX - 1) return await createWithAllowedSettings(admin, fullPlan, logger)
  } catch (error) {
    if (!hasCode(error, 'INVALID_REPLICATION_FACTOR', 'POLICY_VIOLATION')) throw error
  }
  return createWithAllowedSettings(admin, plan, logger)
}

/**
 * Managed Kafka services lock some settings, and refuse to create a topic that sets them. This leaves out the refused
 * settings, except `cleanup.policy`, which is required.
 */
async function createWithAllowedSettings(admin: Admin, plan: TopicPlan, logger: Logger): Promise<number> {
  const isRefusal = (error: unknown): boolean => hasCode(error, 'POLICY_VIOLATION', 'INVALID_CONFIG')
  try {
    return await admin.createTopic(plan)
  } catch (error) {
    if (!isRefusal(error)) throw error
  }
  const { 'cleanup.policy': policy, ...optional } = plan.configs
  const configs: Record<string, string> = { 'cleanup.policy': policy! }
  await admin.validateTopic({ ...plan, configs })
  for (const [name, value] of Object.entries(optional)) {
    try {
      await admin.validateTopic({ ...plan, configs: { ...configs, [name]: value } })
      configs[name] = value
    } catch (error) {
      if (!isRefusal(error)) throw error
      logger.warn({ topic: plan.topic }, `Kafka does not allow ${name}=${value}, so ${plan.topic} is made without it`)
    }
  }
  return admin.createTopic({ ...plan, configs })
}

/** How long the changelog keeps a tombstone. A broker that lacks the setting, or has it at -1, never removes one. */
export async function readTombstoneRetentionMs(admin: Admin, names: Names): Promise<number> {
  const retentionMs = Number((await admin.topicConfig(names.state, 'delete.retention.ms')) ?? -1)
  return retentionMs < 0 ? Infinity : retentionMs
}

/** Creates the topic if it is missing and that is allowed, and returns how many partitions it has. A new one is made for `capacity` shards. */
export async function ensureTopic(
  { admin, shardCount, mayCreate, logger }: TopicMaker,
  kind: TopicKind,
  topic: string,
  capacity = shardCount,
): Promise<number> {
  const plan = planTopic(kind, topic, shardCount, REPLICAS_MAX)
  const partitionCount =
    (await admin.partitionCount(topic)) ??
    (mayCreate ? await createTopic(admin, planTopic(kind, topic, capacity, await admin.brokerCount()), logger) : null)
  if (partitionCount === null) {
    throw new UnusableTopic(`the topic ${topic} does not exist, and may not be created: run "duewheel topics apply"`)
  }
  if (partitionCount < plan.partitionCount) {
    throw new UnusableTopic(
      `the topic ${topic} has ${partitionCount} partitions and needs ${plan.partitionCount}, one for each shard: run "duewheel topics apply --partitions ${plan.partitionCount}"`,
    )
  }
  return partitionCount
}
