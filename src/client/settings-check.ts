import { Rejection } from '../model/rejection'
import { forbiddenTarget } from '../model/server-settings'
import { refuseUnmetNeeds, type SettingsNeeds } from '../model/settings-needs'
import type { ConfigTopic } from '../namespace/config-topic'
import type { Names } from '../protocol/names'
import type { ClientConnection } from './client-connection'

/** Refuses, before they are sent, the commands that the namespace's settings would have a server refuse. */
export class SettingsCheck {
  private lastRead: Promise<unknown> = Promise.resolve()

  constructor(private readonly connection: ClientConnection) {}

  /** Resolves in the order of the calls, so that a command which waits for the settings is not overtaken. */
  async firstRefusal(
    config: ConfigTopic,
    needs: readonly (SettingsNeeds | null)[],
  ): Promise<{ index: number; rejection: Rejection } | null> {
    const { connection } = this
    let read: Promise<void> | undefined
    // A calendar may have been saved a moment ago, so only settings that were read after the call can refuse it.
    if (this.findRefusal(config, needs)) {
      read = connection.withDeadline(config.catchUp(), false)
      this.lastRead = Promise.allSettled([this.lastRead, read]).then(() => undefined)
    }
    await this.lastRead
    await read
    return read ? this.findRefusal(config, needs) : null
  }

  private findRefusal(
    config: ConfigTopic,
    needs: readonly (SettingsNeeds | null)[],
  ): { index: number; rejection: Rejection } | null {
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
