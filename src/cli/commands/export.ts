import { Command } from 'commander'
import { isFinished, JOB_STATUSES } from '../../model/events'
import type { JobView } from '../../model/job-view'
import { rawPayloadOf } from '../../protocol/job-json'
import { counted } from '../../support/plural'
import { withRawMember } from '../../support/raw-json'
import { examples, filterOptions, type ServerFlags, withServerOptions } from '../options'
import { print, printToStderr } from '../output'
import { Progress } from '../progress'
import { type JobFilter, ServerApi } from '../server-api'

/** Importing a finished job elsewhere would run it again, so those must be asked for. */
const UNFINISHED = JOB_STATUSES.filter((status) => !isFinished(status)).join()

export function exportCommand(): Command {
  const command = new Command('export').description('write unfinished jobs as JSON Lines, which import reads back')
  for (const one of filterOptions()) command.addOption(one)
  return withServerOptions(command)
    .addHelpText('after', examples('export > jobs.jsonl', 'export --status failed --type email'))
    .action(exportJobs)
}

async function exportJobs({ status = UNFINISHED, type, prefix, ...server }: JobFilter & ServerFlags): Promise<void> {
  const progress = new Progress()
  let count = 0
  try {
    for await (const jobs of new ServerApi(server).pages({ status, type, prefix })) {
      const written = jobs.map(commandsOf).filter(({ length }) => length > 0)
      if (written.length > 0) await print(written.flat().join('\n'))
      count += written.length
      if (!process.stdout.isTTY) progress.show(counted(count, 'job'))
    }
  } finally {
    progress.clear()
  }
  printToStderr(`Exported ${counted(count, 'job')}.`)
}

/** What would count afresh is written as it now stands: a `delay`, the start of an `every`, and the runs that are left. */
function commandsOf(json: string): string[] {
  const job = JSON.parse(json) as JobView
  const { job_id, type, cron, every, timezone, end_at, misfire, overlap, dst, spread, target } = job
  const { status, max_runs, runs, max_attempts, backoff, timeout, headers } = job
  const recurs = (cron ?? every) !== null
  // It has had its last run, and has none to carry over.
  if (
    recurs &&
    (runs >= (max_runs ?? Infinity) || (job.next_run_at === null && status !== 'PAUSED' && !isFinished(status)))
  ) {
    return []
  }
  const when = recurs
    ? {
        cron,
        every,
        start_at: job.start_at ?? (every && job.created_at),
        end_at,
        max_runs: max_runs && max_runs - runs,
        misfire,
        overlap,
        dst,
      }
    : { run_at: job.scheduled_time }
  const fields = Object.entries({
    job_id,
    type,
    ...when,
    timezone,
    spread,
    target,
    max_attempts,
    backoff,
    timeout,
    headers,
  })
  const command = JSON.stringify(Object.fromEntries(fields.filter(([, value]) => value !== null)))
  // In JSON a line break can only be between tokens.
  const upsert = withRawMember(command, 'payload', rawPayloadOf(json).replace(/[\r\n]/g, ' '))
  return status === 'PAUSED' ? [upsert, JSON.stringify({ job_id, op: 'pause' })] : [upsert]
}
