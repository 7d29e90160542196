// A run's terms, which it gets when it opens, and its place in its key's order, which it gets from its command.

import { type Changes, recurs } from '../../../model/definition'
import { keyOfJobId } from '../../../model/job-id'
import { expiryOf } from '../../../model/schedule'
import { laneName, splitLaneName } from '../../../model/target'
import type { Context } from './context'
import { type ContentRef, type Job, type Place, putRun, type Run, type Terms, typeOfRun } from './job'
import { closeRound, outcomesOf } from './links/outcomes'

/** The terms of a run that opens now. */
export function currentTerms(job: Job, scheduledTime: number): Terms {
  const { definition, content } = job
  const { type, target, maxAttempts, timeoutMs } = definition
  const expiresAt = expiryOf(definition, scheduledTime)
  return { lane: laneName(type, target), maxAttempts, timeoutMs, expiresAt, content, target, outcomes: outcomesOf(job) }
}

/** From now on, an edit of the job leaves the run as it is. */
export function openRun(job: Job, run: Run): Run {
  run.terms = currentTerms(job, run.scheduledTime)
  if (run.stage === 'next') closeRound(job)
  return putRun(job, run, 'open')
}

export function isMessage({ terms }: Run): boolean {
  return terms !== null && splitLaneName(terms.lane).topic !== undefined
}

/** The content with the payload and the trace of a command, as far as that has any. */
export function amendedContent(content: ContentRef, { payload, trace }: Changes): ContentRef {
  if (payload === undefined && !trace) return content
  const given = { ...(payload !== undefined && { payload: Buffer.from(payload) }), ...(trace && { trace }) }
  return { source: content.source, overrides: { ...content.overrides, ...given } }
}

/**
 * Gives a one-off job's run its place. `previous` is the place of the run that it replaces. A run that names a time has
 * its place there. One that names none keeps a previous place that is not in the future. Failing that it goes after the
 * runs of all earlier commands, whatever its producer's clock says.
 */
export function placeRun(job: Job, run: Run, previous: Place | null, namesTime: boolean, context: Context): void {
  if (keyOfJobId(job.id) === null) return
  if (namesTime) run.place = { at: run.scheduledTime, arrival: previous?.arrival ?? context.nextSequence() }
  else if (previous && previous.at <= context.latestPlaceTime) run.place = previous
  else run.place = { at: context.nextPlaceTime(), arrival: context.nextSequence() }
}

/** The place that an ended run had, unless a run that has replaced it has that now. */
export function placeToReturnTo({ runs }: Job, place: Place | null | undefined): Place | null {
  return place && !runs.some((run) => run.place?.arrival === place.arrival) ? place : null
}

/**
 * The place that a one-off job's new run takes over. On a strictly ordered key that may be the place of the job's failed
 * run, which is then dropped. Otherwise the new run would wait for a retry of that run, and the job would run twice.
 */
export function takePlaceOfFormerRun(job: Job, newType: string, context: Context): Place | null {
  if (recurs(job.definition)) return null
  const failed = job.ending && job.lastFailure && context.failedRuns.get(job.id, job.lastFailure.scheduledTime)
  if (!failed || context.orderOn(typeOfRun(job, failed)) !== 'strict') return job.runs.at(-1)?.place ?? null
  context.failedRuns.drop(job.id, failed.scheduledTime)
  // Each type orders its keys by itself, so that place would be ahead of jobs that came to the new type earlier.
  return typeOfRun(job, failed) === newType ? failed.place : null
}
