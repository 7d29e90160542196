import { ApplyOptions } from '../client/apply/apply'
import { NamespaceState } from '../client/apply/library-state'
import { Plan } from '../client/apply/plan'
import { type CalendarOptions, calendarToWire } from '../client/calendars'
import { checkCommand, checkCommands, CheckedCommand, timeToWire } from '../client/check-command'
import { LIST_FILTER_NAMES, ListFilter } from '../client/client'
import { JobFailedError, ResultDroppedError } from '../client/errors'
import { JobCommands, SendOptions } from '../client/job-commands'
import { JobToSchedule, type NewCommand } from '../client/job-input'
import { IdOf, JobId, JobTypes, ResultOf } from '../client/job-types'
import {
  type BulkFilter,
  BulkOptions,
  type BulkResult,
  FailedRun,
  FailedRunFilter,
  filterToWire,
  readRejectedView,
  RedriveOptions,
  RejectedCommand,
  RejectedCommandFilter,
} from '../client/operations'
import { withCamelCaseMessage } from '../client/rejections'
import { type KeySettings, type TypeChanges, typeSettingsToWire } from '../client/type-settings'
import { fromWire, type Job, type JobEvent, readEvent, readJob, resultOf, Scheduled } from '../client/views'
import { type BulkOp, readBulkRequest, readJobFilter } from '../model/bulk'
import { recurs } from '../model/definition'
import { isFinished, type StatusEvent } from '../model/events'
import { FAILURE_FILTER_FIELDS, readFailureFilter, readRedriveFilter } from '../model/failure-filter'
import { readDuration, readJobId, refuseUnknown } from '../model/field-readers'
import { fitsRejectedFilter, readRejectedFilter, type Refusal, viewOfRejected } from '../model/rejected-command'
import { inField } from '../model/rejection'
import { messageKeyOf, valueOf } from '../model/target'
import { parseTime } from '../model/time/time'
import { JSON_ONLY } from '../protocol/encoding/encoding'
import { encodeJob } from '../protocol/job-json'
import { rejectedCommandOf } from '../protocol/rejected-records'
import type { Effects } from '../shard/core/tasks'
import type { Handlers } from '../worker/handlers/handler'
import { Hooks, WorkerHandlers } from '../worker/handlers/handler-options'
import { applyInMemory } from './memory-apply'
import { MemorySettings } from './memory-settings'
import { MemoryShard } from './memory-shard'
import { TestWorker } from './test-worker'

/** Detects an endless loop. Even retries with no backoff should take fewer rounds than this. */
const ROUNDS_PER_INSTANT_MAX = 10_000

/** What a test scheduler runs, and when its clock starts. */
export interface TestSchedulerOptions<Jobs = JobTypes, Given = Handlers<Jobs>> extends Hooks {
  /** A job whose type has no handler stays QUEUED. */
  handlers?: Given
  /** A Date, ISO 8601, or epoch milliseconds. Defaults to the real time. */
  now?: Date | string | number
  /** How long a finished job is kept. Defaults to `7d`. */
  retention?: string
}

/**
 * Runs the server's real scheduling rules and your handlers in memory, on a clock that only `advance` moves. It has the
 * same job methods as a Client, and each resolves once its command is applied. Handlers take no time on this clock,
 * unless they call `sleep`.
 */
export class TestScheduler<Jobs = JobTypes> extends JobCommands<Jobs> {
  /** Every event that a server would have published, oldest first. */
  readonly events: JobEvent[] = []
  /** Every delayed message that would have been published, oldest first. */
  readonly messages: { topic: string; key: Buffer | null; value: Buffer | null }[] = []
  private readonly refusals: Refusal[] = []
  private readonly worker: TestWorker
  private readonly shard: MemoryShard
  private readonly settings: MemorySettings

  private time: number
  private isAdvancing = false

  constructor(options?: TestSchedulerOptions<Jobs, WorkerHandlers<Jobs>>)
  // This one is for code that is generic in `Jobs`, where `WorkerHandlers` cannot be resolved.
  constructor(options?: TestSchedulerOptions<Jobs>)
  constructor({ now = new Date(), retention = '7d', ...options }: TestSchedulerOptions<Jobs, unknown> = {}) {
    super()
    this.time = inField('now', () => parseTime(typeof now === 'object' ? now.getTime() : now))

    this.shard = new MemoryShard(
      readDuration('retention', retention),
      () => this.time,
      (effects) => this.receive(effects),
    )
    this.settings = new MemorySettings(this.shard, () => this.time)
    this.worker = new TestWorker(options, this.shard.config, () => this.time)
  }

