import { type CalendarOptions, calendarToWire } from '../client/calendars'
import { JobCommands } from '../client/job-commands'
import { checkCommand, checkCommands, type CheckedCommand, type NewCommand, type NewJob } from '../client/job-input'
import type { BulkFilter, BulkResult } from '../client/operations'
import { type KeySettings, type TypeSettings, typeSettingsToWire } from '../client/type-settings'
import { type Job, type JobEvent, readEvent, readJob, resultOf } from '../client/views'
import { type BulkOp, readBulkRequest } from '../model/bulk'
import { Calendar, readCalendar, readCalendarName } from '../model/calendar'
import { type Execution, isFinished, type Report, type StatusEvent } from '../model/events'
import { type Header, readDuration, readJobId, readType, refuseUnknown } from '../model/field-readers'
import { readKey } from '../model/job-id'
import { KEY_SETTING_NAMES, readKeySettings } from '../model/key-settings'
import { DEFAULT_TYPE_CONFIG, withPause } from '../model/live-config'
import { inField, notPaced } from '../model/rejection'
import { keyOf, valueOf } from '../model/target'
import { parseTime } from '../model/time/time'
import { isPaced, readTypeSettings, refuseUnpacedKeyLimits, TYPE_SETTING_NAMES } from '../model/type-settings'
import { decodeCommand } from '../protocol/commands'
import { JSON_ONLY } from '../protocol/encoding/encoding'
import { encodeJob } from '../protocol/job-json'
import type { Effects, Input } from '../shard/core/tasks'
import { stderrLogger } from '../support/logger'
import { Executor } from '../worker/handlers/executor'
import { type Handler, type Handlers, type JobTypes, readHandlers } from '../worker/handlers/handler'
import { MemoryShard } from './memory-shard'

/** Detects an endless loop. Even retries with no backoff should take fewer rounds than this. */
const ROUNDS_PER_INSTANT_MAX = 10_000
const OWNER = 'test'

/** What a test scheduler runs, and when its clock starts. */
export interface TestSchedulerOptions<Jobs = JobTypes> {
  /** A job whose type has no handler stays QUEUED. */
  handlers?: Handlers<Jobs>
  /** A Date, ISO 8601, or epoch milliseconds. Defaults to the real time. */
  now?: Date | string | number
  /** How long a finished job is kept. Defaults to `7d`. */
  retention?: string
}

/**
 * Runs the server's real scheduling rules and your handlers in memory, on a clock that only `advance` moves. It has the
 * same job methods as a Client, and each resolves once its command is applied. Handlers take no time on this clock, so
 * they never time out.
 */
export class TestScheduler<Jobs = JobTypes> extends JobCommands<Jobs> {
  /** Every event that a server would have published, oldest first. */
  readonly events: JobEvent[] = []
  /** Every delayed message that would have been published, oldest first. */
  readonly messages: { topic: string; key: Buffer | null; value: Buffer | null }[] = []
  private readonly handlers: ReadonlyMap<string, Handler>
  private readonly executor: Executor
  private readonly shard: MemoryShard
  /** The dispatched attempts that have not ended yet, by token. */
  private readonly dispatched = new Map<string, { id: number; execution: Execution; headers: Header[] }>()
  private time: number
  private lastId = 0
  private isAdvancing = false

  constructor({ handlers, now = new Date(), retention = '7d' }: TestSchedulerOptions<Jobs> = {}) {
    super()
    this.time = inField('now', () => parseTime(typeof now === 'object' ? now.getTime() : now))
    this.handlers = handlers ? readHandlers(handlers) : new Map()
    this.executor = new Executor(this.handlers, () => undefined, stderrLogger)
    this.shard = new MemoryShard(
      readDuration('retention', retention),
      () => this.time,
      (effects) => this.receive(effects),
    )
  }

  /** The time on this scheduler's clock. `Date.now()` is left alone. */
  get now(): Date {
    return new Date(this.time)
  }

  /** Creates or replaces a job. Throws a Rejection if a server would refuse it. */
  async schedule(job: NewJob<Jobs>): Promise<{ jobId: string }> {
    return (await this.send([checkCommand(job)]))[0]!
  }

  /** Checks every job, and then schedules them all. */
  async scheduleMany(jobs: Iterable<NewJob<Jobs>>): Promise<{ jobId: string }[]> {
    return this.send(checkCommands(jobs))
  }

  /** The job, or null if there is none. */
  async get(jobId: string): Promise<Job<Jobs> | null> {
    const outcome = (await this.shard.apply([{ kind: 'read', jobId: readJobId(jobId), requestId: 'get' }])).get('get')
    return outcome?.kind === 'unchanged' && outcome.job ? (readJob(encodeJob(outcome.job)) as Job<Jobs>) : null
  }

  /**
   * The result of a finished job, or of a recurring job's latest attempt. Unlike `Client.result`, this throws instead
   * of waiting if there is no result yet.
   */
  async result(jobId: string): Promise<unknown> {
    const job = (await this.get(jobId)) as Job | null
    if (job && !isFinished(job.status) && ((job.cron ?? job.every) === null || job.history.length === 0)) {
      throw new Error(`the job ${JSON.stringify(jobId)} is still ${job.status}: advance the clock further`)
    }
    return resultOf(jobId, job)
  }

