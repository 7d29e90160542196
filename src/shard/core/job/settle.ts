// Puts each run that has not started through the gates, and acts on their verdicts.

import { recurs } from '../../../model/definition'
import { isPaced } from '../../../model/type-settings'
import { retireToken } from './attempts/outcomes'
import type { Context } from './context'
import { abortAttempt, detailsOf, emit } from './events'
import { isEnding, type Verdict } from './gates/gate'
import { findEnding, judge } from './gates/gates'
import { OVERLAP_HOLD } from './gates/overlap'
import { DUE, heldUntil, type Hold, type Job, nextRunOf, type Run, typeOfRun } from './job'
import { applyMisfirePolicy, endByVerdict, openNextAndPlan, planAfter, skipNextAndPlan } from './schedule/next-run'
import { applyOverlapPolicy, mayApplyOverlapPolicy } from './schedule/overlap'
import { openRun } from './terms'

/** A job that is far behind goes on in a chore, so that no input takes long. */
const OCCURRENCES_PER_INPUT_MAX = 10

export function settle(job: Job, context: Context): void {
  for (let count = 0; ; count++) {
    for (const run of job.runs.filter(({ stage, state }) => stage !== 'next' && state.is !== 'running')) {
      obey(job, run, judge(job, run, context), context)
    }
    if (count === OCCURRENCES_PER_INPUT_MAX || !settleNextRun(job, context)) break
  }
  // A pause ends with its job, but only here, since a follow-up may give the job another run. A debounced job is never done.
  if (job.ending && job.debouncedSince === null) job.isPaused = false
}

/** Returns whether the job's schedule has moved on to another occurrence. */
function settleNextRun(job: Job, context: Context): boolean {
  const next = nextRunOf(job)
  if (!next) return false
  const isOccurrence = recurs(job.definition)
  if (isOccurrence && applyMisfirePolicy(job, next, context)) return true

  const verdict = judge(job, next, context)
  if (isOccurrence && verdict === OVERLAP_HOLD && mayApplyOverlapPolicy(job, next, context)) {
    // A run that will be skipped anyway must not replace the open runs, nor take the one place in their queue.
    const ending = findEnding(job, next, context)
    if (ending) skipNextAndPlan(job, next, ending, context)
    else planAfter(job, applyOverlapPolicy(job, next, true, context), context)
    return true
  }
  if (isOccurrence && isEnding(verdict)) {
    skipNextAndPlan(job, next, verdict, context)
    return true
  }
  obey(job, next, verdict, context)
  // The schedule goes on while an occurrence is put off, and the overlap policy decides how many may wait.
  if (!isOccurrence || heldUntil(next) === undefined) return false
  openNextAndPlan(job, next, context)
  return true
}

function obey(job: Job, run: Run, verdict: Verdict, context: Context): void {
  if (isEnding(verdict)) return endByVerdict(job, run, verdict, context)
  if (run.state.is === 'queued') {
    if (verdict && isPublishedEarly(job, run, context)) recallExecution(job, run, verdict, context)
    return
  }
  run.state = verdict ? { is: 'held', by: verdict } : DUE
  if (run.stage === 'pending' && (!verdict || verdict.until !== undefined)) {
    run.dueAt = Math.max(context.now, run.scheduledTime)
    openRun(job, run)
  }
}

/** Any other execution may have started already, so a hold comes too late for it. */
function isPublishedEarly(job: Job, run: Run, context: Context): boolean {
  const config = context.typeConfigOf(typeOfRun(job, run))
  return run.dueAt > context.now && config !== undefined && config.leadMs > 0 && !isPaced(config)
}

function recallExecution(job: Job, run: Run, hold: Hold, context: Context): void {
  abortAttempt(job, run, context)
  retireToken(run)
  run.state = { is: 'held', by: hold }
  emit('run.retrying', job, { ...detailsOf(job, run), code: hold.reason }, context)
}
