import type { Content } from '../../model/definition'
import { splitLaneName } from '../../model/target'
import { invariant } from '../../support/invariant'
import { withTrace } from '../../support/telemetry/trace-context'
import type { Entry } from './queue/lanes/lane'
import type { Timetable } from './queue/lanes/timetable'
import { type LinkChanges, LinkRows } from './link-rows'
import { heldBackFrom, outcomesBytes } from './links'
import { StepReceipts } from './receipts'
import { joinKeyQueue, leaveKeyQueue, releaseKeyFromFailure } from './rules/paced-runs'
import type { DueRow, FailedRun, Job, QueuePlace, RowPosition } from './state'
import type { CoreState } from './step'

const ROW_OVERHEAD_BYTES = 100

export function contentBytes({ payload, headers, trace }: Content): number {
  return withTrace(headers, trace).reduce(
    (sum, { name, value }) => sum + name.length + value.length,
    payload.length + ROW_OVERHEAD_BYTES,
  )
}

export function dueRowBytes({ content, outcomes }: DueRow): number {
  return contentBytes(content) + outcomesBytes(outcomes)
}

/** A job as this step found it, and as it is now. */
interface LoadedJob {
  job: Job | null
  isChanged: boolean
  storedRows: RowPosition[]
  wasParked: boolean
  wasHeldBackFrom: number | null
  /** The rules may go on with a job that they have deleted, and must not bring it back by saving it. */
  deleted?: Job
}

export interface WorkingSetChanges {
  /** Null deletes. */
  jobs: Map<string, Job | null>
  parked: Map<string, Content | null>
  failedRuns: { jobId: string; scheduledTime: number; failed: FailedRun | null }[]
  links: LinkChanges
}

/**
 * The jobs and rows that one step works on. The rules only say which rows a job points to; when the step ends, the
 * working set works out which rows to write and delete, so none is ever leaked or left live by mistake.
 */
export class WorkingSet {
  /** For each scan of failed runs that stopped early, by the run key at which it began: the time to go on from. */
  readonly unreadFailedRuns = new Map<string, number>()
  readonly links: LinkRows
  readonly receipts = new StepReceipts()
  private readonly loadedJobs = new Map<string, LoadedJob>()
  private readonly rows = new Map<number, DueRow>()
  private readonly newRows: Entry<DueRow>[] = []
  private readonly parked = new Map<string, Content>()
  private readonly newlyParked = new Set<string>()
  /** By job id, and then by scheduled time. */
  private readonly failedRuns = new Map<string, Map<number, FailedRun>>()
  private readonly changedFailures: WorkingSetChanges['failedRuns'] = []

  private readonly timetable: Timetable<DueRow>

  constructor(private readonly core: CoreState) {
    this.timetable = core.due
    this.links = new LinkRows(core.checkpoint)
  }

  loadJob(id: string, job: Job | null): void {
    if (job) this.count(job, -1)
    const queued = job?.next?.position && this.core.queuedRuns.get(job.next.position.sequence)
    if (queued) queued.isUntouched = false
    this.loadedJobs.set(id, {
      job,
      isChanged: false,
      storedRows: job ? rowsOf(job) : [],
      wasParked: job?.contentAt === null,
      wasHeldBackFrom: job && heldBackFrom(job),
    })
  }

  loadRow(position: RowPosition, row: DueRow): void {
    this.rows.set(position.sequence, row)
  }

  loadParked(jobId: string, content: Content): void {
    this.parked.set(jobId, content)
  }

  loadFailedRun(failed: FailedRun): void {
    const { jobId, scheduledTime } = failed.row
    this.failedRuns.set(jobId, (this.failedRuns.get(jobId) ?? new Map<number, FailedRun>()).set(scheduledTime, failed))
  }

  /** Null unless the step has read or made one. */
  failedRun(jobId: string, scheduledTime: number): FailedRun | null {
    return this.failedRuns.get(jobId)?.get(scheduledTime) ?? null
  }

  /** Those that the step has read or made. */
  failedRunsOf(jobId: string): FailedRun[] {
    return [...(this.failedRuns.get(jobId)?.values() ?? [])]
  }

  saveFailedRun(jobId: string, scheduledTime: number, failed: FailedRun | null): void {
    if (!failed) {
      const lane = this.failedRun(jobId, scheduledTime)?.lane ?? this.job(jobId)?.definition.type
      if (lane) releaseKeyFromFailure(this.core, splitLaneName(lane).type, jobId, scheduledTime)
    }
    if (failed) this.loadFailedRun(failed)
    else this.failedRuns.get(jobId)?.delete(scheduledTime)
    this.changedFailures.push({ jobId, scheduledTime, failed })
  }

  /** Whether the job's head has been read, or found not to exist. */
  has(id: string): boolean {
    return this.loadedJobs.has(id)
  }

  job(id: string): Job | null {
    return this.loaded(id).job
  }

  hasRow({ sequence }: RowPosition): boolean {
    return this.rows.has(sequence)
  }

  row(position: RowPosition): DueRow {
    const row = this.rows.get(position.sequence)
    if (!row) throw undeclaredRead('a due row')
    return row
  }

