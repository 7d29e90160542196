import { isSameJson } from '../support/raw-json'
import type { Trace } from '../support/telemetry/trace-context'
import { type Header, readTime } from './field-readers'
import { inField, invalidField } from './rejection'
import { MESSAGE_TYPE, type Target, valueOf } from './target'
import { type Backoff, DEFAULT_BACKOFF } from './time/backoff'
import { Cron, DEFAULT_DST, type Dst } from './time/cron'
import { MINUTE_MS } from './time/duration'
import type { Misfire, Overlap } from './time/policies'
import { Zone } from './time/zone'
import { refuseMisreadZone } from './time/zone-abbreviations'

/** What a job is, apart from its content. At most one of `runAt`, `delayMs`, `cron` and `everyMs` is set; none means now. */
export interface Definition extends Repetition {
  type: string
  runAt: number | null
  delayMs: number | null
  cron: string | null
  everyMs: number | null
  timezone: string | null
  maxAttempts: number
  /** Null for the default, which most jobs use and need not store. */
  backoff: Backoff | null
  timeoutMs: number
  spreadMs: number | null
  target: Target | null
}

/** What only a recurring job has. Null is the default. */
interface Repetition {
  startAt: number | null
  endAt: number | null
  maxRuns: number | null
  misfire: Misfire | null
  overlap: Overlap | null
  dst: Dst | null
}

/** The bulky part of a job, which only its executions need. */
export interface Content {
  /** JSON, exactly as it was sent. As bytes, it passes from the store to Kafka without entering the heap. */
  payload: Buffer
  headers: Header[]
  /** Of the command that last changed it. */
  trace: Trace | null
}

/** The fields of a command, each checked on its own. Undefined was not mentioned; null resets. */
export type Changes = {
  [Name in keyof Omit<Definition & Content, 'runAt' | 'startAt' | 'endAt' | 'payload'>]?:
    (Definition & Content)[Name] | null
} & {
  /** Times are still as they were written, since their meaning can depend on the job's time zone. */
  runAt?: unknown
  startAt?: unknown
  endAt?: unknown
  payload?: string
}

const DEFAULT_MAX_ATTEMPTS = 10
const DEFAULT_TIMEOUT_MS = 15 * MINUTE_MS

export function changesSchedule({ runAt, delayMs, cron, everyMs }: Changes, base: Definition): boolean {
  const replaces = (change: unknown, current: unknown): boolean =>
    change != null || (change === null && current !== null)
  return (
    replaces(runAt, base.runAt) ||
    replaces(delayMs, base.delayMs) ||
    replaces(cron, base.cron) ||
    replaces(everyMs, base.everyMs)
  )
}

export function recurs({ cron, everyMs }: Pick<Definition, 'cron' | 'everyMs'>): boolean {
  return cron !== null || everyMs !== null
}

/** Lays changes over a definition, or over the defaults, and checks that the fields fit together. */
export function defineJob(jobId: string, changes: Changes, base?: Definition): Definition {
  const target = pick(changes.target, base?.target)
  const type = pick(changes.type, base?.type) ?? (target && MESSAGE_TYPE)
  if (type === null) throw invalidField('type', 'is required')
  const timezone = pick(changes.timezone, base?.timezone)
  if (timezone !== null) inField('timezone', () => Zone.named(timezone))
  if (changes.timezone) inField('timezone', () => refuseMisreadZone(timezone!))

  const schedule = base && !changesSchedule(changes, base) ? base : newSchedule(changes, timezone)
  const { runAt, delayMs, cron, everyMs } = schedule
  const { startAt, endAt, maxRuns, misfire, overlap, dst } = recurs(schedule)
    ? repetitionOf(changes, timezone, base)
    : refuseRepetition(changes)
  if (cron !== null) inField('cron', () => Cron.parse(cron, timezone, dst, jobId))
  else if (changes.dst) throw invalidField('dst', 'has a meaning only with cron')
  if (changes.cron) inField('cron', () => refuseMisreadZone(Cron.parse(cron!, timezone, dst, jobId).timezone))
  return {
    type,
    runAt,
    delayMs,
    cron,
    everyMs,
    timezone,
    maxAttempts: pick(changes.maxAttempts, base?.maxAttempts) ?? DEFAULT_MAX_ATTEMPTS,
    backoff: pick(changes.backoff, base?.backoff),
    timeoutMs: pick(changes.timeoutMs, base?.timeoutMs) ?? DEFAULT_TIMEOUT_MS,
    spreadMs: pick(changes.spreadMs, base?.spreadMs) || null,
    target,
    startAt,
    endAt,
    maxRuns,
    misfire,
    overlap,
    dst: cron === null ? null : dst,
  }
}

