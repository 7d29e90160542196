import { CallTies, type CommandText, refusedCommandOf } from '../../model/call-ties'
import { LIMITS } from '../../model/limits'
import { InvalidValue } from '../../support/invalid-value'
import { shortRandomId } from '../../support/random-id'
import type { FileJob } from './read-jobs'

/** A file is one call, and any row may be linked to any other. So it is read through before its first row is sent. */
export async function* withRowsTied(
  readRows: (isLastTime: boolean) => AsyncIterable<FileJob>,
  linkedJobsMax: number = LIMITS.importedLinkedJobs,
): AsyncGenerator<FileJob> {
  const ties = new CallTies(shortRandomId)
  const lookThrough = async (note: (command: CommandText, index: number) => void): Promise<void> => {
    let index = 0
    for await (const row of readRows(false)) {
      note(commandOf(row), index++)
      if (ties.size <= linkedJobsMax) continue
      const limit = linkedJobsMax.toLocaleString('en-US')
      throw new InvalidValue(`its rows wait for more than ${limit} jobs: split it, and keep linked rows together`)
    }
  }
  await lookThrough((command) => ties.noteLinks(command))
  if (ties.size > 0) await lookThrough((command, index) => ties.noteCommand(command, index))

  let index = -1
  for await (const row of readRows(true)) {
    index++
    yield 'problem' in row || ties.size === 0 ? row : { ...row, command: ties.tiedText(commandOf(row), index) }
  }
}

function commandOf(row: FileJob): CommandText {
  const { jobId = null, links } = row
  return 'problem' in row ? refusedCommandOf(jobId, links) : { jobId, text: row.command, links }
}
