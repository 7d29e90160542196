import { Command } from 'commander'
import { jobPages } from '../../client/servers'
import { endedCount, isUndecided } from '../../model/dependencies'
import { isFinished, UNFINISHED_STATUSES } from '../../model/events'
import { JOB_FIELD_LIST } from '../../model/job-fields'
import type { JobView } from '../../model/job-view'
import { LATE_START_MAX_MS } from '../../model/schedule'
import { namesMonths } from '../../model/time/months'
import { formatWithZone } from '../../model/time/time'
import { rawPayloadOf } from '../../protocol/job-json'
import { counted } from '../../support/plural'
import { withRawMember } from '../../support/raw-json'
import type { ExportedJob } from '../apply/yaml-export'
import { serversAt, withoutEnvironment } from '../operations-api'
import { examples, filterOptions, option, type ServerFlags, withServerOptions } from '../options'
import { print, printToStderr } from '../output'
import { Progress } from '../progress'
import type { FilterFlags } from '../server-api'

interface Flags extends FilterFlags, ServerFlags {
  format: 'jsonl' | 'yaml'
}

export function exportCommand(): Command {
  const command = new Command('export').description(
    'write unfinished jobs as JSON Lines for import, or with types and calendars as YAML for apply',
  )
  const format = option('--format <format>', 'yaml has the types and calendars too')
    .choices(['jsonl', 'yaml'])
    .default('jsonl')
  for (const filter of [...filterOptions(), ...withoutEnvironment([format])]) command.addOption(filter)
  return withServerOptions(command)
    .addHelpText(
      'after',
      examples('export > jobs.jsonl', 'export --format yaml > backup.yaml', 'export --status failed --type email'),
    )
    .action(exportJobs)
}

/** Importing a finished job elsewhere would run it again, so finished jobs need `--status`. */
async function exportJobs({
  status = UNFINISHED_STATUSES.join(),
  type,
  prefix,
  format,
  ...server
}: Flags): Promise<void> {
  const servers = serversAt(server)
  // Loaded here, so that other commands start without the YAML library.
  const yaml = format === 'yaml' ? await import('../apply/yaml-export.js') : null
  if (yaml) await print(await yaml.settingsYaml(servers, { type, prefix }))
  const hasFinishedJobs = /succeeded/i.test(status)
  const progress = new Progress()
  let count = 0
  try {
    for await (const jobs of jobPages(servers, { status, type, prefix })) {
      const written = jobs.flatMap((json) => exportedJobOf(json, hasFinishedJobs) ?? []).map(yaml?.jobYaml ?? jobLines)
      if (written.length > 0) await print(written.join('\n'))
      count += written.length
      if (!process.stdout.isTTY) progress.show(counted(count, 'job'))
    }
  } finally {
    progress.clear()
  }
  printToStderr(`Exported ${counted(count, 'job')}.`)
}

/** The commands that recreate the job: an upsert, plus a pause if it is paused. */
function jobLines({ fields, payload, isPaused }: ExportedJob): string {
  const upsert = withRawMember(JSON.stringify(fields), 'payload', payload)
  return isPaused ? `${upsert}\n${JSON.stringify({ job_id: fields.job_id, op: 'pause' })}` : upsert
}

/** The jobs that have ended are not exported, so wherever this one is imported, it must not wait for them. */
function remainingWaits({ dependencies, children, child_counts: counts }: JobView): Partial<JobView> {
  const after = dependencies?.flatMap(({ job_id, state }) => (isUndecided(state) ? job_id : []))
  return {
    after: after?.length ? after : null,
    children: counts && typeof children === 'number' ? Math.max(children - endedCount(counts), 0) : children,
  }
}

/**
 * What an interval with no `start_at` counts from. That is the job's creation, but a `start_at` so recent would get a run
 * of its own. The next occurrence gives the same times, unless a short month has moved its day.
 */
function anchorOf({ every, created_at: createdAt, next_scheduled_time: next }: JobView): string {
  if (next === null || Date.now() - Date.parse(createdAt) > LATE_START_MAX_MS) return createdAt
  return namesMonths(every) && new Date(next).getUTCDate() !== new Date(createdAt).getUTCDate() ? createdAt : next
}

/** Null if the job has no runs left. */
function exportedJobOf(json: string, hasFinishedJobs: boolean): ExportedJob | null {
  const job = JSON.parse(json) as JobView
  const { job_id, status, every, max_runs, runs, headers } = job
  const recurs = (job.cron ?? every) !== null
  const hasNoNextRun =
    (job.next_run_at === null || job.schedule_cancelled) && status !== 'PAUSED' && !isFinished(status)
  if (recurs && (runs >= (max_runs ?? Infinity) || hasNoNextRun)) return null

  // An import would restart the delay, the interval and the run count, so write them relative to the job's progress.
  const withZone = (time: string | null): string | null => time && formatWithZone(Date.parse(time), job.start_zone)
  const progress = recurs
    ? { start_at: withZone(job.start_at ?? (every && anchorOf(job))), max_runs: max_runs && max_runs - runs }
    : {
        run_at: withZone(job.next_scheduled_time ?? job.scheduled_time),
        delay: null,
        ...(!hasFinishedJobs && remainingWaits(job)),
      }
  // An earlier release read a calendar in UTC for want of a zone. Imported as a new job, it must say so.
  const timezone = job.timezone ?? (job.keeps_old_times && job.calendar !== null ? 'UTC' : null)
  const current = { ...job, ...progress, timezone }
  const fields = JOB_FIELD_LIST.flatMap(({ name }) => (current[name] == null ? [] : [[name, current[name]] as const]))
  return {
    fields: { job_id, ...Object.fromEntries(fields), headers },
    // In JSON a raw line break can only occur between tokens, so it is safe to replace with a space.
    payload: rawPayloadOf(json).replace(/[\r\n]/g, ' '),
    isPaused: status === 'PAUSED',
  }
}
