import type { Priority } from '../../../../model/key-settings'
import { HOUR_MS } from '../../../../model/time/duration'
import type { TypeWindows } from './type-windows'
import type { FirstReport, RunPartition, Window } from './window'
import { passTurn, shareOut } from './window-shares'

/** Past its timeout, an attempt's result has this long to arrive. */
const RESULT_GRACE_MS = 5000
const SILENCE_COUNTED_MAX_MS = HOUR_MS

/** Room in one worker's window, and the partition through which to use it. */
interface Opening {
  partition: RunPartition
  room: number
  isUsed: boolean
}

/** One shard's part in a type's windows. It says how many executions may be sent, and to which partitions. */
export class ShardWindow {
  /** Those that the shard writes. The one that was written longest ago comes first. */
  private partitions: RunPartition[] = []
  /** By the sequence number of each attempt in flight. */
  private readonly routes = new Map<number, RunPartition>()
  /** What is left of this step's room. */
  private openings: Opening[] = []
  private silentSinceMs: number | null = null

  constructor(
    private readonly shared: TypeWindows,
    private readonly shard: number,
    private readonly ownPartitions: () => readonly number[],
  ) {
    this.followPartitions()
  }

  get isHungry(): boolean {
    return this.partitions.some(({ window }) => window.isHungry)
  }

  /** Whether shards wait for room that only a report to this shard can free. */
  get holdsUpOthers(): boolean {
    return this.shared.hasDemand && this.partitions.some(({ untaken }) => untaken.size > 0)
  }

  /** When the shard may get room with no report, and no other shard's step. */
  nextProbeAtMs(uptimeMs: number): number {
    return Math.min(
      ...this.partitions.map(({ window: { probeAtMs } }) => (probeAtMs > uptimeMs ? probeAtMs : Infinity)),
    )
  }

  /** The parts of all of a server's shards add up to the sizes of its windows. */
  size(uptimeMs: number): number {
    return this.partitions.reduce((sum, { window }) => sum + window.size(uptimeMs) / window.partitions.size, 0)
  }

  /** For runs of these priorities. */
  hasRoom(priorities: readonly Priority[], uptimeMs: number): boolean {
    return this.findOpenings(priorities, uptimeMs).length > 0
  }

  /** Tells the other shards the priorities of the runs that this one could send. */
  announce(priorities: readonly Priority[], uptimeMs: number): void {
    if (priorities.length > 0) this.followPartitions()
    this.shared.setDemand(this.shard, priorities, uptimeMs)
  }

  permitCount(uptimeMs: number): number {
    return this.shared.permits.countOf(this.shard, uptimeMs)
  }

  /** For a type whose dispatches need permits. */
  announceInFlight(count: number, hasRuns: boolean, uptimeMs: number): void {
    this.shared.permits.announce(this.shard, count, hasRuns, uptimeMs)
  }

  /** Returns how often `noteSent` may be called in this step. */
  beginSending(priorities: readonly Priority[], uptimeMs: number): number {
    this.announce(priorities, uptimeMs)
    const loadOf = ({ partition: { window } }: Opening): number => window.inFlightCount / window.size(uptimeMs)
    // The first runs are the most urgent, so they go to the worker that is least busy for its speed.
    this.openings = this.findOpenings(priorities, uptimeMs).sort((left, right) => loadOf(left) - loadOf(right))
    return this.openings.reduce((sum, { room }) => sum + room, 0)
  }

  noteSent(sequence: number, uptimeMs: number): void {
    const opening = this.openings[0]!
    const { partition } = opening
    if (!opening.isUsed) this.takeTurn(partition, uptimeMs)
    opening.isUsed = true
    if (--opening.room === 0) this.openings.shift()
    partition.window.noteSent(partition, sequence, uptimeMs)
    this.shared.permits.spend(this.shard, uptimeMs)
    this.route(sequence, partition)
    this.silentSinceMs ??= uptimeMs
  }

  /** For an execution that an earlier owner of the shard sent. Its partition is not stored, so the first stands in. */
  restore(sequence: number, uptimeMs: number): void {
    const partition = this.partitions[0]!
    partition.window.restore(partition, sequence, uptimeMs)
    this.route(sequence, partition)
  }

  partitionOf(sequence: number): number | undefined {
    return this.routes.get(sequence)?.index
  }

  noteHeard(sequence: number, report: FirstReport, uptimeMs: number): void {
    const partition = this.routes.get(sequence)
    if (!partition) return
    partition.window.noteHeard(partition, sequence, report, uptimeMs)
    this.shared.noteHeard(partition)
    this.silentSinceMs = null
  }

  forget(sequence: number): void {
    const partition = this.routes.get(sequence)
    if (!partition) return
    this.routes.delete(sequence)
    partition.inFlightCount--
    if (partition.untaken.delete(sequence)) this.shared.hasChanged = true
  }

  /**
   * How long an execution may go without any report before it is sent again. With no worker running, every copy would
   * stay on the topic. So the wait is at least as long as the silence so far, which doubles it each time.
   */
  patienceMs(timeoutMs: number, uptimeMs: number): number {
    const silentMs = uptimeMs - (this.silentSinceMs ?? uptimeMs)
    return Math.max(timeoutMs + RESULT_GRACE_MS, Math.min(silentMs, SILENCE_COUNTED_MAX_MS))
  }

  close(): void {
    this.shared.setDemand(this.shard, [], 0)
    for (const partition of this.partitions) this.shared.removePartition(partition)
  }

  /** A partition that has just been added has no worker yet, so it is used only if no other has one. */
  private findOpenings(priorities: readonly Priority[], uptimeMs: number): Opening[] {
    if (priorities.length === 0) return []
    const demands = this.shared.demandsAt(uptimeMs).set(this.shard, priorities)
    const withWorker = this.partitions.filter(({ window }) => window.hasWorker)
    const openings = new Map<Window, Opening>()
    for (const partition of withWorker.length > 0 ? withWorker : this.partitions) {
      const { window } = partition
      if (openings.has(window)) continue
      openings.set(window, { partition, room: shareOut(window, demands, uptimeMs).get(this.shard)!, isUsed: false })
    }
    return [...openings.values()].filter(({ room }) => room > 0)
  }

  private takeTurn(partition: RunPartition, uptimeMs: number): void {
    passTurn(partition.window, this.shard, this.shared.demandsAt(uptimeMs), uptimeMs)
    partition.window.noteTurn(uptimeMs)
    this.partitions = [...this.partitions.filter((other) => other !== partition), partition]
    this.shared.hasChanged = true
  }

  private route(sequence: number, partition: RunPartition): void {
    this.routes.set(sequence, partition)
    partition.inFlightCount++
  }

  /** A topic can grow, or be made anew with fewer partitions. */
  private followPartitions(): void {
    const { shared, shard, partitions } = this
    const indexes = this.ownPartitions()
    if (indexes.length === partitions.length) return
    this.partitions = indexes.map(
      (index) => partitions.find((partition) => partition.index === index) ?? shared.addPartition(index, shard),
    )
    for (const partition of partitions) if (!indexes.includes(partition.index)) shared.removePartition(partition)
  }
}
