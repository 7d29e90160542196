import type { Priority } from '../../../../model/key-settings'
import type { Applicant, DispatchPermits } from './dispatch-permits'
import { type RunPartition, Window } from './window'
import { type Demands, shareOut } from './window-shares'

/** A running shard renews its demand every second. One that hangs must not keep the others from their turns. */
const DEMAND_VALID_MS = 2000
export const LOOK_UP_INTERVAL_MS = 500
/** Stands for the worker of the partitions that are not known to have one. */
const UNKNOWN = ''

/** By partition: the member of the type's consumer group that reads it. */
export type Assignment = ReadonlyMap<number, string>

/** One paced type on one server: a window for each of its workers, and the shards that wait for room in them. */
export class TypeWindows {
  /** Whether room may have come free for a shard that waits. */
  hasChanged = false
  private readonly windows = new Map<string, Window>()
  private readonly demands = new Map<number, { priorities: readonly Priority[]; atMs: number }>()
  private workerOf: (partition: number) => string = () => UNKNOWN
  private wasGroupEmpty = false
  private hasHeardWorker = false
  private lastLookUp = { atMs: -Infinity, hasDemandSince: false, hasUnknownWorkerSince: false }

  constructor(
    private readonly stepMs: () => number,
    readonly permits: DispatchPermits,
  ) {}

  get isEmpty(): boolean {
    return this.windows.size === 0
  }

  get hasDemand(): boolean {
    return this.demands.size > 0
  }

  addPartition(index: number, shard: number): RunPartition {
    const window = this.windowOf(this.workerOf(index))
    const partition = { index, shard, window, untaken: new Map(), takenSinceSent: 0, inFlightCount: 0 }
    window.partitions.add(partition)
    return partition
  }

  removePartition(partition: RunPartition): void {
    partition.window.partitions.delete(partition)
    this.dropEmptyWindows()
  }

  /** Unknown workers share a window, which a fast one would grow at a slow one's cost. So they are looked up at once. */
  wantsLookUp(uptimeMs: number): boolean {
    const { atMs, hasDemandSince, hasUnknownWorkerSince } = this.lastLookUp
    return hasUnknownWorkerSince || (hasDemandSince && uptimeMs - atMs >= LOOK_UP_INTERVAL_MS)
  }

  noteLookUp(uptimeMs: number): void {
    this.lastLookUp = { atMs: uptimeMs, hasDemandSince: false, hasUnknownWorkerSince: false }
  }

  noteHeard({ window }: RunPartition): void {
    this.hasHeardWorker = this.hasChanged = true
    this.lastLookUp.hasUnknownWorkerSince ||= !window.hasWorker
  }

  /** If workers report although their group has no members, they choose their partitions, so each gets its own window. */
  assign(assignment: Assignment): void {
    const hasOutsiders = this.wasGroupEmpty && this.hasHeardWorker
    this.wasGroupEmpty = assignment.size === 0
    this.hasHeardWorker = false
    if (assignment.size > 0) this.regroup((partition) => assignment.get(partition) ?? UNKNOWN)
    else if (hasOutsiders) this.regroup((partition) => `partition ${partition}`)
  }

  /** With no priorities, the shard no longer waits. */
  setDemand(shard: number, priorities: readonly Priority[], uptimeMs: number): void {
    this.hasChanged ||= String(priorities) !== String(this.demands.get(shard)?.priorities ?? [])
    this.lastLookUp.hasDemandSince ||= priorities.length > 0
    if (priorities.length > 0) this.demands.set(shard, { priorities, atMs: uptimeMs })
    else this.demands.delete(shard)
  }

  demandsAt(uptimeMs: number): Map<number, readonly Priority[]> {
    const valid = [...this.demands].filter(([, { atMs }]) => uptimeMs - atMs < DEMAND_VALID_MS)
    return new Map(valid.map(([shard, { priorities }]) => [shard, priorities]))
  }

  shardsWithRoom(uptimeMs: number): Applicant[] {
    const demands: Demands = this.demandsAt(uptimeMs)
    const rooms = new Map<number, number>()
    for (const window of this.windows.values()) {
      for (const [shard, room] of shareOut(window, demands, uptimeMs)) {
        if (room > 0) rooms.set(shard, (rooms.get(shard) ?? 0) + room)
      }
    }
    return Array.from(rooms, ([shard, room]) => ({ shard, room, priorities: demands.get(shard)! }))
  }

  private regroup(workerOf: (partition: number) => string): void {
    const { windows } = this
    this.workerOf = workerOf
    const partitions = [...windows.values()].flatMap((window) => [...window.partitions])
    // What has been learnt of the only worker still holds once its name is known.
    const [only, ...others] = new Set(partitions.map(({ index }) => workerOf(index)))
    const unknown = windows.get(UNKNOWN)
    if (only && others.length === 0 && unknown && !windows.has(only)) {
      windows.set(only, unknown).delete(UNKNOWN)
      unknown.noteWorker()
    }
    for (const partition of partitions) {
      const window = this.windowOf(workerOf(partition.index))
      if (window === partition.window) continue
      partition.window.partitions.delete(partition)
      window.partitions.add(partition)
      partition.window = window
      this.hasChanged = true
    }
    this.dropEmptyWindows()
  }

  private windowOf(worker: string): Window {
    let window = this.windows.get(worker)
    if (!window) this.windows.set(worker, (window = new Window(this.stepMs)))
    if (worker !== UNKNOWN) window.noteWorker()
    return window
  }

  private dropEmptyWindows(): void {
    for (const [worker, { partitions }] of this.windows) if (partitions.size === 0) this.windows.delete(worker)
  }
}
