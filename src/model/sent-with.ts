// The field `sent_with`: which of the jobs that are linked to a command's job have a command in the same call.
// call-ties.ts writes it, and shard/core/job/links/calls.ts says what it does.
import { quote } from '../support/invalid-value'
import * as json from '../support/json-schema'
import type { Changes } from './definition'
import { JOB_ID_KIND } from './dependencies'
import { countKind, type FieldKind, objectKind, textKind } from './field-kinds'
import { readFlag, readId } from './field-readers'
import { LIMITS } from './limits'
import { invalidField } from './rejection'

export interface SentWith {
  callId: string
  after: string[] | null
  /** Past the limit of a list, it is all that the job has. */
  waiters: string[] | 'all' | null
  /** With "all": which of them are meant. See link-name.ts. */
  names: string | null
  parent: boolean | null
  /** Past the limit of a list, it is their number. */
  children: string[] | number | null
  /** With that number. See link-name.ts. */
  checksum: number | null
  standIns: boolean | null
}

/** As a command spells it. */
export type SentWithFields = { call: string; stand_ins?: true } & Partial<Omit<SentWith, 'callId' | 'standIns'>>

const FLAG_KIND: FieldKind<boolean, boolean> = {
  read: readFlag,
  show: (flag) => flag,
  schema: json.flag,
  shownSchema: json.flag,
  placeholder: 'true|false',
}

const IDS_KIND: FieldKind<string[], string[]> = {
  read(field, value) {
    if (!Array.isArray(value)) throw invalidField(field, `expected job ids like ["a","b"], got ${quote(value)}`)
    if (value.length <= LIMITS.afterJobs) return [...new Set(value.map((id) => JOB_ID_KIND.read(field, id)))]
    throw invalidField(field, `has ${value.length} ids; the limit is ${LIMITS.afterJobs}`, 'too_large')
  },
  show: (ids) => ids,
  schema: json.listOf(json.text),
  shownSchema: json.listOf(json.text),
  placeholder: 'job-id,...',
}

function idsOr(type: 'string' | 'integer', read: FieldKind['read']): FieldKind {
  const schema = { type: ['array', type], items: json.text }
  return { ...IDS_KIND, read, schema, shownSchema: schema }
}

const WAITERS_KIND = idsOr('string', (field, value) => (value === 'all' ? value : IDS_KIND.read(field, value)))
const CHILDREN_KIND = idsOr('integer', (field, value) =>
  (typeof value === 'number' ? countKind(0) : IDS_KIND).read(field, value),
)

export const SENT_WITH_KIND = objectKind<SentWith, SentWithFields>('{"call":"round-2","after":["orders"]}', {
  call: {
    property: 'callId',
    kind: textKind('id', (field, value) => readId(field, value, LIMITS.commandIdBytes)),
    description: 'An id that all commands of the call share.',
    isRequired: true,
  },
  after: { property: 'after', kind: IDS_KIND, description: 'The jobs in after that are in the call.' },
  waiters: {
    property: 'waiters',
    kind: WAITERS_KIND,
    description: 'The jobs in the call that have this one in their after, or "all".',
  },
  names: {
    property: 'names',
    kind: textKind('text'),
    description: 'Set by duewheel\'s clients with "all": short names of the waiters that are in the call.',
  },
  parent: { property: 'parent', kind: FLAG_KIND, description: "Whether the job's parent is in the call." },
  children: {
    property: 'children',
    kind: CHILDREN_KIND,
    description: "The job's children that are in the call, or their number.",
  },
  checksum: {
    property: 'checksum',
    kind: countKind(0),
    description: "With a number of children, duewheel's clients set this, so that a stand-in can be recognised.",
  },
  stand_ins: {
    property: 'standIns',
    kind: FLAG_KIND,
    description: 'Whether such a job or child that is sent later, outside the call, counts as well.',
  },
})

export function readSentWith(value: unknown, { after, children }: Changes): SentWith {
  const sentWith = SENT_WITH_KIND.read('sent_with', value)
  const other = sentWith.after?.find((jobId) => !after?.includes(jobId))
  if (other !== undefined) {
    throw invalidField('sent_with.after', `names ${quote(other)}, which is not in this command's after`)
  }
  if (sentWith.children !== null && !children) {
    throw invalidField('sent_with.children', 'is only for a command that has children')
  }
  return sentWith
}
