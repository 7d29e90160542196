import type { KafkaOptions } from '../kafka/options'
import type { Execution, Report } from '../model/events'
import type { Logger } from '../runtime/logger'

// Handlers run on the user's thread, and all that talks to Kafka runs on another. So a handler that blocks its event
// loop costs the worker neither its leases nor its place in the group. These are the messages between the two.

export interface EngineOptions {
  kafka: KafkaOptions
  namespace: string
  types: string[]
  concurrency: number
  owner: string
}

export interface Assignment extends Execution<string> {
  /** Names the attempt within this worker, which can meet one token twice. */
  id: number
  headers: Record<string, string> | null
}

export interface Ending extends Pick<Report, 'event' | 'result' | 'error' | 'code' | 'retry' | 'delay_ms'> {
  id: number
}

export type AbortCause = 'timeout' | 'cancel' | 'drain'

export type FromEngine =
  | { kind: 'ready' }
  | { kind: 'run'; assignments: Assignment[] }
  | { kind: 'abort'; id: number; cause: AbortCause }
  | { kind: 'log'; level: keyof Logger; details: object; message: string }
  | { kind: 'failed'; message: string }
  | { kind: 'stopped' }

export type ToEngine =
  | { kind: 'ended'; endings: Ending[] }
  | { kind: 'progress'; id: number; value: number }
  | { kind: 'stop'; drainTimeoutMs: number }
