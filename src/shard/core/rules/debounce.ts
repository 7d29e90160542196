// The op `debounce`. The invariant is that the last command's payload is in the last run, and that no run overlaps it.
//
// A command replaces the job's next run, for as long as that has not been dispatched. After that it makes a new next run,
// which gets no row until the earlier run has ended: otherwise a slow run with old data could finish after a newer one.
import type { Command } from '../../../model/command'
import { recurs } from '../../../model/definition'
import { invalidField, Rejection } from '../../../model/rejection'
import { TIME_MAX } from '../../../model/time/time'
import type { Job } from '../state'
import type { Step } from '../step'
import { checkedJob, type GivenJob, newJob, refuseExtraType, setDefinition } from './given-jobs'
import { planNextRun } from './occurrences'
import type { OpRule } from './op-rule'
import { cancelRun } from './runs'

export const DEBOUNCE_OP: OpRule = {
  acceptsFinished: () => true,
  apply(step, job, command, sentAt) {
    if (recurs(job.definition) && !job.ending) {
      throw new Rejection('conflict', 'the job recurs, so it cannot be debounced: use another id, or cancel it first')
    }
    if (!job.ending && (job.wait ?? job.definition.parent) !== null) {
      throw new Rejection(
        'conflict',
        'the job has after, children or parent, which a debounce would drop: use another id',
      )
    }
    const event = job.ending ? 'job.scheduled' : 'job.updated'
    debounce(step, job, checkedJob(step, job.id, command.changes), command, sentAt)
    return { event, job }
  },
}

export function createDebouncedJob(step: Step, id: string, command: Command, sentAt: number): Job {
  const given = checkedJob(step, id, command.changes)
  const job = newJob(id, given, sentAt)
  debounce(step, job, given, command, sentAt)
  return job
}

function debounce(step: Step, job: Job, given: GivenJob, { maxWaitMs = Infinity }: Command, sentAt: number): void {
  const since = job.next ? (job.debouncedSince ?? sentAt) : sentAt
  const time = unusedTime(step, job, Math.min(sentAt + given.definition.delayMs!, since + maxWaitMs))
  if (time > TIME_MAX) throw invalidField('delay', 'never comes due from now on')
  refuseExtraType(step, given.definition)
  job.debouncedSince = since
  job.ending = null
  job.isStopped = false
  job.wait = null
  setDefinition(job, given)
  planNextRun(step, job, time, given.content)
  releaseDebouncedRun(step, job)
}

/** A sender whose clock is behind must not give a run the key of an earlier one, nor put it before that. */
function unusedTime({ now }: Step, { runs, endedRuns }: Job, wantedTime: number): number {
  const usedTimes = [...runs, ...endedRuns].map(({ scheduledTime }) => scheduledTime)
  let time = Math.max(wantedTime, ...usedTimes.flatMap((used) => (used <= now ? used + 1 : [])))
  while (usedTimes.includes(time)) time++
  return time
}

/** Gives the next run its row once no earlier run is open. A retry with an older payload is not waited for. */
export function releaseDebouncedRun(step: Step, job: Job): void {
  const { next } = job
  if (job.debouncedSince === null || !next || next.position || job.isPaused) return
  for (const run of job.runs) {
    if (run.formerSequences.length > 0 && !step.isDispatched(run.position)) cancelRun(step, job, run, 'debounced')
  }
  if (job.runs.length === 0) planNextRun(step, job, next.scheduledTime, step.workingSet.content(job))
}
