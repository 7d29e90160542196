import type { Admin } from '../kafka/admin'
import type { Cluster } from '../kafka/connection/cluster'
import { isRetriable } from '../kafka/errors'
import { type Encoding, JSON_ONLY } from '../protocol/encoding/encoding'
import type { Names } from '../protocol/names'
import type { Logger } from '../support/logger'
import { ConfigTopic, type NamespaceSettings } from './config-topic'

/** Reads the config topic once. Null if no server has set the namespace up yet, or it is being restored. */
export async function readSettings(cluster: Cluster, admin: Admin, names: Names): Promise<NamespaceSettings | null> {
  const config = await followConfig(cluster, admin, names)
  config?.close()
  return config?.settings ?? null
}

/** The same, for a caller that must hear of changes. The result has settings, and is kept up to date until it is closed. */
export async function followConfig(cluster: Cluster, admin: Admin, names: Names): Promise<ConfigTopic | null> {
  if ((await admin.partitionCount(names.config)) === null) return null
  const config = new ConfigTopic(cluster, names, null)
  let isUsable = false
  try {
    await config.catchUp()
    isUsable = config.settings !== null && !config.settings.isHalfRestored
    return isUsable ? config : null
  } finally {
    if (!isUsable) config.close()
  }
}

/** `ownUrl` overrides the namespace's registry URL, for a caller that needs credentials or a different address. */
export function encodingOf(
  settings: NamespaceSettings,
  names: Names,
  ownUrl: string | undefined,
  logger: Logger,
): Encoding {
  const url = settings.schemaRegistry && (ownUrl ?? settings.schemaRegistry)
  if (!url) return JSON_ONLY
  // Loaded here, since the registry's client is large. An `import()` would fail in a user's Jest.
  const { RegistryEncoding } =
    require('../protocol/encoding/registry-encoding') as typeof import('../protocol/encoding/registry-encoding')
  return new RegistryEncoding(url, names, settings.encoding === 'avro', logger)
}

/** Whether an error in reaching the namespace is worth retrying. */
export function isTransient(error: unknown): boolean {
  return isRetriable(error) || (error as Partial<Error>).name === 'RegistryFailure'
}
