import { errorPattern, firstErrorPattern } from '../../model/error-pattern'
import { FailedRunView } from '../../model/job-view'
import { FailureFilter } from '../../model/live-config'
import { splitLaneName } from '../../model/target'
import { isSuperseded } from '../core/rules/retries'
import { FailedRun } from '../core/state'
import { completeHeads } from '../format/heads'
import { compareIds, failedKey, failedRange, failedRangeOf, jobKey } from '../format/keys'
import { FAILED_RUN, JOB } from '../format/values'
import { Found, ShardState } from './queries'

const SCAN_BYTES_MAX = 512 * 1024
const HEADS_PER_READ = 100

type Stored = Pick<ShardState, 'core' | 'store'>

/** The next failed runs that fit, by job id and then time. `after` and `through` are keys. */
export async function findFailedRuns(
  stored: Stored,
  filter: FailureFilter,
  after: string,
  countMax = Infinity,
): Promise<Found<FailedRun>> {
  const [afterKey, end] = failedRange(after)
  const [first, last] = filter.job_id === undefined ? [afterKey, end] : failedRangeOf(filter.job_id, 0)
  const { rows, isComplete } = await stored.store.scan(
    compareIds(first, afterKey) > 0 ? first : afterKey,
    last,
    SCAN_BYTES_MAX,
  )
  let items = rows.map(({ key, value }) => FAILED_RUN.decode(key, value)).filter(matcherOf(filter))
  if (filter.skip_superseded) {
    const superseded = await findSuperseded(stored, items)
    items = items.filter((failed) => !superseded.has(failed))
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
}: FailureFilter): (failed: FailedRun) => boolean {
  const words = text?.toLowerCase() ?? ''
  return ({ lane, failedAt, code, error }) =>
    failedAt >= from &&
    failedAt <= to &&
    (type === undefined || splitLaneName(lane).type === type) &&
    (pattern === undefined || errorPattern(error) === pattern || firstErrorPattern(error) === pattern) &&
    (group === undefined || errorPattern(error) === group) &&
    (words === '' || `${code}\n${error}`.toLowerCase().includes(words))
}

async function findSuperseded({ core, store }: Stored, failedRuns: readonly FailedRun[]): Promise<Set<FailedRun>> {
  const superseded = new Set<FailedRun>()
  for (let start = 0; start < failedRuns.length; start += HEADS_PER_READ) {
    const slice = failedRuns.slice(start, start + HEADS_PER_READ)
    const jobIds = [...new Set(slice.map(({ row }) => row.jobId))]
    const values = await store.getMany(jobIds.map(jobKey))
    const jobs = jobIds.flatMap((id, index) =>
      values[index] ? Object.assign(JOB.decode(jobKey(id), values[index]), { id }) : [],
    )
    await completeHeads(store, core, jobs)
    for (const failed of slice) {
      const job = jobs.find(({ id }) => id === failed.row.jobId)
      if (job && isSuperseded(job, failed)) superseded.add(failed)
    }
  }
  return superseded
}

export async function viewsOfFailures(stored: Stored, failedRuns: readonly FailedRun[]): Promise<FailedRunView[]> {
  const superseded = await findSuperseded(stored, failedRuns)
  return failedRuns.map((failed) => ({
    job_id: failed.row.jobId,
    type: splitLaneName(failed.lane).type,
    scheduled_time: new Date(failed.row.scheduledTime).toISOString(),
    attempts: failed.row.attempt,
    failed_at: new Date(failed.failedAt).toISOString(),
    code: failed.code,
    error: failed.error,
    superseded: superseded.has(failed),
  }))
}