  /** The time on this scheduler's clock. `Date.now()` is left alone. */
  get now(): Date {
    return new Date(this.time)
  }

  /** Creates or replaces a job. Throws a Rejection if a server would refuse it. */
  schedule<Type extends string = string>(
    job: JobToSchedule<Jobs, Type>,
    options: { wait: true },
  ): Promise<Scheduled<IdOf<Jobs, Type>>>
  schedule<Type extends string = string>(
    job: JobToSchedule<Jobs, Type>,
    options?: SendOptions,
  ): Promise<{ jobId: IdOf<Jobs, Type> }>
  async schedule(job: JobToSchedule<Jobs>, { wait }: SendOptions = {}): Promise<{ jobId: string } | Scheduled> {
    const command = checkCommand(job)
    const jobId = command.record.key
    const [outcome] = await this.send([command])
    return wait ? { jobId, outcome: outcome!.kind, status: outcome!.job?.status ?? null } : { jobId }
  }

  /** Checks every job, and then schedules them all. */
  async scheduleMany(jobs: Iterable<JobToSchedule<Jobs>>): Promise<{ jobId: string }[]> {
    const commands = checkCommands(jobs)
    await this.send(commands)
    return commands.map(({ record }) => ({ jobId: record.key }))
  }

  /** As `client.list`. */
  async *list(filter: ListFilter<Jobs> = {}): AsyncGenerator<Job<Jobs>> {
    refuseUnknown(filter, LIST_FILTER_NAMES)
    const { recurring, parent, waitsFor } = filter
    for (const jobId of await this.shard.findJobIds({ ...readJobFilter(filter), recurring, parent, waitsFor })) {
      const job = await this.get(jobId)
      if (job) yield job
    }
  }

  /** For a handler, or a mock that it calls: resolves once this clock has moved on by a duration. So a handler can time out. */
  sleep(duration: string): Promise<void> {
    return this.worker.sleep(readDuration('duration', duration))
  }

  /** The job, or null if there is none. */
  async get(jobId: string): Promise<Job<Jobs> | null> {
    const view = await this.shard.read(readJobId(jobId))
    return view && (readJob(encodeJob(view)) as Job<Jobs>)
  }

  /**
   * The result of a finished job, or of a recurring job's latest run that has ended. Unlike `Client.result`, this throws instead
   * of waiting if there is no result yet.
   */
  async result<Type extends string = string>(jobId: JobId<Type>): Promise<ResultOf<Jobs, Type>> {
    const job = (await this.get(jobId)) as Job | null
    if (!job || isFinished(job.status)) return resultOf(jobId, job) as ResultOf<Jobs, Type>
    const isEnding = ({ event, jobId: id }: JobEvent): boolean =>
      id === jobId && (event === 'run.succeeded' || event === 'run.failed')
    const ending = recurs(job) && job.history.length > 0 ? this.events.findLast(isEnding) : undefined
    if (!ending) throw new Error(`the job ${JSON.stringify(jobId)} is still ${job.status}: advance the clock further`)
    if (ending.event === 'run.failed') throw new JobFailedError(jobId, 'FAILED', ending.error, { code: ending.code })
    if (ending.resultDropped) throw new ResultDroppedError(jobId)
    return (ending.result ?? null) as ResultOf<Jobs, Type>
  }

  /** As `client.operations.setType`, except that `lead` has no effect: nothing is late here. */
  async setType(type: string, changes: TypeChanges): Promise<void> {
    await this.settings.changeType(type, typeSettingsToWire(changes))
  }

  /** As `client.operations.setKey`. */
  setKey(type: string, key: string, changes: Partial<KeySettings>): Promise<void> {
    return this.settings.changeKey(type, key, changes)
  }

  /** As `client.operations.setCalendar`. */
  async setCalendar(name: string, calendar: CalendarOptions): Promise<void> {
    await this.settings.putCalendar(name, calendarToWire(calendar))
  }

  /** As `client.operations.deleteCalendar`. */
  deleteCalendar(name: string): Promise<void> {
    return this.settings.deleteCalendar(name)
  }

