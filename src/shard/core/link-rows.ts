import type { Links, WaiterPage } from './links'
import type { Checkpoint } from './state'

export interface LinkChanges {
  /** By job id. Null deletes. */
  withoutJob: Map<string, Links | null>
  pages: Map<number, WaiterPage | null>
  /** The index of jobs that are held back by other jobs. */
  heldBack: { jobId: string; from: number; isHeldBack: boolean }[]
}

/** The part of a step's working set that holds links outside of jobs' heads. */
export class LinkRows {
  readonly changes: LinkChanges = { withoutJob: new Map(), pages: new Map(), heldBack: [] }
  /** Those that have been read or made. */
  readonly withoutJob = new Map<string, Links>()
  readonly pages = new Map<number, WaiterPage>()

  constructor(private readonly checkpoint: Checkpoint) {}

  saveWithoutJob(jobId: string, links: Links): void {
    if (!this.withoutJob.has(jobId)) this.checkpoint.linksWithoutJob++
    this.withoutJob.set(jobId, links)
    this.changes.withoutJob.set(jobId, links)
  }

  /** Deletes the row, if there is one, and returns what it had. */
  takeWithoutJob(jobId: string): Links | null {
    const links = this.withoutJob.get(jobId)
    if (!links) return null
    this.checkpoint.linksWithoutJob--
    this.withoutJob.delete(jobId)
    this.changes.withoutJob.set(jobId, null)
    return links
  }

  /** The times are those of `heldBackFrom`, before the step and after it. */
  reindex(jobId: string, before: number | null, after: number | null): void {
    if (before === after) return
    if (before !== null) this.changes.heldBack.push({ jobId, from: before, isHeldBack: false })
    if (after !== null) this.changes.heldBack.push({ jobId, from: after, isHeldBack: true })
    this.checkpoint.heldBackJobs += Number(after !== null) - Number(before !== null)
  }
}
