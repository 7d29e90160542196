import { LATEST_FORMAT, refuseUnmetRequirement } from '../model/format'
import { keyOfJobId } from '../model/job-id'
import { ConfigTopic } from '../namespace/config-topic'
import { CheckedCommand } from './check-command'
import type { ClientConnection } from './client-connection'

/**
 * Knows the namespace's format, which an upgrade can change while the client is connected. It follows the config topic
 * only once a command depends on the format, so a client that uses no new feature opens no connection for it.
 */
export class FormatWatcher {
  private config: ConfigTopic | null = null
  private lastRead: Promise<void> = Promise.resolve()

  constructor(private readonly connection: ClientConnection) {}

  /** The format to send the commands in. Throws a Rejection if one of them needs an upgrade. */
  async formatFor(commands: readonly CheckedCommand[]): Promise<number> {
    const { connection } = this
    const { format } = await connection.connect()
    if (format >= LATEST_FORMAT || !commands.some(dependsOnFormat)) return format

    const isFirst = this.config === null
    const config = (this.config ??= new ConfigTopic(connection.cluster, connection.names, null))
    // An upgrade may have just finished, so read the config topic again before rejecting a command.
    const wouldRefuse = commands.some(({ requirement }) => requirement && requirement.format > config.format)
    if (isFirst || wouldRefuse) {
      this.lastRead = Promise.allSettled([this.lastRead, config.catchUp()]).then(() => undefined)
    }
    // Every such call waits for the last read, so that a job's commands are sent in the order of the calls.
    await this.lastRead
    for (const { requirement } of commands) refuseUnmetRequirement(requirement, config.format)
    return config.format
  }
}

function dependsOnFormat({ record, requirement }: CheckedCommand): boolean {
  return requirement !== undefined || keyOfJobId(record.key, LATEST_FORMAT) !== null
}
