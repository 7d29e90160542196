import { recurs } from '../../../../model/definition'
import { runKey } from '../../../../model/events'
import { LIMITS } from '../../../../model/limits'
import { invalidField, Rejection } from '../../../../model/rejection'
import { endWaitIfCalledBack } from '../attempts/callbacks'
import { savedOf } from '../attempts/saved'
import { type Job, type Run, runsOf } from '../job'
import type { OpRule } from './op'

/** Gives a value to a run that waits for it, or keeps the value until the run does. */
export const CALLBACK_OP: OpRule = {
  apply(job, { callback, scheduledTime }, context) {
    if (job.definition.target) throw new Rejection('conflict', 'the job is a delayed message, which has no handler')
    const run = runToCallBack(job, scheduledTime)
    const unclaimedCallbacks = [...savedOf(run).unclaimedCallbacks, callback!]
    const bytes = Buffer.byteLength(unclaimedCallbacks.join(''))
    if (unclaimedCallbacks.length > LIMITS.unclaimedCallbacks || bytes > LIMITS.unclaimedCallbacksBytes) {
      const limit = `the limit is ${LIMITS.unclaimedCallbacks}, of ${LIMITS.unclaimedCallbacksBytes} bytes in all`
      throw new Rejection('too_large', `the run has callbacks that its handler has not waited for yet; ${limit}`)
    }
    run.saved = { ...savedOf(run), unclaimedCallbacks }
    endWaitIfCalledBack(run, context)
    return { event: 'job.updated', job, scheduledTime: run.scheduledTime }
  },
}

/** A recurring job's occurrence may yet be skipped or moved, so it takes no callback until it has begun. */
function runToCallBack(job: Job, time: number | undefined): Run {
  const open = runsOf(job, 'open')
  if (time === undefined && open.length > 1) {
    throw invalidField('scheduled_time', `is required, since the job has ${open.length} open runs`, 'conflict')
  }
  const run = (recurs(job.definition) ? open : job.runs).find(
    (run) => (time ?? run.scheduledTime) === run.scheduledTime,
  )
  if (run) return run
  const cause =
    time === undefined ? 'the job has no open run' : `the run ${runKey(job.id, time)} has ended, or has not begun`
  throw new Rejection('conflict', cause)
}
