import type { CalendarsByName } from '../../model/calendars'
import type { JobStatus, ServerEventName, StatusEvent } from '../../model/events'
import type { TypeConfig } from '../../model/live-config'
import { SECOND_MS } from '../../model/time/duration'
import type { CalendarCounts } from './persist/calendar-counts'
import type { JobCounts } from './persist/job-counts'
import type { Leases } from './queue/leases'
import type { QueuedRuns } from './queue/queued-runs'
import type { Timetable } from './queue/lanes/timetable'
import type { Watermark } from './queue/watermark'
import type { InputWaits } from './queue/input-waits'
import { Outbox } from './outbox'
import type { AutoPacing } from './queue/keyed/auto-pacing'
import type { KeyScheduler } from './queue/keyed/key-scheduler'
import type { Quarantine } from './quarantine'
import { placeOf } from './rules/paced-runs'
import type { Checkpoint, Chore, ChoreLane, DueRow, Instant, Job, RowPosition, Run } from './state'
import type { Effects } from './tasks'
import { WorkingSet } from './working-set'

export interface CoreSettings {
  /** Starts every token and event id, and is unique to this shard of this namespace. */
  idPrefix: string
  shardCount: number
  /** How long a job is kept after it has succeeded or been cancelled. */
  retentionMs: number
  failedRetentionMs: number
  queuedRunsMax: number
}

/** What lasts from one step to the next. */
export interface CoreState {
  readonly settings: CoreSettings
  readonly due: Timetable<DueRow>
  readonly chores: Timetable<Chore>
  readonly queuedRuns: QueuedRuns
  readonly leases: Leases
  readonly keyScheduler: KeyScheduler
  readonly jobCounts: JobCounts
  readonly calendarCounts: CalendarCounts
  readonly nextSequence: () => number
  readonly checkpoint: Checkpoint
  readonly autoPacing: AutoPacing
  /** As they were when the step began, except that a job can make its type paced. */
  readonly typeConfigs: ReadonlyMap<string, TypeConfig>
  readonly calendars: CalendarsByName
  readonly watermark: Watermark
  readonly gate: InputWaits
  readonly quarantine: Quarantine
  readonly allowsFollowUps: (type: string) => boolean
}

export interface RowOptions {
  /** Its run has been dispatched before. */
  isRetry?: boolean
  /** See `Entry`. */
  skipsInputBarrier?: boolean
  /** On a paced type: the place that the row takes over among those that are due with it. It defaults to the last. */
  arrival?: number
}

export interface NewChore {
  lane: ChoreLane
  at: number
  through: RowPosition | null
  jobIds: string[]
}

export type EventDetails = Pick<
  StatusEvent,
  | 'type'
  | 'scheduled_time'
  | 'attempt'
  | 'next_run_at'
  | 'owner'
  | 'started_at'
  | 'duration_ms'
  | 'error'
  | 'code'
  | 'result'
  | 'result_dropped'
  | 'command_id'
  | 'sent_by'
>

/** The world as the rules see it during one step, and a record of all that they decide. */
export class Step {
  readonly now: number
  readonly uptimeMs: number
  readonly workingSet: WorkingSet
  /**
   * The commands about the current task's job that were committed before this have been applied. It can be long before
   * `now`. To a command, a run that is due after this time has not come due yet.
   */
  commandsUpTo = 0
  /** If the current task reopens its job: the time of the retry that caused this. See `Wait.reopenedAt`. */
  reopenedAt = 0
  readonly output: Omit<Effects, 'changes'> = {
    executions: new Map(),
    messages: new Map(),
    events: [],
    deadLetters: [],
    refusals: [],
    control: [],
    outbox: new Outbox(),
    lateness: [],
    answers: new Map(),
  }
  readonly newChores = new Map<string, NewChore>()
  private readonly jobIdsWithChore = new Set<string>()
  private latestChore: NewChore | undefined

  constructor(
    readonly core: CoreState,
    { now, uptimeMs }: Instant,
  ) {
    this.now = now
    this.uptimeMs = uptimeMs
    this.workingSet = new WorkingSet(core)
  }

  isDispatched(position: RowPosition): boolean {
    return this.core.due.hasTaken(position)
  }

  /** Adds a run's first row. One that is due already can go in this step, which spares a job for now a second commit. */
  addFirstRow(job: Job, lane: string, fireAt: number, row: DueRow, arrival?: number): RowPosition {
    const skipsInputBarrier = fireAt <= this.commandsUpTo && !this.core.gate.progress.commands.hasUnapplied
    return this.addRow(job, lane, fireAt, row, { skipsInputBarrier, arrival })
  }