  /** As `client.operations.setType`, for `paused`, `paced` and `perKey`. A type's other settings have no effect here. */
  async setType(type: string, changes: Partial<TypeSettings>): Promise<void> {
    const { types } = this.shard.config
    const values = typeSettingsToWire(changes)
    refuseUnknown(values, ['paused', ...TYPE_SETTING_NAMES])
    const current = types.get(readType(type)) ?? DEFAULT_TYPE_CONFIG
    const settings = readTypeSettings(values)
    refuseUnpacedKeyLimits(current, settings)
    const { paused = current.isPaused } = changes
    types.set(type, {
      ...current,
      ...settings,
      ...(paused !== current.isPaused && withPause(current, paused, this.time)),
    })
    await this.shard.apply([])
  }

  /** As `client.operations.setKey`. */
  async setKey(type: string, key: string, changes: Partial<KeySettings>): Promise<void> {
    const { types, keys } = this.shard.config
    refuseUnknown(changes, KEY_SETTING_NAMES)
    if (!isPaced(types.get(type))) throw notPaced('key', type)
    keys.change(type, readKey(key), readKeySettings(changes))
    await this.shard.apply([])
  }

  /** As `client.operations.setCalendar`. */
  async setCalendar(name: string, calendar: CalendarOptions): Promise<void> {
    const { calendars } = this.shard.config
    const view = readCalendar(calendarToWire(calendar))
    new Calendar(view).refuseIfNeverOpen(this.time)
    calendars.set(readCalendarName(name), view, ++this.lastId)
    await this.shard.apply([])
  }

  /** As `client.operations.deleteCalendar`. */
  async deleteCalendar(name: string): Promise<void> {
    const { calendars } = this.shard.config
    await this.shard.apply([])
    calendars.refuseDeletion(name, this.shard.jobsWithCalendar(name))
    calendars.set(name, null, 0)
  }

  /** As `client.operations.bulk`, with no options. */
  async bulk(op: BulkOp, filter: BulkFilter): Promise<BulkResult> {
    const changed = await this.shard.runBulk(readBulkRequest({ ...filter, op }))
    return { matched: changed, exact: true, changed, stopped: false }
  }

  /** Moves the clock on by a duration such as `'24h'`, and runs all that comes due on the way, in order. */
  async advance(duration = '0s'): Promise<void> {
    const until = this.time + readDuration('duration', duration)
    if (this.isAdvancing) throw new Error('advance() is under way already: await it, and do not call it from a handler')
    this.isAdvancing = true
    try {
      await this.runWhatIsDue()
      while (this.time < until) {
        this.time = Math.min(Math.max(this.shard.nextDueAt, this.time), until)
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
    for (let round = 0; this.dispatched.size > 0; round++) {
      if (round >= ROUNDS_PER_INSTANT_MAX) {
        throw new Error(
          `jobs keep coming due at ${this.now.toISOString()}: does a handler snooze or schedule with no delay?`,
        )
      }
      const attempts = [...this.dispatched.values()]
      await this.shard.apply(attempts.map(({ execution }) => this.report(execution, { event: 'attempt.started' })))
      await this.shard.apply((await Promise.all(attempts.map((attempt) => this.run(attempt)))).flat())
    }
  }

  private async run({
    id,
    execution,
    headers,
  }: {
    id: number
    execution: Execution
    headers: Header[]
  }): Promise<Input[]> {
    const { job_id, type, scheduled_time, attempt, max_attempts, token, payload } = execution
    if (!this.dispatched.has(token)) return []
    const named = Object.fromEntries(headers.map(({ name, value }) => [name, value]))
    const ending = await this.executor.run(
      {
        id,
        jobId: job_id,
        type,
        scheduledTime: scheduled_time,
        attempt,
        maxAttempts: max_attempts,
        headers: named,
        waitFields: execution,
      },
      String(payload),
    )
    return this.dispatched.delete(token) ? [this.report(execution, ending)] : []
  }

  private report({ job_id, scheduled_time, attempt, token }: Execution, details: Pick<Report, 'event'>): Input {
    const report = { ...details, job_id, scheduled_time, attempt, token, owner: OWNER }
    return { kind: 'report', jobId: job_id, report, offset: 0, origin: null }
  }

  private async send(commands: readonly CheckedCommand[]): Promise<{ jobId: string }[]> {
    const records = commands.map(({ record }) => record)
    const answers = await this.shard.apply(
      records.map(({ key, value }, index) => ({
        ...decodeCommand({ key: Buffer.from(key), value: Buffer.from(value) }, JSON_ONLY),
        kind: 'command',
        sentAt: this.time,
        committedAt: this.time,
        readAt: this.time,
        offset: index,
        requestId: String(index),
        wantsView: false,
        origin: null,
      })),
    )
    for (const outcome of answers.values()) if (outcome.kind === 'rejected') throw outcome.rejection
    return records.map(({ key }) => ({ jobId: key }))
  }

  private receive({ events, executions, messages, aborts }: Effects): void {
    for (const { target, content } of [...messages.values()].flat()) {
      this.messages.push({ topic: target!.topic, key: keyOf(target!), value: valueOf(target!, content.payload) })
    }
    for (const event of events) this.events.push(readEvent(JSON.parse(JSON.stringify(event)) as StatusEvent))
    for (const { token } of aborts) {
      const attempt = this.dispatched.get(token)
      if (attempt) this.executor.abort(attempt.id, 'cancel')
      this.dispatched.delete(token)
    }
    for (const dispatched of [...executions].flatMap(([type, list]) => (this.handlers.has(type) ? list : []))) {
      this.dispatched.set(dispatched.execution.token, { ...dispatched, id: ++this.lastId })
    }
  }
}
