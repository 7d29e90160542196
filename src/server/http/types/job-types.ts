import { hasCode } from '../../../kafka/errors'
import { type AllowedTypes, allowsType } from '../../../model/access'
import { readType } from '../../../model/field-readers'
import { DEFAULT_KEY_SETTINGS } from '../../../model/key-settings'
import { settingsOfView, type TypeConfig, viewOfTypeConfig } from '../../../model/live-config'
import type { ListedTypeView, TypesView, TypeView } from '../../../model/overview'
import { Rejection } from '../../../model/rejection'
import { readTypeRequest } from '../../../model/settings-requests'
import { type Counts, noCounts, sumByKey, unfinishedOf } from '../../../model/stats'
import { DEFAULT_TYPE_SETTINGS, hasDefaultSettings, isPaced, NO_USAGE } from '../../../model/type-settings'
import { readTypeTroubles, type ShardTroubles } from '../../../shard/queries/type-troubles'
import { systemClock } from '../../../support/clock'
import type { HttpAnswer } from '../../../support/http-call'
import { counted } from '../../../support/plural'
import { Semaphore } from '../../../support/semaphore'
import { changesOf, onlyChanged } from '../../setting-changes'
import { ok, problemOf } from '../answers'
import type { Backend } from '../backend'
import { askAllShards, askOwnShards } from '../peers'
import { allStats, countsByType } from '../stats/stats'
import { WAIT_MS } from '../timeouts'

/** Changes go one at a time, so that each is checked against the one before it. */
const typeChangeLock = new Semaphore(1, WAIT_MS, systemClock)

function settingsOf({ config }: Backend, type: string): Omit<TypeView, 'counts'> {
  return viewOfTypeConfig(type, config.of(type))
}

function isConfigured(config: TypeConfig): boolean {
  return config.isPaused || isPaced(config) || !hasDefaultSettings(config)
}

/** A removed type's finished jobs stay until their retention ends, and are all that is left of it. */
async function isRemoved({ config, admin, names }: Backend, type: string, counts: Counts): Promise<boolean> {
  const typeConfig = config.of(type)
  if (!typeConfig.wasRemoved || isConfigured(typeConfig) || unfinishedOf(counts) > 0) return false
  return (await admin.partitionCount(names.run(type))) === null
}

/** Lists the types that have jobs, a pause or a limit, unless they have been removed. */
export async function listTypes(backend: Backend, allowedTypes: AllowedTypes): Promise<HttpAnswer> {
  const { config } = backend
  const [parts, troubleParts] = await Promise.all([
    allStats(backend),
    askAllShards(backend, '/internal/type-troubles', () => ownTypeTroubles(backend)),
    config.catchUp(),
  ])
  if (!Array.isArray(parts)) return problemOf(parts)
  if (!Array.isArray(troubleParts)) return problemOf(troubleParts)
  const [byType, troubles] = [countsByType(parts), sumByKey(troubleParts.flatMap(({ byType }) => byType))]
  const configured = [...config.types].flatMap(([type, typeConfig]) => (isConfigured(typeConfig) ? type : []))
  const types: ListedTypeView[] = []
  for (const type of [...new Set([...byType.keys(), ...configured])].sort()) {
    const counts = byType.get(type) ?? noCounts()
    if (!allowsType(allowedTypes, type) || (await isRemoved(backend, type, counts))) continue
    types.push({
      ...settingsOf(backend, type),
      namespace_paused: config.pause.isPaused,
      counts,
      ...(troubles.get(type) ?? { waiting: 0, overdue: 0, blocked_keys: 0 }),
      paused_keys: [...config.keys.settingsByKey(type).values()].filter(({ paused }) => paused).length,
    })
  }
  return ok({ types, overdue_exact: troubleParts.every(({ isOverdueExact }) => isOverdueExact) } satisfies TypesView)
}

export function ownTypeTroubles({ ownership }: Backend): Promise<(ShardTroubles | null)[]> {
  return askOwnShards(ownership, (shard) => shard.query(readTypeTroubles, WAIT_MS))
}

/** Needs no shard. So it cannot know of a type that has jobs and no settings. */
export async function listTypeSettings(backend: Backend, allowedTypes: AllowedTypes): Promise<HttpAnswer> {
  await backend.config.catchUp()
  const types = [...backend.config.types].flatMap(([type, config]) =>
    isConfigured(config) && allowsType(allowedTypes, type) ? type : [],
  )
  return ok({ types: types.sort().map((type) => settingsOf(backend, type)) })
}

/** Scheduling a job of the type later creates the topic again. Finished jobs stay until their retention ends. */
export async function removeType(backend: Backend, type: string, actor: string): Promise<HttpAnswer> {
  const { names, admin, config } = backend
  const topic = names.run(readType(type))
  const [parts, workers] = await Promise.all([
    allStats(backend),
    admin.groupMembers(names.workerGroup(type)),
    config.catchUp(),
  ])
  if (!Array.isArray(parts)) return problemOf(parts)
  const counts = countsByType(parts).get(type) ?? noCounts()
  const unfinished = unfinishedOf(counts)
  if (unfinished > 0) {
    throw new Rejection(
      'conflict',
      `the type ${type} has ${counted(unfinished, 'unfinished run')}: cancel those jobs, or move them to another type`,
    )
  }
  if (workers.length > 0) {
    throw new Rejection('conflict', `the type ${type} has ${counted(workers.length, 'worker')}: stop them first`)
  }

  const isListed = isConfigured(config.of(type)) || (counts.jobs > 0 && !config.of(type).wasRemoved)
  if (!isListed && (await admin.partitionCount(topic)) === null) {
    throw new Rejection('not_found', `the type ${type} has no topic and no settings`)
  }
  await backend.audit.record({
    actor,
    action: 'type.remove',
    type,
    details: { ...settingsOfView(settingsOf(backend, type)) },
  })
  await admin.deleteTopic(topic).catch((error: unknown) => {
    throw hasCode(error, 'TOPIC_AUTHORIZATION_FAILED', 'TOPIC_DELETION_DISABLED')
      ? new Rejection('conflict', error.message)
      : error
  })
  await config.changeKeys(type, config.keys.keysOf(type), DEFAULT_KEY_SETTINGS)
  await config.changeType(type, { paused: false, ...DEFAULT_TYPE_SETTINGS, ...NO_USAGE, wasRemoved: true })
  return ok({ type, topic })
}

/** Works even if no shard is available, since pausing a type matters most during an incident. */
export async function changeType(
  backend: Backend,
  type: string,
  values: Record<string, unknown>,
  actor: string,
): Promise<HttpAnswer> {
  const { config, audit } = backend
  const lock = await typeChangeLock.acquire(WAIT_MS)
  try {
    await config.catchUp()
    const wanted = readTypeRequest(config, type, values)
    const changes = changesOf(settingsOfView(settingsOf(backend, type)), wanted)
    if (Object.keys(changes).length > 0) {
      await audit.record({ actor, action: 'type.change', type, changes })
      await config.changeType(type, onlyChanged(wanted, changes))
    }
  } finally {
    lock.release()
  }
  return ok(settingsOf(backend, type))
}
