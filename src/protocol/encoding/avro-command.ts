import { isUtf8 } from 'node:buffer'
import { COMMAND_FIELD_NAMES, type CommandDocument } from '../../model/command'
import { readRawPayload } from '../../model/command-document'
import { readString, refuseUnknown } from '../../model/field-readers'
import { invalidField } from '../../model/rejection'
import { quote } from '../../support/invalid-value'
import { isOneSlipApart } from '../../support/spelling'
import type { Fields } from './encoding'

/** The fields that say when a job runs. */
const SCHEDULE_FIELD_NAMES = ['run_at', 'delay', 'cron', 'every', 'rrule']

/** What people call those fields when they guess, such as `scheduled_at`, `dueDate` or `interval_ms`. */
const GUESSED_SCHEDULE_NAME =
  /^(run(?=.)|scheduled?|due|when|every|interval|delay)_?(at|on|in|for|after|every|date|time(stamp)?|ts|ms|millis|seconds|minutes|hours|days)?$/i

/** An Avro record has every field, so null only means absent, and `reset` lists what JSON would set to null. */
export function documentOfAvro({ payload, reset, ...fields }: Fields): CommandDocument {
  const values = Object.fromEntries(
    Object.entries(fields).filter(([name, value]) => value !== null && isMeantForUs(name, fields)),
  )
  const document = { values, payload: payload == null ? undefined : readRawPayload(payloadText(payload)) }
  if (reset != null && !Array.isArray(reset)) {
    throw invalidField('reset', `expected a list of names, got ${quote(reset)}`)
  }
  for (const name of (reset ?? []).map((name) => readString('reset', name))) {
    refuseUnknown({ [name]: null }, COMMAND_FIELD_NAMES)
    if (name === 'payload') document.payload ??= 'null'
    else values[name] ??= null
  }
  return document
}

/**
 * A writer's own fields are ignored. But ignoring a misspelling such as `runAt` would run the job at once, so such a
 * name is kept, and rejected later. A schema that also has the right name shows that its writer knows that name.
 */
function isMeantForUs(name: string, fields: Fields): boolean {
  if (COMMAND_FIELD_NAMES.includes(name)) return true
  const written = lettersOf(name)
  const isMisspelling = (known: string): boolean =>
    written === lettersOf(known) || (!(known in fields) && isOneSlipApart(written, lettersOf(known)))
  if (COMMAND_FIELD_NAMES.some(isMisspelling)) return true
  return GUESSED_SCHEDULE_NAME.test(name) && !SCHEDULE_FIELD_NAMES.some((known) => known in fields)
}

function lettersOf(name: string): string {
  return name.toLowerCase().replaceAll('_', '')
}

function payloadText(payload: unknown): string {
  if (payload instanceof Buffer && isUtf8(payload)) return payload.toString()
  throw invalidField('payload', 'must be a string of JSON, in UTF-8')
}
