import { type Content, recurs } from '../../../model/definition'
import { LIMITS } from '../../../model/limits'
import { Rejection } from '../../../model/rejection'
import { laneName } from '../../../model/target'
import { overlapVerdict } from '../../../model/time/policies'
import type { Recurrence } from '../../../model/time/recurrence'
import type { DueRow, Job, Position } from '../state'
import type { Step } from '../step'
import type { CommandTask } from '../tasks'
import { messageBytes } from './dispatch'
import { fireTimeOf, recurrenceOf, runsLeft } from './job-times'
import { firstToRun, isOld, misfireAwaitsCommands, rewoundTime, useUpTo } from './misfires'
import {
  cancelRun,
  deliver,
  failAtOnce,
  finishIfIdle,
  fireAtOf,
  moveRun,
  openRun,
  reopenIfCancelled,
  skip,
} from './runs'

// How a job's next run is planned, and how it becomes an open run.

/** Makes `wantedTime` the job's next run, with this content. Null means that its schedule has no more. */
export function plan(step: Step, job: Job, wantedTime: number | null, content: Content): void {
  const { definition, isPaused } = job
  const recurrence = isPaused ? null : recurrenceOf(job)
  const scheduledTime = recurrence && wantedTime !== null ? firstToRun(step, job, recurrence, wantedTime) : wantedTime
  step.ledger.save(job)
  if (scheduledTime === null || (recurs(definition) && runsLeft(job) <= 0)) return exhaust(step, job, content)
  reopenIfCancelled(step, job, scheduledTime)
  job.earliestTime = Math.min(job.earliestTime, scheduledTime)

  const [lane, fireAt] = [laneName(definition.type, definition.target), fireTimeOf(job, scheduledTime)]
  if (recurrence && fireAt < step.now) step.memory.watermark.noteLatePlan(fireAt, step.now)
  const mayStart = !recurrence || (verdictFor(job) === 'start' && !misfireAwaitsCommands(step, job, scheduledTime))
  if (!isPaused && mayStart) {
    job.contentAt = step.addFirstRow(lane, fireAt, rowOf(job, scheduledTime, content, recurrence !== null))
    job.next = { scheduledTime, position: job.contentAt }
  } else {
    // Whether it may start can only be known when it is due.
    job.next = { scheduledTime, position: null }
    step.ledger.park(job, content)
    if (!isPaused) step.reminder(`plan ${lane}`, fireAt).push(job.id)
  }
}

export function rowOf({ id, definition }: Job, scheduledTime: number, content: Content, recurs = false): DueRow {
  const { maxAttempts, timeoutMs, target } = definition
  return { jobId: id, scheduledTime, attempt: 1, maxAttempts, timeoutMs, recurs, target, content }
}

type Verdict = ReturnType<typeof overlapVerdict>

export function verdictFor({ definition, runs, waiting }: Job): Verdict {
  return overlapVerdict(definition.overlap ?? 'allow', runs.length, waiting.length, LIMITS.openRuns)
}

/** A recurring job never stops without saying so. */
function exhaust(step: Step, job: Job, content: Content): void {
  const code = runsLeft(job) <= 0 ? 'max_runs' : job.definition.endAt === null ? 'last_occurrence' : 'end_at'
  job.next = null
  step.ledger.park(job, content)
  finishIfIdle(step, job, 'SUCCEEDED')
  step.emit('job.exhausted', job, { code })
}

/** Brings back retries and occurrences that were planned by a clock that was ahead. */
export function rewind(step: Step, job: Job): void {
  for (const run of job.runs) {
    const { movedAt, position } = run
    const waitsTooLong = movedAt !== null && movedAt > step.now && !step.isDispatched(position)
    if (waitsTooLong) moveRun(step, job, run, step.now + fireAtOf(run) - movedAt)
  }
  const recurrence = recurrenceOf(job)
  const resumeAt = recurrence && rewoundTime(step, job, recurrence)
  if (resumeAt !== null) plan(step, job, resumeAt, step.ledger.content(job))
}

