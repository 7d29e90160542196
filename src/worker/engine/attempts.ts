import type { ClaimedExecution } from '../../claiming/claimed-execution'
import type { ClaimGroup } from '../../claiming/offset-committer'
import type { Reporter } from '../../claiming/reporter'
import { appendLogs } from '../../model/attempt-logs'
import { timeoutFailure } from '../../model/events'
import { HANDED_BACK } from '../../model/start-deadline'
import { formatDuration } from '../../model/time/duration'
import { TimeWheel } from '../../support/time-wheel'
import { systemClock } from '../../support/clock'
import type { Logger } from '../../support/logger'
import { ABANDON_AFTER_MS, type AbortCause, type AttemptUpdates, type FromEngine, idOf, SUCCEEDED } from '../messages'
import type { StartGate } from '../start-gate'
import { type Attempt, newAttempt, nextReportAtMs, stopAwaiting, timeoutAtMs } from './attempt'
import { AttemptReports } from './attempt-reports'
import type { HandlerThread } from './handler-thread'

const TICK_MS = 50
const PACED_START_DELAY_MS = 25

const NO_PAYLOAD = Buffer.alloc(0)

export interface AttemptsOptions {
  owner: string
  reporter: Pick<Reporter, 'add' | 'flush'>
  logger: Logger
  handlerThread: HandlerThread
  startGate: StartGate
  post: (message: FromEngine) => void
}

/** Every attempt that holds a slot: its heartbeats, its timeout, and its one last report. */
export class Attempts {
  private readonly byId = new Map<number, Attempt>()
  private readonly byToken = new Map<string, Attempt>()
  private readonly wheel = new TimeWheel<Attempt>(systemClock.uptimeMs())
  private readonly reports: AttemptReports
  private ticker: NodeJS.Timeout | null = null

  constructor(private readonly options: AttemptsOptions) {
    this.reports = new AttemptReports(options.owner, options.reporter)
  }

  get count(): number {
    return this.byId.size
  }

  /** A rebalance can deliver an execution again while it runs. */
  has(token: string): boolean {
    return this.byToken.has(token)
  }

  /** Takes slots, which `release` gives back one by one. There is no `group` if a server has reported the starts. */
  claim(executions: readonly ClaimedExecution[], group: ClaimGroup | null, release: Attempt['release']): Attempt[] {
    const [startedAt, startedAtMs] = [Date.now(), systemClock.uptimeMs()]
    const attempts = executions.map((claimed) => newAttempt(claimed, group, release, startedAt, startedAtMs))
    for (const attempt of attempts) {
      this.byId.set(attempt.claimed.id, attempt)
      this.byToken.set(attempt.claimed.execution.token, attempt)
      // Its lease runs from now, however long the rest of its claim is held up.
      this.schedule(attempt)
    }
    group?.expectReports(attempts.length)
    this.ticker ??= setInterval(() => this.tick(), TICK_MS)
    return attempts
  }

  reportStarts(attempts: readonly Attempt[]): void {
    for (const attempt of attempts) this.reports.start(attempt)
  }

  /**
   * A shard applies a paced type's reports at once, so a start that is sent alone costs it a commit. This sends a quick
   * attempt's start together with its result.
   */
  reportStartsSoon(attempts: readonly Attempt[]): void {
    for (const attempt of attempts) attempt.owesStart = true
    const isOwed = ({ owesStart, claimed }: Attempt): boolean => owesStart && this.byId.has(claimed.id)
    setTimeout(() => this.reportStarts(attempts.filter(isOwed)), PACED_START_DELAY_MS)
  }

  /** Hands claimed attempts to their handlers, except those that were aborted meanwhile. */
  start(attempts: readonly Attempt[]): void {
    const wanted = attempts.filter(({ claimed }) => this.byId.has(claimed.id))
    if (wanted.length === 0) return
    const uptimeMs = systemClock.uptimeMs()
    let sequence = this.options.handlerThread.run(wanted.map(({ claimed }) => claimed))
    for (const attempt of wanted) {
      attempt.state = 'running'
      attempt.sequence = sequence++
      attempt.startedAtMs = uptimeMs
      if (timeoutAtMs(attempt) < attempt.timer!.at) this.schedule(attempt)
    }
    // A payload is a view of a whole fetch, which a long attempt must not keep in memory.
    for (const { claimed } of wanted) claimed.execution.payload = NO_PAYLOAD
  }

