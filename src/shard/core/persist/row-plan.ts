import { calendarNameOf } from '../../../model/calendar'
import { recurs } from '../../../model/definition'
import { timezoneOf } from '../../../model/schedule'
import { TIME_MAX } from '../../../model/time/time'
import { heldUntil, isFirstTry, type Job, type Run, type Terms } from '../job/job'
import { currentTerms } from '../job/terms'
import type { DueRow } from '../queue/rows'
import type { Slot } from '../queue/run-queue'
import type { StoredHead } from './stored'

/** All that a run's due row follows from. The row stays as it is for as long as this does. */
export interface RowPlan
  extends
    Slot,
    Pick<DueRow, 'recurs' | 'isOnlyRun' | 'parent' | 'alertChore' | 'checkpoint' | 'callback' | 'calendar'> {
  terms: Terms
}

/** For a run that has not been dispatched. One that is held needs no row, unless it has content or a place to keep. */
export function planRow(job: Job & Pick<StoredHead, 'alertChore'>, run: Run): RowPlan | null {
  const { definition } = job
  const { scheduledTime, stage } = run
  const until = heldUntil(run)
  const isHeld = run.state.is === 'held' && until === undefined
  const keepsPlace = run.state.is === 'held' && run.state.by.keepsPlace === true
  if (isHeld && !run.terms && !keepsPlace) return null
  const terms = run.terms ?? currentTerms(job, scheduledTime)
  const isOnly = isOnlyRun(job, run)
  const ref = run.isTriggered ? null : definition.calendar
  return {
    lane: terms.lane,
    scheduledTime,
    startsAt: isHeld ? TIME_MAX : (until ?? run.dueAt),
    isPostponed: until !== undefined,
    keepsPlace,
    isRetry: run.formerTokens.length > 0,
    attempt: run.attempt,
    priority: definition.priority ?? 'normal',
    place: run.place,
    recurs: stage === 'next' && recurs(definition),
    isOnlyRun: isOnly,
    parent: isOnly ? definition.parent : null,
    alertChore: isOnly ? (job.alertChore ?? null) : null,
    checkpoint: isHeld ? null : (run.saved?.checkpoint?.value ?? null),
    callback: isHeld ? null : (run.saved?.callback ?? null),
    calendar: ref === null ? null : { ref, timezone: timezoneOf(definition), maySkip: isFirstTry(run) },
    terms,
  }
}

/** Whether the run's success would change nothing else. A named calendar has a count of its jobs. */
export function isOnlyRun({ runs, lastFailure, frontier, links, alerts, definition }: Job, { stage }: Run): boolean {
  const isAlone = stage === 'next' && !recurs(definition) && runs.length === 1 && !lastFailure && !frontier
  return isAlone && !links && !alerts && calendarNameOf(definition.calendar) === null
}

/** Equal for two plans of the same row, as long as they also have the very same content. */
export function fingerprintOfPlan(plan: RowPlan): string {
  return JSON.stringify({ ...plan, terms: { ...plan.terms, content: null } })
}