  addRow(job: Job, lane: string, wantedAt: number, row: DueRow, options: RowOptions): RowPosition {
    const place = placeOf(this.core, job, lane, row, wantedAt, options)
    return this.workingSet.addRow(lane, place?.orderAt ?? wantedAt, row, place, options.skipsInputBarrier ?? false)
  }

  tokenOf({ sequence }: RowPosition): string {
    return this.core.settings.idPrefix + sequence
  }

  newEventId(): string {
    return this.core.settings.idPrefix + this.core.nextSequence()
  }

  /** Spread evenly over [0, 1), and the same whenever the same history is replayed. */
  chance(): number {
    const goldenRatio = 0x9e3779b1
    return (Math.imul(this.core.nextSequence(), goldenRatio) >>> 0) / 2 ** 32
  }

  statusOf({ ending, runs, next, isPaused }: Job): JobStatus {
    if (isPaused) return 'PAUSED'
    // A query can see a head that has not been brought up to date with dispatch.
    if (next?.position && this.isDispatched(next.position)) return 'QUEUED'
    const run = runs.at(-1)
    if (!run) return ending?.status ?? 'PENDING'
    return run.start ? 'RUNNING' : this.isDispatched(run.position) ? 'QUEUED' : 'PENDING'
  }

  /** When the job's next attempt is due, whether that is a retry or a new run. */
  nextRunAt({ next, runs, isPaused }: Job): number | undefined {
    if (isPaused) return undefined
    let earliest = next?.position?.isCalendarWait ? next.position.fireAt : next?.scheduledTime
    for (const { position } of runs) {
      if (!this.isDispatched(position)) earliest = Math.min(earliest ?? Infinity, this.workingSet.dueAtOf(position))
    }
    return earliest
  }

  /** Call it once the job has changed: the event carries its status afterwards. */
  emit(event: ServerEventName, job: Job, details: EventDetails): void {
    // Every field is spelled out, as a spread would cost more than all the rest.
    this.output.events.push({
      event,
      job_id: job.id,
      type: details.type ?? job.definition.type,
      status: this.statusOf(job),
      at: this.now,
      scheduled_time: details.scheduled_time,
      attempt: details.attempt,
      event_id: this.newEventId(),
      next_run_at: 'next_run_at' in details ? details.next_run_at : this.nextRunAt(job),
      owner: details.owner,
      started_at: details.started_at,
      duration_ms: details.duration_ms,
      error: details.error,
      code: details.code,
      result: details.result,
      result_dropped: details.result_dropped,
      command_id: details.command_id,
      sent_by: details.sent_by,
    })
  }

  /** Tells workers to drop a run's current attempt, if any can have it. */
  abort(job: Job, { scheduledTime, position }: Run): void {
    if (!this.isDispatched(position) || this.core.due.isTargetAt(position)) return
    this.output.control.push({
      op: 'abort',
      job_id: job.id,
      scheduled_time: scheduledTime,
      token: this.tokenOf(position),
    })
  }

  /** Has a chore look at a job at that time. The subject is the job's id, or for `forget` and `erase` a run key. */
  addChore(lane: ChoreLane, at: number, subject: string, through: RowPosition | null = null): void {
    this.choreSubjects(lane, at, through).push(subject)
  }

  /** Has a chore look for expired runs just after this time, if there is one. Rounded up, so that jobs share a chore. */
  addDeadline({ id }: Job, expiresAt: number | null): void {
    if (expiresAt !== null) this.addChore('deadline', Math.ceil((expiresAt + 1) / SECOND_MS) * SECOND_MS, id)
  }

  /** Has a chore look at a job again at once. Several calls for the same job in one step add only one chore. */
  addChoreOnce(lane: ChoreLane, jobId: string): void {
    if (!this.jobIdsWithChore.has(jobId)) this.addChore(lane, this.now, jobId)
    this.jobIdsWithChore.add(jobId)
  }

  /** The list that `addChore` adds to, for a caller that has many subjects for the same chore. */
  choreSubjects(lane: ChoreLane, at: number, through: RowPosition | null = null): string[] {
    // Jobs that end together ask for the same chore, and making its key would cost more than the rest of ending them.
    const latest = this.latestChore
    if (latest?.lane === lane && latest.at === at && latest.through === through) return latest.jobIds
    const key = `${lane} ${at} ${through?.sequence}`
    this.latestChore = this.newChores.get(key) ?? { lane, at, through, jobIds: [] }
    this.newChores.set(key, this.latestChore)
    return this.latestChore.jobIds
  }
}
