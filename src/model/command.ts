import { quote } from '../support/invalid-value'
import type { JsonSchema } from '../support/json-schema'
import type { Changes } from './definition'
import {
  choiceKind,
  countKind,
  durationKind,
  type Field,
  HEADERS_KIND,
  inputSchemaOf,
  textKind,
  TIME_KIND,
} from './field-kinds'
import { readId, readJobId, refuseUnknown } from './field-readers'
import { JOB_FIELD_LIST, JOB_FIELDS } from './job-fields'
import { readKey, refuseOtherKey } from './job-id'
import { LIMITS } from './limits'
import { invalidField, Rejection } from './rejection'
import { readSentWith, SENT_WITH_KIND, type SentWith } from './sent-with'
import { namesDays } from './time/duration'

export const OPS = [
  'upsert',
  'create',
  'update',
  'cancel',
  'pause',
  'resume',
  'trigger',
  'backfill',
  'retry',
  'dismiss',
  'debounce',
  'delete',
  'callback',
] as const
export type Op = (typeof OPS)[number]

/** A command that has been parsed, and not yet checked. The payload is kept as text, so that it reaches the handler exactly as it was sent. */
export interface CommandDocument {
  values: Record<string, unknown>
  payload: string | undefined
}

export interface Command {
  op: Op
  commandId: string | null
  /** Apply the command only if the job has this version; 0 means that the job must not exist. */
  ifVersion: number | null
  changes: Changes
  /** For `retry`, `dismiss` and `callback`: which run. */
  scheduledTime?: number
  /** For `callback`: JSON text. */
  callback?: string
  /** For `backfill`: the range of times, inclusive. */
  range?: { from: number; to: number }
  /** For `debounce`. */
  maxWaitMs?: number
  sentWith?: SentWith
  /** Set on a follow-up that a job sends to itself. Such an upsert runs a one-off job again, even if nothing differs. */
  isFromItself?: boolean
}

/** Whether the command defines a whole job, and so works even if the job does not exist yet. */
export function givesWholeJob(op: unknown): boolean {
  return op == null || op === 'upsert' || op === 'create' || op === 'debounce'
}

/** Whether a command with this op and no job id is given a new id. */
export function mayOmitJobId(op: unknown): boolean {
  return givesWholeJob(op) && op !== 'debounce'
}

/** The fields that every op accepts. */
const ENVELOPE_FIELDS = {
  op: { kind: choiceKind(OPS), description: 'What to do.', default: 'upsert' },
  job_id: { kind: textKind('job-id'), description: "On Kafka it must equal the record's key, if it is given." },
  key: {
    kind: textKind('key', (_, value) => readKey(value)),
    description: "Groups jobs, such as one tenant's, on one shard. The job's id must begin with {key}.",
  },
  command_id: {
    kind: textKind('id', (field, value) => readId(field, value, LIMITS.commandIdBytes)),
    description: 'Makes a repeat of the command harmless, and is echoed in the event that answers it.',
  },
  if_version: {
    kind: countKind(0, 2 ** 53),
    description: 'Apply only to this version of the job; 0 for a job that must not exist.',
  },
} satisfies Record<string, Field>

const CONTENT_FIELDS = {
  payload: {
    kind: { ...textKind('json'), schema: {} },
    description:
      'Any JSON value. In a retry it replaces the payload of that run, unless it is null. In a callback it is the value for the handler.',
  },
  headers: { kind: HEADERS_KIND, description: "Given to the handler, and copied to the execution record's headers." },
} satisfies Record<string, Field>

const RUN_FIELDS = {
  scheduled_time: {
    kind: TIME_KIND,
    description: 'Which run to retry or dismiss, unless the latest; or to call back.',
  },
}
const BACKFILL_FIELDS = {
  from: { kind: TIME_KIND, description: 'The first time to backfill.' },
  to: { kind: TIME_KIND, description: 'The last time to backfill.' },
}

