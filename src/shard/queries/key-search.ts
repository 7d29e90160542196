// Finding a paced type's keys. A shard can have millions, so each source of names is read only up to a bound.
import { recordKeyOf } from '../../model/job-id'
import { type KeyFilter, mayFitKeyFilter } from '../../model/key-filter'
import { STUCK_KEY_MS } from '../../model/live-config'
import { TIME_MAX } from '../../model/time/time'
import type { Store } from '../../store/store'
import { NO_KEY } from '../core/queue/keyed/state'
import { keyOfRank, keyRankRange, keyRankRangesFrom } from '../format/keys'
import { readKeyRecords } from '../format/pacing'
import { KEY_WAKEUP_LAYOUT, readPage } from '../format/tables'
import { type KeyState, readKeyStates } from './keys'
import type { QueryState } from './queries'

/** From each source of names. */
const KEYS_READ_MAX = 2000
/** About what a key takes in the list of the largest, and in a line. */
const ROW_BYTES = { rank: 32, line: 256 }

/** A key's place in the list. */
export type KeyPlace = Pick<KeyState, 'key' | 'waiting' | 'running'>

export interface KeySearch extends KeyFilter {
  type: string
  /** The shard's keys that have settings of their own. They are listed even while they are idle. */
  withSettings: string[]
  after: KeyPlace | null
  countMax: number
}

interface Names {
  names: string[]
  /** False if the source has more. */
  isComplete: boolean
}

export interface FoundKeys {
  keys: KeyState[]
  /** False if there were too many keys to look at all. Those with the fewest runs were left out. */
  isComplete: boolean
}

export function mostWaitingFirst(left: KeyPlace, right: KeyPlace): number {
  return (
    right.waiting - left.waiting ||
    right.running - left.running ||
    Number(left.key > right.key) - Number(left.key < right.key)
  )
}

export async function findKeys(state: QueryState, search: KeySearch): Promise<FoundKeys> {
  const { core } = state
  const { type, prefix, after, countMax } = search
  const mayFit = (key: string): boolean =>
    key !== NO_KEY &&
    mayFitKeyFilter(search, key, core.config.keys.of(type, key)) &&
    !core.isForeign(`${recordKeyOf(key)}job`)
  const bounded = (names: string[]): Names => ({
    names: names.slice(0, KEYS_READ_MAX),
    isComplete: names.length <= KEYS_READ_MAX,
  })
  // Idle keys come last and by name, so a page that starts among them needs none of the earlier names.
  const lastIdleKey = after?.waiting === 0 && after.running === 0 ? after.key : NO_KEY
  const [largest, blocked] = [await largestKeys(state.store, type, prefix), await blockedKeys(state, type)]
  const inFlight = bounded([...core.keyScheduler.inFlight.keysOf(type)].filter(mayFit))
  const withSettings = bounded(search.withSettings.filter((key) => key > lastIdleKey && mayFit(key)).sort())
  const sources = [largest, blocked, inFlight, withSettings]
  const names = new Set(sources.flatMap(({ names }) => names).filter(mayFit))

  // A key whose runs are all still to come is of interest only to someone who searches for it.
  const idleButListed = new Set(withSettings.names)
  const isListed = ({ key, waiting, running, isBlocked }: KeyState): boolean =>
    isBlocked || (search.state !== 'blocked' && (waiting + running > 0 || prefix !== '' || idleButListed.has(key)))
  const keys = (await readKeyStates(state, type, [...names]))
    .filter((key) => isListed(key) && (!after || mostWaitingFirst(after, key) < 0))
    .sort(mostWaitingFirst)
  const needed = search.state === null ? sources : [search.state === 'blocked' ? blocked : withSettings]
  return { keys: keys.slice(0, countMax), isComplete: needed.every(({ isComplete }) => isComplete) }
}

/** The keys that have the most runs, whether those are due or not. */
export async function largestKeys(
  store: Store,
  type: string,
  prefix: string,
  countMax = KEYS_READ_MAX,
): Promise<Names> {
  const [first] = (await store.scan(...keyRankRange(type), 1)).rows
  const ranges = !first ? [] : prefix ? keyRankRangesFrom(type, first.key, prefix) : [keyRankRange(type)]
  const names: string[] = []
  for (const range of ranges) {
    const { rows, isComplete } = await store.scan(...range, (countMax - names.length) * (ROW_BYTES.rank + type.length))
    names.push(...rows.map(({ key }) => keyOfRank(type, key)))
    if (!isComplete || names.length >= countMax) return { names: names.slice(0, countMax), isComplete: false }
  }
  return { names, isComplete: true }
}

export async function countBlockedKeys(state: QueryState, type: string): Promise<number> {
  const stuckCount = state.core.keyScheduler.lines.counts('stuck').get(type) ?? 0
  return stuckCount + (await newlyBlockedKeys(state, type)).names.length
}

async function blockedKeys(state: QueryState, type: string): Promise<Names> {
  const [stuck, newly] = [await keysInLine(state, `stuck ${type}`, TIME_MAX), await newlyBlockedKeys(state, type)]
  return { names: [...stuck.names, ...newly.names], isComplete: stuck.isComplete && newly.isComplete }
}

/** Until a blocked key counts as stuck, it stands in one line with the keys that anything else holds. */
async function newlyBlockedKeys(state: QueryState, type: string): Promise<Names> {
  if (state.core.config.types.get(type)?.per_key?.ordered !== 'strict') return { names: [], isComplete: true }
  const { names, isComplete } = await keysInLine(state, `held ${type}`, state.instant.now + STUCK_KEY_MS)
  const records = await readKeyRecords(
    state.store,
    names.map((key) => ({ type, key })),
  )
  return { names: names.filter((_, index) => records[index]?.failedRuns.length), isComplete }
}

async function keysInLine({ core, store }: QueryState, line: string, untilTime: number): Promise<Names> {
  const { timetable } = core.keyScheduler.lines
  // Starting any earlier would walk over the deleted rows of all the turns that have been used.
  const from = {
    fireAt: Math.min(
      timetable.frontAt((name) => name === line),
      timetable.now,
    ),
    sequence: 0,
  }
  const found: Names = { names: [], isComplete: true }
  for (const { id: lane } of [...timetable.records()].filter(({ name }) => name === line)) {
    const request = { lane, from, untilTime, bytesMax: KEYS_READ_MAX * ROW_BYTES.line }
    const { entries, storedFrom } = await readPage(store, KEY_WAKEUP_LAYOUT, request)
    found.names.push(...entries.map(({ row }) => row.key))
    if (storedFrom && storedFrom.fireAt <= untilTime) found.isComplete = false
  }
  return found
}