  /** When a row is due. If the row has not been read, the answer can be late by its type's lead. */
  dueAtOf(position: RowPosition): number {
    return this.rows.get(position.sequence)?.dueAt ?? position.fireAt
  }

  content(job: Job): Content {
    const content = job.contentAt ? this.row(job.contentAt).content : this.parked.get(job.id)
    if (!content) throw undeclaredRead('parked content')
    return content
  }

  save(job: Job): void {
    const loaded = this.loaded(job.id)
    if (loaded.deleted === job) return
    // A new job takes over what other jobs have said about its id.
    if (!loaded.job) job.links = this.links.takeWithoutJob(job.id)
    loaded.job = job
    loaded.isChanged = true
  }

  delete(job: Job): void {
    this.save(job)
    Object.assign(this.loaded(job.id), { job: null, deleted: job })
  }

  isDeleted(job: Job): boolean {
    return this.loaded(job.id).deleted === job
  }

  /** The row is kept only if its job points to it when the step ends. It must be a new object: this sets its `dueAt`. */
  addRow(lane: string, fireAt: number, row: DueRow, place: QueuePlace | null, skipsInputBarrier: boolean): RowPosition {
    const position = this.timetable.reserve(lane, fireAt)
    if (place) Object.assign(position, { place, isInKeyQueue: true })
    const dueAt = Math.max(fireAt, this.timetable.now)
    row.dueAt = dueAt < position.fireAt ? dueAt : null
    this.rows.set(position.sequence, row)
    this.newRows.push({ position, row, bytes: dueRowBytes(row), skipsInputBarrier })
    return position
  }

  /** Keeps a job's content outside the lanes, for as long as it has no row to hold it. */
  park(job: Job, content: Content): void {
    if (this.parked.get(job.id) !== content) this.newlyParked.add(job.id)
    this.parked.set(job.id, content)
    job.contentAt = null
  }

  /** Brings the timetable into line with the jobs, and returns the rest of what must be stored. */
  finish(): WorkingSetChanges {
    const changes: WorkingSetChanges = {
      jobs: new Map(),
      parked: new Map(),
      failedRuns: this.changedFailures,
      links: this.links.changes,
    }
    const { queuedRuns, keyScheduler } = this.core
    const kept = new Set<number>()
    for (const [id, { job, isChanged, storedRows, wasParked, wasHeldBackFrom }] of this.loadedJobs) {
      if (job) this.count(job, 1)
      if (!isChanged) continue
      changes.jobs.set(id, job)
      this.links.reindex(id, wasHeldBackFrom, job && heldBackFrom(job))
      if (job) this.parkIfStranded(job)
      if (job?.contentAt === null && this.newlyParked.has(id)) changes.parked.set(id, this.content(job))
      if (job?.contentAt !== null && wasParked) changes.parked.set(id, null)

      for (const { sequence } of job ? rowsOf(job) : []) kept.add(sequence)
      for (const position of storedRows) {
        const { sequence, place, isInKeyQueue } = position
        if (!kept.has(sequence)) this.timetable.remove(position)
        if (!kept.has(sequence) && isInKeyQueue) leaveKeyQueue(this.core, id, position)
        if (place && !(job && isLive(job, position))) keyScheduler.noteEnded(sequence)
        const queued = queuedRuns.get(sequence)
        if (queued && !(job && awaitsStart(job, position))) queuedRuns.remove(queued)
      }
    }
    for (const entry of this.newRows) {
      if (!kept.has(entry.position.sequence)) continue
      this.timetable.add(entry)
      if (entry.position.place) joinKeyQueue(this.core, entry)
    }
    return changes
  }

  private count(job: Job, sign: 1 | -1): void {
    this.core.jobCounts.count(job, sign)
    this.core.calendarCounts.count(job, sign)
  }

  /** A row ahead of the cursor will fire, so it cannot stay just to hold the content. */
  private parkIfStranded(job: Job): void {
    const { contentAt } = job
    if (contentAt && !this.timetable.hasTaken(contentAt) && !isLive(job, contentAt)) this.park(job, this.content(job))
  }

  private loaded(id: string): LoadedJob {
    const loaded = this.loadedJobs.get(id)
    invariant(loaded, 'a job that a step needs has been read')
    return loaded
  }
}

/** This is a bug in one rule and no sign of damage, so it sets one job aside and does not rebuild the store. */
function undeclaredRead(what: string): Error {
  return new Error(`a rule has used ${what} without declaring it in its reads`)
}

/** Whether the row is that of the job's next run, or of an open run's current attempt. */
function isLive({ next, runs }: Job, { sequence }: RowPosition): boolean {
  return next?.position?.sequence === sequence || runs.some(({ position }) => position.sequence === sequence)
}

function awaitsStart({ next, runs }: Job, { sequence }: RowPosition): boolean {
  return next?.position?.sequence === sequence || runs.some((run) => run.position.sequence === sequence && !run.start)
}

/** Every row that a job points to, once. */
function rowsOf({ runs, next, contentAt }: Job): RowPosition[] {
  const positions = runs.map(({ position }) => position)
  if (next?.position) positions.push(next.position)
  if (contentAt && !positions.some(({ sequence }) => sequence === contentAt.sequence)) positions.push(contentAt)
  return positions
}
