import { recurs } from '../../../../model/definition'
import { fireTimeOf, recurrenceOf } from '../../../../model/schedule'
import type { Context } from '../context'
import { endRun } from '../end-run'
import { emit } from '../events'
import { type Job, newRun, nextRunOf, putRun, type Run, tokenOf, UNJUDGED } from '../job'
import { skipSpan } from '../schedule/misfires'
import { admitNext, planNextRun } from '../schedule/next-run'
import type { OpRule } from './op'

export const PAUSE_OP: OpRule = {
  apply(job) {
    // A pause also holds a run that was triggered before it.
    const isChange = !job.isPaused
    if (isChange) for (const run of job.runs) run.isTriggered = false
    job.isPaused = true
    // Whoever pauses a job that a bulk pause has paused wants it to stay so when that is undone.
    job.bulkPauseIds = []
    return { event: isChange ? 'job.paused' : 'job.unchanged', job }
  },
}

/** A recurring job skips what came due while it was paused. Anything else that is overdue runs now. */
export const RESUME_OP: OpRule = {
  acceptsFinished: ({ isPaused }) => isPaused,
  apply(job, _, context) {
    if (!job.isPaused) return { event: 'job.unchanged', job }
    job.isPaused = false
    job.bulkPauseIds = []
    const next = nextRunOf(job)
    if (!next || !recurs(job.definition)) return { event: 'job.resumed', job }

    for (const run of job.runs.filter((run) => isOverdueRecall(job, run, context))) {
      job.runCount--
      endRun(job, run, { outcome: 'cancelled' }, context)
    }
    if (next.dueAt <= context.commandsUpTo) {
      skipPausedOccurrences(job, next.scheduledTime, context.commandsUpTo, context)
    } else planNextRun(job, next.scheduledTime, context)
    return { event: 'job.resumed', job }
  },
}

/** An occurrence that a lead had published, that the pause took back, and that has come due since. */
function isOverdueRecall(job: Job, run: Run, { commandsUpTo }: Context): boolean {
  const wasRecalled = run.state.is === 'held' && run.formerTokens.length > 0 && run.retriedAt === null
  return wasRecalled && run.dueAt === fireTimeOf(job, run.scheduledTime) && run.dueAt <= commandsUpTo
}

export function skipPausedOccurrences(job: Job, first: number, until: number, context: Context): void {
  const following = recurrenceOf(job)!.next(until)
  const error = 'this run and all others until now came due while the job was paused'
  skipSpan(job, first, following ?? until, { outcome: 'skipped', code: 'paused', error, nextRunAt: following }, context)
  planNextRun(job, following, context)
}

/** Pauses a job for which a rule has thrown. It asks no gate and works out no schedule, since those may be what throws. */
export function quarantineJob(job: Job, error: string, context: Context): void {
  const next = nextRunOf(job)
  if (next && tokenOf(next) !== null) {
    admitNext(job, next, 'open')
    // Resuming the job skips this placeholder for its next occurrence, and goes on from the real one.
    if (recurs(job.definition)) putRun(job, newRun('next', next.scheduledTime + 1), 'next')
  }
  for (const run of job.runs) if (tokenOf(run) === null) Object.assign(run, { state: UNJUDGED, isTriggered: false })
  job.isPaused = true
  job.bulkPauseIds = []
  job.version++
  emit('job.paused', job, { code: 'internal_error', error }, context)
}
