import type { StatusEvent } from '../model/events'
import type { CheckedCommand } from './check-command'
import type { ServerPool } from './server-pool'
import type { Scheduled } from './views'

export interface EventSelection {
  jobId: string | undefined
  type: string | undefined
  group: string | undefined
  from: number | 'start'
}

/** How a client sends its commands and hears of events: through Kafka, or through the servers alone. */
export interface Transport {
  readonly servers: ServerPool
  /** Aborts when the client is closed. */
  readonly closed: AbortSignal
  /** Resolves once the commands are safe. With `isMany`, a Rejection gives the index of its command. */
  send(commands: readonly CheckedCommand[], isMany: boolean): Promise<void>
  /** Resolves once a server has applied the command, which has that `commandId`. */
  apply(command: CheckedCommand, commandId: unknown): Promise<Scheduled>
  /** As `Client.result`. */
  result(jobId: string, signal: AbortSignal | undefined): Promise<unknown>
  /** Checks the selection, and returns a function that reads at least those events. */
  events(selection: EventSelection): (signal: AbortSignal) => AsyncGenerator<StatusEvent>
  close(): Promise<void>
}
