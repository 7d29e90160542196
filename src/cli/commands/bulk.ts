// `cancel`, `pause`, `resume` and `delete` with filters, and the command that shows or stops such an operation.
import type { Command, Option } from 'commander'
import type { BulkOp, BulkView } from '../../model/bulk'
import type { JobStatus } from '../../model/events'
import { counted } from '../../support/plural'
import { confirm } from '../confirm'
import { type Flags, operationsAt, withoutEnvironment } from '../operations-api'
import { apiCommand, filterOptions, option } from '../options'
import { print, printToStderr, table } from '../output'
import { UsageError } from '../process'
import { Progress } from '../progress'
import type { FilterFlags } from '../server-api'

export interface BulkFlags extends Flags, FilterFlags {
  undo?: string
  requestId?: string
  dryRun?: true
  yes?: true
}

const PAST_TENSES: Record<BulkOp, string> = {
  cancel: 'cancelled',
  pause: 'paused',
  resume: 'resumed',
  delete: 'deleted',
  move: 'moved',
}

/** A DUEWHEEL_TYPE that is meant for another command must not choose which jobs are deleted. */
export function bulkOptions(op: BulkOp): Option[] {
  return withoutEnvironment([
    ...filterOptions(),
    ...(op === 'resume' ? [option('--undo <id>', 'only the jobs that this bulk pause has paused')] : []),
    option('--request-id <id>', 'with filters: a repeat with this id starts nothing, and shows what the first did'),
    option('--dry-run', 'with filters: only count the jobs'),
    option('--yes', 'with filters: do not ask first'),
  ])
}

export function hasFilter({ prefix, type, status, undo }: BulkFlags): boolean {
  return (prefix ?? type ?? status ?? undo) !== undefined
}

export async function runBulk(op: BulkOp, flags: BulkFlags): Promise<void> {
  const { prefix, type, status, undo, requestId, dryRun, yes, json } = flags
  const filter = { prefix, type, status: status as JobStatus | undefined, undoes: undo }
  const operations = operationsAt(flags)
  const past = PAST_TENSES[op]
  if (dryRun ?? (process.stdin.isTTY && !yes)) {
    const found = await operations.bulk(op, filter, { dryRun: true })
    const jobs = `${found.exact ? '' : 'at least '}${counted(found.matched, 'job')}`
    if (found.shared && !json) printToStderr(`Another bulk pause keeps ${counted(found.shared, 'more job')} paused.`)
    if (dryRun) return print(json ? JSON.stringify(found) : `${capitalized(jobs)} would be ${past}.`)
    // A repeat finds its jobs changed already, and jobs that other pauses share are not counted.
    const hasNothingToDo = found.matched === 0 && found.exact && (requestId ?? undo) === undefined
    if (hasNothingToDo) return print(json ? JSON.stringify(found) : 'No jobs match.')
    if (!(await confirm(`${capitalized(op)} ${jobs}?`))) throw new Error('nothing was changed')
  }
  const progress = new Progress()
  let hasAnnounced = false
  const onProgress = ({ id, matched, changed, done }: BulkView): void => {
    if (!hasAnnounced && !done) {
      printToStderr(
        `${capitalized(counted(matched, 'job'))} to ${op}. This goes on without this command; "duewheel bulk ${id} --stop" calls it off.`,
      )
    }
    hasAnnounced = true
    progress.show(`${counted(changed, 'job')} ${past}`, Math.min(changed / Math.max(matched, 1), 1))
  }
  const result = await operations.bulk(op, filter, { requestId, onProgress }).finally(() => progress.clear())
  await print(json ? JSON.stringify(result) : `${capitalized(past)} ${counted(result.changed, 'job')}.`)
  if (op === 'pause' && result.changed > 0 && !json) printToStderr(`"duewheel resume --undo ${result.id}" undoes this.`)
  if (result.stopped) throw new Error('the operation was called off')
}

function capitalized(text: string): string {
  return text[0]!.toUpperCase() + text.slice(1)
}

export function bulkCommand(): Command {
  const options = withoutEnvironment([option('--stop', 'call the operation off; jobs that it has changed stay so')])
  return apiCommand(
    'bulk',
    'show the latest operations on many jobs, or call one off',
    options,
    'bulk',
    'bulk 3f9c1a27b4de --stop',
  )
    .argument('[id]')
    .action(async (id: string | undefined, flags: Flags & { stop?: true }) => {
      const operations = operationsAt(flags)
      if (flags.stop && id === undefined) throw new UsageError('name the operation to stop')
      if (flags.stop) await operations.stopBulk(id!)
      const bulks = (await operations.bulks()).filter((bulk) => (id ?? bulk.id) === bulk.id)
      if (id !== undefined && bulks.length === 0) throw new Error(`there is no bulk operation ${id} among the latest`)
      if (flags.json) await print(JSON.stringify(bulks))
      else if (bulks.length === 0) printToStderr('There has been no bulk operation.')
      else await print(table(bulks.map(rowOf), ['ID', 'OP', 'PREFIX', 'TYPE', 'MATCHED', 'CHANGED', 'STATE']))
    })
}

function rowOf({ id, op, undoes, to_type, prefix, type, matched, changed, done, stopped }: BulkView): string[] {
  const counts = [matched, changed].map((count) => count.toLocaleString('en-US'))
  return [
    id,
    undoes ? `undo ${undoes}` : to_type ? `move to ${to_type}` : op,
    prefix ?? '',
    type ?? '',
    ...counts,
    stopped ? 'called off' : done ? 'done' : 'running',
  ]
}
