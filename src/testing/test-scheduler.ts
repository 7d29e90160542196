import { type ApplyOptions, applyState } from '../client/apply/apply'
import { documentOfState, type NamespaceState } from '../client/apply/library-state'
import { Plan } from '../client/apply/plan'
import type { CalendarChanges, CalendarOptions } from '../client/calendars'
import { checkCommand, checkCommands, type CheckedCommand, rejectionAt, tiedTogether } from '../client/check-command'
import { LIST_FILTER_NAMES, ListFilter } from '../client/client'
import type { Codec } from '../client/codec'
import { CommandEncoder } from '../client/command-encoder'
import { decodedJob, decodedValue } from '../client/decoded-views'
import { JobFailedError, ResultDroppedError } from '../client/errors'
import { JobCommands, SendOptions, withConditions } from '../client/job-commands'
import { JobToSchedule, type NewCommand } from '../client/job-input'
import { IdOf, JobId, JobTypes, ResultOf } from '../client/job-types'
import type {
  BulkFilter,
  BulkOptions,
  BulkResult,
  FailedRun,
  FailedRunFilter,
  RedriveOptions,
  RejectedCommand,
  RejectedCommandFilter,
} from '../client/operation-types'
import { Operations } from '../client/operations'
import { type RejectionHook, reportRejection, withCamelCaseMessage } from '../client/rejections'
import type { KeySettings, TypeChanges, TypeSettings } from '../client/type-settings'
import { type Job, type JobEvent, readEvent, readJob, resultOf, Scheduled } from '../client/views'
import { type BulkOp, readJobFilter } from '../model/bulk'
import { recurs } from '../model/definition'
import { isFinished, type StatusEvent } from '../model/events'
import { readDuration, readJobId, refuseUnknown } from '../model/field-readers'
import { inField, Rejection } from '../model/rejection'
import { refuseUnmetNeeds } from '../model/settings-needs'
import { messageKeyOf, valueOf } from '../model/target'
import { parseTime } from '../model/time/time'
import { encodeJob } from '../protocol/job-json'
import type { Effects } from '../shard/core/tasks'
import { stderrLogger } from '../support/logger'
import type { Handlers } from '../worker/handlers/handler'
import { Hooks, WorkerHandlers } from '../worker/handlers/handler-options'
import { MemoryServer } from './memory-server'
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
  /** As a client's: hears of each refused command that was sent without `wait`. By default it is logged as an error. */
  onRejected?: RejectionHook
}

/**
 * Runs the server's real scheduling rules and your handlers in memory, on a clock that only `advance` moves. It has the
 * same job methods as a Client, and each resolves once its command is applied. Handlers take no time on this clock,
 * unless they call `sleep`.
 */
export class TestScheduler<Jobs = JobTypes> extends JobCommands<Jobs> {
  /** Every event that a server would have published, oldest first. Results are as a codec has encoded them. */
  readonly events: JobEvent[] = []
  /** Every delayed message that would have been published, oldest first. */
  readonly messages: { topic: string; key: Buffer | null; value: Buffer | null }[] = []
  private readonly worker: TestWorker
  private readonly shard: MemoryShard
  private readonly server: MemoryServer
  private readonly operations: Operations
  private readonly onRejected: RejectionHook | undefined
  private readonly codec: Codec | undefined
  private readonly encoder: CommandEncoder | undefined

  private time: number
  private isAdvancing = false

  constructor(options?: TestSchedulerOptions<Jobs, WorkerHandlers<Jobs>>)
  // This one is for code that is generic in `Jobs`, where `WorkerHandlers` cannot be resolved.
  constructor(options?: TestSchedulerOptions<Jobs>)
  constructor({
    now = new Date(),
    retention = '7d',
    onRejected,
    ...options
  }: TestSchedulerOptions<Jobs, unknown> = {}) {
    super()
    this.time = inField('now', () => parseTime(typeof now === 'object' ? now.getTime() : now))

    this.shard = new MemoryShard(
      readDuration('retention', retention),
      () => this.time,
      (effects) => this.receive(effects),
    )
    this.server = new MemoryServer(this.shard)
    this.operations = new Operations(this.server)
    this.onRejected = onRejected
    this.codec = options.codec
    this.encoder = options.codec && new CommandEncoder(options.codec)
    this.worker = new TestWorker(options, this.shard.config, () => this.time)
  }

