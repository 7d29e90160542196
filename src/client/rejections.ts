// Refusals in the library's spelling.

import { COMMAND_FIELD_NAMES } from '../model/command'
import { StatusEvent } from '../model/events'
import { Rejection, RejectionCode } from '../model/rejection'
import { camelCase } from './views'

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
