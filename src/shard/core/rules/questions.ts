// A worker that cannot tell whether an execution is still wanted asks before it starts it, with `attempt.asked`.
import type { Answer, Report } from '../../../model/events'
import type { Job, Run } from '../state'
import type { Step } from '../step'

/** A command that came this shortly before a question need not count for it, so a steady stream delays no answer. */
const COMMAND_ALLOWANCE_MS = 500

/** `run` is the run whose current attempt the question is about, if there is one. */
export function answerQuestion(step: Step, job: Job | null, run: Run | undefined, question: Report): void {
  if (!job || !run || run.start) return sendAnswer(step, question, 'decline')
  const { gate } = step.core
  const commandsNeededBy = Math.min(question.at ?? step.now, step.now) - COMMAND_ALLOWANCE_MS
  if (gate.progress.commands.hasUnapplied && !gate.hasApplied('commands', job.id, commandsNeededBy)) {
    return sendAnswer(step, question, 'postpone')
  }
  run.confirmedTo = question.owner ?? ''
  step.workingSet.save(job)
  sendAnswer(step, question, 'confirm')
}

/**
 * The worker that has just ended an attempt may be one that lost the partition without knowing it. Another then holds
 * the same execution, with the shard's word that it may start.
 */
export function withdrawConfirmation(step: Step, job: Job, run: Run, ending: Report): void {
  if (run.confirmedTo !== null && run.confirmedTo !== (ending.owner ?? '')) step.abort(job, run)
}

export function sendAnswer(step: Step, { job_id, scheduled_time, question_id }: Report, op: Answer['op']): void {
  if (question_id !== undefined) step.output.control.push({ op, job_id, scheduled_time, token: question_id })
}
