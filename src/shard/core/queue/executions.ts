// What a due row becomes on its topic.

import { calendarNameOf } from '../../../model/calendar'
import { type CalendarsByName, findCalendar } from '../../../model/calendars'
import { countsAsFailed } from '../../../model/dependencies'
import type { Execution } from '../../../model/events'
import type { Header } from '../../../model/field-readers'
import { messageKeyOf, valueOf } from '../../../model/target'
import { withTrace } from '../../../support/telemetry/trace-context'
import type { Dependency, DependencyOutcomes } from '../job/links/types'
import type { DueRow, RowCalendar } from './rows'

/** A topic that can be written just now. */
export interface Destination {
  /** Null if the broker does not tell. */
  id: string | null
  /** After this long, an execution that no worker has taken may be gone. */
  retentionMs: number
  /** The size of the smallest message that a target has lately refused. */
  refusedBytes?: number
}

export function headersOf({ content }: DueRow): Header[] {
  return withTrace(content.headers, content.trace)
}

/** Of a delayed message's key, value and headers. */
export function messageBytes(row: DueRow): number {
  const parts = [messageKeyOf(row.target!), valueOf(row.target!, row.content.payload)]
  const headers = headersOf(row).flatMap(({ name, value }) => [name, value])
  return [...parts, ...headers].reduce((sum, part) => sum + Buffer.byteLength(part ?? ''), 0)
}

export function executionOf(type: string, token: string, row: DueRow, notBefore?: number): Execution {
  return {
    job_id: row.jobId,
    type,
    scheduled_time: row.scheduledTime,
    attempt: row.attempt,
    max_attempts: row.maxAttempts,
    timeout_ms: row.timeoutMs,
    token,
    not_before: notBefore,
    expires_at: row.expiresAt ?? undefined,
    payload: row.content.payload,
  }
}

/** Dispatch has found the calendar open at `startsAt`. The payload stays the last member. */
export function withClosing(
  { payload, ...rest }: Execution,
  calendars: CalendarsByName,
  { ref, timezone }: RowCalendar,
  startsAt: number,
): Execution {
  const closes_at = findCalendar(calendars, ref)?.hoursIn(timezone).periodFrom(startsAt)?.closesAt
  const calendar = calendarNameOf(ref)
  return { ...rest, closes_at, ...(calendar !== null && { calendar, timezone }), payload }
}

export function withSaved({ payload, ...rest }: Execution, { checkpoint, callback }: DueRow): Execution {
  return { ...rest, checkpoint: checkpoint ?? undefined, callback: callback ?? undefined, payload }
}

export function withOutcomes({ payload, ...rest }: Execution, { after, children }: DependencyOutcomes): Execution {
  const succeeded = after.filter(({ state }) => state === 'succeeded')
  const idsOf = (dependencies: Dependency[]): string[] | undefined =>
    dependencies.length > 0 ? dependencies.map(({ jobId }) => jobId) : undefined
  const results = succeeded.flatMap(({ jobId, result }) => (result === null ? [] : [[jobId, result] as const]))
  return {
    ...rest,
    results: after.length > 0 ? Object.fromEntries(results) : undefined,
    results_omitted: idsOf(succeeded.filter(({ result }) => result === null)),
    failed_dependencies: idsOf(after.filter(({ state }) => countsAsFailed(state))),
    children: children ?? undefined,
    payload,
  }
}
