import type { KeyHoldView } from '../../../../model/job-view'
import type { KeySettings, PerKey } from '../../../../model/key-settings'
import type { TypeConfig } from '../../../../model/live-config'
import { type Rate, readRate } from '../../../../model/time/rate'
import { TIME_MAX } from '../../../../model/time/time'
import { isPaced } from '../../../../model/type-settings'
import { Memo } from '../../../../support/memo'
import type { KeyLoad } from './in-flight'
import { forgetOldStarts, nextDispatchAt } from './key-rate'
import type { PacedKey } from './paced-key'
import { NO_KEY } from './state'

/** What applies to one key: its own settings, over its type's. */
export interface KeyLimits {
  /** False for jobs with no key, and for the runs that are left once a type is no longer paced. */
  apply: boolean
  isPaused: boolean
  concurrency: number
  rate: Rate | null
  ordered: PerKey['ordered']
  weight: number
}

const NO_LIMITS: KeyLimits = {
  apply: false,
  isPaused: false,
  concurrency: Infinity,
  rate: null,
  ordered: false,
  weight: 1,
}
const rates = new Memo<Rate>(1000)

export function limitsOf(type: TypeConfig | undefined, key: string, own: KeySettings): KeyLimits {
  if (!type || !isPaced(type) || key === NO_KEY) return NO_LIMITS
  const ordered = type.per_key?.ordered ?? false
  const rate = own.rate ?? type.per_key?.rate
  return {
    apply: true,
    isPaused: own.paused,
    concurrency: ordered ? 1 : (own.concurrency ?? type.per_key?.concurrency ?? Infinity),
    rate: rate ? rates.get(rate, () => readRate('rate', rate)) : null,
    ordered,
    weight: own.weight,
  }
}

export interface Hold {
  cause: KeyHoldView['held']
  /** `TIME_MAX` if only a report, a command or a change of settings can end it. */
  until: number
  /** Set if the key waits for one of its attempts in flight to end. */
  endsWithAttempt?: true
}

/** Why the key can start no run now, if it cannot. */
export function holdOf(key: PacedKey, limits: KeyLimits, load: KeyLoad, now: number): Hold | null {
  if (!limits.apply) return null
  const { record } = key
  if (limits.isPaused) return { cause: 'paused', until: TIME_MAX }
  if (limits.ordered === 'strict' && record.failedRuns.length > 0) return { cause: 'failed_run', until: TIME_MAX }
  if (record.hold && record.hold.until > now) return { cause: 'hold_key', until: record.hold.until }
  if (load.count >= limits.concurrency) {
    return { cause: limits.ordered ? 'order' : 'concurrency', until: TIME_MAX, endsWithAttempt: true }
  }
  const retryAt = limits.ordered ? (key.firstRetryQueue()?.from.fireAt ?? key.nextQueueInOrder()?.notBefore ?? 0) : 0
  if (retryAt > now) return { cause: 'order', until: retryAt }
  const allowedAt = limits.rate ? nextDispatchAt(record, limits.rate, load.unheardCount) : 0
  return allowedAt > now ? { cause: 'rate', until: allowedAt } : null
}

/** Drops what the key's limits no longer need. A hold that began in what is now the future keeps its length. */
export function forgetEndedHolds({ record }: PacedKey, limits: KeyLimits, now: number): void {
  const { hold } = record
  if (hold && hold.from > now) record.hold = { from: now, until: now + hold.until - hold.from }
  if (hold && (hold.until <= now || !limits.apply)) record.hold = null
  if (limits.ordered !== 'strict') record.failedRuns = []
  forgetOldStarts(record, limits.rate, now)
}

export function viewOfHold({ record }: PacedKey, { cause, until }: Hold): KeyHoldView {
  const iso = (time: number): string => new Date(time).toISOString()
  const failed = cause === 'failed_run' ? record.failedRuns[0] : undefined
  return {
    held: cause,
    until: until < TIME_MAX ? iso(until) : null,
    failed_run: failed
      ? { job_id: failed.jobId, scheduled_time: iso(failed.scheduledTime), failed_at: iso(failed.failedAt) }
      : null,
  }
}
