// Jobs that wait for jobs: the fields `after` and `children`, and what is known of the jobs that they stand for.
import { quote } from '../support/invalid-value'
import * as json from '../support/json-schema'
import { countKind, type FieldKind, textKind } from './field-kinds'
import { readId } from './field-readers'
import { LIMITS } from './limits'
import { invalidField } from './rejection'

/**
 * | State           | The job                                                   |
 * | --------------- | --------------------------------------------------------- |
 * | `unknown`       | has been asked about, and its shard has not answered yet  |
 * | `missing`       | does not exist yet, or lacks its command of the same call |
 * | `never_created` | did not exist within an hour, which counts as a failure   |
 * | `recurring`     | has no end to wait for, which counts as a failure as well |
 * | `forbidden`     | is of a type that the sender may not use: a failure too   |
 */
export const DEPENDENCY_STATES = [
  'unknown',
  'missing',
  'unfinished',
  'succeeded',
  'failed',
  'cancelled',
  'never_created',
  'recurring',
  'forbidden',
] as const
export type DependencyState = (typeof DEPENDENCY_STATES)[number]

/** The fields that tie a one-off job to other jobs. */
export const LINK_FIELDS = ['after', 'children', 'parent'] as const

export function isUndecided(state: DependencyState): boolean {
  return state === 'unknown' || state === 'missing' || state === 'unfinished'
}

export function countsAsFailed(state: DependencyState): boolean {
  return state !== 'succeeded' && !isUndecided(state)
}

/** How many of a parent's children have ended in each way. */
export interface EndedChildren {
  succeeded: number
  failed: number
  cancelled: number
}

/** All the children that a parent has heard of. */
export interface ChildCounts extends EndedChildren {
  unfinished: number
}

export const CHILD_STATES = ['unfinished', 'succeeded', 'failed', 'cancelled'] as const

export function noChildren(): ChildCounts {
  return { unfinished: 0, succeeded: 0, failed: 0, cancelled: 0 }
}

export function endedCount({ succeeded, failed, cancelled }: EndedChildren): number {
  return succeeded + failed + cancelled
}

export const JOB_ID_KIND = textKind('job-id', (field, value) => readId(field, value, LIMITS.jobIdBytes))

/** A flag or a CSV cell has a JSON list, or commas between the ids. */
function splitIds(field: string, text: string): unknown {
  if (!text.trimStart().startsWith('[')) return text.split(',').map((id) => id.trim())
  try {
    return JSON.parse(text)
  } catch {
    throw invalidField(field, 'begins like a JSON list, but is not one')
  }
}

export const AFTER_KIND: FieldKind<string[], string[]> = {
  read(field, value) {
    const ids = typeof value === 'string' ? splitIds(field, value) : value
    if (!Array.isArray(ids)) throw invalidField(field, `expected job ids like ["a","b"], got ${quote(value)}`)
    if (ids.length > LIMITS.afterJobs) {
      const cause = `has ${ids.length} ids; the limit is ${LIMITS.afterJobs}: to wait for more, use parent and children`
      throw invalidField(field, cause, 'too_large')
    }
    return [...new Set(ids.map((id) => JOB_ID_KIND.read(field, id)))]
  },
  show: (ids) => ids,
  schema: { type: ['array', 'string'], items: json.text },
  shownSchema: json.listOf(json.text),
  placeholder: 'job-id,...',
}

const CHILD_COUNT_KIND = countKind(0)

export const CHILDREN_KIND: FieldKind<number | 'open', number | 'open'> = {
  read(field, value) {
    if (typeof value !== 'string') return CHILD_COUNT_KIND.read(field, value)
    if (/^\d+$/.test(value)) return CHILD_COUNT_KIND.read(field, Number(value))
    if (value.toLowerCase() === 'open') return 'open'
    throw invalidField(field, `expected a count or "open", got ${quote(value)}`)
  },
  show: (children) => children,
  schema: { type: ['integer', 'string'] },
  shownSchema: { type: ['integer', 'string'] },
  placeholder: 'n|open',
}
