import { isUnderWay, type Reshard } from '../../model/reshard'
import { reshardRecord } from '../../namespace/reshard-log'
import { type Standing, standingOf } from '../../shard/driver/split/next-move'
import type { SplitStatus } from '../../shard/health'
import { systemClock } from '../../support/clock'
import { type Logger, OutageLog } from '../../support/logger'
import { WakeSignal } from '../../support/wake-signal'
import type { Backend } from '../http/backend'
import { askPeer } from '../http/peers'
import { growTopics, shortTopics, typeWithUnreadPartitions } from './topics'

/** No job is dispatched during a cut-over, so it is watched closely. */
const INTERVAL_MS = { cuttingOver: 25, otherwise: 500 }
const PEER_TIMEOUT_MS = { cuttingOver: 500, otherwise: 2000 }
/** The other servers get this long to hear of a reshard, before the jobs topic and the execution topics grow. */
const HEARING_MS = 500
/** Clients and workers get this long to begin reading the new partitions, before any shard writes there. */
const NOTICE_MS = 2000

/** Runs on every server, and acts on the one that owns shard 0. Two that act at once do no harm. */
export async function keepReshard(backend: Backend, logger: Logger, signal: AbortSignal): Promise<void> {
  const { config, ownership } = backend
  const outage = new OutageLog(logger, 'the reshard')
  const wakeSignal = new WakeSignal()
  config.onReshard(wakeSignal.notify)
  signal.addEventListener('abort', wakeSignal.notify)
  for (let seen = { number: 0, atMs: 0 }; !signal.aborted;) {
    const { reshard } = config
    if (reshard && reshard.number !== seen.number) seen = { number: reshard.number, atMs: systemClock.uptimeMs() }
    if (isUnderWay(reshard) && ownership.shards[0]!.role === 'owner') {
      try {
        await advance(backend, reshard, systemClock.uptimeMs() - seen.atMs, logger)
        outage.clear()
      } catch (error) {
        if (!signal.aborted) outage.report(error)
      }
    }
    const intervalMs = INTERVAL_MS[config.reshard?.phase === 'cutting_over' ? 'cuttingOver' : 'otherwise']
    await wakeSignal.wait(isUnderWay(config.reshard) ? intervalMs : Infinity)
  }
}

async function advance(backend: Backend, reshard: Reshard, ageMs: number, logger: Logger): Promise<void> {
  const { config } = backend
  const { number, from, to, phase } = reshard
  if (phase === 'copying' && ageMs < HEARING_MS) return
  // A type can get its topic at any time.
  if (phase === 'copying' || phase === 'pruning') await growTopics(backend, await shortTopics(backend, to), to)
  // Releases that know no reshards read the count there.
  if (phase === 'pruning') await config.recordShardCount()
  const { obstacle, move } = await standingNow(backend, reshard)
  if (obstacle !== null || (phase === 'copying' && ageMs < HEARING_MS + NOTICE_MS)) return
  await config.write([reshardRecord(number, move.fact, move.value)])
  logger.info(
    { from, to },
    `the reshard from ${from} to ${to} shards is now ${config.reshard!.phase.replace('_', ' ')}`,
  )
}

export async function standingNow(backend: Backend, reshard: Reshard): Promise<Standing> {
  const { ownership } = backend
  const timeoutMs = PEER_TIMEOUT_MS[reshard.phase === 'cutting_over' ? 'cuttingOver' : 'otherwise']
  const statuses = await Promise.all(
    ownership.urls.map(async (url) =>
      url === ownership.url
        ? ownSplitStatuses(backend)
        : askPeer<SplitStatus[]>(backend, url, { method: 'GET', path: '/internal/reshard', timeoutMs }).catch(() => []),
    ),
  )
  const standing = standingOf(reshard, statuses.flat())
  if (standing.obstacle !== null || reshard.phase !== 'copying') return standing
  return { ...standing, obstacle: await obstacleInKafka(backend, reshard) }
}

async function obstacleInKafka(backend: Backend, { to }: Reshard): Promise<string | null> {
  const short = await shortTopics(backend, to)
  if (short.length > 0) return `partitions (${(await growTopics(backend, short, to, true)) ?? `of ${short[0]!.topic}`})`
  const type = await typeWithUnreadPartitions(backend, to)
  return type === undefined ? null : `the workers of the type ${type} to notice their new partitions`
}

export function ownSplitStatuses({ ownership }: Backend): SplitStatus[] {
  return ownership.allShards.map((shard) => shard.splitStatus())
}
