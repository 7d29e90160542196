import type { ByteBudget } from '../runtime/byte-budget'
import type { Store } from '../store/store'
import type { OpenStep } from './core/core'
import type { Job } from './core/state'
import { jobKey } from './keys'
import { JOB } from './values'

/** A head is usually 150 bytes, but its history and open runs can make it about this large. */
const HEAD_BYTES_MAX = 128 * 1024
const READ_COUNT = { min: 16, max: 512 }
const READ_BYTES = 1024 * 1024

/** What all of a server's shards together may be reading at once, if every head were as large as it can be. */
export const HEAD_READS_BYTES = 4 * READ_COUNT.max * HEAD_BYTES_MAX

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
      const values = await this.read(jobIds)
      selection.offer((jobId) => {
        if (!jobIds.has(jobId)) return null
        const value = values.get(jobId)
        const job = value ? JOB.decode(jobKey(jobId), value) : null
        if (job) {
          job.id = jobId
          this.onHead?.(job)
        }
        step.ledger.loadJob(jobId, job)
        return value?.length ?? 0
      })
    }
  }

  /** Leaves out the jobs that do not exist. */
  private async read(jobIds: ReadonlySet<string>): Promise<Map<string, Buffer>> {
    const heads = new Map<string, Buffer>()
    if (jobIds.size === 0) return heads
    // Sorted keys are read three times as fast.
    const ids = [...jobIds].sort()
    const reservedBytes = ids.length * HEAD_BYTES_MAX
    while (!this.budget.tryTake(reservedBytes)) await this.budget.nextRelease()
    const values = await this.store.getMany(ids.map(jobKey)).finally(() => this.budget.giveBack(reservedBytes))
    let bytes = 0
    for (const [index, value] of values.entries()) {
      if (value) heads.set(ids[index]!, value)
      bytes += value?.length ?? 0
    }
    this.countMax = Math.min(Math.max(Math.floor((READ_BYTES * ids.length) / bytes), READ_COUNT.min), READ_COUNT.max)
    return heads
  }
}
