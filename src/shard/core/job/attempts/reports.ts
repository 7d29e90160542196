// Workers' reports. One can arrive late, twice, or with an unknown token.

import { type ControlRecord, type Report, tokenWithinType } from '../../../../model/events'
import type { Context, JobSettings } from '../context'
import { abortAttempt } from '../events'
import { type Job, type Run, tokenOf } from '../job'
import { waitForCallback } from './callbacks'
import { succeedWithFollowUps } from './follow-ups'
import { addLateLogs } from './history'
import { failAttempt, snoozeAttempt } from './outcomes'
import { saveCheckpoint } from './saved'

/** A command that came this shortly before a question need not count for it, so a steady stream delays no answer. */
const COMMAND_ALLOWANCE_MS = 500

/** NaN if the token is not one of this shard's. */
export function tokenInReport({ token }: Report, { idPrefix }: JobSettings): number {
  return token.startsWith(idPrefix) ? Number(token.slice(idPrefix.length)) : NaN
}

/** A start or a heartbeat. One about a current attempt goes to its lease, and comes to the rules only with a checkpoint. */
export function isSignOfLife({ event }: Report): boolean {
  return event === 'attempt.started' || event === 'attempt.heartbeat'
}

export function applyReport(job: Job | null, report: Report, context: Context): void {
  const { event, job_id, scheduled_time } = report
  const token = tokenInReport(report, context.settings)
  const run = job?.runs.find(
    (run) => run.scheduledTime === scheduled_time && (tokenOf(run) === token || run.formerTokens.includes(token)),
  )
  const current = run && tokenOf(run) === token ? run : undefined
  if (event === 'attempt.asked') return answerQuestion(current, report, context)
  if (run) saveCheckpoint(run, token, report)
  if (job && current) return isSignOfLife(report) ? undefined : applyToCurrentAttempt(job, current, report, context)
  if (job && run && event === 'attempt.succeeded') return succeedWithFollowUps(job, run, report, context)

  if (job && event === 'attempt.heartbeat') addLateLogs(job, report)
  const isUnwanted = event === 'attempt.started' || (event === 'attempt.heartbeat' && !run)
  if (isUnwanted && !Number.isNaN(token)) {
    // The token may be that of another job's attempt, which a worker with only some types must not be able to abort.
    const aborted = report.allowed_types === undefined ? report.token : tokenWithinType(report.type!, report.token)
    context.output.control.push({ op: 'abort', job_id, scheduled_time, token: aborted })
  }
}

function applyToCurrentAttempt(job: Job, run: Run, report: Report, context: Context): void {
  // This worker may have lost the partition without knowing it. Another then has the shard's word that it may start.
  if (run.confirmedTo !== null && run.confirmedTo !== (report.owner ?? '')) abortAttempt(job, run, context)
  if (report.event === 'attempt.succeeded') return succeedWithFollowUps(job, run, report, context)
  if (report.event === 'attempt.snoozed') {
    return (report.callback ? waitForCallback : snoozeAttempt)(job, run, report, context)
  }
  failAttempt(job, run, report.code ?? 'handler_error', report.error ?? 'the worker gave no reason', context, report)
}

/** A worker that cannot tell whether an execution is still wanted asks before it starts it. */
function answerQuestion(run: Run | undefined, question: Report, context: Context): void {
  if (run?.state.is !== 'queued') return sendAnswer(question, 'decline', context)
  const commandsNeededBy = Math.min(question.at ?? Infinity, context.now) - COMMAND_ALLOWANCE_MS
  if (context.hasUnappliedCommand(commandsNeededBy)) return sendAnswer(question, 'postpone', context)
  run.confirmedTo = question.owner ?? ''
  sendAnswer(question, 'confirm', context)
}

export function sendAnswer(
  { job_id, scheduled_time, question_id }: Report,
  op: ControlRecord['op'],
  { output }: Context,
): void {
  if (question_id !== undefined) output.control.push({ op, job_id, scheduled_time, token: question_id })
}
