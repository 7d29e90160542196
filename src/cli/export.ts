import { Command } from 'commander'
import { isFinished, JOB_STATUSES } from '../model/events'
import type { JobView } from '../model/job-view'
import { withRawMember } from '../model/raw-json'
import { rawPayloadOf } from '../protocol/job-json'
import { examples, filterOptions, urlOption } from './options'
import { counted, print, say } from './output'
import { Progress } from './progress'
import { type JobFilter, ServerApi } from './server-api'

/** Importing a finished job elsewhere would run it again, so those must be asked for. */
const UNFINISHED = JOB_STATUSES.filter((status) => !isFinished(status)).join()

export function exportCommand(): Command {
  const command = new Command('export').description('write unfinished jobs as JSON Lines, which import reads back')
  for (const one of [...filterOptions(), urlOption()]) command.addOption(one)
  return command
    .addHelpText('after', examples('export > jobs.jsonl', 'export --status failed --type email'))
    .action(exportJobs)
}

async function exportJobs({ url, status = UNFINISHED, type, prefix }: JobFilter & { url: string }): Promise<void> {
  const progress = new Progress()
  let count = 0
  try {
    for await (const jobs of new ServerApi(url).pages({ status, type, prefix })) {
      if (jobs.length > 0) await print(jobs.map(commandOf).join('\n'))
      count += jobs.length
      if (!process.stdout.isTTY) progress.show(counted(count, 'job'))
    }
  } finally {
    progress.clear()
  }
  say(`Exported ${counted(count, 'job')}.`)
}

/** A `delay` would count afresh, so a one-off job is written with the time that it came to. */
function commandOf(json: string): string {
  const { job_id, type, cron, timezone, scheduled_time, max_attempts, backoff, timeout, headers } = JSON.parse(
    json,
  ) as JobView
  const when = cron === null ? { run_at: scheduled_time } : { cron }
  const command = { job_id, type, ...when, timezone: timezone ?? undefined, max_attempts, backoff, timeout, headers }
  // In JSON a line break can only be between tokens.
  return withRawMember(JSON.stringify(command), 'payload', rawPayloadOf(json).replace(/[\r\n]/g, ' '))
}
