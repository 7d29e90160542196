import { hasCode } from '../../../kafka/errors'
import { readFlag, refuseUnknown } from '../../../model/field-readers'
import { Rejection } from '../../../model/rejection'
import { isUnderWay, readNewShardCount, type ReshardPlanView, type ReshardView } from '../../../model/reshard'
import { reshardRecord } from '../../../namespace/reshard-log'
import type { HttpAnswer } from '../../../support/http-call'
import { messageOf } from '../../../support/logger'
import { type DiskUse, ownDiskUse } from '../../reshard/disk'
import { standingNow } from '../../reshard/keeper'
import { growTopics, shortTopics } from '../../reshard/topics'
import { json, ok, problemOf } from '../answers'
import type { Backend } from '../backend'
import { askPeer } from '../peers'
import type { Sender } from '../sender'

/** A new store's files overlap until RocksDB has merged them. */
const COPY_OVERHEAD = 1.5
/** The changelog is not compressed, and a store is. */
const CHANGELOG_TIMES_STORE = 2.5

const megabytes = (bytes: number): string => `${Math.ceil(bytes / 1e6).toLocaleString('en-US')} MB`

export async function showReshard(backend: Backend): Promise<HttpAnswer> {
  await backend.config.catchUp()
  return ok(await viewOf(backend))
}

async function viewOf(backend: Backend): Promise<ReshardView> {
  const { reshard, shardCount } = backend.config
  const { phase = null, from = shardCount, to = shardCount } = reshard ?? {}
  const standing = isUnderWay(reshard) ? await standingNow(backend, reshard) : null
  return { phase, from, to, progress: standing?.progress ?? null, waiting_for: standing?.obstacle ?? null }
}

/** Asking again for the reshard that is under way changes nothing. */
export async function startReshard(
  backend: Backend,
  values: Record<string, unknown>,
  actor: string,
): Promise<HttpAnswer> {
  const { config } = backend
  refuseUnknown(values, ['partitions', 'dry_run'])
  const isDryRun = readFlag('dry_run', values.dry_run ?? false)
  await config.catchUp()
  const { reshard: last, shardCount: from } = config
  if (isUnderWay(last)) return answerUnderWay(backend, values.partitions)
  const to = readNewShardCount(values.partitions, from)

  const disks = await allDiskUse(backend)
  if (disks instanceof Error) return problemOf({ code: 'not_ready', detail: disks.message })
  const plan = planOf(backend, from, to, disks)
  const short = await shortTopics(backend, to)
  const obstacle =
    lackOfDisk(plan) ?? (await growTopics(backend, short, to, true)) ?? (await lackOfTransactionalId(backend, to))
  if (obstacle) throw new Rejection('conflict', obstacle)
  if (isDryRun) return ok(plan)
  await backend.audit.record({ actor, action: 'reshard.start', changes: { shards: { from, to } } })

  // The execution topics grow later, once the shards know to keep off their new partitions. So does the jobs topic,
  // once the servers know to look out for them.
  await growTopics(
    backend,
    short.filter(({ topic, type }) => type === undefined && topic !== backend.names.jobs),
    to,
  )
  const runPartitions = Object.fromEntries(
    short.flatMap(({ type, partitionCount }) => (type === undefined ? [] : [[type, partitionCount]])),
  )
  await config.write([
    reshardRecord((last?.number ?? 0) + 1, 'request', { from, to, createdAt: Date.now(), runPartitions }),
  ])
  return answerUnderWay(backend, to)
}

async function answerUnderWay(backend: Backend, wanted: unknown): Promise<HttpAnswer> {
  const view = await viewOf(backend)
  if (view.to === wanted && view.phase !== 'undoing') return json(202, JSON.stringify(view))
  const state = view.phase === 'undoing' ? 'is being called off' : 'is under way'
  throw new Rejection('conflict', `a reshard to ${view.to} shards ${state}: wait until it has ended`)
}

export async function stopReshard(backend: Backend, { actor }: Sender): Promise<HttpAnswer> {
  const { config } = backend
  await config.catchUp()
  if (!isUnderWay(config.reshard)) throw new Rejection('conflict', 'no reshard is under way')
  const { phase, number, from, to } = config.reshard
  if (phase === 'copying') {
    await backend.audit.record({ actor, action: 'reshard.stop', details: { from, to } })
    await config.write([reshardRecord(number, 'decision', 'stop')])
  }
  const view = await viewOf(backend)
  if (view.phase === 'undoing' || view.phase === 'called_off') return ok(view)
  throw new Rejection(
    'conflict',
    `the reshard to ${view.to} shards has come to its cut-over, and can no longer be called off`,
  )
}

export async function allDiskUse(backend: Backend): Promise<(DiskUse & { url: string })[] | Error> {
  const { ownership } = backend
  const ask = async (url: string): Promise<DiskUse & { url: string }> => {
    const use =
      url === ownership.url
        ? ownDiskUse(backend)
        : askPeer<DiskUse>(backend, url, { method: 'GET', path: '/internal/disk' })
    const failure = (error: unknown): Error =>
      new Error(`the disk of the server at ${url} cannot be checked: ${messageOf(error)}`)
    return { url, ...(await use.catch((error: unknown) => Promise.reject(failure(error)))) }
  }
  return Promise.all(ownership.urls.map(ask)).catch((error: Error) => error)
}

/** Each child begins as a whole copy of its parent. Children are spread evenly, whichever server has the parent. */
function planOf(
  { ownership }: Backend,
  from: number,
  to: number,
  disks: (DiskUse & { url: string })[],
): ReshardPlanView {
  const copiedBytes = disks.reduce((sum, { storedBytes }) => sum + storedBytes, 0) * (to / from - 1)
  const needed_bytes = Math.ceil((COPY_OVERHEAD * copiedBytes) / disks.length)
  const storesPerShard = Math.min(1 + ownership.standbyCount, disks.length)
  return {
    phase: 'planned',
    from,
    to,
    progress: null,
    waiting_for: null,
    servers: disks.map(({ url, freeBytes }) => ({ url, needed_bytes, free_bytes: freeBytes })),
    changelog_bytes: Math.ceil((CHANGELOG_TIMES_STORE * copiedBytes) / storesPerShard),
  }
}

function lackOfDisk({ servers }: ReshardPlanView): string | undefined {
  const full = servers.find(({ needed_bytes, free_bytes }) => needed_bytes > free_bytes)
  return (
    full &&
    `the server at ${full.url} needs ${megabytes(full.needed_bytes)} of free disk for the copies, and has ${megabytes(full.free_bytes)}`
  )
}

/** ACLs may name the shards' ids one by one. No shard uses this one yet, so fencing it disturbs nobody. */
async function lackOfTransactionalId({ log, names }: Backend, shardCount: number): Promise<string | undefined> {
  try {
    ;(await log.fence(names.transactionalId(shardCount - 1))).close()
    return undefined
  } catch (error) {
    if (!hasCode(error, 'TRANSACTIONAL_ID_AUTHORIZATION_FAILED')) throw error
    return `${error.message}: give the servers Write on all transactional ids that begin with ${names.transactionalId('')}`
  }
}
