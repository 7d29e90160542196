// What a job remembers of its attempts, and what events say about them.
import type { Report } from '../../../model/events'
import type { AttemptOutcome } from '../../../model/job-view'
import { LIMITS } from '../../../model/limits'
import type { Attempt, Job, Run } from '../state'
import type { EventDetails, Step } from '../step'

export function attemptsGiven(step: Step, { attempt, position }: Run): number {
  return step.isDispatched(position) ? attempt : attempt - 1
}

export function detailsOf(step: Step, { position, scheduledTime, attempt }: Run): EventDetails {
  return { type: step.core.due.typeAt(position), scheduled_time: scheduledTime, attempt }
}

/** Writes the attempt into the job's history, and returns what an event should say about it. */
export function endAttempt(
  step: Step,
  job: Job,
  run: Run,
  outcome: AttemptOutcome,
  error: string | null,
  report?: Report,
): EventDetails {
  const startedAt = report?.started_at ?? run.start?.at ?? null
  const owner = report?.owner ?? run.start?.owner ?? null
  const finishedAt = report?.at ?? step.now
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
    logs: report?.logs ?? run.start?.logs ?? null,
    isResultDropped: report?.result_dropped ?? false,
    wasHandedBack: report?.handed_back ?? false,
  })
  step.core.leases.end(run.position.sequence)
  run.start = null
  return {
    type: step.core.due.typeAt(run.position),
    scheduled_time: run.scheduledTime,
    attempt: run.attempt,
    owner: owner ?? undefined,
    started_at: startedAt ?? undefined,
    duration_ms: report?.duration_ms ?? (startedAt === null ? undefined : Math.max(finishedAt - startedAt, 0)),
    error: error ?? undefined,
    result: result ?? undefined,
    result_dropped: report?.result_dropped,
  }
}

export function addToHistory(history: Attempt[], attempt: Attempt): void {
  history.push(attempt)
  const textLength = (): number =>
    history.reduce((sum, { error, result }) => sum + (error?.length ?? 0) + (result?.length ?? 0), 0)
  while (history.length > LIMITS.historyAttempts || textLength() > LIMITS.historyLength) history.shift()

  let detailsLength = 0
  for (const kept of history.toReversed()) {
    detailsLength += (kept.stack?.length ?? 0) + (kept.logs?.length ?? 0)
    if (detailsLength > LIMITS.historyDetailsLength) kept.stack = kept.logs = null
  }
}