  /** As `client.operations.apply`. */
  apply(state: NamespaceState, options: ApplyOptions = {}): Promise<Plan> {
    return applyInMemory(this.shard, this.settings, state, options).catch((error: unknown) => {
      throw withCamelCaseMessage(error)
    })
  }

  /** As `client.operations.bulk`. */
  async bulk(op: BulkOp, filter: BulkFilter, { dryRun }: Pick<BulkOptions, 'dryRun'> = {}): Promise<BulkResult> {
    const request = readBulkRequest({ ...filter, op })
    const matched = (await this.shard.findJobIds({ ...request.filter, op })).length
    return { matched, exact: true, changed: dryRun ? 0 : await this.shard.runBulk(request), stopped: false }
  }

  /** As `client.operations.failedRuns`. */
  async *failedRuns(filter: FailedRunFilter = {}): AsyncGenerator<FailedRun> {
    yield* (await this.shard.failedRuns(readFailureFilter(filterToWire(filter)))).map(
      fromWire,
    ) as unknown as FailedRun[]
  }

  /** As `client.operations.rejected`. It has refused follow-ups too, for which no call can throw. */
  async *rejected({ jobId, from, ...rest }: RejectedCommandFilter = {}): AsyncGenerator<RejectedCommand> {
    const filter = readRejectedFilter({ ...rest, job_id: jobId, from: timeToWire('from', from) })
    await this.shard.apply([])
    for (const refusal of this.refusals.toReversed()) {
      const rejected = rejectedCommandOf(refusal, JSON_ONLY)
      if (fitsRejectedFilter(filter, rejected)) yield readRejectedView(viewOfRejected(rejected))
    }
  }

  /** As `client.operations.redrive`. The runs start at the next `advance`. */
  async redrive(
    given: FailedRunFilter,
    { spread = '0s', dryRun }: Pick<RedriveOptions, 'spread' | 'dryRun'> = {},
  ): Promise<{ matched: number; retried: number }> {
    const wire = filterToWire(given)
    refuseUnknown(wire, FAILURE_FILTER_FIELDS)
    const filter = readRedriveFilter(wire)
    const matched = (await this.shard.failedRuns(filter)).length
    return { matched, retried: dryRun ? 0 : await this.shard.redrive(filter, readDuration('spread', spread)) }
  }

  /** Moves the clock on by a duration such as `'24h'`, and runs all that comes due on the way, in order. */
  async advance(duration = '0s'): Promise<void> {
    const until = this.time + readDuration('duration', duration)
    if (this.isAdvancing) throw new Error('advance() is under way already: await it, and do not call it from a handler')
    this.isAdvancing = true
    try {
      await this.runWhatIsDue()
      while (this.time < until) {
        this.time = Math.min(Math.max(Math.min(this.shard.nextDueAt, this.worker.nextWakeAt), this.time), until)
        await this.runWhatIsDue()
      }
    } finally {
      this.isAdvancing = false
    }
  }

  protected async command(command: NewCommand): Promise<unknown> {
    return this.send([checkCommand(command)])
  }

  private async runWhatIsDue(): Promise<void> {
    await this.shard.apply([])
    // Jobs that were dispatched together and start one by one take a round each, and are no loop.
    for (
      let round = 0, count = 0;
      await this.worker.work((reports) => this.shard.apply(reports));
      count = this.worker.receivedCount
    ) {
      if (this.worker.receivedCount !== count && ++round >= ROUNDS_PER_INSTANT_MAX) {
        throw new Error(
          `jobs keep coming due at ${this.now.toISOString()}: does a handler snooze or schedule with no delay?`,
        )
      }
    }
  }

  private send(commands: readonly CheckedCommand[]): ReturnType<MemoryShard['send']> {
    return this.shard.send(commands.map(({ record }) => record))
  }

  private receive(effects: Effects): void {
    const { events, messages } = effects
    for (const { target, content } of [...messages.values()].flat()) {
      this.messages.push({ topic: target!.topic, key: messageKeyOf(target!), value: valueOf(target!, content.payload) })
    }
    for (const event of events) this.events.push(readEvent(JSON.parse(JSON.stringify(event)) as StatusEvent))
    this.refusals.push(...effects.refusals)
    this.worker.receive(effects)
  }
}