const DEBOUNCE_FIELDS = {
  max_wait: {
    kind: durationKind(),
    description: 'In a debounce: run no later than this after the first command, however many follow it.',
  },
} satisfies Record<string, Field>

const CALL_FIELDS = {
  sent_with: {
    kind: SENT_WITH_KIND,
    description: 'The linked jobs that have a command in the same call, so that no job meets one of an earlier round.',
  },
} satisfies Record<string, Field>

/** Every field that a command can have. */
export const COMMAND_FIELDS: Record<string, Field> = {
  ...ENVELOPE_FIELDS,
  ...JOB_FIELDS,
  ...CONTENT_FIELDS,
  ...RUN_FIELDS,
  ...BACKFILL_FIELDS,
  ...DEBOUNCE_FIELDS,
  ...CALL_FIELDS,
}
export const COMMAND_FIELD_NAMES = Object.keys(COMMAND_FIELDS)

const WHOLE_JOB_FIELDS = { ...JOB_FIELDS, ...CONTENT_FIELDS, ...CALL_FIELDS }
const DEBOUNCED_JOB_FIELDS = Object.fromEntries(
  JOB_FIELD_LIST.flatMap((field) =>
    field.name === 'delay' || !(field.isSchedule ?? field.onlyWith) ? [[field.name, field]] : [],
  ),
)

/** What each op takes, beyond the envelope. */
const FIELDS_OF: Partial<Record<Op, object>> = {
  upsert: WHOLE_JOB_FIELDS,
  create: WHOLE_JOB_FIELDS,
  update: WHOLE_JOB_FIELDS,
  retry: { ...RUN_FIELDS, payload: CONTENT_FIELDS.payload },
  dismiss: RUN_FIELDS,
  callback: { ...RUN_FIELDS, payload: CONTENT_FIELDS.payload },
  backfill: BACKFILL_FIELDS,
  debounce: { ...DEBOUNCED_JOB_FIELDS, ...CONTENT_FIELDS, ...DEBOUNCE_FIELDS, ...CALL_FIELDS },
  delete: CALL_FIELDS,
}

/** The names of all the fields that each op takes. */
const FIELD_NAMES_OF = new Map(OPS.map((op) => [op, new Set(Object.keys({ ...ENVELOPE_FIELDS, ...FIELDS_OF[op] }))]))
export function takesField(op: Op, name: string): boolean {
  return FIELD_NAMES_OF.get(op)!.has(name)
}

const JOB_FIELDS_BY_NAME = new Map(JOB_FIELD_LIST.map((field) => [field.name as string, field]))

const bare = (op: Op): Command => ({ op, commandId: null, ifVersion: null, changes: {} })
/** Commands that have nothing but their op. A tombstone means `cancel`. */
export const BARE_COMMANDS = {
  cancel: bare('cancel'),
  pause: bare('pause'),
  resume: bare('resume'),
  delete: bare('delete'),
}

/** `npm run schemas` writes this to schemas/command.schema.json. */
export function commandSchema(): JsonSchema {
  return {
    title: 'Command',
    description: 'Creates, changes or cancels a job. On NS.jobs, keyed by job_id. A tombstone cancels.',
    type: 'object',
    properties: Object.fromEntries(Object.entries(COMMAND_FIELDS).map(([name, field]) => [name, inputSchemaOf(field)])),
    additionalProperties: false,
  }
}

