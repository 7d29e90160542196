import { cycleRejection, findCycles, type LinkedJob } from '../../model/cycles'
import type { FileJob } from './read-jobs'

/** Each batch is checked against this many earlier jobs that have links. A server reports a wider cycle as a finding. */
const REMEMBERED_JOBS_MAX = 100_000

/** Finds the rows of a file that would wait for each other. A server sees one batch at a time, and none in a dry run. */
export class CycleCheck {
  private readonly linked = new Map<string, LinkedJob>()

  /** Returns the batch with a problem in place of each row that would close a cycle. */
  check(batch: readonly FileJob[]): FileJob[] {
    const added = new Set<string>()
    for (const row of batch) {
      if ('problem' in row) continue
      if (row.isWholeJob) this.linked.delete(row.jobId)
      if (!row.links) continue
      this.linked.set(row.jobId, row.links)
      added.add(row.jobId)
    }
    const cycleOf = added.size > 0 ? this.removeCycles(added) : new Map<string, string[]>()
    for (const jobId of this.linked.keys()) {
      if (this.linked.size <= REMEMBERED_JOBS_MAX) break
      this.linked.delete(jobId)
    }
    return batch.map((row) => {
      const cycle = 'command' in row && row.links && cycleOf.get(row.jobId)
      return cycle ? { line: row.line, jobId: row.jobId, problem: cycleRejection(cycle).message } : row
    })
  }

  /** Only added jobs can be taken out, since the others have been sent. That may leave another cycle, so it repeats. */
  private removeCycles(added: ReadonlySet<string>): Map<string, string[]> {
    const cycleOf = new Map<string, string[]>()
    for (let foundCount = -1; foundCount < cycleOf.size;) {
      foundCount = cycleOf.size
      for (const cycle of findCycles(this.linked.values())) {
        for (const jobId of cycle.filter((jobId) => added.has(jobId))) {
          cycleOf.set(jobId, cycle)
          this.linked.delete(jobId)
        }
      }
    }
    return cycleOf
  }
}
