import { randomBytes } from 'node:crypto'
import type { Admin } from '../kafka/admin'
import type { Cluster } from '../kafka/connection/cluster'
import { LATEST_FORMAT } from '../model/format'
import type { Names } from '../protocol/names'
import { SETTINGS_FORMAT } from './config-records'
import { ConfigTopic, type NamespaceSettings } from './config-topic'
import { ensureTopic, FIXED_KINDS, type TopicMaker, UnusableTopic } from './topics'

export const DEFAULT_SHARD_COUNT = 12

export interface SetUpOptions {
  /** Used only if the namespace is new. */
  partitions?: number
  schemaRegistry?: string
  createTopics?: boolean
}

/** A migration or a restore is in the way. Trying again later will do. */
export class NamespaceNotReady extends Error {
  override readonly name = 'NamespaceNotReady'

  constructor(
    message: string,
    readonly advice = 'To upgrade, stop all servers of the earlier release.',
  ) {
    super(message)
  }
}

/** If a new namespace's topics were created in advance, their partition count is the default number of shards. */
export async function wantedShardCount(admin: Admin, names: Names, partitions: number | undefined): Promise<number> {
  return partitions ?? (await admin.partitionCount(names.state)) ?? DEFAULT_SHARD_COUNT
}

export function newSettings(shardCount: number, registryUrl: string | undefined): NamespaceSettings {
  const schemaRegistry = registryUrl && Object.assign(new URL(registryUrl), { username: '', password: '' }).href
  const id = randomBytes(4).toString('hex')
  const encoding = schemaRegistry ? 'avro' : 'json'
  return { format: SETTINGS_FORMAT, storageFormat: LATEST_FORMAT, id, shardCount, encoding, schemaRegistry }
}

/** Creates any missing topics and settings of the namespace. */
export async function setUpNamespace(
  cluster: Cluster,
  admin: Admin,
  names: Names,
  { partitions, schemaRegistry, createTopics: mayCreate = true }: SetUpOptions,
): Promise<NamespaceSettings> {
  const shardCount = await wantedShardCount(admin, names, partitions)
  const { logger } = cluster
  await ensureTopic({ admin, shardCount, mayCreate, logger }, 'config', names.config)
  const config = new ConfigTopic(cluster, names, null)
  const settings = await config.proposeSettings(newSettings(shardCount, schemaRegistry)).finally(() => config.close())
  if (settings.isHalfRestored) {
    throw new NamespaceNotReady(
      `the restore of the namespace ${names.namespace} has not finished`,
      'If "duewheel restore" has stopped, run it again.',
    )
  }
  await ensureFixedTopics({ admin, shardCount: settings.shardCount, mayCreate, logger }, names)
  return settings
}

export async function ensureFixedTopics(maker: TopicMaker, names: Names): Promise<void> {
  await Promise.all(FIXED_KINDS.map((kind) => ensureTopic(maker, kind, names[kind])))
  const policy = await maker.admin.topicConfig(names.state, 'cleanup.policy')
  if (policy !== 'compact') {
    throw new UnusableTopic(
      `the topic ${names.state} has cleanup.policy=${policy}, which would delete jobs: set it to compact`,
    )
  }
}
