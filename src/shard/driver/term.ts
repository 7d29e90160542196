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
  requests: Requests
  destinations: Destinations
  activity: Activity
  wakeSignal: WakeSignal
  quarantine: Quarantine
  zoneAudit: ZoneAudit
  /** The uptime at which this server began to serve the shard, which may have been in an earlier term. */
  servingSinceMs: number
  /** Until this uptime, each step asks Kafka for new commands before it fires timers, since a recent step missed one. */
  cautiousUntilMs: number
  /** The last term's core, if only an abandoned step ended that term. */
  predecessor: Core | undefined
}

/** Ends a term whose step was not committed. The next term avoids the cause, so it can start with no delay. */
export class AbandonedStep extends Error {
  override readonly name = 'AbandonedStep'

  constructor(
    readonly core: Core,
    override readonly cause: 'blocked lane' | 'unread command' | 'unforwarded records',
  ) {
    super(`a step was abandoned: ${cause}`)
  }
}
