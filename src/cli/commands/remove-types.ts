import { jobPages } from '../../client/servers'
import type { BatchResult } from '../../model/batch'
import { UNFINISHED_STATUSES } from '../../model/events'
import { readType } from '../../model/field-readers'
import type { TypeView, WorkersView } from '../../model/overview'
import { unfinishedOf } from '../../model/stats'
import { counted } from '../../support/plural'
import { operationsAt, serversAt } from '../operations-api'
import type { ServerFlags } from '../options'
import { print, printToStderr } from '../output'
import { UsageError } from '../process'
import { ServerApi } from '../server-api'

export interface RemoveFlags extends ServerFlags {
  remove?: true
  removeUnused?: true
  cancelJobs?: true
  moveTo?: string
  json?: boolean
}

export async function removeTypes(type: string | undefined, flags: RemoveFlags): Promise<void> {
  const { remove, removeUnused, cancelJobs, moveTo, json } = flags
  if (cancelJobs && !remove) throw new UsageError('--cancel-jobs goes with --remove')
  if (remove && type === undefined) throw new UsageError('name the type to remove')
  if (removeUnused && type !== undefined) {
    throw new UsageError('--remove-unused takes no type: to remove one, give --remove')
  }
  if (moveTo !== undefined && type === undefined) throw new UsageError('name the type whose jobs to move')

  const api = new ServerApi(flags)
  const move = moveTo === undefined ? null : await operationsAt(flags).bulk('move', { type }, { toType: moveTo })
  if (move && !json) await print(`Moved ${counted(move.changed, 'job')} to ${moveTo}.`)
  if (move && move.changed < move.matched) printToStderr('Some jobs were not moved: "duewheel rejected" says why.')
  if (move && !remove) return json ? print(JSON.stringify({ moved: move.changed })) : undefined
  const cancelled = cancelJobs ? await cancelJobsOf(flags, readType(type)) : 0
  const removed = type === undefined ? await unusedTypes(api) : [readType(type)]
  for (const name of removed) await api.call('DELETE', `/types/${name}`)
  const what = type === undefined ? counted(removed.length, 'unused type') : `the type ${type}`
  const jobs = cancelJobs ? `Cancelled ${counted(cancelled, 'job')}. ` : ''
  await print(json ? JSON.stringify({ removed, cancelled, moved: move?.changed }) : `${jobs}Removed ${what}.`)
}

async function listTypes<View>(api: ServerApi, path: '/types' | '/workers'): Promise<View[]> {
  return (JSON.parse((await api.call('GET', path)).body) as { types: View[] }).types
}

/** A type with a pause or a limit is kept, since someone has prepared it for use. */
async function unusedTypes(api: ServerApi): Promise<string[]> {
  const inUse = (await listTypes<TypeView>(api, '/types'))
    .filter(({ counts, paused, rate, concurrency }) => unfinishedOf(counts) > 0 || paused || (rate ?? concurrency))
    .map(({ type }) => type)
  const withTopics = await listTypes<WorkersView>(api, '/workers')
  return withTopics.flatMap(({ type, workers }) => (workers.length > 0 || inUse.includes(type) ? [] : type))
}

/** Returns how many jobs were cancelled. */
async function cancelJobsOf(server: ServerFlags, type: string): Promise<number> {
  const api = new ServerApi(server)
  // Check for workers first. The server checks too, but by then the jobs would already be cancelled.
  const { workers = [] } = (await listTypes<WorkersView>(api, '/workers')).find((view) => view.type === type) ?? {}
  if (workers.length > 0) throw new Error(`the type ${type} has ${counted(workers.length, 'worker')}: stop them first`)
  let count = 0
  for await (const jobs of jobPages(serversAt(server), { type, status: UNFINISHED_STATUSES.join() })) {
    if (jobs.length === 0) continue
    const cancels = jobs.map((job) => ({ op: 'cancel', job_id: (JSON.parse(job) as { job_id: string }).job_id }))
    const { results } = JSON.parse((await api.call('POST', '/batch', JSON.stringify(cancels))).body) as {
      results: BatchResult[]
    }
    count += results.filter(({ outcome }) => outcome === 'changed').length
  }
  return count
}
