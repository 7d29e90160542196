import type { LogRecord } from '../kafka/log-records'
import type { Calendars } from '../model/calendars'
import type { Report } from '../model/events'
import { HANDED_BACK_LATE, hasCalendarClosed } from '../model/start-deadline'
import type { AvroSource } from '../protocol/encoding/encoding'
import type { Names } from '../protocol/names'
import { decodeExecution } from '../protocol/records'
import type { ByteBudget } from '../support/byte-budget'
import type { Clock } from '../support/clock'
import { CountingLog, type Logger } from '../support/logger'
import type { ClaimedExecution } from './claimed-execution'
import type { ControlState } from '../claiming/control-state'

/** No lead is nearly this long, so an execution that seems so early shows that a clock is wrong. */
const HOLD_MAX_MS = 60_000

let lastId = 0

export interface ExecutionSourceOptions {
  names: Names
  type: string
  owner: string
  /** Those that are running. */
  attempts: { has(token: string): boolean }
  control: ControlState
  calendars: Calendars
  avro: AvroSource
  /** For the held executions of all of the worker's types. */
  heldBudget: ByteBudget
  clock: Clock
  logger: Logger
}

/** Turns the records of one type's topic into executions, and says which of them to run. */
export class ExecutionSource {
  readonly control: ControlState
  readonly heldBudget: ByteBudget
  private readonly garbage: CountingLog
  private readonly wrongClocks: CountingLog

  constructor(
    private readonly options: ExecutionSourceOptions,
    /** The report must be in Kafka before the next offsets are committed. */
    private readonly report: (shard: number, report: Report) => void,
  ) {
    const { names, type, logger } = options
    this.control = options.control
    this.heldBudget = options.heldBudget
    this.garbage = new CountingLog(logger, `skipped a record on ${names.run(type)} that is not an execution`)
    this.wrongClocks = new CountingLog(
      logger,
      "did not hold an execution that seems over a minute early: this worker's clock is behind, or a server's is ahead",
    )
  }

  /** Null for a record that is not an execution of this type. */
  decode({ value, headers, offset }: LogRecord, partition: number): ClaimedExecution | null {
    const execution = decodeExecution(value, this.options.avro)
    if (execution?.type !== this.options.type) {
      this.garbage.add({ partition, offset })
      return null
    }
    const entries = headers.map(({ name, value }) => [name, value?.toString() ?? ''] as const)
    return {
      id: ++lastId,
      shard: this.control.shardAt(partition),
      execution,
      headers: entries.length > 0 ? Object.fromEntries(entries) : null,
    }
  }

  /** False if it has been aborted, is running here already, or has expired. The shard ends an expired run by itself. */
  isWanted({ execution: { token, expires_at } }: ClaimedExecution): boolean {
    const { attempts, clock } = this.options
    if (this.control.aborts.has(token) || attempts.has(token)) return false
    return expires_at === undefined || clock.now() <= expires_at
  }

  isEarly({ execution: { not_before = 0, job_id, type } }: ClaimedExecution, now: number): boolean {
    if (not_before - now <= HOLD_MAX_MS) return not_before > now
    this.wrongClocks.add({ job_id, type })
    return false
  }

  /** Returns whether the job's calendar has closed. The shard then dispatches the run again at the next opening. */
  handBackIfClosed({ shard, execution }: ClaimedExecution, now: number): boolean {
    const { calendars, owner } = this.options
    if (!hasCalendarClosed(execution, calendars.byName, now)) return false
    const { job_id, type, scheduled_time, attempt, token } = execution
    this.report(shard, { ...HANDED_BACK_LATE, job_id, type, at: now, scheduled_time, attempt, token, owner })
    return true
  }
}