  /** The time on this scheduler's clock. `Date.now()` is left alone. */
  get now(): Date {
    return new Date(this.time)
  }

  /** As `client.schedule`. */
  schedule<Type extends string = string>(
    job: JobToSchedule<Jobs, Type>,
    options: { wait: true },
  ): Promise<Scheduled<IdOf<Jobs, Type>>>
  schedule<Type extends string = string>(
    job: JobToSchedule<Jobs, Type>,
    options?: SendOptions,
  ): Promise<{ jobId: IdOf<Jobs, Type> }>
  async schedule(job: JobToSchedule<Jobs>, options: SendOptions = {}): Promise<{ jobId: string }> {
    return this.command(withConditions(job as NewCommand, options), options)
  }

  /** Checks every job, and then schedules them all. */
  async scheduleMany(jobs: Iterable<JobToSchedule<Jobs>>): Promise<{ jobId: string }[]> {
    const commands = tiedTogether(checkCommands(this.encoder ? await this.encoder.encodeAll(jobs) : jobs))
    await this.sendWithoutWait(commands, 'many')
    return commands.map(({ record }) => ({ jobId: record.key }))
  }

  /** As `client.list`. */
  async *list(filter: ListFilter<Jobs> = {}): AsyncGenerator<Job<Jobs>> {
    refuseUnknown(filter, LIST_FILTER_NAMES)
    const { recurring, parent, waitsFor, calendar, overdue } = filter
    const search = { ...readJobFilter(filter), recurring, parent, waitsFor, calendar, overdue }
    for (const jobId of await this.shard.findJobIds(search)) {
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
    return (await decodedJob(this.codec, await this.read(jobId))) as Job<Jobs> | null
  }

  /**
   * The result of a finished job, or of a recurring job's latest run that has ended. Unlike `Client.result`, this throws instead
   * of waiting if there is no result yet.
   */
  async result<Type extends string = string>(jobId: JobId<Type>): Promise<ResultOf<Jobs, Type>> {
    const job = await this.read(jobId)
    const decode = async (result: unknown): Promise<ResultOf<Jobs, Type>> =>
      (await decodedValue(this.codec, result, { jobId, kind: 'result' })) as ResultOf<Jobs, Type>
    if (!job || isFinished(job.status)) return decode(resultOf(jobId, job))
    const isEnding = ({ event, jobId: id }: JobEvent): boolean =>
      id === jobId && (event === 'run.succeeded' || event === 'run.failed')
    const ending = recurs(job) && job.history.length > 0 ? this.events.findLast(isEnding) : undefined
    if (!ending) throw new Error(`the job ${JSON.stringify(jobId)} is still ${job.status}: advance the clock further`)
    if (ending.event === 'run.failed') throw new JobFailedError(jobId, 'FAILED', ending.error, { code: ending.code })
    if (ending.resultDropped) throw new ResultDroppedError(jobId)
    return decode(ending.result ?? null)
  }

  /** As `client.operations.setType`, except that a `lead` publishes nothing early: nothing is late here. */
  setType(type: string, changes: TypeChanges): Promise<TypeSettings> {
    return this.operations.setType(type, changes)
  }

  /** As `client.operations.setKey`. */
  setKey(type: string, key: string, changes: Partial<KeySettings>): Promise<KeySettings & { key: string }> {
    return this.operations.setKey(type, key, changes)
  }

  /** As `client.operations.createCalendar`. */
  createCalendar(name: string, calendar: CalendarOptions): Promise<void> {
    return this.operations.createCalendar(name, calendar)
  }

  /** As `client.operations.setCalendar`. */
  setCalendar(name: string, calendar: CalendarOptions): Promise<void> {
    return this.operations.setCalendar(name, calendar)
  }

  /** As `client.operations.changeCalendar`. */
  changeCalendar(name: string, changes: CalendarChanges): Promise<void> {
    return this.operations.changeCalendar(name, changes)
  }

  /** As `client.operations.deleteCalendar`. */
  deleteCalendar(name: string): Promise<void> {
    return this.operations.deleteCalendar(name)
  }

  /** As `client.operations.apply`. */
  async apply(state: NamespaceState, options: ApplyOptions = {}): Promise<Plan> {
    const time = { now: () => this.time, sleep: () => Promise.resolve() }
    try {
      return await applyState(
        this.server,
        documentOfState((await this.encoder?.encodeState(state)) ?? state),
        options,
        time,
      )
    } catch (error) {
      throw withCamelCaseMessage(error)
    }
  }

  /** As `client.operations.bulk`. */
  bulk(op: BulkOp, filter: BulkFilter, options?: BulkOptions): Promise<BulkResult> {
    return this.operations.bulk(op, filter, options)
  }

  /** As `client.operations.failedRuns`. */
  failedRuns(filter?: FailedRunFilter): AsyncGenerator<FailedRun> {
    return this.operations.failedRuns(filter)
  }

  /** As `client.operations.rejected`. It has refused follow-ups too. */
  rejected(filter?: RejectedCommandFilter): AsyncGenerator<RejectedCommand> {
    return this.operations.rejected(filter)
  }

  /** As `client.operations.redrive`. The runs start at the next `advance`. */
  redrive(filter: FailedRunFilter, options?: RedriveOptions): Promise<{ matched: number; retried: number }> {
    return this.operations.redrive(filter, options)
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

  protected async command(given: NewCommand, { wait }: SendOptions): Promise<{ jobId: string } | Scheduled> {
    const command = checkCommand(this.encoder ? await this.encoder.encode(given) : given)
    const jobId = command.record.key
    if (!wait) return this.sendWithoutWait([command], 'one').then(() => ({ jobId }))
    const outcome = (await this.server.send([command.record]))[0]!
    if (outcome.kind === 'rejected') throw withCamelCaseMessage(outcome.rejection)
    return { jobId, outcome: outcome.kind, status: outcome.job?.status ?? null }
  }

  private async read(jobId: string): Promise<Job | null> {
    const view = await this.shard.read(readJobId(jobId))
    return view && readJob(encodeJob(view))
  }

  /** As a client does, this throws only for what the settings refuse, and reports any other refusal. */
  private async sendWithoutWait(commands: readonly CheckedCommand[], call: 'one' | 'many'): Promise<void> {
    for (const [index, { needs }] of commands.entries()) {
      try {
        if (needs) refuseUnmetNeeds(needs, this.shard.config, this.time)
      } catch (error) {
        throw withCamelCaseMessage(call === 'many' && error instanceof Rejection ? rejectionAt(index, error) : error)
      }
    }
    const records = commands.map(({ record }) => record)
    for (const [index, outcome] of (await this.server.send(records)).entries()) {
      if (outcome.kind !== 'rejected') continue
      const { key, value } = records[index]!
      const { command_id } = JSON.parse(value) as { command_id?: string }
      const { code, message } = outcome.rejection
      reportRejection({ job_id: key, command_id, code, error: message }, this.onRejected, stderrLogger)
    }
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

  private receive(effects: Effects): void {
    const { events, messages } = effects
    for (const { target, content } of [...messages.values()].flat()) {
      this.messages.push({ topic: target!.topic, key: messageKeyOf(target!), value: valueOf(target!, content.payload) })
    }
    for (const event of events) this.events.push(readEvent(JSON.parse(JSON.stringify(event)) as StatusEvent))
    this.server.refusals.push(...effects.refusals)
    this.worker.receive(effects)
  }
}
