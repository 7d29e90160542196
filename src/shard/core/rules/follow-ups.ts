import type { Report } from '../../../model/events'
import { splitFollowUps } from '../../../model/follow-ups'
import type { Job, Run } from '../state'
import type { Step } from '../step'
import { failAtOnce, succeedRun } from './runs'

/** Ends a run with a worker's success. Its follow-ups are sent in the same transaction, so exactly once. */
export function succeedWithFollowUps(step: Step, job: Job, run: Run, report: Report): void {
  if (report.follow_ups === undefined) return succeedRun(step, job, run, report)
  const refusal = refusalOf(step, step.core.due.typeAt(run.position))
  if (refusal) {
    if (report.token !== step.tokenOf(run.position)) step.abort(job, run)
    return failAtOnce(step, job, run, refusal.code, refusal.error, report)
  }
  succeedRun(step, job, run, report)
  for (const { jobId, text } of splitFollowUps(report.follow_ups)) {
    step.output.outbox.send([jobId], { kind: 'followUp', command: text, sentBy: job.id, sentAt: step.now })
  }
}

function refusalOf({ core }: Step, type: string): { code: string; error: string } | null {
  if (core.settings.format < 2) {
    return { code: 'needs_upgrade', error: 'the worker sent follow-ups, which need format 2: run "duewheel upgrade"' }
  }
  if (core.allowsFollowUps(type)) return null
  const error = `the worker sent follow-ups, and the server's --allow-follow-ups does not name the type ${type}`
  return { code: 'forbidden_follow_up', error }
}