export function contentOf({ target }: Definition, changes: Changes, base?: Content): Content {
  const payload = changes.payload === undefined && base ? base.payload : Buffer.from(changes.payload ?? 'null')
  if (target) valueOf(target, payload)
  return { payload, headers: pick(changes.headers, base?.headers) ?? [], trace: pick(changes.trace, base?.trace) }
}

function repetitionOf(changes: Changes, timezone: string | null, base?: Definition): Repetition {
  const timeOf = (field: string, change: unknown, current: number | null = null): number | null =>
    change === undefined ? current : change === null ? null : readTime(field, change, timezone)
  const [startAt, endAt] = [
    timeOf('start_at', changes.startAt, base?.startAt),
    timeOf('end_at', changes.endAt, base?.endAt),
  ]
  if (startAt !== null && endAt !== null && endAt < startAt) throw invalidField('end_at', 'is before start_at')
  const [misfire, overlap, dst] = [
    pick(changes.misfire, base?.misfire),
    pick(changes.overlap, base?.overlap),
    pick(changes.dst, base?.dst),
  ]
  return {
    startAt,
    endAt,
    maxRuns: pick(changes.maxRuns, base?.maxRuns),
    misfire: misfire === 'once' ? null : misfire,
    overlap: overlap === 'allow' ? null : overlap,
    dst: dst?.gap === DEFAULT_DST.gap && dst.repeat === DEFAULT_DST.repeat ? null : dst,
  }
}

const NO_REPETITION: Repetition = { startAt: null, endAt: null, maxRuns: null, misfire: null, overlap: null, dst: null }

function refuseRepetition({ startAt, endAt, maxRuns, misfire, overlap }: Changes): Repetition {
  if ((startAt ?? endAt ?? maxRuns ?? misfire ?? overlap) == null) return NO_REPETITION
  const given = { start_at: startAt, end_at: endAt, max_runs: maxRuns, misfire, overlap }
  throw invalidField(
    Object.entries(given).find(([, value]) => value != null)![0],
    'has a meaning only with cron or every',
  )
}

function pick<Value>(change: Value | null | undefined, current: Value | null | undefined): Value | null {
  return (change === undefined ? current : change) ?? null
}

function newSchedule(
  changes: Changes,
  timezone: string | null,
): Pick<Definition, 'runAt' | 'delayMs' | 'cron' | 'everyMs'> {
  const { runAt = null, delayMs = null, cron = null, everyMs = null } = changes
  if (Number(runAt !== null) + Number(delayMs !== null) + Number(cron !== null) + Number(everyMs !== null) > 1) {
    throw invalidField(
      everyMs ? 'every' : cron === null ? 'delay' : 'cron',
      'give only one of run_at, delay, cron and every',
    )
  }
  return { runAt: runAt === null ? null : readTime('run_at', runAt, timezone), delayMs, cron, everyMs }
}

/** Whether both come due at the same times. */
export function isSameSchedule(left: Definition, right: Definition): boolean {
  const timesOf = ({ runAt, delayMs, cron, everyMs, timezone, startAt, endAt, dst }: Definition): string =>
    JSON.stringify([runAt, delayMs, cron, everyMs, cron && (timezone ?? 'UTC'), startAt, endAt, dst?.gap, dst?.repeat])
  return timesOf(left) === timesOf(right)
}

export function isSameDefinition(left: Definition, right: Definition): boolean {
  const optionsOf = (definition: Definition): string => {
    const { type, timezone, maxAttempts, timeoutMs, backoff, maxRuns, misfire, overlap, spreadMs, target } = definition
    const { initialMs, factor, maxMs, jitter } = backoff ?? DEFAULT_BACKOFF
    const targets = target && [target.topic, target.key, target.keyEncoding, target.encoding]
    const attempts = [maxAttempts, timeoutMs, initialMs, factor, maxMs, jitter]
    return JSON.stringify([type, timezone ?? 'UTC', attempts, maxRuns, misfire, overlap, spreadMs, targets])
  }
  return isSameSchedule(left, right) && optionsOf(left) === optionsOf(right)
}

export function isSameContent(left: Content, right: Content): boolean {
  return (
    JSON.stringify(left.headers) === JSON.stringify(right.headers) &&
    isSameJson(left.payload.toString(), right.payload.toString())
  )
}
