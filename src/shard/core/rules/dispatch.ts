import type { Execution } from '../../../model/events'
import type { Header } from '../../../model/field-readers'
import { keyOf, splitLaneName, valueOf } from '../../../model/target'
import { withTrace } from '../../../support/telemetry/trace-context'
import { byFireTime, type Entry } from '../indexes/lane'
import type { DueRow, LaneRecord, RowPosition } from '../state'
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
  const parts = [keyOf(row.target!), valueOf(row.target!, row.content.payload)]
  const headers = headersOf(row).flatMap(({ name, value }) => [name, value])
  return [...parts, ...headers].reduce((sum, part) => sum + Buffer.byteLength(part ?? ''), 0)
}

export function isOversized(row: DueRow, destination: Destination | undefined): boolean {
  return destination?.refusedBytes !== undefined && messageBytes(row) >= destination.refusedBytes
}

export function executionOf(step: Step, type: string, position: RowPosition, row: DueRow): Execution {
  return {
    job_id: row.jobId,
    type,
    scheduled_time: row.scheduledTime,
    attempt: row.attempt,
    max_attempts: row.maxAttempts,
    timeout_ms: row.timeoutMs,
    token: step.tokenOf(position),
    payload: row.content.payload,
  }
}

export function headersOf({ content }: DueRow): Header[] {
  return withTrace(content.headers, content.trace)
}

/** Publishes rows that a lane's cursor has just passed. No job is read or written: what must follow is a chore. */
export function dispatch(
  step: Step,
  lane: LaneRecord,
  entries: readonly Entry<DueRow>[],
  { id, retentionMs }: Destination,
): void {
  const { output, now } = step
  const { name } = lane
  const { type, topic } = splitLaneName(name)
  step.core.jobCounts.countDispatched(type, entries)
  for (const [fireAt, count] of byFireTime(entries)) output.lateness.push([now - fireAt, count])
  const toPlan = step.choreSubjects(`plan ${name}`, now)
  if (topic === undefined) {
    lane.topicId ??= id
    const executions = listIn(output.executions, name)
    const toAudit = step.choreSubjects(`audit ${name}`, now + retentionMs, entries.at(-1)?.position)
    for (const { position, row } of entries) {
      executions.push({ execution: executionOf(step, type, position, row), headers: headersOf(row) })
      toAudit.push(row.jobId)
    }
  } else {
    listIn(output.messages, name).push(...entries.map(({ row }) => row))
  }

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
    // A message has no worker to report on it, so its job is looked at too.
    if (row.recurs || row.target) toPlan.push(row.jobId)
  }
}

function listIn<Item>(lists: Map<string, Item[]>, name: string): Item[] {
  if (!lists.has(name)) lists.set(name, [])
  return lists.get(name)!
}
