// A handler's wait for a callback. A callback joins its run's queue whenever it comes, and each wait takes the oldest.
// So it makes no difference whether the callback or the handler's report is read first.

import type { Report } from '../../../../model/events'
import { formatDuration } from '../../../../model/time/duration'
import type { Context } from '../context'
import { callbackDeadlineOf } from '../gates/callback'
import { type Job, type Run, tokenOf } from '../job'
import { recordAttempt } from './history'
import { announceRetry, failAttempt, makeDue, retireToken } from './outcomes'
import { savedOf } from './saved'

/** For a worker that names no time. To time out at once would only use up the run's attempts. */
const DEFAULT_TIMEOUT_MS = 24 * 60 * 60 * 1000

/** Spends no attempt. */
export function waitForCallback(job: Job, run: Run, report: Report, context: Context): void {
  const ended = recordAttempt(job, run, 'snoozed', null, context, report)
  retireToken(run)
  makeDue(run, context.now, context)
  run.saved &&= { ...run.saved, callback: null, isCallbackLate: false }
  run.callbackTimeoutMs = report.delay_ms ?? DEFAULT_TIMEOUT_MS
  endWaitIfCalledBack(run, context)
  announceRetry(job, run, 'callback', ended, context)
}

export function endWaitIfCalledBack(run: Run, context: Context): void {
  const [callback, ...unclaimedCallbacks] = savedOf(run).unclaimedCallbacks
  const isAwaited = run.callbackTimeoutMs !== null || (savedOf(run).isCallbackLate && tokenOf(run) === null)
  if (!isAwaited || callback === undefined) return
  run.saved = { ...savedOf(run), callback, unclaimedCallbacks, isCallbackLate: false }
  makeDue(run, context.now, context)
}

export function timeOutCallbacks(job: Job, context: Context): void {
  if (job.isPaused) return
  for (const run of job.runs.filter((run) => callbackDeadlineOf(run) <= context.commandsUpTo)) {
    const error = `no callback came within ${formatDuration(run.callbackTimeoutMs!)}`
    run.saved = { ...savedOf(run), isCallbackLate: true }
    failAttempt(job, run, 'callback_timeout', error, context)
  }
}
