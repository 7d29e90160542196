import { randomBytes } from 'node:crypto'
import type { Admin } from '../kafka/admin'
import type { Cluster } from '../kafka/connection/cluster'
import { Fetcher } from '../kafka/consumer/fetcher'
import { isRetriable, KafkaError } from '../kafka/errors'
import { Producer } from '../kafka/producer/producer'
import { type Encoding, JSON_ONLY } from '../protocol/encoding/encoding'
import type { Names } from '../protocol/names'
import { systemClock } from '../support/clock'
import type { Logger } from '../support/logger'
import { WakeSignal } from '../support/wake-signal'
import { UnusableTopic } from './topics'

export interface NamespaceSettings extends FixedSettings {
  /** The URL that a server was last given, less its credentials. */
  schemaRegistry: string | undefined
}

/** What is fixed when a namespace is made. */
interface FixedSettings {
  format: number
  id: string
  shardCount: number
  /** What servers and workers write. */
  encoding: 'json' | 'avro'
}

const FORMAT = 1
/** Each server that finds no settings proposes its own, under a key of its own. The first in the log stands. */
const KEY_PREFIX = 'namespace/'
const REGISTRY_KEY = 'schema-registry'
const TIMEOUT_MS = 10_000

/** Null if no server has set the namespace up yet. */
export async function readSettings(cluster: Cluster, admin: Admin, names: Names): Promise<NamespaceSettings | null> {
  if ((await admin.partitionCount(names.config)) === null) return null
  const values = await readConfigTopic(cluster, admin, names)
  const [key, first] = [...values].find(([key, value]) => value && key.startsWith(KEY_PREFIX)) ?? []
  if (!first) return null
  const settings = parseSettings(first)
  // Going on to a later record, or to new settings, could give the namespace another id and number of shards.
  if (!settings)
    throw new UnusableTopic(`the record ${key} on ${names.config} is not a namespace's settings: restore it`)
  if (settings.format > FORMAT) {
    throw new UnusableTopic(
      `the namespace ${names.namespace} has format ${settings.format}, and this release reads up to ${FORMAT}: upgrade duewheel`,
    )
  }
  return { ...settings, schemaRegistry: values.get(REGISTRY_KEY) }
}

function parseSettings(json: string): FixedSettings | null {
  try {
    const settings = JSON.parse(json) as FixedSettings
    return settings.format > FORMAT || (settings.shardCount > 0 && settings.id) ? settings : null
  } catch {
    return null
  }
}

/** The latest value of each key, in the order that the keys first appear. */
async function readConfigTopic(cluster: Cluster, admin: Admin, names: Names): Promise<Map<string, string | undefined>> {
  const partition = { topic: names.config, partition: 0 }
  const end = await admin.offset(partition, 'end')
  const wakeSignal = new WakeSignal()
  let failure: unknown
  const fetcher = new Fetcher(cluster, {
    onProgress: wakeSignal.notify,
    onGap: () => undefined,
    onRefused: (error) => void ((failure = error), wakeSignal.notify()),
  })
  try {
    const values = new Map<string, string | undefined>()
    const feed = fetcher.follow(partition, 0)
    for (const deadlineMs = systemClock.uptimeMs() + TIMEOUT_MS; feed.readOffset < end;) {
      if (failure instanceof Error) throw failure
      if (systemClock.uptimeMs() > deadlineMs) {
        throw new KafkaError('REQUEST_TIMED_OUT', `the topic ${names.config} could not be read`)
      }
      await wakeSignal.wait(1000)
      for (const { key, value } of feed.take(Infinity)) values.set(String(key), value?.toString())
    }
    return values
  } finally {
    fetcher.close()
  }
}

/** Proposes settings if there are none, and records the registry's URL if that is new. Returns what then stands. */
export async function writeSettings(
  cluster: Cluster,
  admin: Admin,
  names: Names,
  { shardCount, schemaRegistry }: { shardCount: number; schemaRegistry: string | undefined },
): Promise<NamespaceSettings> {
  const current = await readSettings(cluster, admin, names)
  const url = schemaRegistry && Object.assign(new URL(schemaRegistry), { username: '', password: '' }).href
  const id = randomBytes(4).toString('hex')
  const proposal: FixedSettings = { format: FORMAT, id, shardCount, encoding: url ? 'avro' : 'json' }
  const records = [
    ...(url && url !== current?.schemaRegistry ? [{ key: REGISTRY_KEY, value: url }] : []),
    ...(current ? [] : [{ key: KEY_PREFIX + id, value: JSON.stringify(proposal) }]),
  ]
  if (current && records.length === 0) return current

  const producer = new Producer(cluster, { timeoutMs: TIMEOUT_MS })
  await producer.send({ topic: names.config, partition: 0 }, records).finally(() => producer.close())
  const settings = await readSettings(cluster, admin, names)
  if (!settings) {
    throw new KafkaError('OFFSET_NOT_AVAILABLE', `the settings written to ${names.config} cannot be read back yet`)
  }
  return settings
}

/** `ownUrl` takes the place of the namespace's, for whoever needs credentials or another way there. */
export function encodingOf(
  settings: NamespaceSettings,
  names: Names,
  ownUrl: string | undefined,
  logger: Logger,
): Encoding {
  const url = settings.schemaRegistry && (ownUrl ?? settings.schemaRegistry)
  if (!url) return JSON_ONLY
  // Loaded here, since the registry's client is large. An `import()` would fail in a user's Jest.
  const { RegistryEncoding } = module.require(
    '../protocol/encoding/registry-encoding',
  ) as typeof import('../protocol/encoding/registry-encoding')
  return new RegistryEncoding(url, names, settings.encoding === 'avro', logger)
}

/** Whether a namespace that could not be reached is worth waiting for. */
export function isTransient(error: unknown): boolean {
  return isRetriable(error) || (error as Partial<Error>).name === 'RegistryFailure'
}
