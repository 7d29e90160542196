import { readType } from '../../../model/field-readers'
import { readKey } from '../../../model/job-id'
import { readKeyFilter } from '../../../model/key-filter'
import type { KeysView, KeyView } from '../../../model/overview'
import { invalidField } from '../../../model/rejection'
import { readKeyRequest } from '../../../model/settings-requests'
import { pacesKeys } from '../../../model/type-settings'
import type { QueryValues } from '../../../protocol/http-query'
import { partitionOfText } from '../../../protocol/partition'
import { findKeys, type FoundKeys, type KeyPlace, mostWaitingFirst } from '../../../shard/queries/key-search'
import { type KeyState, readKeyStates } from '../../../shard/queries/keys'
import type { Shard } from '../../../shard/shard'
import { type HttpAnswer, pathWith } from '../../../support/http-call'
import { changesOf, onlyChanged } from '../../setting-changes'
import { ok, problemOf } from '../answers'
import type { Backend } from '../backend'
import { limitOf, readCursor } from '../pages'
import { askAllShards, askOwnShards } from '../peers'
import { WAIT_MS } from '../timeouts'

/** The keys with the most waiting come first, and idle ones that have settings of their own last. */
export async function listKeys(backend: Backend, type: string, given: QueryValues): Promise<HttpAnswer> {
  const query = { ...given, type: readType(type) }
  const limit = limitOf(query)
  const parts = await askAllShards(backend, pathWith('/internal/keys', query), () => searchOwnKeys(backend, query))
  if (!Array.isArray(parts)) return problemOf(parts)
  const states = parts.flatMap(({ keys }) => keys).sort(mostWaitingFirst)
  return ok({
    keys: states.slice(0, limit).map((state) => viewOf(backend, type, state)),
    cursor: states.length > limit ? cursorAfter(states[limit - 1]!) : null,
    exact: parts.every(({ isComplete }) => isComplete),
  } satisfies KeysView)
}

export async function searchOwnKeys({ ownership, config }: Backend, query: QueryValues): Promise<(FoundKeys | null)[]> {
  const type = readType(query.type)
  // One key more than fits shows that there is another page.
  const search = { ...readKeyFilter(query), type, after: readPlace(query), countMax: limitOf(query) + 1 }
  await config.catchUp()
  const { shards } = ownership
  const withSettings = new Map(shards.map((shard): [Shard, string[]] => [shard, []]))
  for (const key of config.keys.keysOf(type)) withSettings.get(shards[partitionOfText(key, shards.length)]!)!.push(key)
  return askOwnShards(ownership, (shard) =>
    shard.query((state) => findKeys(state, { ...search, withSettings: withSettings.get(shard)! }), WAIT_MS),
  )
}

function cursorAfter({ waiting, running, key }: KeyPlace): string {
  return Buffer.from([waiting, running, key].join()).toString('base64url')
}

function readPlace(query: QueryValues): KeyPlace | null {
  const text = readCursor(query)
  const [, waiting, running, key] = /^(\d+),(\d+),(.+)$/s.exec(text) ?? []
  if (key !== undefined) return { waiting: Number(waiting), running: Number(running), key }
  if (text === '') return null
  throw invalidField('cursor', 'is of another list')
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
    askAllShards(backend, pathWith('/internal/key', query), () => readOwnKey(backend, query)),
    backend.config.catchUp(),
  ])
  return Array.isArray(parts) ? ok(viewOf(backend, type, parts.flat()[0]!)) : problemOf(parts)
}

export function readOwnKey({ ownership }: Backend, query: QueryValues): Promise<(KeyState[] | null)[]> {
  const [type, key] = [readType(query.type), readKey(query.key)]
  const home = ownership.shards[partitionOfText(key, ownership.shards.length)]
  return askOwnShards(ownership, async (shard) =>
    shard === home ? shard.query((state) => readKeyStates(state, type, [key]), WAIT_MS) : [],
  )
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
  // The key's shard may not have heard of a pause yet.
  const isPaused = settings.paused && pacesKeys(config.of(type))
  const held = isPaused ? 'paused' : (hold?.held ?? null)
  const until = isPaused ? null : (hold?.until ?? null)
  return { key, waiting, running, held, until, failed_run: hold?.failed_run ?? null, ...settings }
}
