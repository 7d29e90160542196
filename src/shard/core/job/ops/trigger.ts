import { recurs } from '../../../../model/definition'
import { Rejection } from '../../../../model/rejection'
import { unboundedRecurrenceOf } from '../../../../model/schedule'
import { makeDue } from '../attempts/outcomes'
import type { Context } from '../context'
import { endRun } from '../end-run'
import { overlapActionFor } from '../gates/overlap'
import { hasUnendedRun, type Job, newRun, nextRunOf, putRun, type Run, runsOf, tokenOf } from '../job'
import { amendedContent, openRun, placeRun, takePlaceOfFormerRun } from '../terms'
import type { OpRule } from './op'

/** Runs the job now, even if it is paused or its calendar is closed: a recurring job once more, and a one-off job instead of later. */
export const TRIGGER_OP: OpRule = {
  acceptsFinished: ({ ending }) => ending!.status !== 'CANCELLED',
  apply(job, { changes }, context) {
    const run = recurs(job.definition) ? addExtraRun(job, context) : bringForward(job, context)
    run.isTriggered = true
    // The attempt belongs to the command's trace.
    if (run.terms) run.terms.content = amendedContent(run.terms.content, changes)
    context.holdKey(job.definition.type, null)
    return { event: 'job.updated', job, scheduledTime: run.scheduledTime }
  },
}

function addExtraRun(job: Job, context: Context): Run {
  const action = overlapActionFor(job)
  const earlier = job.runs.filter(({ stage }) => stage !== 'next')
  if (action === 'skip') {
    throw new Rejection('conflict', `the job has ${earlier.length} runs that have not ended, and may not overlap them`)
  }
  const run = newRun('pending', unusedTime(job, context.now))
  if (action === 'wait') return putRun(job, run, 'pending')
  openRun(job, run)
  if (action !== 'replace') return run
  for (const other of earlier) if (other.stage === 'open') endRun(job, other, { outcome: 'cancelled' }, context)
  return run
}

function bringForward(job: Job, context: Context): Run {
  const replaced = runsOf(job, 'open')
  const [open] = replaced
  if (open && tokenOf(open) !== null) throw new Rejection('conflict', 'the job has been dispatched already')
  // No run is dispatched before its scheduled time, so one that was retried before that time is replaced below.
  if (open && open.scheduledTime <= context.now) {
    makeDue(open, context.now, context)
    return open
  }

  const place = takePlaceOfFormerRun(job, job.definition.type, context)
  const next = nextRunOf(job)
  // The next run becomes the triggered one, so its own time is free.
  const time = unusedTime({ ...job, runs: job.runs.filter((run) => run !== next) }, context.now)
  const run = openRun(
    job,
    next ? Object.assign(next, newRun('next', time), { saved: next.saved }) : newRun('pending', time),
  )
  placeRun(job, run, place, false, context)
  for (const other of replaced) endRun(job, other, { outcome: 'cancelled' }, context)
  return run
}

function unusedTime(job: Job, now: number): number {
  const recurrence = unboundedRecurrenceOf(job)
  const isTaken = (time: number): boolean =>
    hasUnendedRun(job, time) ||
    recurrence?.next(time - 1) === time ||
    job.endedRuns.some((run) => run.scheduledTime === time)
  let time = now
  while (isTaken(time)) time++
  return time
}
