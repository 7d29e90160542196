import type { Store } from '../../store/store'
import type { ByteBudget } from '../../support/byte-budget'
import type { OpenStep } from '../core/core'
import type { Job } from '../core/state'
import { jobKey } from '../format/keys'
import { JOB } from '../format/values'

/** A head is usually 150 bytes, but its history and open runs can make it about this large. */
const HEAD_BYTES_MAX = 128 * 1024
const READ_COUNT = { min: 16, max: 512 }
const READ_BYTES = 1024 * 1024

/** What all of a server's shards together may be reading at once, if every head were as large as it can be. */
export const HEAD_READS_BYTES = 4 * READ_COUNT.max * HEAD_BYTES_MAX

/** It has no value if the job does not exist. */
interface HeadRow {
  key: string
  value: Buffer | undefined
}

/** Reads a step's heads in slices, since the store cannot say how large they are before it has read them. */
export class HeadReader {
  private countMax = READ_COUNT.max

  constructor(
    private readonly store: Store,
    private readonly budget: ByteBudget,
    private readonly onHead?: (job: Job) => void,
  ) {}

  async readFor({ step, selection }: OpenStep): Promise<void> {
    for (let jobIds; (jobIds = selection.nextJobIds(this.countMax));) {
      const rows = await this.read(jobIds)
      selection.offer((jobId) => {
        const row = rows.get(jobId)
        if (!row) return null
        const { key, value } = row
        const job = value ? JOB.decode(key, value) : null
        if (job) {
          job.id = jobId
          this.onHead?.(job)
        }
        step.workingSet.loadJob(jobId, job)
        return value?.length ?? 0
      })
    }
  }

  private async read(jobIds: ReadonlySet<string>): Promise<Map<string, HeadRow>> {
    const heads = new Map<string, HeadRow>()
    if (jobIds.size === 0) return heads
    // Sorted keys are read three times as fast.
    const ids = [...jobIds].sort()
    const reservedBytes = ids.length * HEAD_BYTES_MAX
    while (!this.budget.tryTake(reservedBytes)) await this.budget.nextRelease()
    const keys = ids.map(jobKey)
    const values = await this.store.getMany(keys).finally(() => this.budget.giveBack(reservedBytes))
    let bytes = 0
    for (const [index, value] of values.entries()) {
      heads.set(ids[index]!, { key: keys[index]!, value })
      bytes += value?.length ?? 0
    }
    this.countMax = Math.min(Math.max(Math.floor((READ_BYTES * ids.length) / bytes), READ_COUNT.min), READ_COUNT.max)
    return heads
  }
}
