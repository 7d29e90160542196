import { allowsType } from '../../model/access'
import { fitsFormat2Patterns } from '../../model/error-patterns/format-2'
import { Pattern } from '../../model/error-patterns/pattern'
import { shapeOf } from '../../model/error-patterns/shape'
import type { FailureFilter } from '../../model/failure-filter'
import type { FailedRunView } from '../../model/job-view'
import { splitLaneName } from '../../model/target'
import { hasExpired } from '../core/job/gates/expiry'
import type { JobRecord } from '../core/job/job'
import { isSuperseded } from '../core/job/ops/retry'
import type { StoredFailedRun } from '../core/persist/stored'
import { completeHeads } from '../format/heads'
import { compareIds, failedKey, failedRange, failedRangeOf, jobKey } from '../format/keys'
import { FAILED_RUN, JOB } from '../format/values'
import type { Found, QueryState } from './queries'

const SCAN_BYTES_MAX = 512 * 1024
const HEADS_PER_READ = 100

/** The next failed runs that fit, by job id and then time. `after` and `through` are keys. */
export async function findFailedRuns(
  state: QueryState,
  filter: FailureFilter,
  after: string,
  countMax = Infinity,
): Promise<Found<StoredFailedRun>> {
  const [afterKey, end] = failedRange(after)
  const [first, last] = filter.job_id === undefined ? [afterKey, end] : failedRangeOf(filter.job_id, 0)
  const { rows, isComplete } = await state.store.scan(
    compareIds(first, afterKey) > 0 ? first : afterKey,
    last,
    SCAN_BYTES_MAX,
  )
  const own = rows
    .map(({ key, value }) => FAILED_RUN.decode(key, value))
    .filter(({ row }) => !state.core.isForeign(row.jobId))
  let items = own.filter(matcherOf(filter))
  if (filter.skip_superseded ?? filter.skip_expired) {
    const areSkipped = await mapWithJobs(state, items, (failed, job) => {
      const { superseded, expired } = flagsOf(failed, job, state)
      return (filter.skip_superseded && superseded) === true || (filter.skip_expired && expired) === true
    })
    items = items.filter((_, index) => !areSkipped[index])
  }
  if (items.length <= countMax) return { items, through: isComplete ? null : rows.at(-1)!.key }
  const { jobId, scheduledTime } = items[countMax - 1]!.row
  return { items: items.slice(0, countMax), through: failedKey(jobId, scheduledTime) }
}

function matcherOf({
  type,
  pattern,
  format2,
  error: text,
  from = 0,
  to = Infinity,
  allowed_types,
}: FailureFilter): (failed: StoredFailedRun) => boolean {
  const words = text?.toLowerCase() ?? ''
  const wanted = pattern === undefined ? undefined : new Pattern(pattern)
  return ({ lane, failedAt, code, error }) =>
    failedAt >= from &&
    failedAt <= to &&
    (type === undefined || splitLaneName(lane).type === type) &&
    (allowed_types === undefined || allowsType(allowed_types, splitLaneName(lane).type)) &&
    (words === '' || `${code}\n${error}`.toLowerCase().includes(words)) &&
    (wanted === undefined || wanted.fits(shapeOf(error))) &&
    (format2 === undefined || fitsFormat2Patterns(format2, error))
}

/** A run whose job has been forgotten cannot be retried either, so it counts as expired. */
function flagsOf(
  failed: StoredFailedRun,
  job: JobRecord | undefined,
  { instant }: QueryState,
): Pick<FailedRunView, 'superseded' | 'expired'> {
  return {
    superseded: job !== undefined && isSuperseded(job, failed),
    expired: job === undefined || hasExpired(job, failed.row.scheduledTime, instant.now),
  }
}

/** Heads can be large, so only a few are in memory at a time. A job may have expired before its failed run does. */
async function mapWithJobs<Result>(
  { core, store }: QueryState,
  failedRuns: readonly StoredFailedRun[],
  resultOf: (failed: StoredFailedRun, job: JobRecord | undefined) => Result,
): Promise<Result[]> {
  const results: Result[] = []
  for (let start = 0; start < failedRuns.length; start += HEADS_PER_READ) {
    const slice = failedRuns.slice(start, start + HEADS_PER_READ)
    const jobIds = [...new Set(slice.map(({ row }) => row.jobId))]
    const values = await store.getMany(jobIds.map(jobKey))
    const jobs = jobIds.flatMap((id, index) =>
      values[index] ? Object.assign(JOB.decode(jobKey(id), values[index]), { id }) : [],
    )
    await completeHeads(store, core, jobs)
    const byId = new Map(jobs.map((job) => [job.id, job]))
    results.push(...slice.map((failed) => resultOf(failed, byId.get(failed.row.jobId))))
  }
  return results
}

export function viewsOfFailures(state: QueryState, failedRuns: readonly StoredFailedRun[]): Promise<FailedRunView[]> {
  return mapWithJobs(state, failedRuns, (failed, job) => ({
    job_id: failed.row.jobId,
    type: splitLaneName(failed.lane).type,
    scheduled_time: new Date(failed.row.scheduledTime).toISOString(),
    attempts: failed.row.attempt,
    failed_at: new Date(failed.failedAt).toISOString(),
    code: failed.code,
    error: failed.error,
    ...flagsOf(failed, job, state),
    job_version: job?.version ?? null,
  }))
}
