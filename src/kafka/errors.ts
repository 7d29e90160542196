const RETRIABLE = {
  2: 'CORRUPT_MESSAGE',
  3: 'UNKNOWN_TOPIC_OR_PARTITION',
  5: 'LEADER_NOT_AVAILABLE',
  6: 'NOT_LEADER_OR_FOLLOWER',
  7: 'REQUEST_TIMED_OUT',
  9: 'REPLICA_NOT_AVAILABLE',
  13: 'NETWORK_EXCEPTION',
  14: 'COORDINATOR_LOAD_IN_PROGRESS',
  15: 'COORDINATOR_NOT_AVAILABLE',
  16: 'NOT_COORDINATOR',
  19: 'NOT_ENOUGH_REPLICAS',
  20: 'NOT_ENOUGH_REPLICAS_AFTER_APPEND',
  41: 'NOT_CONTROLLER',
  51: 'CONCURRENT_TRANSACTIONS',
  56: 'KAFKA_STORAGE_ERROR',
  74: 'FENCED_LEADER_EPOCH',
  75: 'UNKNOWN_LEADER_EPOCH',
  78: 'OFFSET_NOT_AVAILABLE',
  89: 'THROTTLING_QUOTA_EXCEEDED',
  100: 'UNKNOWN_TOPIC_ID',
  103: 'INCONSISTENT_TOPIC_ID',
} as const

const FINAL = {
  1: 'OFFSET_OUT_OF_RANGE',
  10: 'MESSAGE_TOO_LARGE',
  17: 'INVALID_TOPIC_EXCEPTION',
  18: 'RECORD_LIST_TOO_LARGE',
  22: 'ILLEGAL_GENERATION',
  23: 'INCONSISTENT_GROUP_PROTOCOL',
  25: 'UNKNOWN_MEMBER_ID',
  26: 'INVALID_SESSION_TIMEOUT',
  27: 'REBALANCE_IN_PROGRESS',
  29: 'TOPIC_AUTHORIZATION_FAILED',
  30: 'GROUP_AUTHORIZATION_FAILED',
  31: 'CLUSTER_AUTHORIZATION_FAILED',
  32: 'INVALID_TIMESTAMP',
  35: 'UNSUPPORTED_VERSION',
  36: 'TOPIC_ALREADY_EXISTS',
  37: 'INVALID_PARTITIONS',
  38: 'INVALID_REPLICATION_FACTOR',
  40: 'INVALID_CONFIG',
  44: 'POLICY_VIOLATION',
  45: 'OUT_OF_ORDER_SEQUENCE_NUMBER',
  47: 'INVALID_PRODUCER_EPOCH',
  48: 'INVALID_TXN_STATE',
  49: 'INVALID_PRODUCER_ID_MAPPING',
  53: 'TRANSACTIONAL_ID_AUTHORIZATION_FAILED',
  55: 'OPERATION_NOT_ATTEMPTED',
  59: 'UNKNOWN_PRODUCER_ID',
  69: 'GROUP_ID_NOT_FOUND',
  73: 'TOPIC_DELETION_DISABLED',
  76: 'UNSUPPORTED_COMPRESSION_TYPE',
  79: 'MEMBER_ID_REQUIRED',
  82: 'FENCED_INSTANCE_ID',
  87: 'INVALID_RECORD',
  90: 'PRODUCER_FENCED',
} as const

/** Kafka's own error names, and four more for failures on the client's side. */
export type KafkaErrorCode =
  | (typeof RETRIABLE)[keyof typeof RETRIABLE]
  | (typeof FINAL)[keyof typeof FINAL]
  | 'CONNECTION_FAILED'
  | 'AUTHENTICATION_FAILED'
  | 'CLOSED'
  | 'UNEXPECTED'

const CODES: Record<number, KafkaErrorCode | undefined> = { ...RETRIABLE, ...FINAL }
const RETRIABLE_CODES = new Set<KafkaErrorCode>([...Object.values(RETRIABLE), 'CONNECTION_FAILED'])

export class KafkaError extends Error {
  override readonly name = 'KafkaError'

  constructor(
    readonly code: KafkaErrorCode,
    message: string,
    /** Set when the failure is about one topic. */
    readonly topic?: string,
  ) {
    super(message)
  }
}

/** A topic has refused a batch of one record, so no smaller batch can help. */
export class RecordTooLarge extends KafkaError {
  constructor(
    { code, message, topic }: KafkaError,
    readonly refusedRecordBytes: number,
  ) {
    super(code, message, topic)
  }
}

export function isBatchTooLarge(error: unknown): error is KafkaError {
  return hasCode(error, 'MESSAGE_TOO_LARGE', 'RECORD_LIST_TOO_LARGE')
}

export function isRetriable(error: unknown): boolean {
  return error instanceof KafkaError && RETRIABLE_CODES.has(error.code)
}

export function hasCode(error: unknown, ...codes: KafkaErrorCode[]): error is KafkaError {
  return error instanceof KafkaError && codes.includes(error.code)
}

/** Any part of a response that has an error code. */
export interface Coded {
  errorCode: number
  errorMessage?: string | null
  topic?: string
}

const MISSING_RIGHT = 'this user lacks the right to; `duewheel topics plan` lists the ACLs'

/** `action` completes "Kafka could not …". */
export function failureOf({ errorCode, errorMessage, topic }: Coded, action: string): KafkaError | null {
  if (errorCode === 0) return null
  const code = CODES[errorCode]
  const detail = code?.endsWith('AUTHORIZATION_FAILED') ? MISSING_RIGHT : errorMessage
  const cause = `${code ?? `error ${errorCode}`}${detail ? ` (${detail})` : ''}`
  return new KafkaError(code ?? 'UNEXPECTED', `Kafka could not ${action}${topic ? ` ${topic}` : ''}: ${cause}`, topic)
}

export function succeeded<Part extends Coded>(outcome: Part | undefined, action: string): Part {
  if (!outcome) throw new KafkaError('UNEXPECTED', `Kafka could not ${action}: its answer is incomplete`)
  const failure = failureOf(outcome, action)
  if (failure) throw failure
  return outcome
}
