import { type Backoff, DEFAULT_BACKOFF } from '../schedule/backoff'
import { Cron } from '../schedule/cron'
import { MINUTE_MS } from '../schedule/duration'
import { parseTime } from '../schedule/time'
import { Zone } from '../schedule/zone'
import type { Header } from './fields'
import { isSameJson } from './raw-json'
import { inField, invalidField } from './rejection'

/** What a job is, apart from its content. At most one of `runAt`, `delayMs` and `cron` is set; none means now. */
export interface Definition {
  type: string
  runAt: number | null
  delayMs: number | null
  cron: string | null
  timezone: string | null
  maxAttempts: number
  /** Null for the default, which most jobs use and need not store. */
  backoff: Backoff | null
  timeoutMs: number
}

/** The bulky part of a job, which only its executions need. */
export interface Content {
  /** JSON, exactly as it was sent. As bytes, it passes from the store to Kafka without entering the heap. */
  payload: Buffer
  headers: Header[]
}

/** The fields of a command, each checked on its own. Undefined was not mentioned; null resets. */
export type Changes = {
  [Name in keyof Omit<Definition & Content, 'runAt' | 'payload'>]?: (Definition & Content)[Name] | null
} & {
  /** Still as it was written, since its meaning can depend on the job's time zone. */
  runAt?: unknown
  payload?: string
}

const DEFAULT_MAX_ATTEMPTS = 10
const DEFAULT_TIMEOUT_MS = 15 * MINUTE_MS

export function changesSchedule({ runAt, delayMs, cron }: Changes, base: Definition): boolean {
  const replaces = (change: unknown, current: unknown): boolean =>
    change != null || (change === null && current !== null)
  return replaces(runAt, base.runAt) || replaces(delayMs, base.delayMs) || replaces(cron, base.cron)
}

/** Lays changes over a definition, or over the defaults, and checks that the fields fit together. */
export function define(changes: Changes, base?: Definition): Definition {
  const type = pick(changes.type, base?.type)
  if (type === null) throw invalidField('type', 'is required')
  const timezone = pick(changes.timezone, base?.timezone)
  if (timezone !== null) inField('timezone', () => Zone.named(timezone))

  const { runAt, delayMs, cron } = base && !changesSchedule(changes, base) ? base : newSchedule(changes, timezone)
  if (cron !== null) inField('cron', () => Cron.parse(cron, timezone))
  return {
    type,
    runAt,
    delayMs,
    cron,
    timezone,
    maxAttempts: pick(changes.maxAttempts, base?.maxAttempts) ?? DEFAULT_MAX_ATTEMPTS,
    backoff: pick(changes.backoff, base?.backoff),
    timeoutMs: pick(changes.timeoutMs, base?.timeoutMs) ?? DEFAULT_TIMEOUT_MS,
  }
}

export function fill(changes: Changes, base?: Content): Content {
  return {
    payload: changes.payload === undefined && base ? base.payload : Buffer.from(changes.payload ?? 'null'),
    headers: pick(changes.headers, base?.headers) ?? [],
  }
}

function pick<Value>(change: Value | null | undefined, current: Value | null | undefined): Value | null {
  return (change === undefined ? current : change) ?? null
}

function newSchedule(changes: Changes, timezone: string | null): Pick<Definition, 'runAt' | 'delayMs' | 'cron'> {
  const { runAt = null, delayMs = null, cron = null } = changes
  if (Number(runAt !== null) + Number(delayMs !== null) + Number(cron !== null) > 1) {
    throw invalidField(cron === null ? 'delay' : 'cron', 'give only one of run_at, delay and cron')
  }
  return { runAt: runAt === null ? null : inField('run_at', () => parseTime(runAt, timezone)), delayMs, cron }
}

export function isSameSchedule(left: Definition, right: Definition): boolean {
  const zoneOf = ({ cron, timezone }: Definition): string | null => cron && (timezone ?? 'UTC')
  return (
    left.runAt === right.runAt &&
    left.delayMs === right.delayMs &&
    left.cron === right.cron &&
    zoneOf(left) === zoneOf(right)
  )
}

export function isSameDefinition(left: Definition, right: Definition): boolean {
  const optionsOf = ({ type, timezone, maxAttempts, timeoutMs, backoff }: Definition): string => {
    const { initialMs, factor, maxMs, jitter } = backoff ?? DEFAULT_BACKOFF
    return [type, timezone ?? 'UTC', maxAttempts, timeoutMs, initialMs, factor, maxMs, jitter].join()
  }
  return isSameSchedule(left, right) && optionsOf(left) === optionsOf(right)
}

export function isSameContent(left: Content, right: Content): boolean {
  return (
    JSON.stringify(left.headers) === JSON.stringify(right.headers) &&
    isSameJson(left.payload.toString(), right.payload.toString())
  )
}
