import { type DeadLetter, runKey } from '../../../model/events'
import type { Header } from '../../../model/field-readers'
import { keyOfJobId } from '../../../model/job-id'
import { splitLaneName } from '../../../model/target'
import type { FailedRuns } from '../job/context'
import type { FailedRun } from '../job/job'
import { executionOf, headersOf } from '../queue/executions'
import type { Contents } from './contents'
import type { CoreState } from './core-state'
import type { StoredFailedRun } from './stored'

export interface FailedRunChange {
  jobId: string
  scheduledTime: number
  /** Null deletes. */
  failed: StoredFailedRun | null
}

/** The failed runs that one step reads, adds and drops. */
export class StepFailedRuns implements FailedRuns {
  /** By run key. These runs need not exist. */
  readonly wanted = new Map<string, { jobId: string; scheduledTime: number }>()
  /** As many of a job's failed runs as fit, by the run key at which each scan starts. */
  readonly wantedScans = new Map<string, { jobId: string; from: number; bytesMax: number }>()
  /** For each scan that has stopped early: the time to go on from. */
  readonly restOfScans = new Map<string, number>()
  readonly changes: FailedRunChange[] = []
  readonly deadLetters: { letter: DeadLetter; headers: Header[] }[] = []
  /** By job id, and then by scheduled time. */
  private readonly runs = new Map<string, Map<number, FailedRun>>()

  constructor(
    private readonly core: CoreState,
    private readonly contents: Contents,
  ) {}

  load({ row, lane, failedAt, sequence, code, error, place, saved }: StoredFailedRun): void {
    const { jobId, scheduledTime, attempt: attempts, maxAttempts, timeoutMs, expiresAt, target, outcomes } = row
    const terms = {
      lane,
      maxAttempts,
      timeoutMs,
      expiresAt,
      target,
      outcomes,
      content: { source: null, overrides: row.content },
    }
    // A run that failed before format 3 has no place. It was ahead of all others that have its time.
    place ??= keyOfJobId(jobId) === null ? null : { at: Math.max(scheduledTime - 1, 0), arrival: sequence }
    this.remember(jobId, { scheduledTime, attempts, terms, place, saved, failedAt, sequence, code, error })
  }

  get(jobId: string, scheduledTime: number): FailedRun | null {
    return this.runs.get(jobId)?.get(scheduledTime) ?? null
  }

  scanned(jobId: string, from: number): ReturnType<FailedRuns['scanned']> {
    return { runs: [...(this.runs.get(jobId)?.values() ?? [])], restFrom: this.restOfScans.get(runKey(jobId, from)) }
  }

  add(jobId: string, run: FailedRun, token: number): void {
    const { scheduledTime, attempts, terms, place, saved, failedAt, sequence, code, error } = run
    const { type } = splitLaneName(terms.lane)
    const change: FailedRunChange = { jobId, scheduledTime, failed: null }
    this.remember(jobId, run)
    this.changes.push(change)
    this.core.queue.blockKey(type, { jobId, scheduledTime, failedAt })
    this.contents.whenRead(terms.content, () => {
      const row = this.contents.rowOf(jobId, scheduledTime, attempts, terms)
      change.failed = { lane: terms.lane, failedAt, sequence, code, error, row, place, saved }
      const execution = executionOf(type, this.core.settings.idPrefix + token, row)
      this.deadLetters.push({ letter: { ...execution, expires_at: undefined, error, code }, headers: headersOf(row) })
    })
  }

  drop(jobId: string, scheduledTime: number, typeIfUnread?: string): void {
    const lane = this.get(jobId, scheduledTime)?.terms.lane ?? typeIfUnread
    if (lane) this.core.queue.unblockKey(splitLaneName(lane).type, jobId, scheduledTime)
    this.runs.get(jobId)?.delete(scheduledTime)
    this.changes.push({ jobId, scheduledTime, failed: null })
  }

  private remember(jobId: string, run: FailedRun): void {
    this.runs.set(jobId, (this.runs.get(jobId) ?? new Map<number, FailedRun>()).set(run.scheduledTime, run))
  }
}
