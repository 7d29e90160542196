// The commands that show jobs.
import type { Command } from 'commander'
import { jobPages } from '../../client/servers'
import { readJobId } from '../../model/field-readers'
import type { JobView } from '../../model/job-view'
import { jobPath } from '../../support/http-call'
import { counted } from '../../support/plural'
import { jobDetails, jobTable } from '../job-text'
import { serversAt, withoutEnvironment } from '../operations-api'
import { apiCommand, filterOptions, option, type ServerFlags, wholeNumber } from '../options'
import { print, printToStderr } from '../output'
import { type FilterFlags, ServerApi } from '../server-api'
import { explainDelay } from './status'

type Flags = ServerFlags & { json?: boolean }

export function getCommand(): Command {
  return apiCommand('get', 'show a job and its attempts', [], 'get invoice-42', 'get invoice-42 --json | jq .status')
    .argument('<job-id>')
    .action(async (jobId: string, { json, ...flags }: Flags) => {
      const api = new ServerApi(flags)
      const { body } = await api.call('GET', jobPath(readJobId(jobId)))
      await print(json ? body : jobDetails(body))
      if (!json) await explainDelay(api, JSON.parse(body) as JobView)
    })
}

export function listCommand(): Command {
  const limit = option('--limit <n>', 'how many at most', wholeNumber(1, 100_000)).default(30)
  const ownFilters = withoutEnvironment([
    option('--calendar <name>', 'only jobs that name this calendar'),
    option('--overdue', 'only jobs with a run that has missed its alert_after'),
  ])
  return apiCommand(
    'list',
    'list jobs, in the order of their ids',
    [...filterOptions(), ...ownFilters, limit],
    'list --status failed --type email',
    'list --prefix invoice- --limit 500 --json',
  ).action(list)
}

async function list({
  json,
  limit,
  status,
  type,
  prefix,
  calendar,
  overdue,
  ...flags
}: Flags & FilterFlags & { limit: number; calendar?: string; overdue?: true }): Promise<void> {
  const jobs: string[] = []
  const filter = { status, type, prefix, calendar, overdue: overdue?.toString() }
  // Fetch one job more than is shown, to tell whether there are more.
  for await (const page of jobPages(serversAt(flags), filter, limit + 1)) {
    jobs.push(...page)
    if (jobs.length > limit) break
  }
  const shown = jobs.slice(0, limit)
  if (json) await print(`[${shown.join()}]`)
  else if (shown.length > 0) await print(jobTable(shown))
  else printToStderr('No jobs match.')
  if (jobs.length > limit) printToStderr(`Only the first ${counted(limit, 'job')}: raise --limit for more.`)
}
