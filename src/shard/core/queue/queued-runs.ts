import { MINUTE_MS } from '../../../model/time/duration'
import type { Entry } from './lanes/lane'
import type { Timetable } from './lanes/timetable'
import type { Chore, DueRow, RowPosition } from './rows'

/** When the index is full, runs that have been queued for this long make room. Their type may have no worker. */
const STALE_MS = MINUTE_MS

/** The runs that one `audit` chore names. */
interface Audit {
  position: RowPosition
  type: string
  dispatchedAt: number
  queuedCount: number
}

export interface QueuedRun {
  readonly sequence: number
  readonly jobId: string
  readonly scheduledTime: number
  readonly parent: string | null
  readonly audit: Audit
  /** It is its job's only run, and no step has read the job's head since the dispatch. */
  isUntouched: boolean
}

/**
 * The runs that have lately been dispatched and that no worker has reported on, by the sequence number of their rows.
 *
 * It spares two reads of a job's head. An untouched run's success is settled from here (see quick-successes.ts). And an
 * `audit` chore is deleted once all of its runs have left the queue, so it never has to look at them.
 *
 * It is only a cache: it is bounded, and is empty after a takeover. A run that it lacks costs those two reads.
 */
export class QueuedRuns {
  /** Oldest first. */
  private readonly runs = new Map<number, QueuedRun>()
  /** The sequence numbers of the stored chores that have all their queued runs in here. */
  private readonly removableAudits = new Set<number>()

  constructor(
    private readonly chores: Timetable<Chore>,
    private readonly countMax: number,
  ) {}

  get(sequence: number): QueuedRun | undefined {
    return this.runs.get(sequence)
  }

  /** `auditPosition` is that of the chore which names exactly these rows. */
  add(type: string, entries: readonly Entry<DueRow>[], auditPosition: RowPosition, now: number): void {
    if (!this.makeRoom(entries.length, now)) return
    const audit = { position: auditPosition, type, dispatchedAt: now, queuedCount: entries.length }
    this.removableAudits.add(auditPosition.sequence)
    for (const { position, row } of entries) {
      const { sequence } = position
      const { jobId, scheduledTime, parent, isOnlyRun } = row
      this.runs.set(sequence, { sequence, jobId, scheduledTime, parent, audit, isUntouched: isOnlyRun })
    }
  }

  /** The run has started, ended or got a new row. */
  remove({ sequence, audit }: QueuedRun): void {
    this.runs.delete(sequence)
    if (--audit.queuedCount === 0 && this.removableAudits.delete(audit.position.sequence)) {
      this.chores.remove(audit.position)
    }
  }

  /** The chore has come due, and has left the timetable by itself. */
  noteChoreTaken({ sequence }: RowPosition): void {
    this.removableAudits.delete(sequence)
  }

  private makeRoom(count: number, now: number): boolean {
    const isShort = (): boolean => this.runs.size + count > this.countMax
    if (!isShort()) return true
    for (const { sequence, audit } of this.runs.values()) {
      if (!isShort() || now - audit.dispatchedAt < STALE_MS) break
      this.runs.delete(sequence)
      this.removableAudits.delete(audit.position.sequence)
    }
    return !isShort()
  }
}
