import { LEASE_MS } from '../../claiming/lease'
import type { Reporter } from '../../claiming/reporter'
import type { Report } from '../../model/events'
import { systemClock } from '../../support/clock'
import { type HandlerResult, SUCCEEDED } from '../messages'
import { type Attempt, stopAwaiting } from './attempt'

/** Makes an attempt's reports. A start that has been put off goes before any other. */
export class AttemptReports {
  constructor(
    private readonly owner: string,
    private readonly reporter: Pick<Reporter, 'add'>,
  ) {}

  start(subject: Attempt): void {
    subject.owesStart = false
    this.alive(subject, 'attempt.started', subject.startedAt)
  }

  heartbeat(subject: Attempt, more?: Partial<Report>): void {
    this.alive(subject, 'attempt.heartbeat', Date.now(), more)
  }

  private alive(
    subject: Attempt,
    event: 'attempt.started' | 'attempt.heartbeat',
    at: number,
    more?: Partial<Report>,
  ): void {
    if (subject.owesStart) this.start(subject)
    const { job_id, type, scheduled_time, attempt, token } = subject.claimed.execution
    this.send(subject, {
      event,
      job_id,
      type,
      at,
      scheduled_time,
      attempt,
      token,
      owner: this.owner,
      lease_ms: LEASE_MS,
      progress: subject.progress,
      logs: subject.hasNewLogs ? subject.logs : undefined,
      ...more,
    })
  }

  end(subject: Attempt, outcome: Omit<HandlerResult, 'id'>, at = Date.now(), uptimeMs = systemClock.uptimeMs()): void {
    if (subject.owesStart) this.start(subject)
    const { job_id, type, scheduled_time, attempt, token } = subject.claimed.execution
    const report: Report = {
      event: outcome.event,
      job_id,
      type,
      at,
      scheduled_time,
      attempt,
      token,
      owner: this.owner,
      started_at: subject.startedAt,
      duration_ms: uptimeMs - subject.startedAtMs,
      result: outcome.result,
      logs: subject.logs,
    }
    // Encoding a report visits each of its members, so the usual success is spared those that it has no use for.
    if (outcome !== SUCCEEDED) {
      const { error, code, stack, retry, delay_ms, hold_key, callback } = outcome
      const { follow_ups, result_dropped, handed_back } = outcome
      Object.assign(report, { error, code, retry, delay_ms, hold_key, callback })
      Object.assign(report, { follow_ups, stack, result_dropped, handed_back })
    }
    this.send(subject, report)
  }

  private send(subject: Attempt, report: Report): void {
    subject.hasNewLogs = false
    this.reporter.add(subject.shard, report)
    stopAwaiting(subject)
  }
}
