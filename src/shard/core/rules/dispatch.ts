import { calendarNameOf } from '../../../model/calendar'
import { findCalendar } from '../../../model/calendars'
import type { Execution } from '../../../model/events'
import type { Header } from '../../../model/field-readers'
import { messageKeyOf, splitLaneName, valueOf } from '../../../model/target'
import { withTrace } from '../../../support/telemetry/trace-context'
import type { Entry } from '../queue/lanes/lane'
import { type WaitOutcomes, executionFieldsOf } from '../links'
import type { DueRow, LaneRecord, RowCalendar, RowPosition } from '../state'
import type { Step } from '../step'

/** A topic that can be written just now. */
export interface Destination {
  /** Null if the broker does not tell. */
  id: string | null
  /** After this long, an execution that no worker has taken may be gone. */
  retentionMs: number
  /** The size of the smallest message that a target has lately refused. */
  refusedBytes?: number
}

/** Of a delayed message's key, value and headers. */
export function messageBytes(row: DueRow): number {
  const parts = [messageKeyOf(row.target!), valueOf(row.target!, row.content.payload)]
  const headers = headersOf(row).flatMap(({ name, value }) => [name, value])
  return [...parts, ...headers].reduce((sum, part) => sum + Buffer.byteLength(part ?? ''), 0)
}

export function isOversized(row: DueRow, destination: Destination | undefined): boolean {
  return destination?.refusedBytes !== undefined && messageBytes(row) >= destination.refusedBytes
}

export function executionOf(
  step: Step,
  type: string,
  position: RowPosition,
  row: DueRow,
  notBefore?: number,
): Execution {
  return {
    job_id: row.jobId,
    type,
    scheduled_time: row.scheduledTime,
    attempt: row.attempt,
    max_attempts: row.maxAttempts,
    timeout_ms: row.timeoutMs,
    token: step.tokenOf(position),
    not_before: notBefore,
    expires_at: row.expiresAt ?? undefined,
    payload: row.content.payload,
  }
}

/** Dispatch has found the calendar open at `startsAt`. */
function withClosing(
  { payload, ...rest }: Execution,
  step: Step,
  { ref, timezone }: RowCalendar,
  startsAt: number,
): Execution {
  const closes_at = findCalendar(step.core.calendars, ref)?.hoursIn(timezone).periodFrom(startsAt)?.closesAt
  const calendar = calendarNameOf(ref)
  return { ...rest, closes_at, ...(calendar !== null && { calendar, timezone }), payload }
}

/** The payload stays the last member. */
function withOutcomes({ payload, ...rest }: Execution, outcomes: WaitOutcomes): Execution {
  return { ...rest, ...executionFieldsOf(outcomes), payload }
}

export function headersOf({ content }: DueRow): Header[] {
  return withTrace(content.headers, content.trace)
}

/** Publishes rows that a lane's cursor has just passed. No job is read or written: a chore does what must follow. */
export function dispatch(step: Step, lane: LaneRecord, entries: readonly Entry<DueRow>[], { id }: Destination): void {
  const { output, now } = step
  const { name } = lane
  const { type, topic } = splitLaneName(name)
  step.core.jobCounts.countDispatched(type, entries)
  for (const { position, row } of entries) {
    const lateMs = Math.max(now - (row.dueAt ?? position.fireAt), 0)
    const latest = output.lateness.at(-1)
    if (latest?.[0] === lateMs) latest[1]++
    else output.lateness.push([lateMs, 1])
  }
  const toPlan = step.choreSubjects(`plan ${name}`, now)
  if (topic === undefined) {
    lane.topicId ??= id
    const executions = listIn(output.executions, name)
    for (const { position, row } of entries) {
      const dueAt = row.dueAt ?? position.fireAt
      let execution = executionOf(step, type, position, row, dueAt > now ? dueAt : undefined)
      if (row.calendar) execution = withClosing(execution, step, row.calendar, Math.max(dueAt, now))
      if (row.outcomes) execution = withOutcomes(execution, row.outcomes)
      executions.push({ execution, headers: headersOf(row) })
    }
  } else {
    listIn(output.messages, name).push(...entries.map(({ row }) => row))
  }

  // A message has no worker to report on it, so its job is looked at too.
  for (const { row } of entries) if (row.recurs || row.target) toPlan.push(row.jobId)

  if (step.core.typeConfigs.get(type)?.events === 'outcomes') return
  for (const { row } of entries) {
    output.events.push({
      event: 'run.queued',
      job_id: row.jobId,
      type,
      status: 'QUEUED',
      at: now,
      event_id: step.newEventId(),
      scheduled_time: row.scheduledTime,
      attempt: row.attempt,
    })
  }
}

function listIn<Item>(lists: Map<string, Item[]>, name: string): Item[] {
  if (!lists.has(name)) lists.set(name, [])
  return lists.get(name)!
}
