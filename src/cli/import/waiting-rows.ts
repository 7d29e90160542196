import { homeNameOf } from '../../model/job-id'
import { wavesOf } from '../../model/waves'
import type { FileJob, GoodRow } from './read-jobs'

/** A file can be larger than the memory, so this much is sent as soon as it has gathered. */
const HELD_MAX = { rows: 250_000, length: 128 * 1024 * 1024 }

/**
 * Moves the rows that have `after` to the end, in the order of their waves. Any later row may schedule anew a job that they
 * wait for, and a server orders only one batch at a time. The later rows of their jobs and keys stay behind them.
 */
export async function* withWaitingRowsLast(jobs: AsyncIterable<FileJob>, heldMax = HELD_MAX): AsyncGenerator<FileJob> {
  const heldKeys = new Set<string>()
  const held: GoodRow[] = []
  let length = 0
  const release = (): GoodRow[] => {
    heldKeys.clear()
    length = 0
    return wavesOf(held.splice(0), ({ jobId }) => jobId).flat()
  }
  for await (const job of jobs) {
    if ('problem' in job || !(job.links?.after || heldKeys.has(homeNameOf(job.jobId)))) {
      yield job
      continue
    }
    // A slice of a string would keep its whole chunk of the file in memory.
    const row = structuredClone(job)
    heldKeys.add(homeNameOf(row.jobId))
    held.push(row)
    length += row.command.length
    if (held.length >= heldMax.rows || length >= heldMax.length) yield* release()
  }
  yield* release()
}
