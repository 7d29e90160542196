import type { Definition } from '../../../../model/job-fields'
import { keyOfJobId } from '../../../../model/job-id'
import type { TypedKey } from '../../../../model/key-overrides'
import { DEFAULT_TYPE_CONFIG, type LiveConfig, type TypeConfig } from '../../../../model/live-config'
import { hasLimits, type TypeUsage } from '../../../../model/type-settings'
import { type KeyRecord, NO_KEY, priorityOfQueue } from './state'

/**
 * Notices that a type's jobs have keys or priorities, which makes the type paced. That counts in this shard at once, so
 * the very first job is paced. The driver then records it in the namespace, for the other shards and the workers.
 *
 * Stored runs are noticed too, before they can be dispatched. So a shard need not store what it has noticed, and jobs
 * from before pacing was automatic are paced as well.
 *
 * A type is also paced for as long as the servers must keep its limits. That is never recorded.
 */
export class AutoPacing {
  /** By type: what this shard has noticed, and the namespace does not say yet. */
  readonly unrecorded = new Map<string, Partial<TypeUsage>>()
  private configs = new Map<string, TypeConfig>()
  /** A new object would look like a change of settings, and the shard would step without end to act on it. */
  private readonly merged = new WeakMap<Partial<TypeUsage>, { base: TypeConfig; config: TypeConfig }>()
  private readonly withPermits = new WeakMap<TypeConfig, TypeConfig>()

  constructor(
    private readonly config: Pick<LiveConfig, 'types'>,
    private readonly workersKeepLimits: (type: string) => boolean,
  ) {}

  /** The namespace's settings as of the last `refresh`, with all that has been noticed. */
  get typeConfigs(): ReadonlyMap<string, TypeConfig> {
    return this.configs
  }

  /** Call it between steps. */
  refresh(): void {
    this.configs = new Map(this.config.types)
    for (const [type, config] of this.configs) {
      if (!hasLimits(config) || this.workersKeepLimits(type)) continue
      if (!this.withPermits.has(config)) this.withPermits.set(config, { ...config, needsPermits: true })
      this.configs.set(type, this.withPermits.get(config)!)
    }
    for (const [type, usage] of this.unrecorded) this.include(type, usage)
  }

  /** Call it when a command gives a job its definition, before the job gets a row. */
  noteJob(jobId: string, { type, priority }: Pick<Definition, 'type' | 'priority'>): void {
    if (keyOfJobId(jobId) !== null) this.note(type, 'hasKeys')
    if (priority !== null) this.note(type, 'hasPriorities')
  }

  /** A run has come due in its lane. */
  noteDueRun(jobId: string, type: string): void {
    if (keyOfJobId(jobId) !== null) this.note(type, 'hasKeys')
  }

  /** A key's record has been read from the store. */
  noteStoredKey({ type, key }: TypedKey, { queues }: KeyRecord): void {
    for (const { id } of queues) {
      if (key !== NO_KEY) this.note(type, 'hasKeys')
      if (priorityOfQueue(id) !== 'normal') this.note(type, 'hasPriorities')
    }
  }

  /** The namespace now says what `unrecorded` had. Whatever has been noticed since stays. */
  markRecorded(recorded: ReadonlyMap<string, Partial<TypeUsage>>): void {
    for (const [type, usage] of recorded) if (this.unrecorded.get(type) === usage) this.unrecorded.delete(type)
  }

  /** For a shard in memory, whose settings need no write to Kafka. */
  recordIn(types: Map<string, TypeConfig>): void {
    for (const [type, usage] of this.unrecorded) {
      types.set(type, { ...(types.get(type) ?? DEFAULT_TYPE_CONFIG), ...usage })
    }
    this.unrecorded.clear()
  }

  private note(type: string, fact: keyof TypeUsage): void {
    if (this.configs.get(type)?.[fact]) return
    const usage = { ...this.unrecorded.get(type), [fact]: true }
    this.unrecorded.set(type, usage)
    this.include(type, usage)
  }

  private include(type: string, usage: Partial<TypeUsage>): void {
    const base = this.configs.get(type) ?? DEFAULT_TYPE_CONFIG
    const last = this.merged.get(usage)
    const config = last?.base === base ? last.config : { ...base, ...usage }
    this.merged.set(usage, { base, config })
    this.configs.set(type, config)
  }
}
