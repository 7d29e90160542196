import type { Command, Op } from '../../../../model/command'
import type { ServerEventName } from '../../../../model/events'
import type { Context } from '../context'
import type { Job } from '../job'

export type AnswerEvent = Exclude<Extract<ServerEventName, `job.${string}`>, 'job.exhausted'>

/** How a command that was applied is answered. */
export interface Answer {
  event: AnswerEvent
  /** Null for a repeat whose job is gone. */
  job: Job | null
  /** The run that the command was about, if that is not the job's next run. */
  scheduledTime?: number
}

/** What one op does to a job that exists. */
export interface OpRule {
  /** Without this, a job that has finished refuses the op. */
  acceptsFinished?(job: Job, op: Op): boolean
  /** It must throw any Rejection before it changes anything. The caller raises the job's version. */
  apply(job: Job, command: Command, context: Context, sentAt: number): Answer
}
