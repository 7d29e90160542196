import { randomBytes } from 'node:crypto'
import type { Admin } from '../kafka/admin'
import type { Cluster } from '../kafka/cluster'
import { KafkaError } from '../kafka/errors'
import { Fetcher } from '../kafka/fetcher'
import { Producer } from '../kafka/producer'
import type { Names } from '../protocol/names'
import { systemClock } from '../runtime/clock'
import { Doorbell } from '../runtime/doorbell'
import { ensureTopic, UnfitTopic } from './topics'

/** What is fixed when a namespace is made. */
export interface NamespaceSettings {
  format: number
  id: string
  shardCount: number
}

const FORMAT = 1
/** Each server that finds no settings proposes its own, under a key of its own. The first in the log stands. */
const KEY_PREFIX = 'namespace/'
const TIMEOUT_MS = 10_000

/** Null if no server has set the namespace up yet. */
export async function readSettings(cluster: Cluster, admin: Admin, names: Names): Promise<NamespaceSettings | null> {
  if ((await admin.partitionCount(names.config)) === null) return null
  const partition = { topic: names.config, partition: 0 }
  const end = await admin.offset(partition, 'end')
  const doorbell = new Doorbell()
  const fetcher = new Fetcher(cluster, { onProgress: doorbell.ring, onGap: () => undefined })
  try {
    const feed = fetcher.follow(partition, 0)
    for (const deadlineMs = systemClock.uptimeMs() + TIMEOUT_MS; feed.position < end;) {
      if (systemClock.uptimeMs() > deadlineMs) {
        throw new KafkaError('REQUEST_TIMED_OUT', `the topic ${names.config} could not be read`)
      }
      await doorbell.wait(1000)
      const first = feed.take(Infinity).find(({ key, value }) => value && key?.toString().startsWith(KEY_PREFIX))
      if (first) return parseSettings(names, String(first.value))
    }
    return null
  } finally {
    fetcher.close()
  }
}

function parseSettings(names: Names, json: string): NamespaceSettings {
  const settings = JSON.parse(json) as NamespaceSettings
  if (settings.format > FORMAT) {
    throw new UnfitTopic(
      `the namespace ${names.namespace} has format ${settings.format}, and this release reads up to ${FORMAT}: upgrade duewheel`,
    )
  }
  return settings
}

/** Makes whatever the namespace lacks. `shardCount` counts only if it is new. */
export async function setUpNamespace(
  cluster: Cluster,
  admin: Admin,
  names: Names,
  shardCount: number,
): Promise<NamespaceSettings> {
  const brokerCount = await admin.brokerCount()
  await ensureTopic(admin, 'config', names.config, shardCount, brokerCount)
  const settings = (await readSettings(cluster, admin, names)) ?? (await propose(cluster, admin, names, shardCount))
  const kinds = ['state', 'status', 'dead', 'control', 'jobs'] as const
  await Promise.all(kinds.map((kind) => ensureTopic(admin, kind, names[kind], settings.shardCount, brokerCount)))
  const policy = await admin.topicConfig(names.state, 'cleanup.policy')
  if (policy !== 'compact') {
    throw new UnfitTopic(
      `the topic ${names.state} has cleanup.policy=${policy}, which would delete jobs: set it to compact`,
    )
  }
  return settings
}

async function propose(cluster: Cluster, admin: Admin, names: Names, shardCount: number): Promise<NamespaceSettings> {
  const proposal: NamespaceSettings = { format: FORMAT, id: randomBytes(4).toString('hex'), shardCount }
  const producer = new Producer(cluster, { timeoutMs: TIMEOUT_MS })
  await producer
    .send({ topic: names.config, partition: 0 }, [{ key: KEY_PREFIX + proposal.id, value: JSON.stringify(proposal) }])
    .finally(() => producer.close())
  const settings = await readSettings(cluster, admin, names)
  if (!settings) {
    throw new KafkaError('OFFSET_NOT_AVAILABLE', `the settings written to ${names.config} cannot be read back yet`)
  }
  return settings
}
