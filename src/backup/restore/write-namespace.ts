import type { TopicPartition } from '../../kafka/log-records'
import type { Names } from '../../protocol/names'
import { partitionsOf } from '../../protocol/partition'
import type { Checkpoint } from '../../shard/core/persist/checkpoint'
import { isInherited } from '../../shard/driver/split/inherit'
import { CHECKPOINT_KEY, TABLE } from '../../shard/format/keys'
import { CHECKPOINT, NO_VALUE, OUTBOX_ROW } from '../../shard/format/values'
import type { RowWrite } from '../../store/store'
import type { EntrySource, Row } from '../entries'
import type { BackupLog } from '../log'
import { PartitionTail } from '../partition-tail'
import { entriesUpTo, type Plan } from './plan'
import { INPUT_KINDS, Prelude, renamedSource } from './prelude'
import { isIdentityKey, operationOffsets, restoredSettings } from './settings'
import { ShardLoader } from './shard-loader'

const OUTBOX_TABLE = TABLE.outbox.charCodeAt(0)

/** The namespace that is being restored. No server runs it. */
export interface Target {
  log: BackupLog
  names: Names
  /** It is a new one, so that old tokens, event ids and data directories cannot be mistaken for this namespace's. */
  namespaceId: string
}

/** Writes a moment into the target's topics, in place of anything that an earlier try has left there. */
export async function writeNamespace(
  target: Target,
  plan: Plan,
  entries: EntrySource,
  onProgress?: (bytes: number) => void,
): Promise<Prelude['counts']> {
  const { log, names, namespaceId } = target
  // An earlier try may have had more shards. The fence stops it, if it is still running.
  const length = await log.partitionCount(names.state)
  const writers = await Promise.all(Array.from({ length }, (_, shard) => log.fence(names.transactionalId(shard))))
  try {
    const loader = new ShardLoader(names, writers)
    const inboxStarts = await Promise.all(
      plan.checkpoints.map((_, partition) => log.committedEnd({ topic: names.inbox, partition })),
    )
    await deleteRows(target, loader, writers.length)
    const configOffsets = await writeSettings(target, plan)

    const prelude = new Prelude(plan, namespaceId)
    let bytes = 0
    let shardCount = plan.firstShardCount
    for await (const entry of entriesUpTo(plan, entries, ['rows', 'split', ...INPUT_KINDS])) {
      if (entry.kind === 'split') shardCount = entry.to
      if (entry.kind === 'rows') {
        // Children of later reshards get these rows too.
        const [parent, ...children] = partitionsOf(entry.shard, shardCount, plan.checkpoints.length)
        for (const row of entry.rows) {
          const restored = restoredRow(row, plan, namespaceId)
          loader.add('state', parent!, restored)
          for (const child of children) {
            if (isInherited(row.key.toString('latin1', 0, 1))) loader.add('state', child, restored)
          }
          bytes += row.key.length + (row.value?.length ?? 0)
        }
      }
      for (const { shard, record } of prelude.recordsOf(entry)) loader.add('inbox', shard, record)
      await loader.commitIfFull()
      onProgress?.(bytes)
    }
    await loader.flush()

    for (const [shard, stored] of plan.checkpoints.entries()) {
      const end = loader.inboxEnds[shard]
      const checkpoint: Checkpoint = {
        ...stored,
        ...operationOffsets(plan, stored, configOffsets),
        positions: { [`inbox:${shard}`]: inboxStarts[shard]! },
        forwarded: renamedSources(stored.forwarded, plan, namespaceId),
        generations: {},
        prelude: end === undefined ? null : { partition: shard, end },
        isRestored: true,
      }
      for (const row of [...plan.countRows[shard]!, CHECKPOINT.row(CHECKPOINT_KEY, checkpoint)]) {
        loader.add('state', shard, row)
      }
    }
    await loader.flush()
    return prelude.counts
  } finally {
    for (const writer of writers) writer.close()
  }
}

async function wholeOf({ log }: Target, partition: TopicPartition): Promise<PartitionTail> {
  return new PartitionTail(log, partition, 0, await log.committedEnd(partition))
}

async function deleteRows(target: Target, loader: ShardLoader, shardCount: number): Promise<void> {
  for (let partition = 0; partition < shardCount; partition++) {
    for await (const { key, value } of await wholeOf(target, { topic: target.names.state, partition })) {
      if (!key || !value) continue
      loader.add('state', partition, { key: Buffer.from(key), value: null })
      await loader.commitIfFull()
    }
  }
}

/** Returns the offset that each setting has got. */
async function writeSettings(target: Target, plan: Plan): Promise<Map<string, number>> {
  const partition = { topic: target.names.config, partition: 0 }
  const readOffsets = async (): Promise<Map<string, number>> => {
    const offsets = new Map<string, number>()
    for await (const { key, offset } of await wholeOf(target, partition)) offsets.set(String(key), offset)
    return offsets
  }
  const leftovers = [...(await readOffsets()).keys()].filter((key) => !isIdentityKey(key))
  const records = [...leftovers.map((key) => ({ key, value: null })), ...restoredSettings(plan)]
  await target.log.append({ ...partition, records })
  return readOffsets()
}

/** Only a message has the namespace's id in it. */
function restoredRow(row: Row, plan: Plan, namespaceId: string): Row | RowWrite {
  if (row.key[0] !== OUTBOX_TABLE || !row.value || row.value.equals(NO_VALUE)) return row
  const key = String(row.key)
  const stored = OUTBOX_ROW.decode(key, row.value)
  return OUTBOX_ROW.row(key, { ...stored, source: renamedSource(stored.source, plan, namespaceId)! })
}

/** Offsets of forwarded reports are dropped, as all offsets are. */
function renamedSources(forwarded: Checkpoint['forwarded'], plan: Plan, namespaceId: string): Checkpoint['forwarded'] {
  const renamed: Checkpoint['forwarded'] = {}
  for (const [former, sequence] of Object.entries(forwarded)) {
    const source = renamedSource(former, plan, namespaceId)
    if (source) renamed[source] = sequence
  }
  return renamed
}
