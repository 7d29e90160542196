import { Admin } from '../kafka/admin'
import type { Cluster } from '../kafka/connection/cluster'
import type { LiveConfig } from '../model/live-config'
import { declaresHolding } from '../namespace/holding-workers'
import type { Names } from '../protocol/names'
import { sleep } from '../support/clock'

const INTERVAL_MS = 500
const TIMEOUT_MS = 2000

/** Finds the types whose lead can be used. A worker that does not hold executions would start them early. */
export class LeadWatch {
  /** The types whose workers all hold, with those workers' member ids. */
  private holders = new Map<string, Set<string>>()
  private readonly admin: Admin

  constructor(
    cluster: Cluster,
    private readonly names: Names,
    private readonly config: LiveConfig,
  ) {
    this.admin = new Admin(cluster, TIMEOUT_MS)
  }

  readonly workersHold = (type: string): boolean => this.holders.has(type)

  async run(signal: AbortSignal, onChange: () => void): Promise<void> {
    for (; !signal.aborted; await sleep(INTERVAL_MS, signal)) {
      const types = [...this.config.types].filter(([, { leadMs }]) => leadMs > 0).map(([type]) => type)
      const found = await Promise.all(types.map(async (type) => [type, await this.findHolders(type)] as const))
      const before = this.holders
      // An empty group does not count, since nothing is known about the worker that will join it.
      this.holders = new Map(found.filter(([, memberIds]) => memberIds.size > 0))
      if (types.some((type) => before.has(type) !== this.holders.has(type))) onChange()
    }
  }

  /** Empty unless every member holds, and Kafka has answered. */
  private async findHolders(type: string): Promise<Set<string>> {
    const known = this.holders.get(type)
    try {
      const members = await this.admin.groupMembers(this.names.workerGroup(type))
      const allHold = members.every((member) => declaresHolding(member) ?? known?.has(member.memberId))
      return new Set(allHold ? members.map(({ memberId }) => memberId) : [])
    } catch {
      return new Set()
    }
  }
}
