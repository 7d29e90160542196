import { v7 as uuidv7 } from 'uuid'
import { refusedCommandOf, replacesOutcome, tieCommands } from '../../model/sent-together'
import type { FileJob } from './read-jobs'

/** A file can be larger than the memory, so this much is sent as soon as it has gathered. */
const READ_AHEAD_MAX = { rows: 250_000, length: 128 * 1024 * 1024 }

/** Reads ahead from a row that links jobs, since any later row may be for the job at the other end. */
export async function* withRowsTied(jobs: AsyncIterable<FileJob>, max = READ_AHEAD_MAX): AsyncGenerator<FileJob> {
  const held: FileJob[] = []
  let length = 0
  for await (const job of jobs) {
    if (held.length === 0 && ('problem' in job || !job.links)) {
      yield job
      continue
    }
    held.push(job)
    length += 'command' in job ? job.command.length : 0
    if (held.length < max.rows && length < max.length) continue
    length = 0
    yield* tieRows(held.splice(0))
  }
  yield* tieRows(held)
}

/** Keeps the jobs of later batches from taking an old outcome of a job whose row could not be imported. */
export class RefusedRows {
  private readonly jobIds = new Set<string | undefined>()

  note(row: FileJob, isRejected: boolean): void {
    if ('problem' in row || (isRejected && replacesOutcome(row.command))) this.jobIds.add(row.jobId)
    else if (!isRejected && row.isWholeJob) this.jobIds.delete(row.jobId)
  }

  holdWaiters(batch: FileJob[]): FileJob[] {
    const namedIds = batch.flatMap((row) => ('links' in row && row.links?.after) || [])
    const refusedIds = namedIds.filter((jobId) => this.jobIds.has(jobId))
    return namedIds.length === 0 ? batch : tieRows(batch, refusedIds)
  }
}

function tieRows(rows: readonly FileJob[], refusedIds: readonly string[] = []): FileJob[] {
  const commands = rows.map((row) =>
    'problem' in row ? refusedCommandOf(row.jobId ?? null) : { jobId: row.jobId, text: row.command, links: row.links },
  )
  const texts = tieCommands([...refusedIds.map(refusedCommandOf), ...commands], uuidv7).slice(refusedIds.length)
  return rows.map((row, index) => ('problem' in row ? row : { ...row, command: texts[index]! }))
}
