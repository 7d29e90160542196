import type { Command, Op } from '../../../model/command'
import type { ServerEventName } from '../../../model/events'
import type { ReadSet } from '../read-set'
import type { Job } from '../state'
import type { Step } from '../step'

export type AnswerEvent = Exclude<Extract<ServerEventName, `job.${string}`>, 'job.exhausted'>

/** How a command that was applied is answered. */
export interface Answer {
  event: AnswerEvent
  job: Job
  /** The run that the command was about, if that is not the job's next run. */
  scheduledTime?: number
}

/** What one op reads and does. */
export interface OpRule {
  /** Without this, a job that has finished refuses the op. */
  acceptsFinished?(job: Job, op: Op): boolean
  /** Declares reads beyond the job's head and content. */
  reads?(reads: ReadSet, job: Job, command: Command): void
  /** It must throw any Rejection before it changes anything. The caller raises the job's version and saves the job. */
  apply(step: Step, job: Job, command: Command, sentAt: number): Answer
}
