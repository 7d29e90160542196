import { InvalidValue } from '../support/invalid-value'

export const REJECTION_CODES = [
  'invalid_json',
  'invalid_avro',
  'unknown_schema',
  'invalid_field',
  'unknown_field',
  'unknown_type',
  'unknown_calendar',
  'forbidden_target',
  'unreadable_batch',
  'too_large',
  'too_many_types',
  'not_found',
  'conflict',
  'not_paced',
  'too_many_keys',
  'unauthorized',
  'forbidden',
  'read_only',
  'forbidden_origin',
  'internal_error',
] as const

/** Why a command was refused, as a name that stays the same across releases. */
export type RejectionCode = (typeof REJECTION_CODES)[number]

/** Why a command was refused. A refused command has changed nothing. */
export class Rejection extends Error {
  override readonly name = 'Rejection'

  constructor(
    /** Stable across releases, unlike the message. */
    readonly code: RejectionCode,
    message: string,
    /** The field at fault, where there is one. */
    readonly field?: string,
  ) {
    super(message)
  }
}

export function invalidField(field: string, cause: string, code: RejectionCode = 'invalid_field'): Rejection {
  return new Rejection(code, `${field}: ${cause}`, field)
}

export function notFound(jobId: string): Rejection {
  return new Rejection('not_found', `there is no job ${JSON.stringify(jobId)}`)
}

export function notPaced(field: string, type: string): Rejection {
  return invalidField(field, `needs a paced type: run "duewheel types ${type} --paced" first`, 'not_paced')
}

/** Runs a parser that does not know the field's name, and adds that name to its error. */
export function inField<Value>(field: string, parse: () => Value): Value {
  try {
    return parse()
  } catch (error) {
    throw error instanceof InvalidValue ? invalidField(field, error.message) : error
  }
}
