import type { RowWrite, Store, StoredRow } from '../../store/store'
import type { ForecastChanges } from '../core/persist/job-counts'
import { forecastKey, splitForecastKey } from './keys'
import { FORECAST_PAGE } from './values'

const PAGE_MINUTES = 240
const SCAN_BYTES_MAX = 1024 * 1024
/** A step that has all its pages here reads nothing. */
const CACHED_PAGES_MAX = 512

export interface ForecastRange {
  /** Minutes since 1970. */
  fromMinute: number
  stepMinutes: number
  stepCount: number
}

/** How many runs of each type are due in each minute, in pages of four hours. Steps must not overlap. */
export class Forecast {
  private readonly cache = new Map<string, number[]>()

  constructor(private readonly store: Store) {}

  /** The pages that the changes make, which the caller must store, or else drop this object. */
  async rowsFor(changes: ForecastChanges): Promise<RowWrite[]> {
    const { cache } = this
    const byKey = new Map<string, [minute: number, change: number][]>()
    for (const [type, byMinute] of changes) {
      for (const entry of byMinute) {
        if (entry[1] === 0) continue
        const key = forecastKey(Math.floor(entry[0] / PAGE_MINUTES), type)
        if (!byKey.get(key)?.push(entry)) byKey.set(key, [entry])
      }
    }
    if (cache.size > CACHED_PAGES_MAX) cache.clear()
    const missing = [...byKey.keys()].filter((key) => !cache.has(key)).sort()
    for (const [index, value] of (await this.store.getMany(missing)).entries()) {
      const key = missing[index]!
      cache.set(key, value ? decodePage(key, value) : Array<number>(PAGE_MINUTES).fill(0))
    }
    return Array.from(byKey, ([key, entries]) => {
      const counts = cache.get(key)!
      for (const [minute, change] of entries) counts[minute % PAGE_MINUTES]! += change
      return pageRow(key, counts)
    })
  }
}

const NO_BYTES = Buffer.alloc(0)

/**
 * A step whose jobs are due at scattered times rewrites hundreds of pages. Pages of 32-bit counts outweighed the jobs'
 * own rows in the `stored` benchmark, and so multiplied the store's flushes and compactions.
 */
function pageRow(key: string, counts: readonly number[]): RowWrite {
  if (counts.every((count) => count === 0)) return FORECAST_PAGE.row(key, null)
  const differences = counts.map((count, minute) => (minute === 0 ? count : count - counts[minute - 1]!))
  return FORECAST_PAGE.row(key, { counts: NO_BYTES, differences })
}

function decodePage(key: string, value: Buffer): number[] {
  const { counts, differences } = FORECAST_PAGE.decode(key, value)
  if (counts.length > 0) {
    return Array.from({ length: PAGE_MINUTES }, (_, minute) =>
      counts.readInt32LE(minute * Int32Array.BYTES_PER_ELEMENT),
    )
  }
  let count = 0
  return differences.map((difference) => (count += difference))
}

/** A thousand types over three months are half a million pages. */
async function* scanInSlices(store: Store, from: string, to: string): AsyncGenerator<StoredRow> {
  for (let start = from; ;) {
    const { rows, isComplete } = await store.scan(start, to, SCAN_BYTES_MAX)
    yield* rows
    if (isComplete) return
    start = `${rows.at(-1)!.key}\0`
  }
}

/** For each type, a count for each step. */
export async function readForecast(store: Store, range: ForecastRange): Promise<[type: string, counts: number[]][]> {
  const { fromMinute, stepMinutes, stepCount } = range
  const untilMinute = fromMinute + stepMinutes * stepCount
  const [from, until] = [Math.floor(fromMinute / PAGE_MINUTES), Math.ceil(untilMinute / PAGE_MINUTES)]
  const byType = new Map<string, number[]>()
  for await (const { key, value } of scanInSlices(store, forecastKey(from, ''), forecastKey(until, ''))) {
    const { page, type } = splitForecastKey(key)
    const counts = decodePage(key, value)
    const steps = byType.get(type) ?? Array<number>(stepCount).fill(0)
    byType.set(type, steps)
    const end = Math.min(untilMinute, (page + 1) * PAGE_MINUTES)
    for (let minute = Math.max(fromMinute, page * PAGE_MINUTES); minute < end; minute++) {
      steps[Math.floor((minute - fromMinute) / stepMinutes)]! += counts[minute % PAGE_MINUTES]!
    }
  }
  return [...byType]
}
