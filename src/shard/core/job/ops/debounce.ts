// The invariant is that the last command's payload is in the last run. A command replaces the job's next run, or makes
// a new one if that has been dispatched. gates/debounce.ts keeps it from overlapping the earlier run.

import type { Command } from '../../../../model/command'
import { recurs } from '../../../../model/definition'
import { invalidField, Rejection } from '../../../../model/rejection'
import { TIME_MAX } from '../../../../model/time/time'
import type { Context } from '../context'
import { type Job, nextRunOf, type Place, runsOf } from '../job'
import { beginWaiting } from '../links/after'
import { planNextRun } from '../schedule/next-run'
import { placeRun, takePlaceOfFormerRun } from '../terms'
import { checkedJob, type GivenJob, newJob, setDefinition } from './given-job'
import type { OpRule } from './op'

export const DEBOUNCE_OP: OpRule = {
  acceptsFinished: () => true,
  apply(job, command, context, sentAt) {
    if (recurs(job.definition) && !job.ending) {
      throw new Rejection('conflict', 'the job recurs, so it cannot be debounced: use another id, or cancel it first')
    }
    if (!job.ending && (job.dependencies ?? job.definition.parent) !== null && !command.isFromItself) {
      throw new Rejection(
        'conflict',
        'the job has after, children or parent, which a debounce would drop: use another id',
      )
    }
    const event = job.ending ? 'job.scheduled' : 'job.updated'
    const given = checkedJob(job, command.changes, context)
    const since = nextRunOf(job) ? (job.debouncedSince ?? sentAt) : sentAt
    const time = timeOfRun(given, command, since, sentAt, [...runsOf(job, 'open'), ...job.endedRuns], context.now)
    const place = job.ending || nextRunOf(job) ? takePlaceOfFormerRun(job, given.definition.type, context) : null
    job.isScheduleCancelled = false
    setDefinition(job, given, context)
    beginWaiting(job, 'forget', undefined, context)
    return { event, job: planDebouncedRun(job, time, since, place, context) }
  },
}

export function createDebouncedJob(command: Command, sentAt: number, context: Context): Job {
  const given = checkedJob(null, command.changes, context)
  const time = timeOfRun(given, command, sentAt, sentAt, [], context.now)
  return planDebouncedRun(newJob(given, sentAt, context), time, sentAt, null, context)
}

function planDebouncedRun(job: Job, time: number, since: number, place: Place | null, context: Context): Job {
  job.debouncedSince = since
  planNextRun(job, time, context)
  placeRun(job, nextRunOf(job)!, place, true, context)
  return job
}

/** A sender whose clock is behind must not give a run the key of an earlier one, nor put it before that. */
function timeOfRun(
  { definition }: GivenJob,
  { maxWaitMs = Infinity }: Command,
  since: number,
  sentAt: number,
  earlierRuns: readonly { scheduledTime: number }[],
  now: number,
): number {
  const usedTimes = earlierRuns.map(({ scheduledTime }) => scheduledTime)
  const wantedTime = Math.min(sentAt + definition.delayMs!, since + maxWaitMs)
  let time = Math.max(wantedTime, ...usedTimes.flatMap((used) => (used <= now ? used + 1 : [])))
  while (usedTimes.includes(time)) time++
  if (time > TIME_MAX) throw invalidField('delay', 'never comes due from now on')
  return time
}
