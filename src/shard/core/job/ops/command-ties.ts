// What a command means for the jobs that were sent together with its job. links/calls.ts gives the reasons.

import { type Command, takesField } from '../../../../model/command'
import type { Rejection } from '../../../../model/rejection'
import type { Context } from '../context'
import type { Job } from '../job'
import { askAfterResending, expectCall } from '../links/after'
import { type Effect, isWaiting, joinCall, noteCommand, rememberCall } from '../links/calls'
import {
  awaitChildren,
  awaitFewerChildren,
  type FormerChild,
  formerChildOf,
  tellParentOfCommand,
} from '../links/family-calls'
import { wakeEarlyWaiters } from '../links/waiters'
import { restatesJob } from './edit'

/** What the job was before the command. */
export interface FormerJob extends FormerChild {
  children: Job['definition']['children']
  isWaiting: boolean
  lacksCall: boolean
}

export function formerJobOf(job: Job | null): FormerJob {
  return {
    ...formerChildOf(job),
    children: job?.definition.children ?? null,
    isWaiting: !!job && isWaiting(job),
    lacksCall: !!job?.ties?.lackedCall,
  }
}

/** `job` is null if the command has found none and made none. */
export function followTies(
  job: Job | null,
  former: FormerJob,
  sent: { command: Command; effect: Effect; sentAt: number },
  context: Context,
): void {
  const { command, effect } = sent
  // Whichever clock is behind counts, so that a command that was slow on its way does not pass for a later one.
  const sentAt = Math.min(sent.sentAt, context.commandAt)
  const { op, sentWith, isFromItself } = command
  if (!takesField(op, 'sent_with')) return
  if (job) noteCommand(job, command, effect, sentAt, context)
  else if (sentWith && op === 'delete') rememberCall(sentWith.callId, context)
  if (!isFromItself && (former.parent ?? command.changes.parent) != null) {
    tellParentOfCommand(job, former, command, sentAt, context)
  }
  if (!job) return
  wakeEarlyWaiters(job, context)

  if (job.ties && !former.isWaiting) job.ties.awaitedChildren = null
  awaitFewerChildren(job, former.children)
  if (sentWith && (sentWith.after ?? sentWith.children) !== null && joinCall(job, sentWith)) {
    if (sentWith.after && isWaiting(job)) expectCall(job, sentWith, context)
    if (sentWith.children !== null && job.definition.children !== null) {
      awaitChildren(job, sentWith, former.isWaiting && former.children !== null, context)
    }
  }
  const isReleased = former.lacksCall && !job.ties!.lackedCall
  if (former.isWaiting && isWaiting(job) && (isReleased || effect !== 'settled')) {
    askAfterResending(job, isReleased, sentWith?.callId, context)
  }
}

/** Such a refusal holds up no other job, since it leaves no outdated job in place. */
export function isHarmlessRefusal(job: Job | null, command: Command, { code }: Rejection, context: Context): boolean {
  const asksToKeepJob = code === 'conflict' && (command.op === 'create' || command.ifVersion === 0)
  return !job || asksToKeepJob || restatesJob(job, command, context)
}
