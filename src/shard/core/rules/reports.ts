import type { Report } from '../../../model/events'
import { formatDuration } from '../../../model/time/duration'
import type { Job, LeaseRow, Run } from '../state'
import type { Step } from '../step'
import type { LapseTask, ReportTask } from '../tasks'
import { addFollowUpReads, succeedWithFollowUps } from './follow-ups'
import { answerQuestion, withdrawConfirmation } from './questions'
import type { Rule } from './rule'
import { failAttempt, loseAttempt, snoozeAttempt } from './runs'

// Workers' reports, and leases that lapse for want of one. A report can arrive late, twice, or with an unknown token.

const LEASE_MIN_MS = 1000
const ENDLESS_MS = 2 ** 48

export const REPORT_RULE: Rule<ReportTask> = {
  reads(reads, job, { report }) {
    if (job && report.follow_ups) addFollowUpReads(reads, job, report.follow_ups)
    // A retry or a dead letter is a copy of the attempt's row. A success with follow-ups can be refused.
    if (job && (report.event === 'attempt.failed' || report.event === 'attempt.snoozed' || report.follow_ups)) {
      reads.addRunRows(job, (_, scheduledTime) => scheduledTime === report.scheduled_time)
    }
  },
  apply: (step, job, { report }) => applyReport(step, job, report),
}

export const LAPSE_RULE: Rule<LapseTask> = {
  reads(reads, job, { lease }) {
    if (job) reads.addRunRows(job, ({ sequence }) => sequence === lease.sequence)
  },
  apply: (step, job, { lease }) => applyLapse(step, job, lease),
}

function applyReport(step: Step, job: Job | null, report: Report): void {
  const { idPrefix } = step.core.settings
  const isOurs = report.token.startsWith(idPrefix)
  const sequence = isOurs ? Number(report.token.slice(idPrefix.length)) : NaN
  const run = job?.runs.find(
    ({ scheduledTime, position, formerSequences }) =>
      scheduledTime === report.scheduled_time &&
      (position.sequence === sequence ? step.isDispatched(position) : formerSequences.includes(sequence)),
  )
  const current = run?.position.sequence === sequence ? run : undefined
  if (report.event === 'attempt.asked') return answerQuestion(step, job, current, report)
  if (job && current) return applyCurrent(step, job, current, report)

  // The first success of an open run wins, even from an attempt that was given up on.
  if (job && run && report.event === 'attempt.succeeded') return succeedWithFollowUps(step, job, run, report)
  const isUnwanted = report.event === 'attempt.started' || (report.event === 'attempt.heartbeat' && !run)
  if (isOurs && isUnwanted) {
    step.output.control.push({
      op: 'abort',
      job_id: report.job_id,
      scheduled_time: report.scheduled_time,
      token: report.token,
    })
  }
}

function applyCurrent(step: Step, job: Job, run: Run, report: Report): void {
  step.core.keyScheduler.noteReport(run.position.sequence, report)
  if (report.event === 'attempt.started' || report.event === 'attempt.heartbeat') {
    return keepAlive(step, job, run, report)
  }
  withdrawConfirmation(step, job, run, report)
  if (report.event === 'attempt.succeeded') return succeedWithFollowUps(step, job, run, report)
  if (report.event === 'attempt.snoozed') return snoozeAttempt(step, job, run, report)
  const { code = 'handler_error', error = 'the worker gave no reason' } = report
  failAttempt(step, job, run, { outcome: code === 'timeout' ? 'timed_out' : 'failed', code, error }, report)
}

function keepAlive(step: Step, job: Job, run: Run, report: Report): void {
  const { leases } = step.core
  const {
    scheduledTime,
    timeoutMs,
    position: { sequence },
  } = run
  if (run.start) {
    leases.renew(sequence, step.uptimeMs)
  } else {
    // A worker that names no lease will send no heartbeats, so only the timeout watches it.
    const leaseMs = Math.max(report.lease_ms ?? ENDLESS_MS, LEASE_MIN_MS)
    leases.grant(
      { sequence, jobId: job.id, scheduledTime, leaseMs, timeoutAt: step.now + timeoutMs },
      timeoutMs,
      step.uptimeMs,
    )
    run.start = {
      at: report.started_at ?? report.at ?? step.now,
      owner: report.owner ?? null,
      progress: null,
      logs: null,
    }
    step.workingSet.save(job)
  }
  const { progress = run.start.progress, logs = run.start.logs } = report
  if (progress !== run.start.progress || logs !== run.start.logs) {
    Object.assign(run.start, { progress, logs })
    step.workingSet.save(job)
  }
}

function applyLapse(step: Step, job: Job | null, { sequence }: LeaseRow): void {
  const { leases } = step.core
  const lease = leases.get(sequence)
  const run = job?.runs.find(({ position }) => position.sequence === sequence)
  if (!job || !run || !lease) return leases.end(sequence)
  if (lease.timer.at < lease.timeoutAtMs) return loseAttempt(step, job, run)
  step.abort(job, run)
  failAttempt(step, job, run, {
    outcome: 'timed_out',
    code: 'timeout',
    error: `the attempt took longer than ${formatDuration(run.timeoutMs)}`,
  })
}
