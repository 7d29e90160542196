// Refusals in the library's spelling.

import { COMMAND_FIELD_NAMES } from '../model/command'
import { StatusEvent } from '../model/events'
import { Rejection, RejectionCode } from '../model/rejection'
import { callHook } from '../support/call-hook'
import type { Logger } from '../support/logger'
import { camelCase } from './from-wire'

const QUOTED_OR_NAME = /"(?:[^"\\]|\\.)*"|\b[a-z]+(?:_[a-z]+)+\b/g
const WIRE_NAMES = new Set([...COMMAND_FIELD_NAMES, 'if_closed', 'per_key'])

/** The same error, with `run_at` spelled `runAt` in its message. Quoted text is the user's own, and stays. */
export function withCamelCaseMessage<Thrown>(error: Thrown): Thrown | Rejection {
  if (!(error instanceof Rejection)) return error
  const message = error.message.replace(QUOTED_OR_NAME, (text) => (WIRE_NAMES.has(text) ? camelCase(text) : text))
  return message === error.message ? error : new Rejection(error.code, message, error.field)
}

export function rejectionOfEvent({ code, error = '' }: Pick<StatusEvent, 'code' | 'error'>): Rejection {
  const [, field] = /^([\w.]+): /.exec(error) ?? []
  return withCamelCaseMessage(new Rejection(code as RejectionCode, error, field))
}

/** Hears of a command that a server has refused, and that was sent without `wait`. */
export type RejectionHook = (error: Rejection, command: { jobId: string; commandId?: string }) => unknown

/** Tells the hook, or else the log, of a refusal that no call is waiting to throw. */
export function reportRejection(
  rejected: Pick<StatusEvent, 'job_id' | 'command_id' | 'code' | 'error'>,
  hook: RejectionHook | undefined,
  logger: Logger,
): void {
  const { job_id, command_id, code } = rejected
  const error = rejectionOfEvent(rejected)
  if (hook) return callHook('onRejected', logger, () => hook(error, { jobId: job_id, commandId: command_id }))
  logger.error(
    { job_id, command_id, code },
    `a command for the job ${JSON.stringify(job_id)} was refused: ${error.message}`,
  )
}
