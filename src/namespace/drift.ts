import type { Admin, TopicPlan } from '../kafka/admin'
import type { Names } from '../protocol/names'
import type { Logger } from '../support/logger'
import { createTopic, FIXED_KINDS, inSyncConfig, planTopic } from './topics'

/** A setting that is not as it should be. `partitions` and `replicas` count as settings. */
export interface Drift {
  name: string
  actual: string | null
  wanted: string
}

export interface TopicState extends TopicPlan {
  exists: boolean
  drift: Drift[]
}

/** A higher value of these settings is safe, so only a lower value counts as drift. */
const AT_LEAST =
  /^(partitions|replicas|min\.insync\.replicas|max\.message\.bytes|(delete\.)?retention\.ms|min\.compaction\.lag\.ms)$/

/** The namespace's topics as they should be, and how they differ. Execution topics that exist are always included. */
export async function inspectTopics(
  admin: Admin,
  names: Names,
  shardCount: number,
  types: string[],
): Promise<TopicState[]> {
  const existing = await admin.topics()
  // Brokers that are down are not listed, but they still count among the replicas of the namespace's changelog.
  const knownReplicas = existing.find(({ topic }) => topic === names.state)?.replicationFactor ?? 0
  const brokerCount = Math.max(await admin.brokerCount(), knownReplicas)
  const runTopics = [...types.map((type) => names.run(type)), ...existing.map(({ topic }) => topic)]
  const plans = [
    ...FIXED_KINDS.map((kind) => planTopic(kind, names[kind], shardCount, brokerCount)),
    ...[...new Set(runTopics.filter((topic) => topic.startsWith(names.run(''))))]
      .sort()
      .map((topic) => planTopic('run', topic, shardCount, brokerCount)),
  ]
  return Promise.all(
    plans.map(async (plan) => {
      const found = existing.find(({ topic }) => topic === plan.topic)
      if (!found) return { ...plan, exists: false, drift: [] }
      // Asking for more replicas in sync than a topic has would stop all writes to it.
      const inSync = inSyncConfig(Math.min(found.replicationFactor, plan.replicationFactor))
      const wanted = settingsOf({ ...plan, configs: { ...plan.configs, ...inSync } })
      const actual = settingsOf({ ...found, configs: await admin.topicConfigs(plan.topic, Object.keys(plan.configs)) })
      const drift = Object.keys(wanted).map((name) => ({ name, actual: actual[name] ?? null, wanted: wanted[name]! }))
      return { ...plan, exists: true, drift: drift.filter(hasDrifted) }
    }),
  )
}

/** Creates a topic or fixes its drift. Returns the drift that cannot be fixed here, which is too few replicas. */
export async function applyTopic(
  admin: Admin,
  { exists, drift, ...plan }: TopicState,
  logger: Logger,
): Promise<Drift[]> {
  if (!exists) await createTopic(admin, plan, logger)
  if (drift.some(({ name }) => name === 'partitions')) await admin.growTopic(plan.topic, plan.partitionCount)
  const configs = drift.filter(({ name }) => name in plan.configs).map(({ name, wanted }) => [name, wanted] as const)
  if (configs.length > 0) await admin.configureTopic(plan.topic, Object.fromEntries(configs))
  return drift.filter(({ name }) => name === 'replicas')
}

function settingsOf<Value>(
  topic: Omit<TopicPlan, 'configs'> & { configs: Record<string, Value> },
): Record<string, string | Value> {
  return { partitions: String(topic.partitionCount), replicas: String(topic.replicationFactor), ...topic.configs }
}

function hasDrifted({ name, actual, wanted }: Drift): boolean {
  // A setting that the broker does not support cannot be fixed, so it is not drift.
  if (actual === null) return false
  if (AT_LEAST.test(name)) return actual !== '-1' && Number(actual) < Number(wanted)
  if (name === 'max.compaction.lag.ms') return Number(actual) > Number(wanted)
  const sorted = (list: string | null): string | undefined =>
    list
      ?.split(/\s*,\s*/)
      .sort()
      .join()
  return sorted(actual) !== sorted(wanted)
}
