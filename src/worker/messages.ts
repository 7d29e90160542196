import type { ClaimedExecution } from '../claiming/claimed-execution'
import type { BearerToken, KafkaOptions } from '../kafka/connection/options'
import type { Report, SavedFields, WaitFields } from '../model/events'
import { startDeadlineOf } from '../model/start-deadline'
import type { Logger } from '../support/logger'
import { scaledInTests } from '../support/test-time-scale'

// Handlers run on the user's thread, and all that talks to Kafka or a server runs on the engine thread. So a handler that
// blocks its event loop costs the worker neither its leases nor its place in the group. These are the messages between the two.

export interface KafkaSource {
  kafka: KafkaOptions
  /** A function cannot cross threads, so OAuth tokens are asked for by message. */
  usesTokens: boolean
}

export interface HttpSource {
  urls: string[]
  token: string | undefined
}

export interface EngineOptions {
  source: KafkaSource | HttpSource
  namespace: string
  types: string[]
  /** For each of those types: how many attempts may be under way. */
  slots: number[]
  owner: string
  /** Shared by the two threads: the sequence number of the next execution to start. */
  startCounter: Int32Array
}

/** What the user's thread knows of an execution, apart from its payload. */
export interface AttemptDetails {
  id: number
  jobId: string
  type: string
  scheduledTime: number
  attempt: number
  maxAttempts: number
  timeoutMs: number
  shard: number
  /** Its handler may not start after this. */
  startBy: number
  headers: ClaimedExecution['headers']
  waitFields?: WaitFields
  saved?: SavedFields
}

/** A handler that is still going this long after its abort is given up on, and its slot is used again. */
export const ABANDON_AFTER_MS = scaledInTests(30_000)

const NUMBERS_EACH = 9

/** Executions of one type on their way between the threads. Copying an object for each would cost more than the rest. */
export interface PackedExecutions {
  type: string
  /** For each: its id, scheduled time, attempt, most attempts, timeout, shard and deadline, and where its job id and its payload end. */
  numbers: Float64Array
  jobIds: string
  payloads: ArrayBuffer
  /** By id, for those that have any. */
  headers: Map<number, Record<string, string>>
  waitFields: Map<number, WaitFields>
  saved: Map<number, SavedFields>
}

export function pack(executions: readonly ClaimedExecution[]): PackedExecutions {
  const payloads = Buffer.allocUnsafeSlow(executions.reduce((sum, { execution }) => sum + execution.payload.length, 0))
  const packed: PackedExecutions = {
    type: executions[0]!.execution.type,
    numbers: new Float64Array(executions.length * NUMBERS_EACH),
    jobIds: '',
    payloads: payloads.buffer,
    headers: new Map(),
    waitFields: new Map(),
    saved: new Map(),
  }
  const { numbers } = packed
  let [at, payloadEnd] = [0, 0]
  for (const { id, shard, execution, headers } of executions) {
    payloads.set(execution.payload, payloadEnd)
    payloadEnd += execution.payload.length
    packed.jobIds += execution.job_id
    if (headers) packed.headers.set(id, headers)
    if (execution.results ?? execution.children) {
      const { results, results_omitted, failed_dependencies, children } = execution
      packed.waitFields.set(id, { results, results_omitted, failed_dependencies, children })
    }
    const { checkpoint, callback } = execution
    if (checkpoint ?? callback) packed.saved.set(id, { checkpoint, callback })
    numbers[at++] = id
    numbers[at++] = execution.scheduled_time
    numbers[at++] = execution.attempt
    numbers[at++] = execution.max_attempts
    numbers[at++] = execution.timeout_ms
    numbers[at++] = shard
    numbers[at++] = startDeadlineOf(execution)
    numbers[at++] = packed.jobIds.length
    numbers[at++] = payloadEnd
  }
  return packed
}

export function unpack(
  { type, numbers, jobIds, payloads, headers, waitFields, saved }: PackedExecutions,
  visit: (details: AttemptDetails, rawPayload: string, index: number) => void,
): void {
  const bytes = Buffer.from(payloads)
  for (let at = 0; at < numbers.length; at += NUMBERS_EACH) {
    const id = numbers[at]!
    const details = {
      id,
      jobId: jobIds.slice(at === 0 ? 0 : numbers[at - 2], numbers[at + 7]),
      type,
      scheduledTime: numbers[at + 1]!,
      attempt: numbers[at + 2]!,
      maxAttempts: numbers[at + 3]!,
      timeoutMs: numbers[at + 4]!,
      shard: numbers[at + 5]!,
      startBy: numbers[at + 6]!,
      headers: headers.get(id) ?? null,
      waitFields: waitFields.get(id),
      saved: saved.get(id),
    }
    visit(details, bytes.toString('utf8', at === 0 ? 0 : numbers[at - 1], numbers[at + 8]), at / NUMBERS_EACH)
  }
}

type OutcomeField = 'result' | 'result_dropped' | 'follow_ups' | 'error' | 'code' | 'stack' | 'retry' | 'handed_back'

export interface HandlerResult extends Pick<Report, 'event' | 'delay_ms' | 'hold_key' | 'callback' | OutcomeField> {
  id: number
}

/** What attempts have done since the last such message. Apply the logs first, since an attempt's last report has them. */
export interface AttemptUpdates {
  kind: 'updates'
  /** The new lines, by id. */
  logs: Map<number, string>
  /** A success with no result is sent as just its id. */
  results: (HandlerResult | number)[]
}

export function idOf(result: HandlerResult | number): number {
  return typeof result === 'number' ? result : result.id
}

export const SUCCEEDED = { event: 'attempt.succeeded' } as const

export type AbortCause = 'timeout' | 'cancel' | 'drain'

export type FromEngine =
  | { kind: 'connected'; startGate: Int32Array }
  | { kind: 'ready' }
  | { kind: 'run'; executions: PackedExecutions; firstSequence: number }
  | { kind: 'ping' }
  | { kind: 'checkpoint saved'; id: number }
  | { kind: 'abort'; id: number; cause: AbortCause }
  | { kind: 'log'; level: keyof Logger; details: object; message: string }
  | { kind: 'token wanted'; id: number }
  | { kind: 'failed'; message: string }
  | { kind: 'stopped' }

export type ToEngine =
  | AttemptUpdates
  | { kind: 'pong' }
  | { kind: 'checkpoint'; id: number; json: string }
  | { kind: 'progress'; id: number; value: number }
  | { kind: 'token'; id: number; token: BearerToken | { error: string; isFinal: boolean } }
  | { kind: 'stop'; drainTimeoutMs: number }
