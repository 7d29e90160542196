import type { Command } from 'commander'
import { Operations } from '../../client/operations'
import { LIMITS } from '../../model/limits'
import { COUNT_NAMES } from '../../model/stats'
import { EVENT_LEVELS, TYPE_SETTING_NAMES, type TypeSettings } from '../../model/type-settings'
import { counted } from '../../support/plural'
import { timeText } from '../job-text'
import { apiCommand, option, type ServerFlags, wholeNumber } from '../options'
import { print, printToStderr, table } from '../output'
import { UsageError } from '../process'
import { Progress } from '../progress'
import { ServerApi } from '../server-api'
import { type RemoveFlags, removeTypes } from './remove-types'

// The commands that are about many jobs at once.

const ERROR_LENGTH_MAX = 80
const BAR_WIDTH = 40
const CHANGES = ['pause', 'resume', ...TYPE_SETTING_NAMES]

interface Flags extends ServerFlags {
  json?: boolean
}

function operationsAt(server: ServerFlags): Operations {
  const api = new ServerApi(server)
  return new Operations({ call: async ({ method, path, body }) => (await api.call(method, path, body)).body })
}

/** Converts the library's camelCase fields to snake_case, as in the HTTP API. */
function jsonOf(rows: readonly object[]): string {
  const snakeCase = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)
  return JSON.stringify(
    rows.map((row) => Object.fromEntries(Object.entries(row).map(([name, value]) => [snakeCase(name), value]))),
  )
}

export function typesCommand(): Command {
  const options = [
    option('--pause', 'hold its dispatch, its retries and the starts of what is queued').conflicts('resume'),
    option('--resume', 'undo --pause'),
    option('--rate <n/time>', 'at most this many starts, such as 100/s; or "none"'),
    option('--concurrency <n>', 'at most this many attempts at once; or "none"', (text) =>
      text === 'none' ? text : wholeNumber(1, LIMITS.typeConcurrency)(text),
    ),
    option('--lead <duration>', 'publish executions this much early, for workers to hold: up to 5s; or "none"'),
    option('--events <level>', 'publish all status events, or leave out those before an outcome').choices(EVENT_LEVELS),
    option('--remove', 'delete its topic and settings, if it has no unfinished jobs and no workers').conflicts(CHANGES),
    option('--cancel-jobs', 'with --remove: cancel its unfinished jobs first'),
    option('--remove-unused', 'remove every type that has no unfinished jobs, workers, pause or limit').conflicts([
      ...CHANGES,
      'remove',
    ]),
  ]
  // These flags have no environment variable: a worker's DUEWHEEL_CONCURRENCY must not turn a listing into a change.
  for (const flag of options) flag.envVar = undefined
  return apiCommand(
    'types',
    "show each type's counts, or pause, limit or remove one",
    options,
    'types',
    'types email --pause',
    'types email --resume --rate 100/s --concurrency 20',
    'types email --lead 1s --events outcomes',
    'types emial --remove --cancel-jobs',
  )
    .argument('[type]')
    .action(types)
}

interface TypesFlags extends Flags, RemoveFlags {
  pause?: true
  resume?: true
  rate?: string
  concurrency?: number | 'none'
  lead?: string
  events?: TypeSettings['events']
}

