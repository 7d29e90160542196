import type { ListenOptions } from '../access/listening'
import type { KafkaOptions } from '../kafka/connection/options'
import type { ServerSettingFlags } from '../model/server-settings'
import type { SetUpOptions } from '../namespace/set-up'
import type { Logger } from '../support/logger'

export interface ServerOptions extends KafkaOptions, SetUpOptions, ServerSettingFlags, Partial<ListenOptions> {
  namespace?: string
  dataDir: string
  standbys?: number
  /** Its availability zone. A shard's standby is kept in another zone than its owner, where that is possible. */
  zone?: string
  sessionTimeout?: string
  /** How long the store of a shard that has left this server is kept. */
  keepStoreMs?: number
  /** An HTTP connection that makes no progress for this long is closed. */
  stallMs?: number
  logger: Logger
}
