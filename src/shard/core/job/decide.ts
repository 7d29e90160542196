import { Rejection } from '../../../model/rejection'
import { tidyAlerts } from './alerts/alerts'
import { alertOnOverdueRuns } from './alerts/open-runs'
import { timeOutCallbacks } from './attempts/callbacks'
import { recordAttempt } from './attempts/history'
import { applyLapse, dispatchAgain, failOversizedMessage, takeBackAttempts } from './attempts/outcomes'
import { applyReport } from './attempts/reports'
import type { Context } from './context'
import { endRun } from './end-run'
import type { JobInput } from './inputs'
import { type Job, nextRunOf, tokenOf } from './job'
import { askAgainAboutMissing, hearOfDependency } from './links/after'
import { announceChange, standingOf } from './links/announce'
import { countChildren, forgetChild } from './links/children'
import { addWaiter, dropWaiterPages, forgetLinksWithoutJob, notifyNextPage, removeWaiters } from './links/waiters'
import { applyBulk } from './ops/bulk'
import { applyCommand } from './ops/commands'
import type { Answer } from './ops/op'
import { applyRedrive } from './ops/retry'
import { eraseFailedRuns, forgetFailedRun, removeIfRetentionEnded } from './retention'
import { openNextAndPlan } from './schedule/next-run'
import { rewind } from './schedule/rewind'
import { settle } from './settle'
import { isMessage } from './terms'

export interface Decision {
  /** Null if the job does not exist, and did not before. */
  job: Job | null
  /** For a command. */
  answer: Answer | Rejection | null
}

/** Applies one input to its job, which it changes in place. */
export function decide(stored: Job | null, input: JobInput, context: Context): Decision {
  // What has happened before the input is settled first, so that the outcome does not depend on which was seen first.
  if (stored) {
    const standing = standingOf(stored)
    catchUpWithDispatch(stored, context)
    if (input.kind === 'command' || input.kind === 'bulk') settle(stored, context)
    announceChange(stored, standing, null, context)
  }

  const standing = standingOf(stored)
  const answer = input.kind === 'command' ? applyCommand(stored, input, context) : null
  if (input.kind !== 'command') applyInput(stored, input, context)
  const applied = answer instanceof Rejection ? null : answer
  const job = stored ?? applied?.job ?? null
  if (job) {
    settle(job, context)
    tidyAlerts(job, context)
    const occasion = input.kind === 'expire' ? 'forgotten' : applied?.event === 'job.scheduled' ? 'scheduled' : null
    announceChange(job, standing, occasion, context)
  }
  return { job, answer }
}

/** Dispatch publishes a run without a look at its job. This does what follows from that. */
function catchUpWithDispatch(job: Job, context: Context): void {
  const next = nextRunOf(job)
  if (next && tokenOf(next) !== null) openNextAndPlan(job, next, context)
  // A delayed message has no worker, so it has succeeded as soon as it is published.
  for (const run of job.runs.filter((run) => run.state.is === 'queued' && isMessage(run))) {
    endRun(job, run, { outcome: 'succeeded' }, context, recordAttempt(job, run, 'succeeded', null, context))
  }
}

function applyInput(job: Job | null, input: Exclude<JobInput, { kind: 'command' }>, context: Context): void {
  // These have work to do even if the id has no job.
  switch (input.kind) {
    case 'report':
      return applyReport(job, input.report, context)
    case 'redrive':
      return applyRedrive(job, input, context)
    case 'subscribe':
      return addWaiter(job, input, context)
    case 'dependency':
      return hearOfDependency(job, input.news, context)
    case 'unsubscribe':
      return removeWaiters(job, input, context)
    case 'notify':
      return notifyNextPage(input, context)
    case 'children':
      return countChildren(job, input, context)
    case 'forget':
      return forgetFailedRun(job, input.scheduledTime, context)
    case 'erase':
      return eraseFailedRuns(input.scheduledTime, input.sequence, context)
    case 'unlink':
      return forgetLinksWithoutJob(context)
    case 'forgetChild':
      return forgetChild(context)
    case 'dropPages':
      return dropWaiterPages(input.page, context)
    default:
      if (!job) return
  }
  switch (input.kind) {
    case 'bulk':
      return applyBulk(job, input, context)
    case 'lapse':
      return applyLapse(job, input, context)
    case 'unheard':
      return dispatchAgain(job, input, context)
    case 'restored':
      return takeBackAttempts(job, input.tokens, context)
    case 'oversized':
      return failOversizedMessage(job, input.error, context)
    case 'callback':
      return timeOutCallbacks(job, context)
    case 'overdue':
      return alertOnOverdueRuns(job, context)
    case 'missing':
      return askAgainAboutMissing(job, context)
    case 'rewind':
      return rewind(job, context)
    case 'expire':
      return removeIfRetentionEnded(job, context)
    case 'look':
      return
  }
}
