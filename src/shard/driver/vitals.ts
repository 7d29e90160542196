import type { Core } from '../core/core'
import type { ForwardingProgress, Vitals } from '../health'
import type { Environment } from './environment'
import type { Intake } from './intake'
import type { Relay } from './relay'
import type { Term } from './term'

/** Until a term has settled, its watermark is still the stored one. */
export function vitalsOf(
  {
    environment,
    term,
    core,
    intake,
    relay,
  }: { environment: Environment; term: Term; core: Core; intake: Intake; relay: Relay },
  forwarding: ForwardingProgress,
  now: number,
  isSettled: boolean,
): Vitals {
  return {
    watermarkLagMs: isSettled ? Math.max(now - core.checkpoint.watermark, 0) : null,
    commandLag: intake.lag('jobs', now),
    reportLag: intake.lag('status', now),
    surveyError: environment.misplaced.trouble,
    forwarding: { ...forwarding, blocked: [...intake.forwarder.blocked(), ...relay.blocked()] },
    counts: core.jobCounts.rows(),
    overdueJobs: core.checkpoint.overdueJobs,
    calendarCounts: core.calendarCounts.rows(),
    pacing: core.keyScheduler.vitals(),
    flows: term.activity.recent(now).flows,
    forbiddenFollowUps: term.activity.forbiddenFollowUps(now),
  }
}
