import { readInteger } from '../../model/field-readers'
import { LIMITS } from '../../model/limits'
import { invalidField } from '../../model/rejection'
import type { QueryValues } from '../../protocol/http-query'
import { compareIds } from '../../shard/format/keys'
import type { Found } from '../../shard/queries/queries'
import { described, orNull, text } from '../../support/json-schema'

// Lists that are put together from every shard's part.

const DEFAULT_LIMIT = 100

export const PAGE_QUERY = {
  limit: { type: 'integer', minimum: 1, maximum: LIMITS.pageJobs, default: DEFAULT_LIMIT },
  cursor: described('From the page before.', text),
}
export const NEXT_CURSOR = described('Null on the last page.', orNull(text))

export function limitOf({ limit = String(DEFAULT_LIMIT) }: QueryValues): number {
  return readInteger('limit', /^\d+$/.test(limit) ? Number(limit) : limit, 1, LIMITS.pageJobs)
}

/** How many items to ask each shard for. Ids are spread at random, so this margin nearly always fills the page. */
export function shareOf(query: QueryValues, shardCount: number): number {
  const share = limitOf(query) / shardCount
  return Math.ceil(share + 4 * Math.sqrt(share) + 2)
}

export function readCursor({ cursor = '' }: QueryValues): string {
  const key = Buffer.from(cursor, 'base64url').toString()
  if (Buffer.from(key).toString('base64url') === cursor) return key
  throw invalidField('cursor', 'must be the cursor of an earlier page')
}

/**
 * Merges the shards' parts in key order. The page ends at the lowest key where a shard stopped scanning, so that no
 * item is skipped.
 */
export function mergePages<Item>(
  parts: Found<Item>[],
  keyOf: (item: Item) => string,
  limit: number,
): { items: Item[]; cursor: string | null } {
  const [frontier] = parts.flatMap(({ through }) => through ?? []).sort(compareIds)
  const scannedByAll = parts
    .flatMap(({ items }) => items.map((item) => ({ item, key: keyOf(item) })))
    .filter(({ key }) => frontier === undefined || compareIds(key, frontier) <= 0)
    .sort((left, right) => compareIds(left.key, right.key))
  const last = scannedByAll.length > limit ? scannedByAll[limit - 1]!.key : frontier
  return {
    items: scannedByAll.slice(0, limit).map(({ item }) => item),
    cursor: last === undefined ? null : Buffer.from(last).toString('base64url'),
  }
}

/** The cursor of a topic that is read from its end. `partitionCounts` are those that the topic has had. */
export function readPositions(query: QueryValues, partitionCounts: number[]): number[] | undefined {
  const text = readCursor(query)
  if (text === '') return undefined
  const offsets = text.split(',')
  if (partitionCounts.includes(offsets.length) && offsets.every((offset) => /^\d{1,15}$/.test(offset))) {
    return offsets.map(Number)
  }
  throw invalidField('cursor', 'is of another list')
}

export function cursorOf(positions: number[] | null): string | null {
  return positions && Buffer.from(positions.join()).toString('base64url')
}
