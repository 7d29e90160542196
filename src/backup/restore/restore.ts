import { hostname } from 'node:os'
import { Admin } from '../../kafka/admin'
import { Cluster } from '../../kafka/connection/cluster'
import type { KafkaOptions } from '../../kafka/connection/options'
import type { Counts } from '../../model/stats'
import { AuditLog } from '../../namespace/audit-log'
import { type FixedSettings, readFixedSettings } from '../../namespace/config-records'
import { ConfigTopic, REGISTRY_KEY } from '../../namespace/config-topic'
import { ensureFixedTopics, newSettings } from '../../namespace/set-up'
import { ensureTopic, FIXED_KINDS } from '../../namespace/topics'
import { Names } from '../../protocol/names'
import type { Logger } from '../../support/logger'
import { counted } from '../../support/plural'
import { backupLogOn } from '../log'
import type { ChosenMoment } from './choose-moment'
import { countsOf, entriesUpTo, type Plan } from './plan'
import { INPUT_KINDS, Prelude } from './prelude'
import { operationsUnderWay, type OperationUnderWay } from './settings'
import { writeNamespace } from './write-namespace'

export interface RestoreOptions extends KafkaOptions {
  /** By default, the name that the namespace had. */
  namespace?: string
  createTopics?: boolean
  logger: Logger
  onProgress?: (bytes: number) => void
}

/** What a moment has. */
export interface Contents {
  namespace: string
  at: number
  shards: number
  /** From before the unapplied inputs. */
  counts: Counts
  /** A reshard had yet to hand some counts to the new shards, so those are too low. */
  partial: boolean
  unapplied: Prelude['counts']
  /** Bulk operations and redrives that were under way, oldest first. They go on as soon as a server starts. */
  operations: OperationUnderWay[]
}

/** Writes nothing, and needs no Kafka. */
export async function contentsOf({ namespace, plan, entries }: ChosenMoment): Promise<Contents> {
  const prelude = new Prelude(plan, plan.moment.namespaceId)
  for await (const entry of entriesUpTo(plan, entries, INPUT_KINDS)) Array.from(prelude.recordsOf(entry))
  return describe(namespace, plan, prelude.counts)
}

/**
 * Fills an empty namespace, and leaves it paused. Its settings say that it is half restored until all has been written,
 * which keeps servers, workers and clients waiting, and lets a later call begin again.
 */
export async function restore(chosen: ChosenMoment, options: RestoreOptions): Promise<Contents> {
  const { plan, entries } = chosen
  const { namespace = chosen.namespace, createTopics: mayCreate = true, schemaRegistry, logger } = options
  const [names, cluster] = [new Names(namespace), new Cluster(options, logger)]
  try {
    const admin = new Admin(cluster)
    const shardCount = plan.checkpoints.length
    const maker = { admin, shardCount, mayCreate, logger }
    await refuseUnlessEmpty(cluster, admin, names)
    await ensureTopic(maker, 'config', names.config)

    const config = new ConfigTopic(cluster, names, null)
    const fixed = { shardCount, encoding: formerSettings(plan, names).encoding, restoredFrom: plan.moment.namespaceId }
    const proposal = { ...newSettings(shardCount, schemaRegistry), ...fixed, isHalfRestored: true }
    const { id: namespaceId, isHalfRestored } = await config.proposeSettings(proposal)
    if (!isHalfRestored) throw new Error(`a server has just set up the namespace ${namespace}: ${ADVICE}`)
    await ensureFixedTopics(maker, names)
    const details = { namespace: chosen.namespace, moment: new Date(plan.moment.at).toISOString() }
    await new AuditLog(cluster, names).record({ actor: `restore:${hostname()}`, action: 'namespace.restore', details })

    const unapplied = await writeNamespace(
      { log: backupLogOn(cluster), names, namespaceId },
      plan,
      entries,
      options.onProgress,
    )
    if (proposal.schemaRegistry) await config.write([{ key: REGISTRY_KEY, value: proposal.schemaRegistry }])
    await config.amendSettings({ ...fixed, isHalfRestored: undefined })
    return describe(namespace, plan, unapplied)
  } finally {
    cluster.close()
  }
}

const ADVICE = 'stop its servers and delete its topics, or give another --namespace'

/** Old commands would be applied again, and old executions would run. The audit log may stay, and goes on. */
async function refuseUnlessEmpty(cluster: Cluster, admin: Admin, names: Names): Promise<void> {
  const refusal = (cause: string): Error =>
    new Error(`the namespace ${names.namespace} is not empty, as ${cause}: ${ADVICE}`)
  const servers = await admin.groupMembers(names.serverGroup)
  if (servers.length > 0) throw refusal(`it has ${counted(servers.length, 'server')}`)
  const isOwn = (topic: string): boolean =>
    FIXED_KINDS.some((kind) => kind !== 'audit' && names[kind] === topic) || topic.startsWith(names.run(''))
  const topics = (await admin.topics()).filter(({ topic }) => isOwn(topic))
  if (topics.some(({ topic }) => topic === names.config)) {
    const config = new ConfigTopic(cluster, names, null)
    await config.catchUp().finally(() => config.close())
    if (config.settings?.isHalfRestored) return
  }
  for (const { topic, partitionCount } of topics) {
    const ends = Array.from({ length: partitionCount }, (_, partition) => admin.offset({ topic, partition }, 'end'))
    if ((await Promise.all(ends)).some((end) => end > 0)) throw refusal(`${topic} has records`)
  }
}

function formerSettings({ config, moment }: Plan, names: Names): FixedSettings {
  const key = `namespace/${moment.namespaceId}`
  return readFixedSettings(key, String(config.find((record) => record.key === key)?.value), names)
}

function describe(namespace: string, plan: Plan, unapplied: Contents['unapplied']): Contents {
  const [at, shards, operations] = [plan.moment.at, plan.checkpoints.length, operationsUnderWay(plan)]
  const partial = plan.checkpoints.some(({ pruning }) => pruning !== null)
  return { namespace, at, shards, counts: countsOf(plan), partial, unapplied, operations }
}
