// Up to format 2, a partition's owner copied misplaced commands to their jobs' partitions. Now each shard reads them where
// they lie. So each shard must be told, for each partition, from where on they have not been copied.
import type { Admin } from '../../kafka/admin'
import type { TopicPartition } from '../../kafka/log-records'
import { LATEST_FORMAT } from '../../model/format'
import type { Checkpoint } from '../../shard/core/persist/checkpoint'
import { commandSourceOf, copiedPositionName, readForwarded } from '../../shard/driver/forwarded-records'
import { misplacedPositionName } from '../../shard/driver/misplaced/misplaced-commands'
import { CHECKPOINT_KEY } from '../../shard/format/keys'
import { firstCheckpoint } from '../../shard/format/tables'
import { CHECKPOINT } from '../../shard/format/values'
import { readRecords } from './read-records'

const POSITION = /^(unforwarded from )?jobs:(\d+)$/

export interface StoredCheckpoint {
  checkpoint: Checkpoint
  isMigrated: boolean
}

/** Each step ends with a checkpoint, so the last one is near the changelog's end. */
export async function readCheckpoint(admin: Admin, changelog: TopicPartition): Promise<StoredCheckpoint> {
  const [start, end] = await Promise.all([admin.offset(changelog, 'start'), admin.offset(changelog, 'end')])
  for (let count = 1000; ; count *= 10) {
    let value: Buffer | null = null
    for await (const records of readRecords(admin, changelog, Math.max(end - count, start), end)) {
      value = records.findLast(({ key }) => String(key) === CHECKPOINT_KEY)?.value ?? value
    }
    if (value) return { checkpoint: CHECKPOINT.decode(CHECKPOINT_KEY, value), isMigrated: value[0] === LATEST_FORMAT }
    if (end - count <= start) return { checkpoint: firstCheckpoint(), isMigrated: false }
  }
}

/** By partition: how far its owner had copied, by its checkpoint. */
export function copiedOffsets(checkpoints: readonly Checkpoint[]): number[] {
  const offsets: number[] = []
  for (const [name, offset] of checkpoints.flatMap(({ positions }) => Object.entries(positions))) {
    const partition = POSITION.exec(name)?.[2]
    if (partition !== undefined) offsets[Number(partition)] = Math.min(offsets[Number(partition)] ?? Infinity, offset)
  }
  return offsets
}

/**
 * The origins of the copies that a shard has been sent, applied or not. An owner that was killed may have copied more than
 * its checkpoint says.
 */
export async function copiesSentTo(
  admin: Admin,
  commands: TopicPartition,
  { positions, forwarded }: Checkpoint,
  namespaceId: string,
): Promise<Map<string, number>> {
  const lastOffsets = new Map(Object.entries(forwarded))
  const [from, end] = [positions[`jobs:${commands.partition}`] ?? 0, await admin.offset(commands, 'committed end')]
  for await (const records of readRecords(admin, commands, from, end)) {
    for (const { source, offset } of records.flatMap((record) => readForwarded(record, namespaceId) ?? [])) {
      lastOffsets.set(source, Math.max(offset, lastOffsets.get(source) ?? 0))
    }
  }
  return lastOffsets
}

/** `generations` are those of all shards' checkpoints: a copy from before its partition was made anew says nothing. */
export function misplacedPositions(
  copied: readonly number[],
  copies: ReadonlyMap<string, number>,
  generations: Record<string, number>,
): Record<string, number> {
  const offsets = [...copied]
  for (const [source, offset] of copies) {
    const from = commandSourceOf(source)
    if (!from || from.generation !== (generations[`jobs:${from.partition}`] ?? 0)) continue
    offsets[from.partition] = Math.max(offsets[from.partition] ?? 0, offset + 1)
  }
  const positions: Record<string, number> = {}
  for (const [partition, offset = 0] of offsets.entries()) {
    positions[misplacedPositionName(partition)] = positions[copiedPositionName(partition)] = offset
  }
  return positions
}
