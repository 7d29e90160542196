import type { Command } from 'commander'
import type { RejectedCommandFilter } from '../../client/operation-types'
import { counted } from '../../support/plural'
import { type Flags, jsonOf, operationsAt } from '../operations-api'
import { apiCommand, option, wholeNumber } from '../options'
import { print, printToStderr, table } from '../output'

const JOB_ID_SHOWN_MAX = 80

type RejectedFlags = Flags & RejectedCommandFilter & { limit: number }

export function rejectedCommand(): Command {
  const options = [
    option('--job-id <id>', 'only commands for this job'),
    option('--code <code>', 'only those that were refused with this code, such as unknown_calendar'),
    option('--from <time>', 'only those that were refused at or after this'),
    option('--limit <n>', 'how many to show', wholeNumber(1, 100_000)).default(30),
  ]
  return apiCommand(
    'rejected',
    'list the commands that were refused in the last 7 days, newest first; --json has the commands themselves',
    options,
    'rejected',
    'rejected --code unknown_calendar --json',
  ).action(listRejected)
}

/** An id may have been refused for its length, and would then widen every row. */
function shortened(jobId: string): string {
  return jobId.length > JOB_ID_SHOWN_MAX ? `${jobId.slice(0, JOB_ID_SHOWN_MAX).toWellFormed()}…` : jobId
}

async function listRejected({ url, token, json, limit, ...filter }: RejectedFlags): Promise<void> {
  const found = []
  for await (const rejected of operationsAt({ url, token }).rejected(filter)) {
    if (found.push(rejected) > limit) break
  }
  const shown = found.slice(0, limit)
  const rows = shown.map(({ at, jobId, code, error }) => [at.toISOString(), shortened(jobId), code, error])
  if (json) await print(jsonOf(shown))
  else if (rows.length > 0) await print(table(rows, ['REFUSED', 'JOB', 'CODE', 'REASON']))
  else printToStderr('No refused commands match.')
  if (found.length > limit) printToStderr(`Only the latest ${counted(limit, 'command')}: raise --limit for more.`)
}