/** Whether its next run has been dispatched, or is due and waits for a verdict. */
export function isBehind(step: Step, job: Job): boolean {
  const { next } = job
  if (!next || job.isPaused) return false
  if (next.position) return step.isDispatched(next.position)
  return fireTimeOf(job, next.scheduledTime) <= step.now && !step.memory.typeControls.get(job.definition.type)?.isPaused
}

/** Dispatch moves only a cursor. This brings the job's head up to date with it, before anything else looks. */
export function catchUp(step: Step, job: Job): void {
  if (job.next?.position && isBehind(step, job)) {
    const { scheduledTime, position } = job.next
    openNext(step, job, scheduledTime, position)
    if (recurs(job.definition)) planAfter(step, job, scheduledTime)
  }
  for (const run of job.runs) {
    if (step.memory.due.isTargetAt(run.position) && step.isDispatched(run.position)) deliver(step, job, run)
  }
}

/** Deals with an occurrence that has no row to be dispatched by, if it came due before the job's next command. */
export function catchUpWithSchedule(step: Step, job: Job): void {
  const { next } = job
  if (!next || !recurs(job.definition) || fireTimeOf(job, next.scheduledTime) > step.commandsUpTo) return
  if (next.position && isOld(step.memory, next.position)) replaceMissed(step, job, next.position)
  else if (!next.position && isBehind(step, job)) judge(step, job, next.scheduledTime, recurrenceOf(job)!)
}

/** A `plan` chore is taken again for as long as its job's verdict waits for inputs. */
export function planWhenDue(step: Step, job: Job): void {
  if (!job.next || job.next.position || !isBehind(step, job)) return
  const fireAt = fireTimeOf(job, job.next.scheduledTime)
  step.memory.gate.want('commands', fireAt)
  step.memory.watermark.noteLatePlan(fireAt, step.now)
  step.remindOnce(`plan ${laneName(job.definition.type, job.definition.target)}`, job.id)
}

/** Whether a command would have a run judged against open runs that a report, not yet applied, may have ended. */
export function awaitsReports(step: Step, job: Job, task: CommandTask): boolean {
  const { next, runs, definition } = job
  const mayBeRefused = definition.overlap !== null || runs.length >= LIMITS.openRuns - 1
  const hasOpenRun = runs.length > 0 || (next?.position != null && step.isDispatched(next.position))
  if (!mayBeRefused || !hasOpenRun || task.command instanceof Rejection) return false
  const startsRun = task.command.op === 'trigger' || task.command.op === 'retry'
  if (!startsRun && !isBehind(step, job)) return false
  task.readAt = Math.min(task.readAt, step.now)
  return !step.memory.gate.hasApplied('reports', job.id, task.readAt)
}

export function openNext(step: Step, job: Job, scheduledTime: number, position: Position): void {
  job.next = null
  openRun(step, job, { scheduledTime, attempt: 1, timeoutMs: job.definition.timeoutMs }, position)
  job.runCount++
  useUpTo(job, scheduledTime)
}

/** An occurrence is due while earlier runs may still be open. */
function judge(step: Step, job: Job, scheduledTime: number, recurrence: Recurrence): void {
  const afterMisfire = firstToRun(step, job, recurrence, scheduledTime)
  if (afterMisfire !== scheduledTime) return plan(step, job, afterMisfire, step.ledger.content(job))
  if (misfireAwaitsCommands(step, job, scheduledTime)) return

  const { gate } = step.memory
  const fireAt = fireTimeOf(job, scheduledTime)
  const verdict = verdictFor(job)
  // A report can only end a run, so an occurrence that may start anyway need not wait for any.
  if (verdict !== 'start' && !gate.hasApplied('reports', job.id, fireAt)) return
  if (verdict === 'skip') {
    // Any others that are overdue would be skipped too, and one event stands for them all.
    const knownUpTo = Math.min(step.commandsUpTo, gate.progress.reports.appliedFor(job.id))
    const last = recurrence.latest(scheduledTime, Math.max(scheduledTime, knownUpTo - (job.definition.spreadMs ?? 0)))
    skipForOverlap(step, job, scheduledTime, last)
    return planAfter(step, job, last)
  }
  letRun(step, job, scheduledTime, verdict)
  planAfter(step, job, scheduledTime)
}

