import type { Writer } from '../../kafka/log'
import type { WakeSignal } from '../../support/wake-signal'
import type { Core, Snapshot } from '../core/core'
import type { Quarantine } from '../core/quarantine'
import type { Activity } from '../queries/activity'
import type { Requests } from '../queries/requests'
import type { ZoneAudit } from '../queries/zone-audit'
import type { Destinations } from './destinations'
import type { Replica } from './replica'

// A term is one unbroken period in which a server owns a shard. It begins with a takeover, and any error ends it.

/** What a driver inherits from the takeover, and from the shard that outlives it. */
export interface Term {
  writer: Writer
  replica: Replica
  snapshot: Snapshot
  /** The changelog offset after the takeover's marker. */
  markerEnd: number
  requests: Requests
  destinations: Destinations
  activity: Activity
  wakeSignal: WakeSignal
  quarantine: Quarantine
  zoneAudit: ZoneAudit
  /** Uptime at which the shard began to serve on this server. It is now, unless an earlier term here has failed. */
  servingSinceMs: number
  /** Uptime before which a step does not assume that it has all commands, since that has lately proved wrong. */
  cautiousUntilMs: number
  /** The last term's core, if only an abandoned step ended that term. */
  predecessor: Core | undefined
}

/** A step's commit was given up, for a cause that the next term steps around. So that term can start at once. */
export class AbandonedStep extends Error {
  override readonly name = 'AbandonedStep'

  constructor(
    readonly core: Core,
    override readonly cause: 'blocked lane' | 'unread command' | 'unforwarded records',
  ) {
    super(`a step was abandoned: ${cause}`)
  }
}
