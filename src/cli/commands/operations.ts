import type { Command } from 'commander'
import type { InLibrary } from '../../client/from-wire'
import type { FailureGroupView } from '../../model/overview'
import { counted } from '../../support/plural'
import { timeText } from '../job-text'
import { type Flags, jsonOf, operationsAt } from '../operations-api'
import { apiCommand, option, wholeNumber } from '../options'
import { print, printToStderr, table } from '../output'
import { UsageError } from '../process'
import { Progress } from '../progress'

// The commands that are about many jobs at once.

const ERROR_LENGTH_MAX = 80
const BAR_WIDTH = 40

interface DeadFlags extends Flags {
  type?: string
  from?: string
  to?: string
  error?: string
  pattern?: string
  groups?: true
  skipExpired?: true
  skipSuperseded?: boolean
  limit: number
  retry?: true
  spread?: string
  dryRun?: true
  requestId?: string
}

export function deadCommand(): Command {
  const options = [
    option('--type <type>', 'only runs of this type'),
    option('--from <time>', 'only those that failed at or after this'),
    option('--to <time>', 'only those that failed at or before this'),
    option('--error <text>', 'only those with this in their error or its code'),
    option('--pattern <pattern>', 'only those whose error fits this pattern, which --groups shows'),
    option('--skip-expired', 'leave out those that have expired, as --retry does'),
    option('--skip-superseded', 'leave out those whose job has since succeeded or been cancelled, as --retry does'),
    option('--no-skip-superseded', 'retry those too, with the payloads that they had'),
    option('--limit <n>', 'how many to show', wholeNumber(1, 100_000)).default(30),
    option('--groups', 'count them by their errors, in place of listing them'),
    option('--retry', 'retry every matching run, regardless of --limit'),
    option('--spread <duration>', 'spread the retries over this time'),
    option('--dry-run', 'only count what would be retried'),
    option('--request-id <id>', 'with --retry: a repeat with this id starts nothing, and shows what the first did'),
  ]
  return apiCommand(
    'dead',
    'list failed runs, or retry them all',
    options,
    'dead --type email --error timeout',
    'dead --groups',
    'dead --type email --retry --spread 10m',
  ).action(dead)
}

async function dead({
  url,
  token,
  json,
  limit,
  groups,
  retry,
  spread,
  dryRun,
  requestId,
  ...filter
}: DeadFlags): Promise<void> {
  const operations = operationsAt({ url, token })
  if (retry ?? dryRun) {
    if (groups) throw new UsageError('--groups only counts. To retry a group, give its --type and --pattern')
    const progress = new Progress()
    const onProgress = ({ matched, retried }: { matched: number; retried: number }): void =>
      progress.show(`${counted(retried, 'run')} retried`, Math.min(retried / Math.max(matched, 1), 1))
    // Counted first, since a retried run can fail again at once.
    const withSuperseded =
      !json && filter.skipSuperseded === undefined
        ? await operations.redrive({ ...filter, skipSuperseded: false }, { dryRun: true })
        : null
    const done = await operations
      .redrive(filter, { spread, dryRun, requestId, onProgress })
      .finally(() => progress.clear())
    if (json) return print(JSON.stringify(done))
    const leftOutCount = withSuperseded ? withSuperseded.matched - done.matched : 0
    if (leftOutCount > 0) {
      printToStderr(
        `Left out ${counted(leftOutCount, 'superseded run')}. To retry such runs, add --no-skip-superseded.`,
      )
    }
    if (dryRun) return print(`${counted(done.matched, 'run')} would be retried.`)
    return print(`Retried ${counted(done.retried, 'run')}.`)
  }
  if (spread !== undefined) throw new UsageError('--spread goes with --retry')
  if (requestId !== undefined) throw new UsageError('--request-id goes with --retry')
  if (groups) return printGroups(await operations.failureGroups(filter), limit, json)
  const runs = []
  for await (const run of operations.failedRuns(filter)) {
    runs.push(run)
    if (runs.length > limit) break
  }
  const shown = runs.slice(0, limit)
  const rows = shown.map(({ jobId, type, scheduledTime, attempts, failedAt, code, error, superseded, expired }) => [
    jobId,
    type,
    scheduledTime.toISOString(),
    String(attempts),
    failedAt.toISOString(),
    `${code}${superseded ? ' (superseded)' : ''}${expired ? ' (expired)' : ''}`,
    error.slice(0, ERROR_LENGTH_MAX),
  ])
  if (json) await print(jsonOf(shown))
  else if (rows.length > 0) {
    await print(table(rows, ['JOB', 'TYPE', 'SCHEDULED TIME', 'ATTEMPTS', 'FAILED', 'CODE', 'ERROR']))
  } else printToStderr('No failed runs match.')
  if (runs.length > limit) printToStderr(`Only the first ${counted(limit, 'run')}: raise --limit for more.`)
}

async function printGroups(groups: InLibrary<FailureGroupView>[], limit: number, json?: boolean): Promise<void> {
  const shown = groups.slice(0, limit)
  const rows = shown.map(({ count, type, lastFailedAt, pattern }) => [
    count.toLocaleString('en-US'),
    type,
    lastFailedAt.toISOString(),
    pattern,
  ])
  if (json) await print(jsonOf(shown))
  else if (rows.length > 0) await print(table(rows, ['RUNS', 'TYPE', 'LAST FAILED', 'PATTERN']))
  else printToStderr('No failed runs match.')
  if (groups.length > limit) printToStderr(`Only the largest ${counted(limit, 'group')}: raise --limit for more.`)
}

export function forecastCommand(): Command {
  const options = [
    option('--from <time>', 'the start (default: the start of the current step)'),
    option('--to <time>', 'the end (default: a day later)'),
    option('--step <duration>', 'in whole minutes (default: 1h)'),
  ]
  return apiCommand(
    'forecast',
    'show how many runs are due in each coming interval',
    options,
    'forecast --step 15m',
  ).action(async ({ url, token, json, ...range }: Flags) => {
    const intervals = await operationsAt({ url, token }).forecast(range)
    if (json) return print(jsonOf(intervals))
    const most = Math.max(1, ...intervals.map(({ runs }) => runs))
    const rows = intervals.map(({ from, runs }) => [
      timeText(from.toISOString()),
      runs.toLocaleString('en-US'),
      '█'.repeat(Math.ceil((runs / most) * BAR_WIDTH)),
    ])
    await print(table(rows, ['FROM', 'RUNS', '']))
  })
}
