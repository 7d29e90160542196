import { partitionsOf } from '../protocol/partition'
import { Trouble } from '../runtime/logger'
import type { Environment, RunTopic } from './environment'

const RETRY_FIRST_MS = 500
const RETRY_MAX_MS = 30_000

interface Closed {
  failures: number
  /** Infinity while it is being opened. */
  retryAtMs: number
  trouble: Trouble
}

/** Which types' execution topics can be written. One that cannot is tried again later, and holds up no other. */
export class Destinations {
  readonly open = new Map<string, RunTopic>()
  /** A type stays here after it has opened, until a commit proves that it works. */
  private readonly doubted = new Map<string, Closed>()
  private turn = 0

  constructor(
    private readonly environment: Environment,
    private readonly onOpen: () => void,
  ) {}

  /** Sets about opening those that are not open, and forgets the types that have no jobs any more. */
  keepUp(types: ReadonlyMap<string, unknown>): void {
    for (const known of [this.open, this.doubted]) {
      if (known.size > types.size) for (const type of known.keys()) if (!types.has(type)) known.delete(type)
    }
    for (const type of types.keys()) {
      if (!this.open.has(type) && this.doubt(type).retryAtMs <= this.environment.clock.uptimeMs())
        void this.tryOpen(type)
    }
  }

  /** A shard writes only its own share of a topic's partitions, and those in turn. */
  partitionFor(type: string): number {
    const { shard, shardCount } = this.environment
    const partitions = partitionsOf(shard, shardCount, this.open.get(type)?.partitionCount ?? shardCount)
    return partitions[this.turn++ % partitions.length] ?? shard
  }

  confirm(type: string): void {
    this.doubted.get(type)?.trouble.clear()
    this.doubted.delete(type)
  }

  block(type: string, cause: unknown): void {
    const closed = this.doubt(type)
    this.open.delete(type)
    closed.retryAtMs =
      this.environment.clock.uptimeMs() + Math.min(RETRY_MAX_MS, RETRY_FIRST_MS * 2 ** closed.failures++)
    closed.trouble.report(cause)
  }

  private doubt(type: string): Closed {
    const { logger, shard } = this.environment
    const closed = this.doubted.get(type) ?? {
      failures: 0,
      retryAtMs: 0,
      trouble: new Trouble(logger, `dispatch of the type ${type}`, { shard, type }),
    }
    this.doubted.set(type, closed)
    return closed
  }

  private async tryOpen(type: string): Promise<void> {
    this.doubt(type).retryAtMs = Infinity
    try {
      this.open.set(type, await this.environment.log.openRunTopic(type))
      this.doubt(type).retryAtMs = 0
      this.onOpen()
    } catch (error) {
      this.block(type, error)
    }
  }
}
