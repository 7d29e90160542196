// One server watches all shards, and moves a reshard on to its next phase when they are ready. Each fact that it waits
// for is in a changelog, so it does not matter who says so, and another server can take the watch over at any time.
import type { Reshard } from '../../../model/reshard'
import type { SplitStage, SplitStatus } from '../../health'

export type Move =
  { fact: 'decision'; value: 'go' } | { fact: 'cutover'; value: number[] } | { fact: 'end'; value: true }

export interface Standing {
  /** From 0 to 1, of the phase. */
  progress: number
  /** Null if the shards are ready for the move. */
  obstacle: string | null
  move: Move
}

/** `statuses` are those of all servers that answer. */
export function standingOf({ number, from, to, phase }: Reshard, statuses: readonly SplitStatus[]): Standing {
  const owners = Array.from({ length: to }, (_, shard) => {
    const claims = statuses.filter((status) => status.shard === shard && status.role === 'owner')
    return claims.find(({ stage }) => stage) ?? claims[0]
  })
  const stages = owners.map((owner) => owner?.stage ?? null)
  const awaiting = (
    what: string,
    isReady: (stage: SplitStage, shard: number) => boolean,
    first = 0,
    end = to,
  ): string | null => {
    const shard = stages.findIndex((stage, shard) => shard >= first && shard < end && !(stage && isReady(stage, shard)))
    if (shard < 0) return null
    const trouble = owners[shard] ? owners[shard].trouble : 'it has no owner that answers'
    return `shard ${shard} to ${what}${trouble ? ` (${trouble})` : ''}`
  }

  if (phase === 'copying') {
    const shares = stages
      .slice(from)
      .map((stage) => (stage?.is === 'copying' && stage.reshard === number ? stage.share : 0))
    const cold = statuses.find(({ shard, role, isWarm }) => shard >= from && role === 'standby' && !isWarm)
    const obstacle =
      awaiting('be served', (stage) => stage.is === 'serving' && stage.isReady, 0, from) ??
      awaiting(
        'copy its parent',
        (stage) => stage.is === 'copying' && stage.reshard === number && stage.isCaughtUp,
        from,
      ) ??
      (cold ? `the standby of shard ${cold.shard} to warm up` : null)
    return { progress: sum(shares) / shares.length, obstacle, move: { fact: 'decision', value: 'go' } }
  }
  if (phase === 'cutting_over') {
    const offsets = stages.flatMap((stage) => (stage?.is === 'sealed' && stage.to === to ? stage.offset : []))
    const obstacle = awaiting('be sealed', (stage) => stage.is === 'sealed' && stage.to === to)
    return { progress: offsets.length / to, obstacle, move: { fact: 'cutover', value: offsets } }
  }
  const move = { fact: 'end', value: true } as const
  if (phase === 'undoing') {
    const obstacle = awaiting('delete its copy', (stage) => stage.is === 'cleared' && stage.reshard === number, from)
    return { progress: stages.filter((stage) => stage?.is === 'cleared').length / (to - from), obstacle, move }
  }
  const serving = stages.flatMap((stage) => (stage?.is === 'serving' ? stage : []))
  // Each job is dropped by all of its family but one.
  const copies = sum(serving.map(({ jobs }) => jobs)) * (to / from - 1)
  const obstacle = awaiting(
    "drop other shards' jobs",
    (stage) => stage.is === 'serving' && stage.shardCount === to && stage.isPruned,
  )
  return {
    progress: Math.min(sum(serving.map(({ prunedJobs }) => prunedJobs)) / Math.max(copies, 1), 1),
    obstacle,
    move,
  }
}

function sum(numbers: number[]): number {
  return numbers.reduce((total, number) => total + number, 0)
}
