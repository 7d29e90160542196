import { readAllowedTypes } from './access'
import type { Format2Patterns } from './error-patterns/format-2'
import { readDuration, readFlag, readId, readJobId, readTime, readType, refuseUnknown } from './field-readers'
import { LIMITS } from './limits'
import { invalidField } from './rejection'

/** Selects failed runs. */
export interface FailureFilter {
  type?: string
  /** The range of times at which the run failed, inclusive. */
  from?: number
  to?: number
  /** A case-insensitive substring of the error or its code. */
  error?: string
  /** The text of a `Pattern`, which the error must fit. */
  pattern?: string
  /** Only in a redrive that was stored in format 2. */
  format2?: Format2Patterns
  job_id?: string
  skip_superseded?: true
  skip_expired?: true
  /** Those of the caller. */
  allowed_types?: string
}

export const FAILURE_FILTER_FIELDS = [
  'type',
  'from',
  'to',
  'error',
  'pattern',
  'group',
  'job_id',
  'skip_superseded',
  'skip_expired',
]

export function readFailureFilter(values: Record<string, unknown>): FailureFilter {
  const { type, from, to, error, pattern, group, job_id, skip_superseded, skip_expired, allowed_types } = values
  if (pattern != null && group != null && pattern !== group) {
    throw invalidField('group', 'is another name for pattern, so give only one of them')
  }
  const patternName = pattern == null ? 'group' : 'pattern'
  return {
    type: type == null ? undefined : readType(type),
    from: from == null ? undefined : readTime('from', from),
    to: to == null ? undefined : readTime('to', to),
    error: error == null ? undefined : readId('error', error, LIMITS.errorLength),
    pattern: values[patternName] == null ? undefined : readId(patternName, values[patternName], LIMITS.patternBytes),
    job_id: job_id == null ? undefined : readJobId(job_id),
    skip_superseded: readFlag('skip_superseded', flagOfText(skip_superseded ?? false)) || undefined,
    skip_expired: readFlag('skip_expired', flagOfText(skip_expired ?? false)) || undefined,
    allowed_types: readAllowedTypes(allowed_types),
  }
}

export function readRedriveRequest(values: Record<string, unknown>): {
  filter: FailureFilter
  spreadMs: number
  isDryRun: boolean
} {
  refuseUnknown(values, [...FAILURE_FILTER_FIELDS, 'spread', 'dry_run', 'request_id'])
  const { spread, dry_run = false, skip_superseded, skip_expired } = values
  // Retrying a superseded run would run an old payload again, so a redrive does that only if it is told to.
  const filter = readFailureFilter({
    ...values,
    skip_superseded: skip_superseded ?? true,
    skip_expired: skip_expired ?? true,
  })
  if (!filter.skip_expired) throw invalidField('skip_expired', 'cannot be false: an expired run cannot be retried')
  return {
    isDryRun: readFlag('dry_run', dry_run),
    filter,
    spreadMs: spread == null ? 0 : readDuration('spread', spread),
  }
}

/** A flag can come from a query, where it is text. */
export function flagOfText(value: unknown): unknown {
  return value === 'true' || (value === 'false' ? false : value)
}
