import { hasCode } from '../../../kafka/errors'
import { type AllowedTypes, allowsType } from '../../../model/access'
import { changesOf, onlyChanged } from '../../../model/audit'
import { readType } from '../../../model/field-readers'
import { DEFAULT_KEY_SETTINGS } from '../../../model/key-settings'
import { settingsOfView, type TypeConfig, viewOfTypeConfig } from '../../../model/live-config'
import type { TypeView } from '../../../model/overview'
import { Rejection } from '../../../model/rejection'
import { readTypeRequest } from '../../../model/settings-requests'
import { noCounts, unfinishedOf } from '../../../model/stats'
import { DEFAULT_TYPE_SETTINGS, hasDefaultSettings, isPaced, NO_USAGE } from '../../../model/type-settings'
import { systemClock } from '../../../support/clock'
import type { HttpAnswer } from '../../../support/http-call'
import { counted } from '../../../support/plural'
import { Semaphore } from '../../../support/semaphore'
import { ok, problemOf } from '../answers'
import type { Backend } from '../backend'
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

/** Lists the types that have jobs, a pause or a limit. */
export async function listTypes(backend: Backend, allowedTypes: AllowedTypes): Promise<HttpAnswer> {
  const [parts] = await Promise.all([allStats(backend), backend.config.catchUp()])
  if (!Array.isArray(parts)) return problemOf(parts)
  const byType = countsByType(parts)
  const pausedOrLimited = [...backend.config.types].filter(([, config]) => isConfigured(config))
  const types = [...new Set([...byType.keys(), ...pausedOrLimited.map(([type]) => type)])]
    .filter((type) => allowsType(allowedTypes, type))
    .sort()
  return ok({ types: types.map((type) => ({ ...settingsOf(backend, type), counts: byType.get(type) ?? noCounts() })) })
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
  const unfinished = unfinishedOf(countsByType(parts).get(type) ?? noCounts())
  if (unfinished > 0) {
    throw new Rejection(
      'conflict',
      `the type ${type} has ${counted(unfinished, 'unfinished run')}: cancel those jobs, or give them another type`,
    )
  }
  if (workers.length > 0) {
    throw new Rejection('conflict', `the type ${type} has ${counted(workers.length, 'worker')}: stop them first`)
  }

  if (!isConfigured(config.of(type)) && (await admin.partitionCount(topic)) === null) {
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
  await config.changeType(type, { paused: false, ...DEFAULT_TYPE_SETTINGS, ...NO_USAGE })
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
