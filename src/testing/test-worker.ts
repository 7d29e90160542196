import { AsyncLocalStorage } from 'node:async_hooks'
import { appendLogs } from '../model/attempt-logs'
import { Execution, type Report, timeoutFailure } from '../model/events'
import { Header } from '../model/field-readers'
import { DEFAULT_TYPE_CONFIG, LiveConfig } from '../model/live-config'
import { HANDED_BACK_LATE, hasCalendarClosed, startDeadlineOf } from '../model/start-deadline'
import { readRate } from '../model/time/rate'
import type { Input } from '../shard/core/tasks'
import { Effects } from '../shard/core/tasks'
import { stderrLogger } from '../support/logger'
import { clearTimeout, setImmediate, setTimeout } from '../support/real-timers'
import { Executor } from '../worker/handlers/executor'
import { JobAttempt } from '../worker/handlers/handler'
import { Hooks, Middleware } from '../worker/handlers/handler-options'
import { HandlerSpec, checkHooks, readHandlers, slotsOf } from '../worker/handlers/read-handlers'
import { AbortCause, AttemptUpdates, HandlerResult, idOf, SUCCEEDED } from '../worker/messages'

const OWNER = 'test'
/** The longest that one of Node's timers can wait. */
const TIMER_MAX_MS = 2 ** 31 - 1

interface TestAttempt {
  id: number
  execution: Execution
  headers: Header[]
  /** Null until it starts. */
  timeoutAt: number | null
  sleepCount: number
  /** It has taken all of its timeout in real time, so the clock no longer waits for it. */
  isStuck: boolean
  realTimer?: NodeJS.Timeout
  logs?: string
  ending?: Omit<HandlerResult, 'id'>
}

/**
 * By worker, the attempts that the running code works for: one, or those of a batch. All workers share this storage,
 * because before Node 24 each storage that has been used slows every promise for as long as the process lives.
 */
const context = new AsyncLocalStorage<Map<TestWorker, TestAttempt[]>>()

/** Runs handlers on a test's clock. That clock stands still while a handler works, and moves while it sleeps. */
export class TestWorker {
  /** How many executions it has been given. */
  receivedCount = 0
  private readonly specs: Map<string, HandlerSpec>
  private readonly executor: Executor
  private readonly attemptOfJob = new WeakMap<JobAttempt, TestAttempt>()
  /** Those that have been dispatched and have not ended, by token. */
  private readonly attempts = new Map<string, TestAttempt>()
  private readonly sleeps = new Set<{ until: number; wake: () => void }>()
  /** By type: when its rate allows the next start. */
  private readonly nextStartAt = new Map<string, number>()
  /** Reports of checkpoints that the shard has not had yet. */
  private readonly checkpoints: Input[] = []
  private onChange = (): void => undefined

  constructor(
    { handlers, middleware = [], onError, codec }: Hooks & { handlers?: unknown },
    private readonly config: LiveConfig,
    private readonly now: () => number,
  ) {
    checkHooks({ middleware, onError, codec })
    this.specs = handlers ? readHandlers(handlers) : new Map<string, HandlerSpec>()
    const remember: Middleware = (job, next) => {
      this.attemptOfJob.set(job, this.currentAttempts()[0]!)
      return next()
    }
    this.executor = new Executor(new Map(Array.from(this.specs, ([type, spec]) => [type, this.onTestClock(spec)])), {
      post: (message) => {
        if (message.kind === 'updates') this.update(message)
        if (message.kind === 'checkpoint') this.saveCheckpoint(message.id, message.json)
      },
      now: () => new Date(now()),
      logger: stderrLogger,
      concurrency: Infinity,
      middleware: [remember, ...middleware],
      onError,
      codec,
    })
  }

  /** When a sleep ends, an attempt times out, or a rate allows a start. */
  get nextWakeAt(): number {
    let at = Infinity
    for (const { until } of this.sleeps) at = Math.min(at, until)
    for (const { timeoutAt, execution } of this.attempts.values()) {
      const wakeAt = timeoutAt ?? Math.ceil(this.nextStartAt.get(execution.type) ?? Infinity)
      if (wakeAt > this.now()) at = Math.min(at, wakeAt)
    }
    return at
  }