  drop(attempt: Attempt): void {
    if (!this.byId.delete(attempt.claimed.id)) return
    this.byToken.delete(attempt.claimed.execution.token)
    if (attempt.timer) this.wheel.cancel(attempt.timer)
    stopAwaiting(attempt)
    attempt.release(attempt.payloadBytes)
  }

  update({ logs, results }: AttemptUpdates): void {
    logs.forEach(this.addLogs)
    const [now, uptimeMs] = [Date.now(), systemClock.uptimeMs()]
    for (const result of results) {
      const attempt = this.byId.get(idOf(result))
      // A handler may well return early because it was aborted, and that is no success.
      if (attempt?.state === 'running') {
        this.reports.end(attempt, typeof result === 'number' ? SUCCEEDED : result, now, uptimeMs)
      }
      if (attempt) this.drop(attempt)
    }
  }

  setProgress(id: number, progress: number): void {
    const attempt = this.byId.get(id)
    if (attempt?.state !== 'running') return
    attempt.progress = progress
    this.schedule(attempt)
  }

  async saveCheckpoint(id: number, checkpoint: string): Promise<void> {
    const attempt = this.byId.get(id)
    if (attempt?.state !== 'running') return
    if (attempt.awaitedBy) this.reports.start(attempt)
    attempt.unsavedCount++
    const duration_ms = Math.floor(systemClock.uptimeMs() - attempt.startedAtMs)
    this.reports.heartbeat(attempt, { checkpoint, duration_ms })
    const isSaved = await this.options.reporter.flush(new Set([attempt.shard]))
    attempt.unsavedCount--
    attempt.savedAtMs = systemClock.uptimeMs()
    if (attempt.state === 'running' && this.byId.has(id)) this.schedule(attempt)
    if (isSaved) this.options.post({ kind: 'checkpoint saved', id })
  }

  /** Logs cause no report of their own: the attempt's next heartbeat or its outcome carries them. */
  private readonly addLogs = (lines: string, id: number): void => {
    const attempt = this.byId.get(id)
    if (attempt?.state !== 'running') return
    attempt.logs = appendLogs(attempt.logs, lines)
    attempt.hasNewLogs = true
  }

  cancel(token: string): void {
    const attempt = this.byToken.get(token)
    if (!attempt) return
    const { handlerThread } = this.options
    const isQueued = attempt.state === 'running' && !handlerThread.hasStarted(attempt.sequence)
    // A cancelled attempt reports no outcome, which would have carried these.
    if (attempt.state === 'running' && attempt.hasNewLogs) this.reports.heartbeat(attempt)
    this.abort(attempt, 'cancel')
    // The user's thread would start it before it reads the abort, and that can be long after if a handler blocks.
    if (isQueued) handlerThread.takeBack()
  }

  /** Gives back whatever has not ended, to be run again at once and at no cost to its attempts. */
  handBack(): void {
    const unfinished = [...this.byId.values()].filter(({ state }) => state !== 'aborted')
    this.reportUnfinished(unfinished)
    for (const attempt of unfinished) this.abort(attempt, 'drain')
    for (const attempt of this.byId.values()) this.drop(attempt)
  }

  /** As `handBack`, for attempts that have not been given to their handlers. */
  handBackClaimed(attempts: readonly Attempt[]): void {
    this.reportUnfinished(attempts.filter(({ claimed }) => this.byId.has(claimed.id)))
    for (const attempt of attempts) this.drop(attempt)
  }

