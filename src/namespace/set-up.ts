import type { Admin } from '../kafka/admin'
import type { Cluster } from '../kafka/connection/cluster'
import type { Names } from '../protocol/names'
import { type NamespaceSettings, writeSettings } from './settings'
import { ensureTopic, FIXED_KINDS, UnusableTopic } from './topics'

export const DEFAULT_SHARD_COUNT = 12

export interface SetUpOptions {
  /** Counts only if the namespace is new. */
  partitions?: number
  schemaRegistry?: string
  createTopics?: boolean
}

/** A new namespace whose topics were made ahead has as many shards as they were made for. */
export async function wantedShardCount(admin: Admin, names: Names, partitions: number | undefined): Promise<number> {
  return partitions ?? (await admin.partitionCount(names.state)) ?? DEFAULT_SHARD_COUNT
}

/** Makes whatever the namespace lacks. */
export async function setUpNamespace(
  cluster: Cluster,
  admin: Admin,
  names: Names,
  { partitions, schemaRegistry, createTopics: mayCreate = true }: SetUpOptions,
): Promise<NamespaceSettings> {
  const shardCount = await wantedShardCount(admin, names, partitions)
  const { logger } = cluster
  await ensureTopic({ admin, shardCount, mayCreate, logger }, 'config', names.config)
  const settings = await writeSettings(cluster, admin, names, { shardCount, schemaRegistry })
  const maker = { admin, shardCount: settings.shardCount, mayCreate, logger }
  await Promise.all(FIXED_KINDS.map((kind) => ensureTopic(maker, kind, names[kind])))
  const policy = await admin.topicConfig(names.state, 'cleanup.policy')
  if (policy !== 'compact') {
    throw new UnusableTopic(
      `the topic ${names.state} has cleanup.policy=${policy}, which would delete jobs: set it to compact`,
    )
  }
  return settings
}
