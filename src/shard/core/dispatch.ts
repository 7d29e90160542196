import type { Execution } from '../../model/events'
import type { Entry } from './lane'
import type { DueRow, LaneRecord, Position } from './state'
import type { Step } from './step'

/** An execution topic that can be written just now. */
export interface Destination {
  id: string
  /** After this long, an execution that no worker has taken may be gone. */
  retentionMs: number
}

export function executionOf(step: Step, type: string, position: Position, row: DueRow): Execution {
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

/** Publishes rows that a lane's cursor has just passed. No job is read or written: what must follow is a chore. */
export function dispatch(
  step: Step,
  lane: LaneRecord,
  entries: readonly Entry<DueRow>[],
  { id, retentionMs }: Destination,
): void {
  const { output, now } = step
  const type = lane.name
  lane.topicId ??= id
  step.memory.census.countDispatched(type, entries.length)
  const executions = output.executions.get(type) ?? []
  output.executions.set(type, executions)
  const toAudit = step.reminder(`audit ${type}`, now + retentionMs, entries.at(-1)?.position)
  const toPlan = step.reminder(`plan ${type}`, now)

  for (const { position, row } of entries) {
    executions.push({ execution: executionOf(step, type, position, row), headers: row.content.headers })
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
    toAudit.push(row.jobId)
    if (row.recurs) toPlan.push(row.jobId)
  }
}
