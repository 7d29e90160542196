import type { Checkpoint } from '../../core/persist/checkpoint'
import { TABLE } from '../../format/keys'
import type { Environment } from '../environment'
import { reportSourceOf } from '../forwarded-records'
import { misplacedPositionName } from '../misplaced/misplaced-commands'
import { UNFORWARDED_FROM } from '../sources'

/** A child's counts begin at zero: see core/persist/handover.ts. */
const COUNT_TABLES: string[] = [TABLE.counts, TABLE.calendarCount, TABLE.forecast]

/** Whether a child gets its parent's rows of the table with this letter. */
export function isInherited(table: string): boolean {
  return !COUNT_TABLES.includes(table)
}

/**
 * The first checkpoint of a parent or a child after the cut-over, from the parent's sealed one. All parents had sent all
 * their messages by then, so those lie before `parentInboxEnd`, if that was asked for afterwards.
 */
export function inheritCheckpoint(
  sealed: Checkpoint,
  { namespaceId, shard }: Pick<Environment, 'namespaceId' | 'shard'>,
  parentInboxEnd: number,
): Checkpoint {
  const { from, to } = sealed.seal!
  const parent = shard % from
  const balance = { counts: [], calendarCounts: [] }
  const checkpoint: Checkpoint = {
    ...sealed,
    positions: withoutOthersReports(sealed.positions, shard, to),
    seal: null,
    splits: [...sealed.splits, { from, to, sequence: sealed.sequence }],
    pruning: { after: '', isDone: false, prunedJobs: 0, awaitsCounts: shard !== parent, balance },
  }
  if (shard === parent) return checkpoint

  const { positions } = checkpoint
  const rename = (former: string, name: string): void => {
    if (former in positions) positions[name] = positions[former]!
    delete positions[former]
  }
  rename(`jobs:${parent}`, misplacedPositionName(parent))
  rename(misplacedPositionName(shard), `jobs:${shard}`)
  // The parent has applied none of the reports on this partition, but has forwarded them.
  rename(`${UNFORWARDED_FROM}status:${shard}`, `status:${shard}`)
  positions[`inbox:${parent}`] ??= 0
  return {
    ...checkpoint,
    prelude: { partition: parent, end: parentInboxEnd },
    // Running attempts go on reporting to the parent's partition, so no lease may lapse before that has been forwarded.
    forwarded: { [reportSourceOf(namespaceId, parent, sealed)]: -1, ...sealed.forwarded },
    bulks: sealed.bulks.map((progress) => ({ ...progress, changed: 0 })),
    redrives: sealed.redrives.map((progress) => ({ ...progress, retried: 0 })),
  }
}

function withoutOthersReports(
  positions: Checkpoint['positions'],
  shard: number,
  shardCount: number,
): Checkpoint['positions'] {
  const isKept = (name: string): boolean => Number(/status:(\d+)$/.exec(name)?.[1] ?? shard) % shardCount === shard
  return Object.fromEntries(Object.entries(positions).filter(([name]) => isKept(name)))
}
