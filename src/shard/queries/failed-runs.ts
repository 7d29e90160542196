import type { FailedRunView } from '../../model/job-view'
import { errorPattern, type FailureFilter } from '../../model/live-config'
import { splitLaneName } from '../../model/target'
import type { Store } from '../../store/store'
import type { FailedRun } from '../core/state'
import { failedKey, failedRange } from '../format/keys'
import { FAILED_RUN } from '../format/values'
import type { Found } from './queries'

const SCAN_BYTES_MAX = 512 * 1024

/** The next failed runs that fit, by job id and then time. `after` and `through` are keys. */
export async function findFailedRuns(
  store: Store,
  filter: FailureFilter,
  after: string,
  countMax = Infinity,
): Promise<Found<FailedRun>> {
  const { rows, isComplete } = await store.scan(...failedRange(after), SCAN_BYTES_MAX)
  const { type, pattern, from = 0, to = Infinity } = filter
  const words = filter.error?.toLowerCase() ?? ''
  const fits = ({ lane, failedAt, code, error }: FailedRun): boolean =>
    failedAt >= from &&
    failedAt <= to &&
    (type === undefined || splitLaneName(lane).type === type) &&
    (pattern === undefined || errorPattern(error) === pattern) &&
    (words === '' || `${code}\n${error}`.toLowerCase().includes(words))
  const items = rows.map(({ key, value }) => FAILED_RUN.decode(key, value)).filter(fits)
  if (items.length <= countMax) return { items, through: isComplete ? null : rows.at(-1)!.key }
  const { jobId, scheduledTime } = items[countMax - 1]!.row
  return { items: items.slice(0, countMax), through: failedKey(jobId, scheduledTime) }
}

export function viewOfFailure({ lane, failedAt, code, error, row }: FailedRun): FailedRunView {
  return {
    job_id: row.jobId,
    type: splitLaneName(lane).type,
    scheduled_time: new Date(row.scheduledTime).toISOString(),
    attempts: row.attempt,
    failed_at: new Date(failedAt).toISOString(),
    code,
    error,
  }
}
