import { changesOf, onlyChanged } from '../../../model/audit'
import { readType } from '../../../model/field-readers'
import { readKey } from '../../../model/job-id'
import type { KeyView } from '../../../model/overview'
import { readKeyRequest } from '../../../model/settings-requests'
import { pacesKeys } from '../../../model/type-settings'
import type { QueryValues } from '../../../protocol/http-query'
import { partitionOfText } from '../../../protocol/partition'
import { findBusyKeys, type KeyState, mostWaitingFirst, readKeyStates } from '../../../shard/queries/keys'
import { type HttpAnswer, pathWith } from '../../../support/http-call'
import { ok, problemOf } from '../answers'
import type { Backend } from '../backend'
import { limitOf } from '../pages'
import { askAllShards, askOwnShards } from '../peers'
import { WAIT_MS } from '../timeouts'

/** The keys with the most waiting. If there is room, idle keys that have settings of their own follow. */
export async function listKeys(backend: Backend, type: string, given: QueryValues): Promise<HttpAnswer> {
  const query = { ...given, type: readType(type) }
  const limit = limitOf(query)
  const [parts] = await Promise.all([
    askAllShards(backend, pathWith('/internal/keys', query), () => ownKeys(backend, query)),
    backend.config.catchUp(),
  ])
  if (!Array.isArray(parts)) return problemOf(parts)
  const states = new Map(
    parts
      .flat()
      .sort(mostWaitingFirst)
      .map((state) => [state.key, state]),
  )
  for (const key of backend.config.keys.keysOf(type)) {
    if (states.size < limit && !states.has(key)) states.set(key, { key, waiting: 0, running: 0, hold: null })
  }
  return ok({ keys: [...states.values()].slice(0, limit).map((state) => viewOf(backend, type, state)) })
}

export async function listKeySettings({ config }: Backend, type: string): Promise<HttpAnswer> {
  await config.catchUp()
  return ok({
    keys: Object.fromEntries(config.keys.keysOf(readType(type)).map((key) => [key, config.keys.of(type, key)])),
  })
}

export async function readOneKey(backend: Backend, type: string, key: string): Promise<HttpAnswer> {
  const query = { type: readType(type), key: readKey(key) }
  const [parts] = await Promise.all([
    askAllShards(backend, pathWith('/internal/keys', query), () => ownKeys(backend, query)),
    backend.config.catchUp(),
  ])
  return Array.isArray(parts) ? ok(viewOf(backend, type, parts.flat()[0]!)) : problemOf(parts)
}

export function ownKeys({ ownership }: Backend, query: QueryValues): Promise<(KeyState[] | null)[]> {
  const { key } = query
  const [type, limit] = [readType(query.type), limitOf(query)]
  const home = key === undefined ? undefined : ownership.shards[partitionOfText(key, ownership.shards.length)]
  return askOwnShards(ownership, async (shard) => {
    if (key === undefined) return shard.query((state) => findBusyKeys(state, type, limit), WAIT_MS)
    return shard === home ? shard.query((state) => readKeyStates(state, type, [key]), WAIT_MS) : []
  })
}

/** Works even if the key's shard is unavailable, so it answers with the settings alone. */
export async function changeKey(
  { config, audit }: Backend,
  type: string,
  key: string,
  values: Record<string, unknown>,
  actor: string,
): Promise<HttpAnswer> {
  await config.catchUp()
  const wanted = readKeyRequest(config, type, key, values)
  const changes = changesOf(config.keys.of(type, key), wanted)
  if (Object.keys(changes).length > 0) {
    await audit.record({ actor, action: 'key.change', type, subject: key, changes })
    await config.changeKeys(type, [key], onlyChanged(wanted, changes))
  }
  return ok({ key, ...config.keys.of(type, key) })
}

function viewOf({ config }: Backend, type: string, { key, waiting, running, hold }: KeyState): KeyView {
  const settings = config.keys.of(type, key)
  // The key's shard may not have heard of a pause yet, and is not asked about an idle key.
  const isPaused = settings.paused && pacesKeys(config.of(type))
  const held = isPaused ? 'paused' : (hold?.held ?? null)
  const until = isPaused ? null : (hold?.until ?? null)
  return { key, waiting, running, held, until, failed_run: hold?.failed_run ?? null, ...settings }
}
