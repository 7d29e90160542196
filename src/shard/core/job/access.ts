// What a sender that is limited to some types may do to a job. links/after.ts and links/early-rounds.ts guard the links.

import { allowsType, jobOfOtherType, refuseChangesOfOtherTypes } from '../../../model/access'
import type { Command } from '../../../model/command'
import type { Report } from '../../../model/events'
import { Rejection } from '../../../model/rejection'
import type { Context } from './context'
import { type Job, typeOfRun } from './job'
import { timesThatMayHaveFailed } from './ops/retry'

/** A job whose type has been changed can still have runs of the former type, and those are not the sender's either. */
export function whyForbidden(job: Job | null, command: Command | Rejection, context: Context): Rejection | null {
  const { allowedTypes, failedRuns } = context
  if (allowedTypes === null) return null
  if (job) {
    const namesRun = !(command instanceof Rejection) && (command.op === 'retry' || command.op === 'dismiss')
    const times = namesRun ? timesThatMayHaveFailed(job, command.scheduledTime) : []
    const runs = [...job.runs, ...times.flatMap((time) => failedRuns.get(job.id, time) ?? [])]
    const types = [job.definition.type, ...runs.map((run) => typeOfRun(job, run))]
    if (!types.every((type) => allowsType(allowedTypes, type))) return jobOfOtherType(job.id)
  }
  try {
    if (!(command instanceof Rejection)) refuseChangesOfOtherTypes(allowedTypes, command.changes)
    return null
  } catch (error) {
    if (error instanceof Rejection) return error
    throw error
  }
}

/** Tokens are easy to guess, so having one gives a worker no right to its run. */
export function isAllowedReport(job: Job | null, { allowed_types, scheduled_time }: Report): boolean {
  if (!job || allowed_types === undefined) return true
  const runs = job.runs.filter((run) => run.scheduledTime === scheduled_time)
  const types = runs.length > 0 ? runs.map((run) => typeOfRun(job, run)) : [job.definition.type]
  return types.every((type) => allowsType(allowed_types, type))
}
