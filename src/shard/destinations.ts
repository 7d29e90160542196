import { partitionsOf } from '../protocol/partition'
import { Trouble } from '../runtime/logger'
import type { Environment, RunTopic } from './environment'

const RETRY_FIRST_MS = 500
const RETRY_MAX_MS = 30_000
/** One open topic is looked at again this often, in case it has been deleted, grown or given another retention. */
const RECHECK_INTERVAL_MS = 10_000

interface TypeState {
  trouble: Trouble
  failures: number
  /** Infinity while it is being looked at. */
  retryAtMs: number
  /** This shard's partitions that are known to have had records. */
  used: Set<number>
  writeCount: number
}

interface Inspection {
  type: string
  topic: RunTopic
  used: number[]
  writeCountBefore: number
}

/** Which types' execution topics can be written. One that cannot is tried again later, and holds up no other. */
export class Destinations {
  readonly open = new Map<string, RunTopic>()
  private readonly states = new Map<string, TypeState>()
  private readonly inspections: Inspection[] = []
  private readonly emptied = new Set<string>()
  private recheckedAtMs: number
  private recheckCount = 0

  constructor(
    private readonly environment: Environment,
    private readonly onNews: () => void,
  ) {
    this.recheckedAtMs = environment.clock.uptimeMs()
  }

  /** Call it between steps. Returns the types whose topics hold nothing that this shard may have written before. */
  keepUp(types: ReadonlyMap<string, unknown>): string[] {
    const uptimeMs = this.environment.clock.uptimeMs()
    for (const inspection of this.inspections.splice(0)) this.adopt(inspection)
    for (const type of this.states.keys()) if (!types.has(type) && this.states.delete(type)) this.open.delete(type)
    for (const type of types.keys()) {
      if (!this.open.has(type) && this.stateOf(type).retryAtMs <= uptimeMs) void this.inspect(type)
    }
    if (this.open.size > 0 && uptimeMs - this.recheckedAtMs >= RECHECK_INTERVAL_MS) {
      this.recheckedAtMs = uptimeMs
      void this.inspect([...this.open.keys()][this.recheckCount++ % this.open.size]!)
    }
    const emptied = [...this.emptied]
    this.emptied.clear()
    return emptied
  }

  /** A shard writes only its own share of a topic's partitions, and those in turn. */
  nextPartition(type: string): number {
    const { shard, shardCount } = this.environment
    const partitions = partitionsOf(shard, shardCount, this.open.get(type)?.partitionCount ?? shardCount)
    return partitions[this.stateOf(type).writeCount++ % partitions.length] ?? shard
  }

  /** A commit has written executions there. */
  confirm(type: string, partition: number, firstOffset: number): void {
    const state = this.stateOf(type)
    if (firstOffset === 0 && state.used.has(partition)) this.emptied.add(type)
    state.used.add(partition)
    state.failures = 0
    state.trouble.clear()
  }

  block(type: string, cause: unknown): void {
    const state = this.stateOf(type)
    this.open.delete(type)
    state.retryAtMs = this.environment.clock.uptimeMs() + Math.min(RETRY_MAX_MS, RETRY_FIRST_MS * 2 ** state.failures++)
    state.trouble.report(cause)
  }

  private async inspect(type: string): Promise<void> {
    const { log, names, shard, shardCount } = this.environment
    const state = this.stateOf(type)
    const [wasOpen, writeCountBefore] = [this.open.has(type), state.writeCount]
    if (!wasOpen) state.retryAtMs = Infinity
    try {
      const topic = await log.openRunTopic(type)
      const partitions = partitionsOf(shard, shardCount, topic.partitionCount)
      const ends = await Promise.all(partitions.map((partition) => log.end({ topic: names.run(type), partition })))
      this.inspections.push({ type, topic, used: partitions.filter((_, index) => ends[index]! > 0), writeCountBefore })
      this.onNews()
    } catch (error) {
      // An open one stays open: if something is wrong with it, the next commit will say so.
      if (!wasOpen) this.block(type, error)
    }
  }

  private adopt({ type, topic, used, writeCountBefore }: Inspection): void {
    const state = this.stateOf(type)
    // What was seen before a write says nothing of the topic after it.
    if (state.writeCount !== writeCountBefore && state.retryAtMs !== Infinity) return
    if (used.length === 0) this.emptied.add(type)
    state.used = new Set(used)
    state.retryAtMs = 0
    this.open.set(type, topic)
  }

  private stateOf(type: string): TypeState {
    const { logger, shard } = this.environment
    let state = this.states.get(type)
    if (!state) {
      const trouble = new Trouble(logger, `dispatch of the type ${type}`, { shard, type })
      this.states.set(type, (state = { trouble, failures: 0, retryAtMs: 0, used: new Set(), writeCount: 0 }))
    }
    return state
  }
}
