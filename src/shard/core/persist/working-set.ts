import type { Receipt } from '../job/context'
import type { Wakeup } from '../job/gates/gate'
import { type ContentRef, type Job, type Run, tokenOf } from '../job/job'
import type { ChildRecord, Links, WaiterPage } from '../job/links/types'
import { wakeupsOf } from '../job/wakeups'
import { NewChores } from '../queue/chores'
import type { RowPosition } from '../queue/rows'
import { Contents } from './contents'
import type { CoreState } from './core-state'
import { StepFailedRuns } from './failed-runs'
import { Handover } from './handover'
import { type IndexChange, type IndexedTimes, indexedTimesOf } from './job-indexes'
import { loadJob, markRunningAttempts, type RunRow } from './load'
import { fingerprintOfPlan, planRow } from './row-plan'
import { StepTable } from './step-table'
import type { StoredHead } from './stored'

/** A row that a job had when the step began. */
export interface StoredRow extends RunRow {
  /** What the row was made from. Null if it has been dispatched, or must be made anew. */
  fingerprint: string | null
  content: ContentRef | null
}

/** A job as the step found it, and as it is now. */
export interface LoadedJob {
  id: string
  job: Job | null
  /** False for as long as no rule has seen the job. */
  isTouched: boolean
  /** As of the job's last input. See `Context`. */
  commandsUpTo: number
  /** A run whose new row must stay out of its key's queue. */
  keptInLane: Run | null
  before: {
    rows: StoredRow[]
    content: ContentRef
    contentAt: RowPosition | null
    /** Those that have a chore. */
    wakeups: Wakeup[]
    alertChore: RowPosition | null
    indexed: IndexedTimes
  } | null
}

/** The jobs and rows that one step works on, and all that it changes in them. */
export class WorkingSet {
  readonly jobs = new Map<string, LoadedJob>()
  /** Null deletes. A head that is the same as before may be among them. */
  readonly heads = new Map<string, StoredHead | null>()
  readonly indexChanges: IndexChange[] = []
  readonly contents = new Contents()
  readonly failedRuns: StepFailedRuns
  readonly receipts = new StepTable<string, Receipt>()
  readonly linksWithoutJob = new StepTable<string, Links>()
  readonly waiterPages = new StepTable<number, WaiterPage>()
  readonly childRecords = new StepTable<string, ChildRecord>()
  readonly newChores = new NewChores()
  readonly handover: Handover

  constructor(readonly core: CoreState) {
    this.failedRuns = new StepFailedRuns(core, this.contents)
    this.handover = new Handover(core)
  }

  load(id: string, head: StoredHead | null): void {
    const loaded: LoadedJob = { id, job: null, isTouched: false, commandsUpTo: 0, keptInLane: null, before: null }
    this.jobs.set(id, loaded)
    if (!head) return
    const { due, leases, calendars, isForeign } = this.core
    // Whatever task has a foreign job read also drops it: see pruning.ts.
    if (isForeign(id)) this.handover.drop(head)
    else this.count(head, -1)

    const runRows: RunRow[] = []
    const job = (loaded.job = loadJob(head, due, runRows))
    const rows = runRows.map(({ run, position }): StoredRow => {
      const plan = tokenOf(run) === null ? planRow(job, run) : null
      const [fingerprint, content] = plan ? [fingerprintOfPlan(plan), plan.terms.content] : [null, null]
      return { run, position, fingerprint, content }
    })
    const { content } = job
    loaded.before = {
      rows,
      content,
      contentAt: head.contentAt,
      wakeups: wakeupsOf(job, calendars),
      alertChore: head.alertChore ?? null,
      indexed: indexedTimesOf(head),
    }
    // This comes last, since the job's chores are those of its head as it was written.
    markRunningAttempts(job, leases, head.runningLogs)
  }

  /** Asks for one of a job's due rows, unless the job no longer has it. */
  wantRow(jobId: string, position: RowPosition): void {
    const { sequence } = position
    if (this.jobs.get(jobId)!.before?.rows.some((row) => row.position.sequence === sequence)) {
      this.contents.rows.want(sequence, position)
    }
  }

  /** A step takes each job that it reads out of the counts, and puts it back as it leaves it. */
  count(head: StoredHead, sign: 1 | -1): void {
    this.core.jobCounts.count(head, sign)
    this.core.calendarCounts.count(head, sign)
  }
}
