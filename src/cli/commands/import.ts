import { Command } from 'commander'
import type { BatchResult } from '../../model/batch'
import { Zone } from '../../model/time/zone'
import { refuseMisreadZone } from '../../model/time/zone-abbreviations'
import { sleep, systemClock } from '../../support/clock'
import { InvalidValue } from '../../support/invalid-value'
import { counted } from '../../support/plural'
import { CycleCheck } from '../import/cycle-check'
import { openFile, openForRereading, type Reading } from '../import/open-file'
import { type FileJob, type FileOptions, type GoodRow, readJobs } from '../import/read-jobs'
import { encodingOption, readText } from '../import/text'
import { withRowsTied } from '../import/tied-rows'
import { examples, option, type ServerFlags, withServerOptions } from '../options'
import { print, printable, printToStderr } from '../output'
import { Progress } from '../progress'
import { RETRY_DELAY_MS, RETRY_FOR_MS, ServerApi } from '../server-api'

const BATCH = { rows: 4000, length: 2 * 1024 * 1024 }

interface Flags extends FileOptions, ServerFlags {
  encoding?: string
  dryRun?: boolean
  json?: boolean
}

type Totals = Record<'valid' | 'created' | 'changed' | 'unchanged' | 'accepted' | 'rejected', number>

function checkTimezone(name: string): string {
  Zone.named(name)
  refuseMisreadZone(name)
  return name
}

export function importCommand(): Command {
  return withServerOptions(new Command('import'))
    .description('schedule the jobs in a file of JSON Lines, JSON or CSV; it is safe to repeat')
    .argument('<file>', 'a file of any size, or - for stdin')
    .addOption(option('--dry-run', 'only check the file; needs no server'))
    .addOption(option('--type <type>', 'the job type for rows that have none'))
    .addOption(option('--timezone <zone>', 'IANA name, for times and cron expressions that have none', checkTimezone))
    .addOption(option('--date-order <order>', 'how to read a date such as 03/04/2027').choices(['dmy', 'mdy']))
    .addOption(encodingOption())
    .addOption(option('--json', 'print the totals as JSON; with --dry-run, each command as it would be sent'))
    .addHelpText(
      'after',
      examples('import jobs.jsonl', 'import reminders.csv --type remind --timezone Europe/Paris --dry-run'),
    )
    .action(importFile)
}

async function importFile(file: string, flags: Flags): Promise<void> {
  let reading: Reading
  const api = new ServerApi(flags)
  const progress = new Progress()
  const cycles = new CycleCheck()
  const totals: Totals = { valid: 0, created: 0, changed: 0, unchanged: 0, accepted: 0, rejected: 0 }
  const reject = (line: number, problem = ''): void => {
    totals.rejected++
    progress.clear()
    printToStderr(printable(`line ${line}: ${problem}`))
  }
  const handle = async (batch: FileJob[]): Promise<void> => {
    const rows = batch.filter((job) => 'command' in job)
    const results = flags.dryRun ? null : await send(api, rows)
    for (const job of batch) {
      const result = results?.get(job)
      if ('problem' in job) reject(job.line, job.problem)
      else if (result?.outcome === 'rejected') reject(job.line, result.detail)
      else totals[(result?.outcome ?? 'valid') as keyof Totals]++
    }
    if (flags.dryRun && flags.json && rows.length > 0) {
      await print(rows.map(({ command }) => command.replaceAll('\n', ' ')).join('\n'))
    }
    progress.show(summaryOf(totals), reading.share())
  }
  const rereadable = flags.dryRun ? null : await openForRereading(file)
  async function* readRows(isLastTime: boolean): AsyncGenerator<FileJob> {
    reading = rereadable?.read() ?? (await openFile(file))
    for await (const row of readJobs(readText(reading.chunks, flags.encoding), flags)) {
      if (!isLastTime && row.line % BATCH.rows === 0) progress.show('Looking for linked rows', reading.share())
      yield row
    }
  }

  // The next batch is read while the previous batch is being sent. Only one batch is sent at a time, which keeps a
  // job's commands in order.
  let sending = Promise.resolve()
  try {
    for await (const batch of batchesOf(flags.dryRun ? readRows(true) : withRowsTied(readRows))) {
      await sending
      sending = handle(cycles.check(batch))
      sending.catch(() => undefined)
    }
    await sending
  } catch (error) {
    throw error instanceof InvalidValue ? new Error(`${file} cannot be imported: ${error.message}`) : error
  } finally {
    progress.clear()
    await rereadable?.close()
  }
  if (!flags.json) await print(`${summaryOf(totals)}${flags.dryRun ? '. Nothing was sent.' : ''}`)
  else if (!flags.dryRun) await print(JSON.stringify({ ...totals, valid: undefined }))
  if (totals.rejected > 0) {
    throw new Error(
      `${counted(totals.rejected, 'row')} cannot be imported: fix the cause, and import the whole file again`,
    )
  }
}

async function* batchesOf(jobs: AsyncIterable<FileJob>): AsyncGenerator<FileJob[]> {
  let batch: FileJob[] = []
  let length = 0
  for await (const job of jobs) {
    length += 'command' in job ? job.command.length : 0
    batch.push(job)
    if (batch.length < BATCH.rows && length < BATCH.length) continue
    yield batch
    batch = []
    length = 0
  }
  yield batch
}

/** Resends rows that come back `unavailable`, as during a takeover. That is safe, since every command has a job id. */
async function send(api: ServerApi, rows: GoodRow[]): Promise<Map<FileJob, BatchResult>> {
  const outcomes = new Map<FileJob, BatchResult>()
  const deadlineMs = systemClock.uptimeMs() + RETRY_FOR_MS
  for (let rest = rows; rest.length > 0;) {
    const { body } = await api.call('POST', '/batch', `[${rest.map(({ command }) => command).join()}]`)
    const { results } = JSON.parse(body) as { results: BatchResult[] }
    rest.forEach((row, index) => outcomes.set(row, results[index]!))
    rest = rest.filter((row) => outcomes.get(row)!.outcome === 'unavailable')
    if (!rest[0]) break
    if (systemClock.uptimeMs() > deadlineMs) {
      throw new Error(`line ${rest[0].line}: ${outcomes.get(rest[0])!.detail}. It is safe to import the file again`)
    }
    await sleep(RETRY_DELAY_MS)
  }
  return outcomes
}

function summaryOf(totals: Totals): string {
  const parts = Object.entries(totals).filter(([, count]) => count > 0)
  const total = parts.reduce((sum, [, count]) => sum + count, 0)
  const details = parts.map(([outcome, count]) => `${count.toLocaleString('en-US')} ${outcome}`).join(', ')
  return details ? `${counted(total, 'row')}: ${details}` : '0 rows'
}
