// What a job remembers of its attempts, and what events say about them.

import type { Report } from '../../../../model/events'
import type { AttemptOutcome } from '../../../../model/job-view'
import { LIMITS } from '../../../../model/limits'
import type { Context } from '../context'
import type { EventDetails } from '../events'
import { type Attempt, type Job, type Run, typeOfRun } from '../job'

export interface EndedAttempt {
  details: EventDetails
  /** Its worker's last word, if it has had one. */
  report: Report | undefined
}

/** Writes a run's current attempt into the job's history. */
export function recordAttempt(
  job: Job,
  run: Run,
  outcome: AttemptOutcome,
  error: string | null,
  context: Context,
  report?: Report,
): EndedAttempt {
  const start = run.state.is === 'running' ? run.state.start : null
  const startedAt = report?.started_at ?? start?.at ?? null
  const owner = report?.owner ?? start?.owner ?? null
  const finishedAt = report?.at ?? context.now
  const result = report?.result ?? null
  addToHistory(job.history, {
    scheduledTime: run.scheduledTime,
    attempt: run.attempt,
    owner,
    startedAt,
    finishedAt,
    outcome,
    error,
    result,
    stack: report?.stack ?? null,
    logs: report?.logs ?? start?.logs ?? null,
    isResultDropped: report?.result_dropped ?? false,
    wasHandedBack: report?.handed_back ?? false,
  })
  const details = {
    type: typeOfRun(job, run),
    scheduled_time: run.scheduledTime,
    attempt: run.attempt,
    owner: owner ?? undefined,
    started_at: startedAt ?? undefined,
    duration_ms: report?.duration_ms ?? (startedAt === null ? undefined : Math.max(finishedAt - startedAt, 0)),
    error: error ?? undefined,
    code: undefined,
    result: result ?? undefined,
    result_dropped: report?.result_dropped,
  }
  return { details, report }
}

export function addToHistory(history: Attempt[], attempt: Attempt): void {
  history.push(attempt)
  const textLength = (): number =>
    history.reduce((sum, { error, result }) => sum + (error?.length ?? 0) + (result?.length ?? 0), 0)
  while (history.length > LIMITS.historyAttempts || textLength() > LIMITS.historyLength) history.shift()
  dropOldDetails(history)
}

/** A worker sends an attempt's last lines when it hears of the cancel, which has ended the attempt by then. */
export function addLateLogs({ history }: Job, { scheduled_time, attempt, owner, logs }: Report): void {
  const ended = history.findLast((other) => other.scheduledTime === scheduled_time && other.attempt === attempt)
  if (logs === undefined || ended?.outcome !== 'cancelled' || ended.owner !== owner) return
  ended.logs = logs
  dropOldDetails(history)
}

function dropOldDetails(history: Attempt[]): void {
  let detailsLength = 0
  for (const kept of history.toReversed()) {
    detailsLength += (kept.stack?.length ?? 0) + (kept.logs?.length ?? 0)
    if (detailsLength > LIMITS.historyDetailsLength) kept.stack = kept.logs = null
  }
}

export function isFailure({ outcome }: Attempt): boolean {
  return outcome === 'failed' || outcome === 'timed_out'
}
