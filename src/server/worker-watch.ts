import { Admin } from '../kafka/admin'
import type { Cluster } from '../kafka/connection/cluster'
import type { LiveConfig } from '../model/live-config'
import { hasLimits } from '../model/type-settings'
import { declares, HOLDS_DECLARATION, LIMITS_DECLARATION } from '../namespace/worker-declarations'
import type { Names } from '../protocol/names'
import { sleep } from '../support/clock'

const INTERVAL_MS = 500
const TIMEOUT_MS = 2000

/** The types whose workers all make one declaration, with those workers' member ids. */
type Declarers = Map<string, Set<string>>

/**
 * Finds the types whose lead can be used, and those whose limits can be left to their workers. An empty group counts for
 * neither, since nothing is known about the worker that will join it.
 */
export class WorkerWatch {
  private readonly holders: Declarers = new Map()
  private readonly limitKeepers: Declarers = new Map()
  private readonly admin: Admin

  constructor(
    cluster: Cluster,
    private readonly names: Names,
    private readonly config: LiveConfig,
  ) {
    this.admin = new Admin(cluster, TIMEOUT_MS)
  }

  readonly workersHold = (type: string): boolean => this.holders.has(type)
  readonly workersKeepLimits = (type: string): boolean => this.limitKeepers.has(type)

  async run(signal: AbortSignal, onChange: () => void): Promise<void> {
    for (; !signal.aborted; await sleep(INTERVAL_MS, signal)) {
      const configs = [...this.config.types].filter(([, config]) => config.leadMs > 0 || hasLimits(config))
      const types = new Set([...configs.map(([type]) => type), ...this.holders.keys(), ...this.limitKeepers.keys()])
      const isWatched = new Set(configs.map(([type]) => type))
      const changes = await Promise.all([...types].map((type) => this.lookUp(type, isWatched.has(type))))
      if (changes.includes(true)) onChange()
    }
  }

  /** Resolves to whether anything has changed. A group that cannot be described tells as little as an empty one. */
  private async lookUp(type: string, isWatched: boolean): Promise<boolean> {
    const members = isWatched ? await this.admin.groupMembers(this.names.workerGroup(type)).catch(() => []) : []
    const update = (declarers: Declarers, declaration: string): boolean => {
      const known = declarers.get(type)
      const allDeclare = members.every((member) => declares(member, declaration) ?? known?.has(member.memberId))
      if (allDeclare && members.length > 0) declarers.set(type, new Set(members.map(({ memberId }) => memberId)))
      else declarers.delete(type)
      return declarers.has(type) !== (known !== undefined)
    }
    return [update(this.holders, HOLDS_DECLARATION), update(this.limitKeepers, LIMITS_DECLARATION)].includes(true)
  }
}
