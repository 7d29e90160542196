import { Rejection } from '../model/rejection'
import { forbiddenTarget } from '../model/server-settings'
import { refuseUnmetNeeds, type SettingsNeeds } from '../model/settings-needs'
import type { ConfigTopic } from '../namespace/config-topic'
import type { Names } from '../protocol/names'
import { batchCalls } from '../support/batch-calls'
import { systemClock } from '../support/clock'
import type { ClientConnection } from './client-connection'

const READ_WAIT_MS = 5000

type Needs = readonly (SettingsNeeds | null)[]

interface Refusal {
  index: number
  rejection: Rejection
}

/** Refuses, before they are sent, the commands that the namespace's settings would have a server refuse. */
export class SettingsCheck {
  private lastRead: Promise<unknown> = Promise.resolve()
  private catchUp: (() => Promise<void>) | undefined
  /** Whether the last read has failed, or is overdue. */
  private isUnreadable = false

  constructor(private readonly connection: ClientConnection) {}

  /** Resolves in the order of the calls, so that a command which waits for the settings is not overtaken. */
  async firstRefusal(config: ConfigTopic, needs: Needs): Promise<Refusal | null> {
    // A calendar may have been saved a moment ago, so settings that were read after the call decide.
    const found = needs.some(Boolean) ? this.findRefusalAfresh(config, needs) : null
    if (found) this.lastRead = Promise.allSettled([this.lastRead, found]).then(() => undefined)
    const [refusal] = await Promise.all([found, this.lastRead])
    return refusal
  }

  /** If the settings cannot be read, a command that the known ones allow is sent all the same. Its shard checks it too. */
  private async findRefusalAfresh(config: ConfigTopic, needs: Needs): Promise<Refusal | null> {
    this.catchUp ??= batchCalls<void, void>(() => config.catchUp().then(() => void (this.isUnreadable = false)))
    const read = this.catchUp()
    const isRead = await this.waitBriefly(read)
    const refusal = this.findRefusal(config, needs)
    if (isRead || !refusal) return refusal
    await this.connection.withDeadline(read, false)
    return this.findRefusal(config, needs)
  }

  /** Only the first calls of an outage wait at all. */
  private waitBriefly(read: Promise<void>): Promise<boolean> {
    return new Promise((resolve) => {
      const giveUp = (): void => {
        this.isUnreadable = true
        resolve(false)
      }
      const cancel = systemClock.after(this.isUnreadable ? 0 : READ_WAIT_MS, giveUp)
      void read.then(() => resolve(true), giveUp).finally(cancel)
    })
  }

  private findRefusal(config: ConfigTopic, needs: Needs): Refusal | null {
    for (const [index, need] of needs.entries()) {
      try {
        if (need) refuseUnmet(need, config, this.connection.names)
      } catch (error) {
        if (error instanceof Rejection) return { index, rejection: error }
        throw error
      }
    }
    return null
  }
}

function refuseUnmet(needs: SettingsNeeds, config: ConfigTopic, names: Names): void {
  const { targetTopic } = needs
  const { isRecorded, allowTarget } = config.serverSettings
  if (targetTopic !== undefined) {
    const isReserved = names.isReserved(targetTopic)
    if (isReserved || (isRecorded && !allowTarget.allows(targetTopic))) throw forbiddenTarget(targetTopic, isReserved)
  }
  refuseUnmetNeeds(needs, config, Date.now())
}
