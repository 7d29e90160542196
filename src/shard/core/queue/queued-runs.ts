import { MINUTE_MS } from '../../../model/time/duration'
import type { Entry } from './lanes/lane'
import type { Timetable } from './lanes/timetable'
import type { Chore, DueRow, RowPosition } from './rows'

/** When the index is full, runs that have been queued for this long make room. Their type may have no worker. */
const STALE_MS = MINUTE_MS

/** The runs that one `audit` chore names. */
interface Audit {
  position: RowPosition
  dispatchedAt: number
  queuedCount: number
}

/** All that a report about a run needs, short of its job's head. */
export interface DispatchedRun {
  readonly sequence: number
  readonly jobId: string
  readonly scheduledTime: number
  readonly type: string
  readonly timeoutMs: number
  readonly parent: string | null
  readonly alertChore?: RowPosition | null
  /** As in its due row, for as long as the rules have not seen the job since the dispatch. */
  isOnlyRun: boolean
}

interface QueuedRun extends DispatchedRun {
  readonly audit: Audit
}

/**
 * The runs that have lately been dispatched and that no worker has reported on, by the sequence number of their rows.
 *
 * It spares two reads of a job's head. A run's first report is applied from here (see core/attempts.ts). And an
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
    private readonly countMax: () => number,
  ) {}

  get(sequence: number): DispatchedRun | undefined {
    return this.runs.get(sequence)
  }

  /** `auditPosition` is that of the chore which names exactly these rows. */
  add(type: string, entries: readonly Entry<DueRow>[], auditPosition: RowPosition, now: number): void {
    if (!this.makeRoom(entries.length, now)) return
    const audit = { position: auditPosition, dispatchedAt: now, queuedCount: entries.length }
    this.removableAudits.add(auditPosition.sequence)
    for (const { position, row } of entries) {
      const { sequence } = position
      const { jobId, scheduledTime, timeoutMs, parent, alertChore, isOnlyRun } = row
      this.runs.set(sequence, { sequence, jobId, scheduledTime, type, timeoutMs, parent, alertChore, isOnlyRun, audit })
    }
  }

  /** The run has started, ended or got a new row. */
  remove(sequence: number): void {
    const audit = this.runs.get(sequence)?.audit
    if (!audit) return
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
    const isShort = (): boolean => this.runs.size + count > this.countMax()
    if (!isShort()) return true
    for (const { sequence, audit } of this.runs.values()) {
      if (!isShort() || now - audit.dispatchedAt < STALE_MS) break
      this.runs.delete(sequence)
      this.removableAudits.delete(audit.position.sequence)
    }
    return !isShort()
  }
}
