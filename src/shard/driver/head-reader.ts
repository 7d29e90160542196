import type { Store } from '../../store/store'
import type { ByteBudget } from '../../support/byte-budget'
import type { OpenStep } from '../core/core'
import type { JobRecord } from '../core/job/job'
import type { Links } from '../core/job/links/types'
import type { StoredHead } from '../core/persist/stored'
import { completeHeads, completeRunsBeforeFormat3, type ReadHeads, readRunningLogs } from '../format/heads'
import { jobKey, linksKey } from '../format/keys'
import { JOB, LINKS } from '../format/values'

/** A head is usually 150 bytes, but its history and open runs can make it about this large. */
const HEAD_BYTES_MAX = 128 * 1024
/** A guess for each open run, since those in pages are not in the size of the head. */
const RUN_BYTES = 50
const READ_COUNT = { min: 16, max: 512 }
const READ_BYTES = 1024 * 1024
/** If a slice turns out larger than this, the rest of it is dropped, and read again if the step has room for it. */
const DECODED_BYTES_MAX = 4 * READ_BYTES

/** What all of a server's shards together may be reading at once, if every head were as large as it can be. */
export const HEAD_READS_BYTES = 4 * READ_COUNT.max * HEAD_BYTES_MAX

/** It has no value if the job does not exist. */
interface HeadRow {
  key: string
  value: Buffer | undefined
}

/** The job is null if it does not exist. */
interface Head {
  job: StoredHead | null
  value: Buffer | undefined
  bytes: number
  /** Only if there is no job. */
  links?: Links
}

/** Reads a step's heads in slices, since the store cannot say how large they are before it has read them. */
export class HeadReader {
  private countMax = READ_COUNT.max

  constructor(
    private readonly store: Store,
    private readonly budget: ByteBudget,
    private readonly onHead?: (job: JobRecord) => void,
  ) {}

  async readFor({ step, selection }: OpenStep): Promise<ReadHeads> {
    const read: ReadHeads = { values: new Map(), parts: new Map() }
    for (let jobIds; (jobIds = selection.nextJobIds(this.countMax));) {
      const heads = decodeHeads(jobIds, await this.read(jobIds))
      const jobs = [...heads.values()].flatMap(({ job }) => job ?? [])
      for (const [jobId, parts] of await completeHeads(this.store, step.core, jobs)) read.parts.set(jobId, parts)
      await readRunningLogs(this.store, step.core, jobs)
      await completeRunsBeforeFormat3(this.store, jobs)
      if (step.core.checkpoint.linksWithoutJob > 0) await this.readLinksWithoutJob(heads)
      selection.offer((jobId) => {
        const head = heads.get(jobId)
        if (!head) return null
        if (head.job) this.onHead?.(head.job)
        // A stored success leaves the head's row as it was, so the row says nothing of whether the job changes.
        const hasSuccess = head.job?.ending && read.parts.has(jobId)
        const value = hasSuccess ? JOB.row(jobKey(jobId), head.job).value : head.value
        if (value) read.values.set(jobId, value)
        step.workingSet.load(jobId, head.job)
        if (head.links) step.workingSet.linksWithoutJob.stored.set(jobId, head.links)
        return head.bytes + (head.job ? bytesBesideHead(head.job) : 0)
      })
    }
    return read
  }

  private async readLinksWithoutJob(heads: Map<string, Head>): Promise<void> {
    const absent = [...heads].filter(([, { job }]) => !job)
    const keys = absent.map(([jobId]) => linksKey(jobId))
    for (const [index, value] of (await this.store.getMany(keys)).entries()) {
      if (value) Object.assign(absent[index]![1], { links: LINKS.decode(keys[index]!, value), bytes: value.length })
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

function bytesBesideHead({ openRuns, runningLogs }: StoredHead): number {
  let bytes = openRuns.reduce((sum, { start }) => sum + RUN_BYTES + (start?.logs?.length ?? 0), 0)
  for (const logs of runningLogs?.values() ?? []) bytes += logs.length
  return bytes
}

/** In the order of `jobIds`, which is the order in which the step wants them. */
function decodeHeads(jobIds: ReadonlySet<string>, rows: Map<string, HeadRow>): Map<string, Head> {
  const heads = new Map<string, Head>()
  let bytes = 0
  for (const jobId of jobIds) {
    const { key, value } = rows.get(jobId)!
    const job = value ? JOB.decode(key, value) : null
    if (job) job.id = jobId
    heads.set(jobId, { job, value, bytes: value?.length ?? 0 })
    bytes += value?.length ?? 0
    if (bytes >= DECODED_BYTES_MAX) break
  }
  return heads
}
