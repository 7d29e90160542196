import type { BearerToken, KafkaOptions } from '../kafka/connection/options'
import type { Execution, Report } from '../model/events'
import type { Logger } from '../support/logger'

// Handlers run on the user's thread, and all that talks to Kafka runs on another. So a handler that blocks its event
// loop costs the worker neither its leases nor its place in the group. These are the messages between the two.

export interface EngineOptions {
  kafka: KafkaOptions
  /** A function cannot cross threads, so OAuth tokens are asked for by message. */
  usesTokens: boolean
  namespace: string
  types: string[]
  concurrency: number
  owner: string
  /** Shared by the two threads: the sequence number of the next ticket to start. */
  startCounter: Int32Array
}

/** An execution that this worker has taken. */
export interface ClaimedExecution {
  /** Names the attempt within this worker, which can meet one token twice. */
  id: number
  execution: Execution
  headers: Record<string, string> | null
}

/** Tickets on their way between the threads. Tuples and one buffer cost a third of what objects do. */
export interface Packed {
  rows: [
    id: number,
    jobId: string,
    type: string,
    scheduledTime: number,
    attempt: number,
    maxAttempts: number,
    headers: ClaimedExecution['headers'],
    payloadEnd: number,
  ][]
  payloads: ArrayBuffer
}

export function pack(tickets: readonly ClaimedExecution[]): Packed {
  const payloads = Buffer.allocUnsafeSlow(tickets.reduce((sum, { execution }) => sum + execution.payload.length, 0))
  let end = 0
  const rows = tickets.map(({ id, execution, headers }): Packed['rows'][number] => {
    const { job_id, type, scheduled_time, attempt, max_attempts, payload } = execution
    payloads.set(payload, end)
    return [id, job_id, type, scheduled_time, attempt, max_attempts, headers, (end += payload.length)]
  })
  return { rows, payloads: payloads.buffer }
}

export interface HandlerResult extends Pick<Report, 'event' | 'result' | 'error' | 'code' | 'retry' | 'delay_ms'> {
  id: number
}

export type AbortCause = 'timeout' | 'cancel' | 'drain'

export type FromEngine =
  | { kind: 'ready' }
  | { kind: 'run'; tickets: Packed; firstSequence: number }
  | { kind: 'ping' }
  | { kind: 'abort'; id: number; cause: AbortCause }
  | { kind: 'log'; level: keyof Logger; details: object; message: string }
  | { kind: 'token wanted'; id: number }
  | { kind: 'failed'; message: string }
  | { kind: 'stopped' }

export type ToEngine =
  | { kind: 'ended'; endings: HandlerResult[] }
  | { kind: 'pong' }
  | { kind: 'progress'; id: number; value: number }
  | { kind: 'token'; id: number; token: BearerToken | { error: string; isFinal: boolean } }
  | { kind: 'stop'; drainTimeoutMs: number }
