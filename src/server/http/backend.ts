import type { Admin } from '../../kafka/admin'
import type { AuditLog } from '../../namespace/audit-log'
import type { ConfigTopic, NamespaceSettings } from '../../namespace/config-topic'
import type { RejectedTopic } from '../../namespace/rejected-topic'
import type { Encoder } from '../../protocol/encoding/encoding'
import type { Names } from '../../protocol/names'
import type { Layout } from '../../shard/driver/environment'
import type { Log } from '../../shard/driver/server-environment'
import type { ClockWatch } from '../health/clock-watch'
import type { ClusterInspector } from '../health/cluster-inspector'
import type { ServerSetup } from '../health/facts'
import type { Ownership } from '../membership/ownership'
import type { ClaimService } from '../work/claim-service'
import type { EventStreams } from './events/event-streams'

/**
 * What routes need from a connected server. A server listens before it has a Backend, so that probes work meanwhile.
 */
export interface Backend {
  ownership: Ownership
  layout: () => Layout
  dataDir: string
  mayCreateTopics: boolean
  log: Log
  admin: Admin
  names: Names
  settings: Pick<NamespaceSettings, 'encoding'>
  config: ConfigTopic
  allowsTarget: (topic: string) => boolean
  rejectedTopic: RejectedTopic
  audit: AuditLog
  streams: EventStreams
  claims: ClaimService
  statusEncoder: Encoder
  /** Aborts when the server begins to stop. */
  stopping: AbortSignal
  clockWatch: ClockWatch
  inspector: ClusterInspector
  /** The token that this server sends to other servers. */
  token: string
  setup: () => ServerSetup
}
