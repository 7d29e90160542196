import { Command } from 'commander'
import { listCalendarViews } from '../../client/calendars'
import { callJson, fetchJob, fetchKeySettings, jobPages, type Servers } from '../../client/servers'
import { Calendar, type CalendarView, withoutName } from '../../model/calendar'
import { Calendars } from '../../model/calendars'
import { UNFINISHED_STATUSES } from '../../model/events'
import type { JobView } from '../../model/job-view'
import type { KeySettings } from '../../model/key-settings'
import { LIMITS } from '../../model/limits'
import { settingsOfView } from '../../model/live-config'
import type { TypeView } from '../../model/overview'
import { Rejection } from '../../model/rejection'
import { pacesKeys } from '../../model/type-settings'
import { quote } from '../../support/invalid-value'
import { counted } from '../../support/plural'
import { ExportCheck } from '../export/export-check'
import { type ExportContext, type ExportedJob, exportedJobOf } from '../export/exported-job'
import { jobLines } from '../export/json-lines'
import { serversAt, withoutEnvironment } from '../operations-api'
import { examples, filterOptions, option, type ServerFlags, withServerOptions } from '../options'
import { print, printable, printToStderr } from '../output'
import { UsageError } from '../process'
import { Progress } from '../progress'
import type { FilterFlags } from '../server-api'

const READS_AT_ONCE = 50

interface Flags extends FilterFlags, ServerFlags {
  format: 'jsonl' | 'yaml'
  jobs: boolean
  missingFrom?: string
}

export function exportCommand(): Command {
  const command = new Command('export').description(
    'write definitions to move them: unfinished jobs as JSON Lines for import, or with types and calendars as YAML for apply',
  )
  const choices = [
    option('--format <format>', 'yaml has the types and calendars too').choices(['jsonl', 'yaml']).default('jsonl'),
    option('--no-jobs', 'with --format yaml: only the types and calendars'),
    option('--missing-from <url>', "only the jobs whose ids that server's namespace does not have"),
  ]
  for (const choice of [...filterOptions(), ...withoutEnvironment(choices)]) command.addOption(choice)
  return withServerOptions(command)
    .addHelpText(
      'after',
      examples('export > jobs.jsonl', 'export --format yaml > schedules.yaml', 'export --status failed --type email'),
    )
    .action(exportDefinitions)
}

/** Importing a finished job elsewhere would run it again, so finished jobs need `--status`. */
async function exportDefinitions(flags: Flags): Promise<void> {
  const { status = UNFINISHED_STATUSES.join(), type, prefix, format } = flags
  if (!flags.jobs && format !== 'yaml') throw new UsageError('--no-jobs needs --format yaml')
  const servers = serversAt(flags)
  const { types } = await callJson<{ types: TypeView[] }>(servers, 'GET', '/types')
  const calendars = new Calendars()
  const views = new Map((await listCalendarViews(servers)).map((view) => [view.name, withoutName(view)]))
  for (const [name, view] of views) calendars.set(name, view, 0)
  const context = {
    types: new Map(types.map((view) => [view.type, settingsOfView(view)])),
    calendars: calendars.byName,
    hasFinishedJobs: /succeeded/i.test(status),
    now: Date.now(),
  }

  const progress = new Progress()
  const counts = { exported: 0, leftOut: 0, runs: 0 }
  const check = new ExportCheck(context, (jobId, cause) => {
    counts.leftOut++
    progress.clear()
    printToStderr(printable(`${quote(jobId)} is left out: ${cause}`))
  })
  const onRunLeftOut = ({ job_id, scheduled_time }: JobView): void => {
    counts.runs++
    progress.clear()
    printToStderr(printable(`${quote(job_id)} has an unfinished run, of ${scheduled_time}, which is left out`))
  }
  const other = flags.missingFrom === undefined ? null : serversAt({ ...flags, url: flags.missingFrom })
  async function* pages(): AsyncGenerator<ExportedJob[]> {
    for await (const page of flags.jobs ? jobPages(servers, { status, type, prefix }) : []) {
      const wanted = other ? await missingFrom(other, page) : page
      const jobs = check.passed(wanted.flatMap((json) => exportedJobOf(json, context, onRunLeftOut) ?? []))
      if (jobs.length > 0) yield jobs
      counts.exported += jobs.length
      if (!process.stdout.isTTY) progress.show(counted(counts.exported, 'job'))
    }
  }
  try {
    if (format === 'yaml') await print(await yamlFile(servers, flags, context, views, pages()))
    else for await (const jobs of pages()) await print(jobs.map(jobLines).join('\n'))
  } finally {
    progress.clear()
  }
  if (flags.jobs) printToStderr(`Exported ${counted(counts.exported, 'job')}.`)
  if (counts.leftOut > 0) throw new Error(`the file lacks ${counted(counts.leftOut, 'job')}, which would be refused`)
  if (counts.runs > 0) throw new Error(`the file lacks ${counted(counts.runs, 'unfinished run')}`)
}

async function missingFrom(servers: Servers, page: readonly string[]): Promise<string[]> {
  const missing: string[] = []
  for (let start = 0; start < page.length; start += READS_AT_ONCE) {
    const some = page.slice(start, start + READS_AT_ONCE)
    const found = await Promise.all(some.map((json) => fetchJob(servers, (JSON.parse(json) as JobView).job_id)))
    missing.push(...some.filter((_, index) => found[index] === null))
  }
  return missing
}

/** The file is made whole before any of it is printed, since `apply` could not read one that is too large. */
async function yamlFile(
  servers: Servers,
  { type, prefix }: FilterFlags,
  { types: allTypes, now }: ExportContext,
  allCalendars: ReadonlyMap<string, CalendarView>,
  pages: AsyncIterable<ExportedJob[]>,
): Promise<string> {
  // Loaded here, so that other commands start without the YAML library.
  const { jobYaml, settingsYaml } = await import('../export/yaml.js')
  const types = new Map([...allTypes].filter(([name]) => (type ?? name) === name))
  const keys = new Map<string, ReadonlyMap<string, KeySettings>>()
  for (const [name, settings] of types) if (pacesKeys(settings)) keys.set(name, await fetchKeySettings(servers, name))
  const calendars = new Map([...allCalendars].filter(([name, view]) => opensAgain(name, view, now)))
  let text = settingsYaml({ prefix, types, keys, calendars })
  for await (const jobs of pages) {
    text += `\n${jobs.map(jobYaml).join('\n')}`
    if (text.length < LIMITS.applyFileBytes) continue
    throw new Error(
      `the jobs are more than the ${LIMITS.applyFileBytes / 2 ** 20} MiB that apply reads: add --no-jobs, and export them as JSON Lines`,
    )
  }
  return text
}

function opensAgain(name: string, view: CalendarView, now: number): boolean {
  try {
    new Calendar(view).refuseIfNeverOpen(now)
    return true
  } catch (error) {
    if (!(error instanceof Rejection)) throw error
    printToStderr(`The calendar ${name} is left out: ${error.message}`)
    return false
  }
}
