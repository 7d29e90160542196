import type { Command } from '../../../../model/command'
import { recurs } from '../../../../model/definition'
import { LIMITS } from '../../../../model/limits'
import { invalidField, Rejection } from '../../../../model/rejection'
import { unboundedRecurrenceOf } from '../../../../model/schedule'
import { occurrences } from '../../../../model/time/recurrence'
import type { Context } from '../context'
import { announceReopening } from '../end-run'
import { refuseExpiredRun } from '../gates/expiry'
import { begunTimesOf, type Job, newRun, nextRunOf, putRun, runsOf } from '../job'
import { recordBackfill } from '../schedule/misfires'
import type { OpRule } from './op'
import { skipPausedOccurrences } from './pause'

/** Runs the past occurrences in a range, in order. */
export const BACKFILL_OP: OpRule = {
  acceptsFinished: ({ ending, definition, isScheduleCancelled }) =>
    recurs(definition) ? !isScheduleCancelled : ending!.status !== 'CANCELLED',
  apply(job, { range }, context) {
    const { times, until } = timesToBackfill(job, range!, context)
    if (times.length === 0) return { event: 'job.unchanged', job }

    const { earliestTime } = job
    for (const time of times) putRun(job, newRun('pending', time), 'pending')
    // Otherwise a paused job would run these times again when it is resumed.
    const next = nextRunOf(job)
    if (next && next.scheduledTime <= until) skipPausedOccurrences(job, next.scheduledTime, context.now, context)
    recordBackfill(job, times[0]!, times.at(-1)!)
    for (const time of times.filter((time) => time >= earliestTime)) {
      context.failedRuns.drop(job.id, time, job.definition.type)
      announceReopening(job, time, context)
    }
    return { event: 'job.updated', job }
  },
}

function timesToBackfill(
  job: Job,
  { from, to }: NonNullable<Command['range']>,
  context: Context,
): { times: number[]; until: number } {
  const recurrence = unboundedRecurrenceOf(job)
  if (!recurrence) throw new Rejection('conflict', 'only a recurring job can be backfilled')
  if (from > context.now) throw invalidField('from', 'is in the future')

  // The job's next occurrence and all later ones will run by its schedule, so they are left out.
  const next = nextRunOf(job)
  const until = Math.min(to, context.now, next && !job.isPaused ? next.scheduledTime - 1 : Infinity)
  const found = occurrences(recurrence, from, until, LIMITS.waitingRuns + 1)
  const begunTimes = begunTimesOf(job)
  const times = found.filter((time) => !begunTimes.has(time))
  if (found.length > LIMITS.waitingRuns || runsOf(job, 'pending').length + times.length > LIMITS.waitingRuns) {
    throw invalidField(
      'to',
      `would have more than ${LIMITS.waitingRuns} runs wait: backfill a shorter range`,
      'too_large',
    )
  }
  if (times.length > 0) refuseExpiredRun(job, times[0]!, context)
  return { times, until }
}
