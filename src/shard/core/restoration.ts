// A shard that has come from a backup stands still: it applies inputs and fires no timer, so its jobs read as they did.
// Once the namespace is resumed, it takes back the attempts that were queued or running, since their executions and
// their workers are gone. Only then does it dispatch. So every attempt that it finds meanwhile is from the backup.
import type { Pause } from '../../model/live-config'
import type { CoreState } from './persist/core-state'
import { kindOfLane } from './queue/chores'

export class Restoration {
  private isTakingBack = false

  constructor(private readonly core: Pick<CoreState, 'checkpoint' | 'leases' | 'chores'>) {}

  get allowsLapses(): boolean {
    return !this.core.checkpoint.isRestored || this.isTakingBack
  }

  allowsChore(lane: string): boolean {
    return !this.core.checkpoint.isRestored || (this.isTakingBack && isAudit(lane))
  }

  /** Call it between steps, with the namespace's pause. Returns the pause that the shard must obey. */
  advance(pause: Pause): Pause {
    const { checkpoint, leases, chores } = this.core
    if (!checkpoint.isRestored) return pause
    // The prelude can have the result of an attempt.
    this.isTakingBack = !pause.isPaused && checkpoint.prelude === null
    if (this.isTakingBack) {
      const lanes = [...chores.names.keys()]
      leases.lapseAll()
      // A calendar's version is an offset in the config topic, so a lane's name no longer says whether it is stale.
      for (const lane of lanes) if (isAudit(lane) || kindOfLane(lane) === 'calendar') chores.makeAllDue(lane)
      checkpoint.isRestored = leases.count > 0 || lanes.some(isAudit)
    }
    return { ...pause, isPaused: checkpoint.isRestored }
  }
}

function isAudit(lane: string): boolean {
  return kindOfLane(lane) === 'audit'
}
