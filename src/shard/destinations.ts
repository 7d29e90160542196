import { invalidField, Rejection } from '../model/rejection'
import { partitionsOf } from '../protocol/partition'
import { Trouble } from '../runtime/logger'
import type { Input } from './core/tasks'
import type { Environment, RunTopic } from './environment'

const RETRY_FIRST_MS = 500
const RETRY_MAX_MS = 30_000
/** One open topic is looked at again this often, in case it has been deleted, grown or given another retention. */
const RECHECK_INTERVAL_MS = 10_000

interface TypeState {
  trouble: Trouble
  failures: number
  /** Infinity while it is being opened. */
  retryAtMs: number
  writeCount: number
}

/** Which types' execution topics can be written. One that cannot is tried again later, and holds up no other. */
export class Destinations {
  readonly open = new Map<string, RunTopic>()
  private readonly states = new Map<string, TypeState>()
  private recheckedAtMs: number
  private recheckCount = 0

  constructor(
    private readonly environment: Environment,
    private readonly onOpen: () => void,
  ) {
    this.recheckedAtMs = environment.clock.uptimeMs()
  }

  /** Sets about opening those that are not open, and forgets the types that have no jobs any more. */
  keepUp(types: ReadonlyMap<string, unknown>): void {
    const uptimeMs = this.environment.clock.uptimeMs()
    for (const type of this.states.keys()) if (!types.has(type) && this.states.delete(type)) this.open.delete(type)
    for (const type of types.keys()) {
      if (!this.open.has(type) && this.stateOf(type).retryAtMs <= uptimeMs) void this.tryOpen(type)
    }
    if (this.open.size > 0 && uptimeMs - this.recheckedAtMs >= RECHECK_INTERVAL_MS) {
      this.recheckedAtMs = uptimeMs
      void this.recheck([...this.open.keys()][this.recheckCount++ % this.open.size]!)
    }
  }

  /** Where topics may not be created, turns each command for a type that has none into its rejection. */
  async refuseUnknownTypes(inputs: readonly Input[]): Promise<void> {
    const { log, names } = this.environment
    if (!log.hasRunTopic) return
    const answers = new Map<string, boolean>()
    for (const input of inputs) {
      if (input.kind !== 'command' || input.command instanceof Rejection) continue
      const { type } = input.command.changes
      if (!type || this.open.has(type)) continue
      if (!answers.has(type)) answers.set(type, await log.hasRunTopic(type))
      if (answers.get(type)) continue
      const advice = `create it with "duewheel topics apply --type ${type}"`
      input.command = invalidField('type', `has no topic ${names.run(type)}: ${advice}`, 'unknown_type')
    }
  }

  /** A shard writes only its own share of a topic's partitions, and those in turn. */
  nextPartition(type: string): number {
    const { shard, shardCount } = this.environment
    const partitions = partitionsOf(shard, shardCount, this.open.get(type)?.partitionCount ?? shardCount)
    return partitions[this.stateOf(type).writeCount++ % partitions.length] ?? shard
  }

  /** A commit has written executions there. */
  confirm(type: string): void {
    const state = this.stateOf(type)
    state.failures = 0
    state.trouble.clear()
  }

  block(type: string, cause: unknown): void {
    const state = this.stateOf(type)
    this.open.delete(type)
    state.retryAtMs = this.environment.clock.uptimeMs() + Math.min(RETRY_MAX_MS, RETRY_FIRST_MS * 2 ** state.failures++)
    state.trouble.report(cause)
  }

  private async tryOpen(type: string): Promise<void> {
    this.stateOf(type).retryAtMs = Infinity
    try {
      this.open.set(type, await this.environment.log.openRunTopic(type))
      this.stateOf(type).retryAtMs = 0
      this.onOpen()
    } catch (error) {
      this.block(type, error)
    }
  }

  /** If this fails the topic stays open: the next commit will say what is wrong with it. */
  private async recheck(type: string): Promise<void> {
    const topic = await this.environment.log.openRunTopic(type).catch(() => null)
    if (topic && this.open.has(type)) this.open.set(type, topic)
  }

  private stateOf(type: string): TypeState {
    const { logger, shard } = this.environment
    let state = this.states.get(type)
    if (!state) {
      const trouble = new Trouble(logger, `dispatch of the type ${type}`, { shard, type })
      this.states.set(type, (state = { trouble, failures: 0, retryAtMs: 0, writeCount: 0 }))
    }
    return state
  }
}