  sleep(durationMs: number): Promise<void> {
    const attempts = this.currentAttempts()
    for (const attempt of attempts) attempt.sleepCount++
    this.onChange()
    return new Promise((resolve) => {
      const wake = (): void => {
        for (const attempt of attempts) attempt.sleepCount--
        resolve()
      }
      this.sleeps.add({ until: this.now() + durationMs, wake })
    })
  }

  receive({ executions, control }: Effects): void {
    // This worker asks no questions, so all of these are aborts.
    for (const { token } of control) {
      const attempt = this.attempts.get(token)
      if (attempt) this.abort(attempt, 'cancel')
    }
    for (const dispatched of [...executions].flatMap(([type, list]) => (this.specs.has(type) ? list : []))) {
      this.attempts.set(dispatched.execution.token, {
        ...dispatched,
        id: ++this.receivedCount,
        timeoutAt: null,
        sleepCount: 0,
        isStuck: false,
      })
    }
  }

  /** Does all that can be done at this instant. `apply` takes the reports. Resolves to whether anything happened. */
  async work(apply: (reports: Input[]) => Promise<unknown>): Promise<boolean> {
    const reports = [...this.checkpoints.splice(0), ...this.timeOut(), ...this.handBackClosed()]
    const wokenCount = this.wakeSleepers()
    const starting = this.claim()
    if (reports.length + starting.length > 0) {
      await apply([...reports, ...starting.map((attempt) => reportOn(attempt, { event: 'attempt.started' }))])
    }
    for (const attempt of starting) if (this.attempts.has(attempt.execution.token)) this.start(attempt)
    await this.untilNoneWorks()
    // A handler that sleeps may time out next, and the report must have all that it has logged.
    this.executor.updates.send()

    const ended = [...this.attempts.values()].filter(({ ending }) => ending)
    for (const attempt of ended) this.forget(attempt)
    const news = [...this.checkpoints.splice(0), ...ended.map((attempt) => reportOn(attempt, attempt.ending!))]
    if (news.length > 0) await apply(news)
    return reports.length + wokenCount + starting.length + news.length > 0
  }

  private currentAttempts(): TestAttempt[] {
    return context.getStore()?.get(this) ?? []
  }

  private runFor<Result>(attempts: TestAttempt[], work: () => Result): Result {
    return context.run(new Map(context.getStore()).set(this, attempts), work)
  }

  /** A batch is called with whatever is due at one instant, and a sleep inside it is a sleep of all its attempts. */
  private onTestClock(spec: HandlerSpec): HandlerSpec {
    if (!spec.batch) return spec
    const handle = (jobs: JobAttempt[]): unknown =>
      this.runFor(
        jobs.map((job) => this.attemptOfJob.get(job)!),
        () => spec.handle(jobs as never),
      )
    return { ...spec, handle, concurrency: undefined, batch: { ...spec.batch, waitMs: 0 } }
  }

  private timeOut(): Input[] {
    const overdue = [...this.attempts.values()].filter(({ timeoutAt }) => (timeoutAt ?? Infinity) <= this.now())
    return overdue.map((attempt) => {
      this.abort(attempt, 'timeout')
      return reportOn(attempt, timeoutFailure(attempt.execution))
    })
  }

  private handBackClosed(): Input[] {
    const isClosed = ({ execution, timeoutAt }: TestAttempt): boolean =>
      timeoutAt === null && hasCalendarClosed(execution, this.config.calendars.byName, this.now())
    return [...this.attempts.values()].filter(isClosed).map((attempt) => {
      this.forget(attempt)
      return reportOn(attempt, HANDED_BACK_LATE)
    })
  }

  private wakeSleepers(): number {
    const due = [...this.sleeps].filter(({ until }) => until <= this.now())
    for (const sleep of due) {
      this.sleeps.delete(sleep)
      sleep.wake()
    }
    return due.length
  }

