import { Command } from 'commander'
import { isFinished, JOB_STATUSES } from '../../model/events'
import { JOB_FIELD_LIST } from '../../model/job-fields'
import type { JobView } from '../../model/job-view'
import { rawPayloadOf } from '../../protocol/job-json'
import { counted } from '../../support/plural'
import { withRawMember } from '../../support/raw-json'
import { examples, filterOptions, type ServerFlags, withServerOptions } from '../options'
import { print, printToStderr } from '../output'
import { Progress } from '../progress'
import { type JobFilter, ServerApi } from '../server-api'

/** The default filter. Importing a finished job elsewhere would run it again, so finished jobs need `--status`. */
const UNFINISHED = JOB_STATUSES.filter((status) => !isFinished(status)).join()

export function exportCommand(): Command {
  const command = new Command('export').description('write unfinished jobs as JSON Lines, which import reads back')
  for (const filter of filterOptions()) command.addOption(filter)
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

/** The commands that recreate the job: an upsert, plus a pause if it is paused. Empty if the job has no runs left. */
function commandsOf(json: string): string[] {
  const job = JSON.parse(json) as JobView
  const { job_id, status, every, max_runs, runs, headers } = job
  const recurs = (job.cron ?? every) !== null
  const hasNoNextRun = job.next_run_at === null && status !== 'PAUSED' && !isFinished(status)
  if (recurs && (runs >= (max_runs ?? Infinity) || hasNoNextRun)) return []

  // An import would restart the delay, the interval and the run count, so write them relative to the job's progress.
  const current = recurs
    ? { ...job, start_at: job.start_at ?? (every && job.created_at), max_runs: max_runs && max_runs - runs }
    : { ...job, run_at: job.scheduled_time, delay: null }
  const fields = JOB_FIELD_LIST.flatMap(({ name, format, default: fallback }) => {
    // A namespace of an earlier format would refuse a new field, even with its default.
    const isNeeded = current[name] !== null && (format === undefined || current[name] !== fallback)
    return isNeeded ? [[name, current[name]] as const] : []
  })
  const command = JSON.stringify({ job_id, ...Object.fromEntries(fields), headers })
  // In JSON a raw line break can only occur between tokens, so it is safe to replace with a space.
  const upsert = withRawMember(command, 'payload', rawPayloadOf(json).replace(/[\r\n]/g, ' '))
  return status === 'PAUSED' ? [upsert, JSON.stringify({ job_id, op: 'pause' })] : [upsert]
}
