import type { AvroSource } from '../../protocol/encoding/encoding'
import type { Names } from '../../protocol/names'
import { decodeExecution } from '../../protocol/records'
import type { ByteBudget } from '../../support/byte-budget'
import { CountingLog, type Logger } from '../../support/logger'
import type { Aborts } from './aborts'
import type { Attempts } from './attempts'
import type { ExecutionSource } from './partition-reader'

/** No lead is nearly this long, so an execution that seems so early shows that a clock is wrong. */
const HOLD_MAX_MS = 60_000

let lastId = 0

export interface ExecutionSourceOptions {
  names: Names
  type: string
  attempts: Attempts
  aborts: Aborts
  avro: AvroSource
  heldBudget: ByteBudget
}

/** Turns the records of one type's topic into executions, and says which of them to run. */
export function executionSource(options: ExecutionSourceOptions, logger: Logger): ExecutionSource {
  const { names, type, attempts, aborts, avro, heldBudget } = options
  const garbage = new CountingLog(logger, `skipped a record on ${names.run(type)} that is not an execution`)
  const wrongClocks = new CountingLog(
    logger,
    "did not hold an execution that seems over a minute early: this worker's clock is behind, or a server's is ahead",
  )
  return {
    heldBudget,
    decode({ value, headers, offset }, partition) {
      const execution = decodeExecution(value, avro)
      if (execution?.type !== type) {
        garbage.add({ partition, offset })
        return null
      }
      const entries = headers.map(({ name, value }) => [name, value?.toString() ?? ''] as const)
      return { id: ++lastId, execution, headers: entries.length > 0 ? Object.fromEntries(entries) : null }
    },
    // The shard ends an expired run by itself, so it needs no report.
    isWanted: ({ execution: { token, expires_at } }) =>
      !aborts.has(token) && !attempts.has(token) && (expires_at === undefined || Date.now() <= expires_at),
    isEarly({ execution: { not_before = 0, job_id } }, now) {
      if (not_before - now <= HOLD_MAX_MS) return not_before > now
      wrongClocks.add({ job_id, type })
      return false
    },
  }
}
