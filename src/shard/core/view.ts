import { recurs } from '../../model/definition'
import type { AttemptView, JobView } from '../../model/job-view'
import { DEFAULT_BACKOFF } from '../../model/time/backoff'
import { DEFAULT_DST } from '../../model/time/cron'
import { readCronText } from '../../model/time/cron-dialects'
import { formatDuration } from '../../model/time/duration'
import { attemptsGiven } from './rules/runs'
import type { Attempt, Job, Run } from './state'
import type { Step } from './step'

function iso(time: number | null | undefined): string | null {
  return time == null ? null : new Date(time).toISOString()
}

export function viewOf(step: Step, job: Job): JobView {
  const { type, runAt, delayMs, cron, timezone, maxAttempts, backoff, timeoutMs } = job.definition
  const { everyMs, startAt, endAt, maxRuns, misfire, overlap, dst, spreadMs, target } = job.definition
  const isRecurring = recurs(job.definition)
  const { initialMs, factor, maxMs, jitter } = backoff ?? DEFAULT_BACKOFF
  const { payload, headers } = step.workingSet.content(job)
  const run = job.runs.at(-1)
  const lease = run && step.core.leases.get(run.position.sequence)
  const hasNotRun = !isRecurring && job.next !== null
  return {
    job_id: job.id,
    type,
    status: step.statusOf(job),
    run_at: iso(runAt),
    delay: delayMs === null ? null : formatDuration(delayMs),
    cron,
    every: everyMs === null ? null : formatDuration(everyMs),
    timezone: timezone ?? (cron && (readCronText(cron).zone ?? 'UTC')),
    start_at: iso(startAt),
    end_at: iso(endAt),
    max_runs: maxRuns,
    misfire: isRecurring ? (misfire ?? 'once') : null,
    overlap: isRecurring ? (overlap ?? 'allow') : null,
    dst: cron === null ? null : { ...(dst ?? DEFAULT_DST) },
    spread: spreadMs === null ? null : formatDuration(spreadMs),
    target: target && {
      topic: target.topic,
      key: target.key,
      key_encoding: target.keyEncoding,
      encoding: target.encoding,
    },
    max_attempts: maxAttempts,
    backoff: { initial: formatDuration(initialMs), factor, max: formatDuration(maxMs), jitter },
    timeout: formatDuration(timeoutMs),
    headers: Object.fromEntries(headers.map(({ name, value }) => [name, value])),
    scheduled_time: iso((run ?? job.next ?? job.endedRuns.at(-1))?.scheduledTime),
    next_run_at: iso(step.nextRunAt(job)),
    attempts: run ? attemptsGiven(step, run) : hasNotRun ? 0 : (job.endedRuns.at(-1)?.attempts ?? 0),
    runs: job.runCount,
    lock_until: iso(lease && step.now + lease.timer.at - step.uptimeMs),
    owner: run?.start?.owner ?? null,
    progress: run?.start?.progress ?? null,
    version: job.version,
    created_at: new Date(job.createdAt).toISOString(),
    history: [...job.history.map(endedAttempt), ...job.runs.flatMap(runningAttempt)],
    payload: payload.toString(),
  }
}

function endedAttempt({
  scheduledTime,
  attempt,
  owner,
  startedAt,
  finishedAt,
  outcome,
  error,
  result,
}: Attempt): AttemptView {
  return {
    scheduled_time: new Date(scheduledTime).toISOString(),
    attempt,
    owner,
    started_at: iso(startedAt),
    finished_at: iso(finishedAt),
    outcome,
    error,
    result,
  }
}

function runningAttempt({ scheduledTime, attempt, start }: Run): AttemptView[] {
  if (!start) return []
  const unknownYet = { finished_at: null, outcome: null, error: null, result: null }
  return [
    {
      scheduled_time: new Date(scheduledTime).toISOString(),
      attempt,
      owner: start.owner,
      started_at: iso(start.at),
      ...unknownYet,
    },
  ]
}
