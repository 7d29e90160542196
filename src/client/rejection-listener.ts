import { randomUUID } from 'node:crypto'
import { LogRecord } from '../kafka/log-records'
import { isObject } from '../model/field-readers'
import { Rejection } from '../model/rejection'
import { findStarts, TailStart, tailStatus } from '../namespace/status-tail'
import { callHook } from '../support/call-hook'
import { messageOf } from '../support/logger'
import { ClientConnection } from './client-connection'
import { Conditions } from './job-input'
import { rejectionOfEvent } from './rejections'

const GIVEN_IDS_KEPT = 100_000
const REJECTED = Buffer.from('command.rejected')

/** Hears of a command that a server has refused, and that was sent without `wait`. */
export type RejectionHook = (error: Rejection, command: { jobId: string; commandId: string }) => unknown

/** Follows the status topic for refusals of one client's commands, which it knows by their command ids. */
export class RejectionListener {
  private readonly idPrefix = `${randomUUID()}.`
  private idCount = 0
  /** The latest ids that the caller has chosen. */
  private readonly givenIds = new Set<string>()
  private listening: Promise<void> | null = null

  constructor(
    private readonly connection: ClientConnection,
    private readonly hook: RejectionHook,
  ) {}

  /** The command, with an id by which its refusal will be known. */
  mark<Command extends Conditions>(command: Command): Command {
    if (!isObject(command)) return command
    if (command.commandId == null) return { ...command, commandId: this.idPrefix + ++this.idCount }
    if (this.givenIds.add(command.commandId).size > GIVEN_IDS_KEPT) {
      this.givenIds.delete(this.givenIds.values().next().value!)
    }
    return command
  }

  /** Resolves once no later refusal can be missed. */
  listen(): Promise<void> {
    return (this.listening ??= this.open().catch((error: unknown) => {
      this.listening = null
      throw error
    }))
  }

  private async open(): Promise<void> {
    const { connection } = this
    const targets = await connection.partitions(connection.names.status)
    const starts = await connection.withDeadline(findStarts(connection.admin, targets, 'end'), false)
    this.follow(starts).catch((error: unknown) => {
      this.listening = null
      connection.cluster.logger.error({}, `onRejected cannot read the status topic: ${messageOf(error)}`)
    })
  }

  private async follow(starts: TailStart[]): Promise<void> {
    const { cluster, closed: signal } = this.connection
    const { avro } = await this.connection.connect()
    const wants = ({ value }: LogRecord): boolean => value?.includes(REJECTED) ?? false
    for await (const event of tailStatus({ cluster, avro, starts, signal, wants })) {
      const { job_id: jobId, command_id: commandId = '' } = event
      if (
        event.event !== 'command.rejected' ||
        !(commandId.startsWith(this.idPrefix) || this.givenIds.has(commandId))
      ) {
        continue
      }
      callHook('onRejected', cluster.logger, () => this.hook(rejectionOfEvent(event), { jobId, commandId }))
    }
  }
}
