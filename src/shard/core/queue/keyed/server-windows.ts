import { DispatchPermits } from './dispatch-permits'
import { ShardWindow } from './shard-window'
import { type Assignment, TypeWindows } from './type-windows'

/** The weight of the latest step in the average. A longer step than the maximum is an outage, and says nothing of the next. */
const STEP_TIME = { smoothing: 0.1, countedMaxMs: 1000 }

/** What the windows must know of a shard. */
export interface WindowUser {
  shard: number
  /** Those of the type's topic that the shard writes. There is at least one. */
  partitionsOf: (type: string) => readonly number[]
  /** Has the shard look whether it should step. */
  wake: () => void
}

/**
 * The windows of all paced types, which a server's shards share. If each shard had its own, a slow type would have an
 * execution of every shard on its topic, and an urgent job would wait behind them all.
 *
 * It is only data: the cores read and change it in their steps, and their drivers call `wakeShardsWithRoom`.
 */
export class ServerWindows {
  /** Called when `takeTypesToLookUp` has something to give. */
  onLookUpWanted = (): void => undefined
  private readonly types = new Map<string, TypeWindows>()
  private readonly shards = new Map<number, ShardWindows>()
  private readonly permits = new Map<string, DispatchPermits>()
  private averageStepMs = 0

  /** For one term of a shard. Whatever its last term left here is dropped. */
  join(user: WindowUser): ShardWindows {
    this.leave(user.shard)
    const windows = new ShardWindows(user, (type) => {
      if (!this.types.has(type)) this.types.set(type, new TypeWindows(() => this.averageStepMs, this.permitsOf(type)))
      return this.types.get(type)!
    })
    this.shards.set(user.shard, windows)
    return windows
  }

  leave(shard: number): void {
    this.shards.get(shard)?.close()
    this.shards.delete(shard)
    for (const [type, { isEmpty }] of this.types) if (isEmpty) this.types.delete(type)
  }

  /** A step has taken this long, with its commit. */
  noteStep(durationMs: number): void {
    this.averageStepMs += STEP_TIME.smoothing * (Math.min(durationMs, STEP_TIME.countedMaxMs) - this.averageStepMs)
  }

  /** The types whose assignments should be looked up now. */
  takeTypesToLookUp(uptimeMs: number): string[] {
    const wanted = [...this.types].filter(([, windows]) => windows.wantsLookUp(uptimeMs))
    for (const [, windows] of wanted) windows.noteLookUp(uptimeMs)
    return wanted.map(([type]) => type)
  }

  assign(type: string, assignment: Assignment): void {
    this.types.get(type)?.assign(assignment)
  }

  permitsOf(type: string): DispatchPermits {
    if (!this.permits.has(type)) this.permits.set(type, new DispatchPermits())
    return this.permits.get(type)!
  }

  /** How many more of the type's permits the shards could spend now. */
  wantedPermits(type: string, uptimeMs: number): number {
    return this.permitsOf(type).wantedCount(this.types.get(type)?.shardsWithRoom(uptimeMs) ?? [], uptimeMs)
  }

  grantPermits(type: string, count: number, uptimeMs: number): void {
    const applicants = this.types.get(type)?.shardsWithRoom(uptimeMs) ?? []
    this.permitsOf(type).grant(count, applicants, uptimeMs)
    for (const { shard } of applicants) this.shards.get(shard)?.user.wake()
  }

  /** Call it after whatever may have freed room: a step, a shard's announcement, or a new assignment. */
  wakeShardsWithRoom(uptimeMs: number): void {
    for (const windows of this.types.values()) {
      if (!windows.hasChanged) continue
      windows.hasChanged = false
      if (windows.wantsLookUp(uptimeMs)) this.onLookUpWanted()
      windows.permits.onChange()
      for (const { shard } of windows.shardsWithRoom(uptimeMs)) this.shards.get(shard)?.user.wake()
    }
  }
}

/** One shard's part in the windows of each type. */
export class ShardWindows {
  private readonly types = new Map<string, ShardWindow>()

  constructor(
    readonly user: WindowUser,
    private readonly sharedOf: (type: string) => TypeWindows,
  ) {}

  of(type: string): ShardWindow {
    const { shard, partitionsOf } = this.user
    if (!this.types.has(type)) {
      this.types.set(type, new ShardWindow(this.sharedOf(type), shard, () => partitionsOf(type)))
    }
    return this.types.get(type)!
  }

  /** Undefined if the shard has never paced the type. */
  find(type: string): ShardWindow | undefined {
    return this.types.get(type)
  }

  close(): void {
    for (const window of this.types.values()) window.close()
  }
}