/** Checks each field of a command that was sent under `jobId`. */
export function readCommand(jobId: string, { values, payload }: CommandDocument): Command {
  readJobId(jobId)
  const op = ENVELOPE_FIELDS.op.kind.read('op', values.op ?? 'upsert')
  refuseOtherFields(op, values)
  if (values.job_id != null && values.job_id !== jobId) {
    throw invalidField('job_id', `is ${quote(values.job_id)}, but the command was sent for ${quote(jobId)}`)
  }
  if (values.key != null) refuseOtherKey(jobId, readKey(values.key))

  const { command_id: commandId, if_version: ifVersion, scheduled_time: scheduledTime } = values
  const changes = op === 'retry' ? readRetryChanges(payload) : op === 'callback' ? {} : readChanges(values, payload)
  return {
    op,
    commandId: commandId == null ? null : ENVELOPE_FIELDS.command_id.kind.read('command_id', commandId),
    ifVersion: ifVersion == null ? null : ENVELOPE_FIELDS.if_version.kind.read('if_version', ifVersion),
    changes,
    callback: op === 'callback' ? readCallback(payload) : undefined,
    scheduledTime: scheduledTime == null ? undefined : TIME_KIND.read('scheduled_time', scheduledTime),
    range: op === 'backfill' ? readRange(values) : undefined,
    maxWaitMs: op === 'debounce' ? readMaxWait(values) : undefined,
    sentWith: values.sent_with == null ? undefined : readSentWith(values.sent_with, changes),
  }
}

function refuseOtherFields(op: Op, values: CommandDocument['values']): void {
  const taken = FIELD_NAMES_OF.get(op)!
  for (const name in values) {
    if (taken.has(name)) continue
    if (op === 'callback' && values[name] != null) {
      throw new Rejection('unknown_field', `a callback has no field ${quote(name)}: put its value in "payload"`)
    }
    refuseUnknown(values, COMMAND_FIELD_NAMES)
    if (values[name] != null) throw invalidField(name, `has no meaning with the op "${op}"`)
  }
}

function readChanges(values: CommandDocument['values'], payload: string | undefined): Changes {
  const changes: Record<string, unknown> = {}
  // A command gives few of the fields, so going through all of them would cost more than the rest of reading it.
  for (const name in values) {
    const [field, value] = [JOB_FIELDS_BY_NAME.get(name), values[name]]
    if (!field || value === undefined) continue
    changes[field.property] = value === null || field.kind === TIME_KIND ? value : field.kind.read(name, value)
  }
  if (typeof changes.every === 'number') changes.countsDays = namesDays(values.every)
  if (payload !== undefined) changes.payload = readPayload(payload)
  if (values.headers !== undefined) {
    changes.headers = values.headers === null ? null : HEADERS_KIND.read('headers', values.headers)
  }
  return changes
}

/** Many serializers write null for each field that is not set, so a null must not erase the run's payload. */
function readRetryChanges(payload: string | undefined): Changes {
  return payload === undefined || payload === 'null' ? {} : { payload: readPayload(payload) }
}

/** No value becomes `true`, since a handler would take null for no callback, and wait again. */
function readCallback(payload = 'null'): string {
  const bytes = Buffer.byteLength(payload)
  if (bytes <= LIMITS.callbackBytes) return payload === 'null' ? 'true' : payload
  throw invalidField('payload', `is ${bytes} bytes; the limit for a callback is ${LIMITS.callbackBytes}`, 'too_large')
}

function readRange(values: CommandDocument['values']): Command['range'] {
  const [from = 0, to = 0] = ['from', 'to'].map((name) => {
    if (values[name] == null) throw invalidField(name, 'is required in a backfill')
    return TIME_KIND.read(name, values[name])
  })
  if (to < from) throw invalidField('to', 'is before from')
  return { from, to }
}

function readMaxWait({ delay, max_wait: maxWait }: CommandDocument['values']): number | undefined {
  if (delay == null) throw invalidField('delay', 'is required in a debounce')
  return maxWait == null ? undefined : DEBOUNCE_FIELDS.max_wait.kind.read('max_wait', maxWait)
}

function readPayload(payload: string): string {
  // No UTF-16 unit takes more than three bytes, so most payloads need no measuring.
  if (3 * payload.length <= LIMITS.payloadBytes) return payload
  const bytes = Buffer.byteLength(payload)
  if (bytes <= LIMITS.payloadBytes) return payload
  throw invalidField('payload', `is ${bytes} bytes; the limit is ${LIMITS.payloadBytes}`, 'too_large')
}