/** An edit is about to replace a due occurrence. It runs, if it may, as the job that it was due for. */
export function judgeBeforeEdit(step: Step, job: Job, scheduledTime: number): void {
  const verdict = verdictFor(job)
  if (verdict === 'skip') skipForOverlap(step, job, scheduledTime, scheduledTime)
  else letRun(step, job, scheduledTime, verdict)
}

function skipForOverlap(step: Step, job: Job, first: number, last: number): void {
  const rest = last > first ? `; so were all up to ${new Date(last).toISOString()}` : ''
  const error = `it was skipped, since ${job.runs.length + job.waiting.length} earlier runs had not ended${rest}`
  useUpTo(job, first)
  skip(step, job, first, { next_run_at: undefined, code: 'overlap', error })
}

function letRun(step: Step, job: Job, scheduledTime: number, verdict: Exclude<Verdict, 'skip'>): void {
  const fireAt = fireTimeOf(job, scheduledTime)
  useUpTo(job, scheduledTime)
  job.runCount++
  if (verdict === 'replace') for (const run of job.runs) cancelRun(step, job, run)
  if (verdict === 'wait') job.waiting.push(scheduledTime)
  else addRun(step, job, scheduledTime, fireAt)
  step.memory.watermark.noteLatePlan(fireAt, step.now)
}

/** Counts from the scheduled instant and never from now, so a late shard shifts nothing. */
function planAfter(step: Step, job: Job, scheduledTime: number): void {
  job.next = null
  plan(step, job, recurrenceOf(job)!.next(scheduledTime), step.ledger.content(job))
}

/** Opens a run with a row of its own, apart from the job's next. */
export function addRun(
  step: Step,
  job: Job,
  scheduledTime: number,
  fireAt: number,
  row = rowOf(job, scheduledTime, step.ledger.content(job)),
  lane = laneName(job.definition.type, job.definition.target),
): void {
  job.earliestTime = Math.min(job.earliestTime, scheduledTime)
  openRun(step, job, row, step.addFirstRow(lane, Math.max(fireAt, scheduledTime), row))
}

/** Whether a run that is no occurrence may start. Half of the room is left for those that are. */
export function hasRoom({ definition, runs }: Job): boolean {
  return runs.length < (definition.overlap === null ? LIMITS.openRuns / 2 : 1)
}

/** After any task: starts runs that wait, and holds the next one back if it would now overlap. */
export function moveOn(step: Step, job: Job): void {
  while (job.waiting.length > 0 && !job.isPaused && hasRoom(job)) addRun(step, job, job.waiting.shift()!, step.now)
  if (job.definition.overlap !== null && job.next?.position && verdictFor(job) !== 'start') {
    plan(step, job, job.next.scheduledTime, step.ledger.content(job))
  }
}

/** Fails the run of a delayed message that its topic will not take, so that the messages behind it can go. */
export function failOversized(step: Step, job: Job, position: Position): void {
  if (job.next?.position?.sequence === position.sequence) {
    const { scheduledTime } = job.next
    openNext(step, job, scheduledTime, position)
    if (recurs(job.definition)) planAfter(step, job, scheduledTime)
  }
  const run = job.runs.find((run) => run.position.sequence === position.sequence)
  if (!run) return
  const row = step.ledger.row(position)
  const error = `the message has ${messageBytes(row)} bytes, which is over the max.message.bytes of ${row.target!.topic}`
  failAtOnce(step, job, run, 'too_large', error)
}

/** Replaces a missed row, which holds its lane up until then. */
export function replaceMissed(step: Step, job: Job, { sequence }: Position): void {
  const run = job.runs.find(({ position }) => position.sequence === sequence)
  if (run) moveRun(step, job, run, step.now)
  else if (job.next?.position?.sequence === sequence) plan(step, job, job.next.scheduledTime, step.ledger.content(job))
}
