// The migration from format 1 moves jobs to their keys' shards, and so gives their rows new sequence numbers. A token is
// a shard and a sequence number, and workers still have the tokens from before. These functions translate between the two.
import type { ControlRecord } from '../../model/events'
import type { Checkpoint } from '../core/persist/checkpoint'
import type { Environment } from './environment'

/** In the checkpoint of a shard that had format 1: every sequence number of every shard was below this one. */
export const SEQUENCE_SPAN = 'sequence span'

type Place = Pick<Environment, 'namespaceId' | 'shard' | 'shardCount'>

/** Each shard's numbers go to a range of their own. So they keep their order, and meet none that their new shard has. */
export function movedSequence(span: number, formerShard: number, sequence: number): number {
  return (formerShard + 1) * span + sequence
}

/** The token by which this shard knows the attempt that a worker has reported on. */
export function presentToken(token: string, place: Place, { positions }: Pick<Checkpoint, 'positions'>): string {
  const span = positions[SEQUENCE_SPAN]
  if (!span) return token
  const former = readToken(token, place)
  if (!former || former.shard === place.shard || former.sequence >= span) return token
  return `${place.namespaceId}.${place.shard}.${movedSequence(span, former.shard, former.sequence)}`
}

/** A row that has moved was dispatched either before the move or after it, so it is aborted under both of its tokens. */
export function withFormerTokens(
  records: ControlRecord[],
  place: Place,
  { positions }: Pick<Checkpoint, 'positions'>,
): ControlRecord[] {
  const span = positions[SEQUENCE_SPAN]
  if (!span) return records
  return records.flatMap((record) => {
    const sequence = record.op === 'abort' ? (readToken(record.token, place)?.sequence ?? 0) : 0
    const formerShard = Math.floor(sequence / span) - 1
    if (formerShard < 0 || formerShard >= place.shardCount) return record
    return [record, { ...record, token: `${place.namespaceId}.${formerShard}.${sequence % span}` }]
  })
}

function readToken(token: string, { namespaceId, shardCount }: Place): { shard: number; sequence: number } | null {
  const [, id, shard, sequence] = /^(.*)\.(\d+)\.(\d+)$/.exec(token) ?? []
  return id === namespaceId && Number(shard) < shardCount ? { shard: Number(shard), sequence: Number(sequence) } : null
}
