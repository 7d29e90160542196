// How the shards of a server share one window.
import type { Priority } from '../../../../model/key-settings'
import { COSTS } from './fair-order'
import type { Window } from './window'

/** By shard: the priorities of the runs that it could send now. */
export type Demands = ReadonlyMap<number, readonly Priority[]>

/** With fewer places than this for each waiting shard, the shards take turns. */
const QUOTA_MIN = 2

/**
 * By shard, in the order of their turns: how many executions each may send to the window's worker now.
 *
 * A large window is divided, so that no shard waits for another. In a small one each free place goes to the shard whose
 * turn it is. Either way the priorities keep their ratio across the shards, and every waiting shard is served.
 */
export function shareOut(window: Window, demands: Demands, uptimeMs: number): Map<number, number> {
  const untakenCounts = new Map<number, number>()
  let places = window.size(uptimeMs)
  for (const { shard, untaken } of window.partitions) {
    if (demands.has(shard)) untakenCounts.set(shard, (untakenCounts.get(shard) ?? 0) + untaken.size)
    else places -= untaken.size
  }
  const shares = sharesOf([...untakenCounts.keys()], demands)
  const claimOf = (shard: number): number => shares.get(shard)! * (1 + (window.missedTurns.get(shard) ?? 0))
  const line = [...shares.keys()].sort((left, right) => claimOf(right) - claimOf(left) || left - right)
  const freeCount = window.size(uptimeMs) - window.untakenCount
  const roomOf = (shard: number, place: number): number =>
    places >= QUOTA_MIN * line.length
      ? Math.ceil(places * shares.get(shard)!) - untakenCounts.get(shard)!
      : Math.ceil((freeCount - place) / line.length)
  const isSureOfPlace = (shard: number, place: number): boolean =>
    window.owedShards.has(shard) || (place === 0 && uptimeMs >= window.probeAtMs)
  return new Map(
    line.map((shard, place) => [shard, Math.max(roomOf(shard, place), isSureOfPlace(shard, place) ? 1 : 0)]),
  )
}

/**
 * Call it when a shard is about to send, so that the others move up. Those that were ahead of it keep their places:
 * a window is largest just after a report, so the shard that hears the reports could otherwise take every turn.
 */
export function passTurn(window: Window, servedShard: number, demands: Demands, uptimeMs: number): void {
  const { missedTurns, owedShards } = window
  for (const [shard, room] of shareOut(window, demands, uptimeMs)) {
    if (shard === servedShard) break
    if (room > 0) owedShards.add(shard)
  }
  for (const shard of demands.keys()) missedTurns.set(shard, (missedTurns.get(shard) ?? 0) + 1)
  for (const shard of missedTurns.keys()) {
    if (shard !== servedShard && demands.has(shard)) continue
    missedTurns.delete(shard)
    owedShards.delete(shard)
  }
}

/** Each priority's part of the starts is divided among the shards that have it. The shares add up to 1. */
function sharesOf(shards: readonly number[], demands: Demands): Map<number, number> {
  const shardCounts: Record<Priority, number> = { high: 0, normal: 0, low: 0 }
  for (const shard of shards) for (const priority of demands.get(shard)!) shardCounts[priority]++
  const weightOf = (shard: number): number =>
    demands.get(shard)!.reduce((sum, priority) => sum + 1 / COSTS[priority] / shardCounts[priority], 0)
  const total = shards.reduce((sum, shard) => sum + weightOf(shard), 0)
  return new Map(shards.map((shard) => [shard, weightOf(shard) / total]))
}
