import { zoneInCron } from '../../model/time/cron-dialects'
import { misreadingOf } from '../../model/time/zone-abbreviations'
import type { Store } from '../../store/store'
import type { JobRecord } from '../core/job/job'
import { jobIdOf, jobKey, jobRange } from '../format/keys'
import { JOB } from '../format/values'

const JOBS_KEPT_MAX = 10
/** About 2,000 heads. */
const SCAN_BYTES_MAX = 256 * 1024

export interface MisreadZone {
  jobId: string
  type: string
  misreading: string
}

/**
 * Finds unfinished jobs that were stored with a zone such as `BST`, before those were refused. It notices each one that
 * a step reads, and looks through one more slice of the store whenever it is asked, until it has seen all of it.
 */
export class ZoneAudit {
  private readonly jobIds = new Set<string>()
  /** The last id that was looked at. Null once all have been. */
  private after: string | null = ''

  readonly note = (job: JobRecord): void => {
    if (misreadingIn(job) && this.jobIds.size < JOBS_KEPT_MAX) this.jobIds.add(job.id)
  }

  async find(store: Store): Promise<MisreadZone[]> {
    await this.scanSlice(store)
    const ids = [...this.jobIds]
    const values = await store.getMany(ids.map(jobKey))
    return ids.flatMap((jobId, index) => {
      const job = values[index] && JOB.decode(jobKey(jobId), values[index])
      const misreading = job && misreadingIn(job)
      if (misreading) return { jobId, type: job.definition.type, misreading }
      this.jobIds.delete(jobId)
      return []
    })
  }

  /** It stops at a job for which the list has no room, and goes on from there once another has been corrected. */
  private async scanSlice(store: Store): Promise<void> {
    if (this.after === null || this.jobIds.size >= JOBS_KEPT_MAX) return
    const { rows, isComplete } = await store.scan(...jobRange('', this.after), SCAN_BYTES_MAX)
    for (const { key, value } of rows) {
      if (this.jobIds.size >= JOBS_KEPT_MAX) return
      this.after = jobIdOf(key)
      if (misreadingIn(JOB.decode(key, value))) this.jobIds.add(this.after)
    }
    if (isComplete) this.after = null
  }
}

function misreadingIn({ ending, definition: { timezone, cron } }: JobRecord): string | null {
  const zone = timezone ?? (cron && zoneInCron(cron))
  return zone && !ending ? misreadingOf(zone) : null
}