async function types(type: string | undefined, flags: TypesFlags): Promise<void> {
  if (flags.remove ?? flags.removeUnused ?? flags.cancelJobs) return removeTypes(type, flags)
  const { pause, resume, rate, concurrency, lead, events } = flags
  const operations = operationsAt(flags)
  const changes = {
    paused: pause ?? (resume && false),
    rate: rate === 'none' ? null : rate,
    concurrency: concurrency === 'none' ? null : concurrency,
    lead: lead === 'none' ? null : lead,
    events,
  }
  if (Object.values(changes).some((value) => value !== undefined)) {
    if (type === undefined) throw new UsageError('name the type to change')
    const { paused, rate, concurrency, lead, events } = await operations.setType(type, changes)
    const words = [
      `${type} is ${paused ? 'paused' : 'active'}`,
      `rate: ${rate ?? 'no limit'}`,
      `concurrency: ${concurrency ?? 'no limit'}`,
      ...(lead ? [`lead: ${lead}`] : []),
      ...(events === 'outcomes' ? [`events: ${events}`] : []),
    ]
    await print(flags.json ? JSON.stringify({ type, paused, rate, concurrency, lead, events }) : words.join('; '))
    const known = await operations.types().catch(() => null)
    if (known && !known.some((other) => other.type === type && other.counts.jobs > 0)) {
      printToStderr(`Note that no job has the type ${type}.`)
    }
    return
  }
  const found = (await operations.types()).filter((other) => other.type === (type ?? other.type))
  if (flags.json) return print(jsonOf(found))
  if (found.length === 0) {
    return printToStderr(`${type === undefined ? 'No type has' : `No such type has`} jobs, a pause or a limit.`)
  }
  const rows = found.map(({ type, paused, rate, concurrency, lead, events, counts }) => [
    type,
    paused ? { text: 'paused', style: 'magenta' as const } : 'active',
    rate ?? '',
    String(concurrency ?? ''),
    ...COUNT_NAMES.map((name) => counts[name].toLocaleString('en-US')),
    lead ?? '',
    events ?? '',
  ])
  await print(
    table(
      rows,
      ['type', 'state', 'rate', 'concurrency', ...COUNT_NAMES, 'lead', 'events'].map((name) => name.toUpperCase()),
    ),
  )
}

interface DeadFlags extends Flags {
  type?: string
  from?: string
  to?: string
  error?: string
  limit: number
  retry?: true
  spread?: string
  dryRun?: true
}

export function deadCommand(): Command {
  const options = [
    option('--type <type>', 'only runs of this type'),
    option('--from <time>', 'only those that failed at or after this'),
    option('--to <time>', 'only those that failed at or before this'),
    option('--error <text>', 'only those with this in their error or its code'),
    option('--limit <n>', 'how many to show', wholeNumber(1, 100_000)).default(30),
    option('--retry', 'retry every matching run, regardless of --limit'),
    option('--spread <duration>', 'spread the retries over this time'),
    option('--dry-run', 'only count what would be retried'),
  ]
  return apiCommand(
    'dead',
    'list failed runs, or retry them all',
    options,
    'dead --type email --error timeout',
    'dead --type email --retry --spread 10m',
  ).action(dead)
}

async function dead({ url, token, json, limit, retry, spread, dryRun, ...filter }: DeadFlags): Promise<void> {
  const operations = operationsAt({ url, token })
  if (retry ?? dryRun) {
    const progress = new Progress()
    const onProgress = ({ matched, retried }: { matched: number; retried: number }): void =>
      progress.show(`${counted(retried, 'run')} retried`, Math.min(retried / Math.max(matched, 1), 1))
    const done = await operations.redrive(filter, { spread, dryRun, onProgress }).finally(() => progress.clear())
    if (json) return print(JSON.stringify(done))
    if (dryRun) return print(`${counted(done.matched, 'run')} would be retried.`)
    return print(`Retried ${counted(done.retried, 'run')}.`)
  }
  if (spread !== undefined) throw new UsageError('--spread goes with --retry')
  const runs = []
  for await (const run of operations.failedRuns(filter)) {
    runs.push(run)
    if (runs.length > limit) break
  }
  const shown = runs.slice(0, limit)
  const rows = shown.map(({ jobId, type, scheduledTime, attempts, failedAt, code, error }) => [
    jobId,
    type,
    scheduledTime.toISOString(),
    String(attempts),
    failedAt.toISOString(),
    code,
    error.slice(0, ERROR_LENGTH_MAX),
  ])
  if (json) await print(jsonOf(shown))
  else if (rows.length > 0) {
    await print(table(rows, ['JOB', 'TYPE', 'SCHEDULED TIME', 'ATTEMPTS', 'FAILED', 'CODE', 'ERROR']))
  } else printToStderr('No failed runs match.')
  if (runs.length > limit) printToStderr(`Only the first ${counted(limit, 'run')}: raise --limit for more.`)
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
