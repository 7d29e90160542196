import { distance } from 'fastest-levenshtein'
import { isUtf8 } from 'node:buffer'
import { COMMAND_FIELD_NAMES, COMMAND_FIELDS } from '../../model/command'
import { type CommandDocument, readRawPayload } from '../../model/command-document'
import { readString, refuseUnknown } from '../../model/field-readers'
import { invalidField } from '../../model/rejection'
import { quote } from '../../support/invalid-value'
import type { Fields } from './encoding'

/** A writer may have a field of its own that is near a later name, such as `calendar_id`, and it must stay ignored. */
const FIRST_FIELD_NAMES = COMMAND_FIELD_NAMES.filter((name) => COMMAND_FIELDS[name]!.format === undefined)

/** Release 1 ignored these names, so a writer's schema may have a field of its own, of another type, under one. */
const COMMON_NAMES: Record<string, (value: unknown) => boolean> = {
  priority: (value) => typeof value === 'string',
  parent: (value) => typeof value === 'string',
  after: Array.isArray,
  children: (value) => typeof value === 'number' || typeof value === 'string',
}

/** An Avro record has every field, so null only means absent, and `reset` lists what JSON would set to null. */
export function documentOfAvro({ payload, reset, ...fields }: Fields): CommandDocument {
  for (const [name, isOurs] of Object.entries(COMMON_NAMES)) if (!isOurs(fields[name])) fields[name] = null
  const values = Object.fromEntries(
    Object.entries(fields).filter(([name, value]) => value !== null && looksLikeCommandField(name)),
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
 * Unknown Avro fields are normally ignored, since they may come from a newer schema. But ignoring a misspelling such as
 * `runAt` would run the job at once, so a name that resembles one of ours is kept, and rejected later.
 */
function looksLikeCommandField(name: string): boolean {
  const letters = (text: string): string => text.toLowerCase().replaceAll('_', '')
  const sorted = (text: string): string => [...letters(text)].sort().join('')
  const isNear = (known: string): boolean =>
    sorted(name) === sorted(known) || distance(letters(name), letters(known)) <= Math.floor(known.length / 4)
  return (
    COMMAND_FIELD_NAMES.some((known) => letters(known) === letters(name)) ||
    FIRST_FIELD_NAMES.some(isNear) ||
    /^(sched|run|due|when|every|interval)/i.test(name)
  )
}

function payloadText(payload: unknown): string {
  if (payload instanceof Buffer && isUtf8(payload)) return payload.toString()
  throw invalidField('payload', 'must be a string of JSON, in UTF-8')
}
