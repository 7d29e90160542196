import type { CalendarsByName } from '../../../model/calendars'
import type { Pause, TypeConfig } from '../../../model/live-config'
import { splitLaneName } from '../../../model/target'
import { isPaced } from '../../../model/type-settings'
import type { InputWaits } from './input-waits'
import type { KeyScheduler } from './keyed/key-scheduler'
import type { Timetable } from './lanes/timetable'
import type { Leases } from './leases'
import type { DispatchedRun, QueuedRuns } from './queued-runs'
import type { Chore, DueRow } from './rows'
import type { Watermark } from './watermark'

/** What the queue keeps from one step to the next. */
export interface QueueState {
  readonly due: Timetable<DueRow>
  readonly chores: Timetable<Chore>
  readonly keyScheduler: KeyScheduler
  readonly queuedRuns: QueuedRuns
  readonly leases: Leases
  readonly watermark: Watermark
  readonly inputWaits: InputWaits
  readonly nextSequence: () => number
  /** Whether the job belongs to another shard since a reshard, and this one may still have its rows. */
  readonly isForeign: (jobId: string) => boolean
  /** As they were when the step began, except that a job can make its type paced. */
  readonly typeConfigs: ReadonlyMap<string, TypeConfig>
  /** The namespace's, as it was when the step began. */
  readonly pause: Pause
  readonly calendars: CalendarsByName
  readonly checkpoint: {
    activeAt: number
    resumedAt: number
    pruning: object | null
    /** Where the scans of bulk operations and redrives have come to. */
    bulks: readonly { after: string }[]
    redrives: readonly { after: string }[]
  }
}

/** The run with this token, if memory shows that it is queued or running. */
export function knownRunOf({ queuedRuns, leases }: QueueState, sequence: number): DispatchedRun | null {
  return queuedRuns.get(sequence) ?? leases.get(sequence)?.run ?? null
}

export function isPacedLane({ typeConfigs }: QueueState, lane: string): boolean {
  return typeConfigs.size > 0 && isPaced(typeConfigs.get(splitLaneName(lane).type))
}

/** A paced type uses no lead: what is on the topic early could not be overtaken, nor counted against its key. */
export function leadsOf({ typeConfigs }: QueueState, workersHold: (type: string) => boolean): Map<string, number> {
  const leads = new Map<string, number>()
  for (const [type, config] of typeConfigs) {
    if (config.leadMs > 0) leads.set(type, !isPaced(config) && workersHold(type) ? config.leadMs : 0)
  }
  return leads
}

/** Whether a run of the type is due. This does not go by the counts, which a child lacks for a while after a reshard. */
export function hasDueRun({ due, keyScheduler }: QueueState, type: string): boolean {
  for (const { record } of due.readyLanes()) if (splitLaneName(record.name).type === type) return true
  return keyScheduler.lines.ready().some((line) => line.type === type && line.priority)
}

export function isPausedType({ pause, typeConfigs }: QueueState, type: string): boolean {
  return pause.isPaused || typeConfigs.get(type)?.isPaused === true
}

/** When the shard last came back, or the namespace or the type from a pause. */
export function resumedAtOf({ checkpoint, pause, typeConfigs }: QueueState, type: string): number {
  const unpausedAt = Math.max(pause.resumedAt, typeConfigs.get(type)?.resumedAt ?? 0)
  return Math.max(checkpoint.resumedAt, Math.min(unpausedAt, checkpoint.activeAt))
}
