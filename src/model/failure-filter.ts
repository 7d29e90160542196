import { readAllowedTypes } from './access'
import { readDuration, readFlag, readId, readJobId, readTime, readType, refuseUnknown } from './field-readers'
import { LIMITS } from './limits'

/** Selects failed runs. */
export interface FailureFilter {
  type?: string
  /** The range of times at which the run failed, inclusive. */
  from?: number
  to?: number
  /** A case-insensitive substring of the error or its code. */
  error?: string
  /** Must equal the error's pattern. */
  pattern?: string
  /** Another name for `pattern`. */
  group?: string
  job_id?: string
  skip_superseded?: true
  /** Those of the caller. */
  allowed_types?: string
}

export const FAILURE_FILTER_FIELDS = ['type', 'from', 'to', 'error', 'pattern', 'group', 'job_id', 'skip_superseded']

export function readFailureFilter(values: Record<string, unknown>): FailureFilter {
  const { type, from, to, error, pattern, group, job_id, skip_superseded, allowed_types } = values
  return {
    type: type == null ? undefined : readType(type),
    from: from == null ? undefined : readTime('from', from),
    to: to == null ? undefined : readTime('to', to),
    error: error == null ? undefined : readId('error', error, LIMITS.errorLength),
    pattern: pattern == null ? undefined : readId('pattern', pattern, LIMITS.errorLength),
    group: group == null ? undefined : readId('group', group, LIMITS.errorLength),
    job_id: job_id == null ? undefined : readJobId(job_id),
    skip_superseded: readFlag('skip_superseded', flagOfText(skip_superseded ?? false)) || undefined,
    allowed_types: readAllowedTypes(allowed_types),
  }
}

export function readRedriveRequest(values: Record<string, unknown>): {
  filter: FailureFilter
  spreadMs: number
  isDryRun: boolean
} {
  refuseUnknown(values, [...FAILURE_FILTER_FIELDS, 'spread', 'dry_run', 'request_id'])
  const { spread, dry_run = false, skip_superseded } = values
  return {
    isDryRun: readFlag('dry_run', dry_run),
    // Retrying a superseded run would run an old payload again, so a redrive does that only if it is told to.
    filter: readFailureFilter({ ...values, skip_superseded: skip_superseded ?? true }),
    spreadMs: spread == null ? 0 : readDuration('spread', spread),
  }
}

/** A flag can come from a query, where it is text. */
export function flagOfText(value: unknown): unknown {
  return value === 'true' || (value === 'false' ? false : value)
}
