// A token is a shard and a sequence number, and workers keep their tokens when jobs move. These functions translate.
//
// - A reshard moves a job to a child, and keeps its rows' sequence numbers.
// - The migration from format 1 moves jobs to their keys' shards, and gives their rows new sequence numbers.
import type { ControlRecord } from '../../model/events'
import type { Checkpoint } from '../core/persist/checkpoint'
import type { Environment } from './environment'

/** In the checkpoint of a shard that had format 1: every sequence number of every shard was below this one. */
export const SEQUENCE_SPAN = 'sequence span'

type Place = Pick<Environment, 'namespaceId' | 'shard' | 'shardCount'>
type Moves = Pick<Checkpoint, 'positions' | 'splits'>

/** Each shard's numbers go to a range of their own. So they keep their order, and meet none that their new shard has. */
export function movedSequence(span: number, formerShard: number, sequence: number): number {
  return (formerShard + 1) * span + sequence
}

/** The token by which this shard knows the attempt that a worker has reported on. */
export function presentToken(token: string, place: Place, moves: Moves): string {
  const span = moves.positions[SEQUENCE_SPAN]
  if (!span && moves.splits.length === 0) return token
  const former = readToken(token, place)
  if (!former || former.shard === place.shard) return token
  if (ancestorsWith(former.sequence, place, moves).includes(former.shard)) {
    return tokenOf(place, place.shard, former.sequence)
  }
  if (!span || former.sequence >= span) return token
  return tokenOf(place, place.shard, movedSequence(span, former.shard, former.sequence))
}

/** A row that has moved was dispatched either before the move or after it, so it is aborted under all of its tokens. */
export function withFormerTokens(records: ControlRecord[], place: Place, moves: Moves): ControlRecord[] {
  const span = moves.positions[SEQUENCE_SPAN]
  if (!span && moves.splits.length === 0) return records
  return records.flatMap((record) => {
    const sequence = record.op === 'abort' ? readToken(record.token, place)?.sequence : undefined
    if (sequence === undefined) return record
    const tokens = ancestorsWith(sequence, place, moves).map((shard) => tokenOf(place, shard, sequence))
    const formerShard = span ? Math.floor(sequence / span) - 1 : -1
    const shardCountThen = moves.splits[0]?.from ?? place.shardCount
    if (formerShard >= 0 && formerShard < shardCountThen) tokens.push(tokenOf(place, formerShard, sequence % span!))
    return [record, ...tokens.map((token) => ({ ...record, token }))]
  })
}

/** The other shards that have had the row with this number, and from which this shard descends. */
function ancestorsWith(sequence: number, { shard }: Place, { splits }: Moves): number[] {
  const ancestors = splits.filter((split) => sequence <= split.sequence).map(({ from }) => shard % from)
  return [...new Set(ancestors)].filter((ancestor) => ancestor !== shard)
}

function tokenOf({ namespaceId }: Place, shard: number, sequence: number): string {
  return `${namespaceId}.${shard}.${sequence}`
}

function readToken(token: string, { namespaceId, shardCount }: Place): { shard: number; sequence: number } | null {
  const [, id, shard, sequence] = /^(.*)\.(\d+)\.(\d+)$/.exec(token) ?? []
  return id === namespaceId && Number(shard) < shardCount ? { shard: Number(shard), sequence: Number(sequence) } : null
}