  /** As `handBack`, for the attempts whose handlers a blocked thread will never start. */
  handBackUnstarted(wasTakenBack: (sequence: number) => boolean): void {
    const unstarted = [...this.byId.values()].filter(
      ({ state, sequence }) => state !== 'claimed' && wasTakenBack(sequence),
    )
    this.reportUnfinished(unstarted.filter(({ state }) => state === 'running'))
    for (const attempt of unstarted) this.drop(attempt)
  }

  private reportUnfinished(attempts: readonly Attempt[]): void {
    for (const attempt of attempts) this.reports.end(attempt, HANDED_BACK)
  }

  private abort(attempt: Attempt, cause: AbortCause): void {
    if (attempt.state === 'claimed') return this.drop(attempt)
    if (attempt.state === 'aborted') return
    attempt.state = 'aborted'
    stopAwaiting(attempt)
    this.setTimer(attempt, systemClock.uptimeMs() + ABANDON_AFTER_MS)
    this.options.startGate.noteAbortPosted()
    this.options.post({ kind: 'abort', id: attempt.claimed.id, cause })
  }

  private schedule(attempt: Attempt): void {
    this.setTimer(attempt, Math.min(nextReportAtMs(attempt), timeoutAtMs(attempt)))
  }

  private setTimer(attempt: Attempt, atMs: number): void {
    if (attempt.timer) this.wheel.cancel(attempt.timer)
    attempt.timer = this.wheel.add(atMs, attempt)
  }

  private tick(): void {
    const uptimeMs = systemClock.uptimeMs()
    const due: Attempt[] = []
    this.wheel.advance(uptimeMs, (attempt) => due.push(attempt))
    const alive: Attempt[] = []
    const overdueUnstarted: Attempt[] = []
    for (const attempt of due) {
      if (attempt.state === 'aborted') this.abandon(attempt)
      else if (uptimeMs < Math.min(nextReportAtMs(attempt), timeoutAtMs(attempt))) this.schedule(attempt)
      else if (uptimeMs < timeoutAtMs(attempt)) alive.push(attempt)
      else if (this.options.handlerThread.hasStarted(attempt.sequence)) this.timeOut(attempt)
      else overdueUnstarted.push(attempt)
    }
    // The shard would time these out by itself, and spend an attempt on a handler that never ran.
    if (overdueUnstarted.length > 0) this.options.handlerThread.takeBack()
    const isKept = ({ claimed }: Attempt): boolean => this.byId.has(claimed.id)
    // One that is still here has started in the meantime.
    for (const attempt of overdueUnstarted.filter(isKept)) this.timeOut(attempt)
    if (alive.length > 0) void this.beat(alive.filter(isKept), uptimeMs)
    if (this.byId.size === 0 && this.ticker) {
      clearInterval(this.ticker)
      this.ticker = null
    }
  }

  private async beat(alive: readonly Attempt[], uptimeMs: number): Promise<void> {
    const beating = alive.filter(({ isBeating }) => !isBeating)
    for (const attempt of beating) {
      Object.assign(attempt, { isBeating: true, reportedProgress: attempt.progress })
      if (attempt.awaitedBy) this.reports.start(attempt)
      else this.reports.heartbeat(attempt)
    }
    for (const attempt of alive) {
      attempt.reportedAtMs = uptimeMs
      this.schedule(attempt)
    }
    // Shard by shard, so that one partition's outage silences no other's attempts.
    const sends = [...new Set(beating.map(({ shard }) => shard))].map(async (shard) => {
      await this.options.reporter.flush(new Set([shard]))
      for (const attempt of beating) if (attempt.shard === shard) attempt.isBeating = false
    })
    await Promise.all(sends)
  }

  private timeOut(attempt: Attempt): void {
    this.reports.end(attempt, timeoutFailure(attempt.claimed.execution))
    this.abort(attempt, 'timeout')
  }

  private abandon(attempt: Attempt): void {
    const { job_id, type } = attempt.claimed.execution
    const message = `a ${type} handler is still running ${formatDuration(ABANDON_AFTER_MS)} after it was aborted, and its slot is now free: make it honour job.signal`
    this.options.logger.error({ job_id, type, shard: attempt.shard }, message)
    this.drop(attempt)
  }
}