  /** The attempts that may start now, within their handlers' concurrency and their types' limits. */
  private claim(): TestAttempt[] {
    const now = this.now()
    const runningCounts = new Map<string, number>()
    const count = ({ execution: { type } }: TestAttempt): unknown =>
      runningCounts.set(type, (runningCounts.get(type) ?? 0) + 1)
    for (const attempt of this.attempts.values()) if (attempt.timeoutAt !== null) count(attempt)

    return [...this.attempts.values()].filter((attempt) => {
      const { type, timeout_ms, expires_at = Infinity } = attempt.execution
      const { concurrency, rate, isPaused } = this.config.types.get(type) ?? DEFAULT_TYPE_CONFIG
      const slots = Math.min(slotsOf(this.specs.get(type)!, Infinity), concurrency ?? Infinity)
      const hasRoom = (runningCounts.get(type) ?? 0) < slots && (this.nextStartAt.get(type) ?? 0) <= now
      if (attempt.timeoutAt !== null || isPaused || !hasRoom || expires_at < now) return false
      if (rate !== null) {
        // The clock moves in whole milliseconds, so what is left of the last one is carried over.
        const allowedAt = this.nextStartAt.get(type) ?? 0
        this.nextStartAt.set(type, (allowedAt > now - 1 ? allowedAt : now) + readRate('rate', rate).intervalMs)
      }
      attempt.timeoutAt = now + timeout_ms
      count(attempt)
      return true
    })
  }

  private start(attempt: TestAttempt): void {
    const { id, execution, headers } = attempt
    const details = {
      id,
      jobId: execution.job_id,
      type: execution.type,
      scheduledTime: execution.scheduled_time,
      attempt: execution.attempt,
      maxAttempts: execution.max_attempts,
      timeoutMs: execution.timeout_ms,
      shard: 0,
      startBy: startDeadlineOf(execution),
      headers: Object.fromEntries(headers.map(({ name, value }) => [name, value])),
      waitFields: execution,
      saved: execution,
    }
    const markStuck = (): void => {
      attempt.isStuck = true
      this.onChange()
    }
    attempt.realTimer = setTimeout(markStuck, Math.min(execution.timeout_ms, TIMER_MAX_MS)).unref()
    this.runFor([attempt], () => this.executor.run(details, String(execution.payload)))
  }

  private saveCheckpoint(id: number, checkpoint: string): void {
    const attempt = [...this.attempts.values()].find((attempt) => attempt.id === id)
    if (!attempt) return
    attempt.timeoutAt = this.now() + attempt.execution.timeout_ms
    attempt.realTimer!.refresh()
    this.checkpoints.push(reportOn(attempt, { event: 'attempt.heartbeat', checkpoint }))
    this.executor.noteCheckpointSaved(id)
  }

  private update({ logs, results }: AttemptUpdates): void {
    const endings = new Map(results.map((result) => [idOf(result), typeof result === 'number' ? SUCCEEDED : result]))
    for (const attempt of this.attempts.values()) {
      const lines = logs.get(attempt.id)
      if (lines !== undefined) attempt.logs = appendLogs(attempt.logs, lines)
      attempt.ending ??= endings.get(attempt.id)
    }
    this.onChange()
  }

  private async untilNoneWorks(): Promise<void> {
    const works = ({ timeoutAt, ending, sleepCount, isStuck }: TestAttempt): boolean =>
      timeoutAt !== null && !ending && sleepCount === 0 && !isStuck
    for (let attempt; this.attempts.size > 0;) {
      // A handler that has been woken or aborted gets its turn, even if it has another sleep under way.
      await new Promise((resolve) => setImmediate(resolve))
      if (!(attempt = [...this.attempts.values()].find(works))) return
      // A handler that waits for nothing at all must not let the process exit before it has timed out.
      attempt.realTimer!.ref()
      await new Promise<void>((resolve) => (this.onChange = resolve))
      attempt.realTimer!.unref()
    }
  }

  private abort(attempt: TestAttempt, cause: AbortCause): void {
    this.forget(attempt)
    this.executor.abort(attempt.id, cause)
  }

  private forget({ execution, realTimer }: TestAttempt): void {
    clearTimeout(realTimer)
    this.attempts.delete(execution.token)
    this.onChange()
  }
}

function reportOn(
  { execution, logs }: TestAttempt,
  details: Omit<HandlerResult, 'id'> & Pick<Report, 'checkpoint'>,
): Input {
  const { job_id, scheduled_time, attempt, token } = execution
  const report = { ...details, job_id, scheduled_time, attempt, token, logs, owner: OWNER }
  return { kind: 'report', jobId: job_id, report, offset: 0, origin: null }
}
