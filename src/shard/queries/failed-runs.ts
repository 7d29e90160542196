import { allowsType } from '../../model/access'
import { errorPattern } from '../../model/error-pattern'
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
import type { Found, ShardState } from './queries'

const SCAN_BYTES_MAX = 512 * 1024
const HEADS_PER_READ = 100

type Stored = Pick<ShardState, 'core' | 'store'>

/** The next failed runs that fit, by job id and then time. `after` and `through` are keys. */
export async function findFailedRuns(
  stored: Stored,
  filter: FailureFilter,
  after: string,
  countMax = Infinity,
): Promise<Found<StoredFailedRun>> {
  const [afterKey, end] = failedRange(after)
  const [first, last] = filter.job_id === undefined ? [afterKey, end] : failedRangeOf(filter.job_id, 0)
  const { rows, isComplete } = await stored.store.scan(
    compareIds(first, afterKey) > 0 ? first : afterKey,
    last,
    SCAN_BYTES_MAX,
  )
  const own = rows
    .map(({ key, value }) => FAILED_RUN.decode(key, value))
    .filter(({ row }) => !stored.core.isForeign(row.jobId))
  let items = own.filter(matcherOf(filter))
  if (filter.skip_superseded) {
    const areSuperseded = await mapWithJobs(stored, items, (failed, job) => job && isSuperseded(job, failed))
    items = items.filter((_, index) => !areSuperseded[index])
  }
  if (items.length <= countMax) return { items, through: isComplete ? null : rows.at(-1)!.key }
  const { jobId, scheduledTime } = items[countMax - 1]!.row
  return { items: items.slice(0, countMax), through: failedKey(jobId, scheduledTime) }
}

function matcherOf({
  type,
  pattern,
  group,
  error: text,
  from = 0,
  to = Infinity,
  allowed_types,
}: FailureFilter): (failed: StoredFailedRun) => boolean {
  const words = text?.toLowerCase() ?? ''
  const patterns = [pattern, group].filter((given) => given !== undefined)
  return ({ lane, failedAt, code, error }) =>
    failedAt >= from &&
    failedAt <= to &&
    (type === undefined || splitLaneName(lane).type === type) &&
    (allowed_types === undefined || allowsType(allowed_types, splitLaneName(lane).type)) &&
    patterns.every((wanted) => errorPattern(error) === wanted) &&
    (words === '' || `${code}\n${error}`.toLowerCase().includes(words))
}

/** Heads can be large, so only a few are in memory at a time. A job may have expired before its failed run does. */
async function mapWithJobs<Result>(
  { core, store }: Stored,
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

export function viewsOfFailures(
  state: Stored & Pick<ShardState, 'instant'>,
  failedRuns: readonly StoredFailedRun[],
): Promise<FailedRunView[]> {
  return mapWithJobs(state, failedRuns, (failed, job) => ({
    job_id: failed.row.jobId,
    type: splitLaneName(failed.lane).type,
    scheduled_time: new Date(failed.row.scheduledTime).toISOString(),
    attempts: failed.row.attempt,
    failed_at: new Date(failed.failedAt).toISOString(),
    code: failed.code,
    error: failed.error,
    superseded: job !== undefined && isSuperseded(job, failed),
    expired: job !== undefined && hasExpired(job, failed.row.scheduledTime, state.instant.now),
    job_version: job?.version ?? null,
  }))
}
