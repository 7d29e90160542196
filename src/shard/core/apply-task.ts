// Hands one task to the rules, as an input of its job, and answers any request that waits for it.

import type { AllowedTypes } from '../../model/access'
import { type JobView, mayWaitForKey } from '../../model/job-view'
import { Rejection } from '../../model/rejection'
import { applySignOfLife } from './attempts'
import { isAllowedReport } from './job/access'
import { isSignOfLife, sendAnswer, tokenInReport } from './job/attempts/reports'
import { decide } from './job/decide'
import type { JobInput } from './job/inputs'
import { type Job, tokenOf } from './job/job'
import { applyCommand } from './job/ops/commands'
import type { Answer } from './job/ops/op'
import { quarantineJob } from './job/ops/pause'
import { receiveHandover } from './persist/handover'
import { fingerprintOfPlan, planRow } from './persist/row-plan'
import type { LoadedJob } from './persist/working-set'
import { applyPruneTask, dropIfForeign } from './pruning'
import type { Fault, Quarantine, Suspect } from './quarantine'
import { type ChoreTask, isAudited, kindOfLane, timeInSubject } from './queue/chores'
import { messageBytes } from './queue/executions'
import type { BlockedRowTask } from './queue/rows'
import type { Step } from './step'
import type { HandoverTask, PruneTask, Task } from './tasks'
import { rowInLineOf, viewWithContent } from './views'

const LOOK: JobInput = { kind: 'look' }

/** Returns the fault if a rule throws. The step must then be dropped. */
export function applyTask(step: Step, task: Task, quarantine: Quarantine): Fault | null {
  const { jobId } = task
  const loaded = step.workingSet.jobs.get(jobId)!
  const suspect = quarantine.suspects.get(jobId)
  step.jobId = jobId
  step.reopenedAt = step.now
  step.front = null
  step.allowedTypes = allowedTypesOf(task)
  // The broker's clock counts, unless both the producer's and the server's say that it is ahead. A follow-up has none.
  const isFromBroker = task.kind === 'command' && task.committedAt > 0
  step.commandAt = isFromBroker ? Math.min(task.committedAt, Math.max(task.sentAt, step.now)) : step.now
  loaded.commandsUpTo = step.commandsUpTo
  let faultyTask: Task | null = null
  try {
    const isForeignTimer = dropIfForeign(step, loaded, task)
    if (task.kind === 'prune') applyPruneTask(step, task)
    if (task.kind === 'handover') receiveHandover(step.core, task)
    if (isForeignTimer || task.kind === 'prune' || task.kind === 'handover') return null
    if (suspect?.pausesJob && !suspect.skipsAll) pauseSuspect(step, loaded, suspect, quarantine)
    if (suspect && quarantine.skips(suspect, task)) {
      skipTask(step, loaded, task, suspect)
      return null
    }
    faultyTask = task
    if (task.kind === 'report' && !isAllowedReport(loaded.job, task.report)) return null
    const isHeard = task.kind === 'report' && isSignOfLife(task.report)
    const isCurrent = isHeard && loaded.job && applySignOfLife(step, loaded.job, task.report)
    if (isCurrent && task.report.checkpoint === undefined) return null
    loaded.isTouched = true
    const { job, answer } = decide(loaded.job, inputOf(step, loaded, task), step)
    loaded.job = job?.isRemoved ? null : job
    if (task.kind === 'command' && task.requestId !== null) respond(step, task.requestId, answer!, task.wantsView)
    if (quarantine.paused.size > 0 && !job?.isPaused) quarantine.paused.delete(jobId)
    return null
  } catch (error) {
    return { jobId, error, task: faultyTask }
  }
}

function allowedTypesOf(task: Task): AllowedTypes {
  return (
    (task.kind === 'command' ? task.allowedTypes : task.kind === 'report' ? task.report.allowed_types : null) ?? null
  )
}

/** Does the part of a task that is about the shard's own indexes, and returns the part that is about the job. */
function inputOf(step: Step, loaded: LoadedJob, task: Exclude<Task, HandoverTask | PruneTask>): JobInput {
  const { leases, keyScheduler, settings, checkpoint } = step.core
  if ('position' in task) return inputOfBlockedRow(step, loaded, task)
  if ('subject' in task) return inputOfChore(step, loaded, task)
  if (task.kind === 'lapse') {
    const { token } = task
    const lease = leases.get(token)
    leases.end(token)
    if (checkpoint.isRestored) return { kind: 'restored', tokens: [token] }
    return lease ? { kind: 'lapse', token, isTimeout: lease.timer.at >= lease.timeoutAtMs } : LOOK
  }
  if (task.kind === 'report' && task.report.event !== 'attempt.asked') {
    const { report } = task
    const token = tokenInReport(report, settings)
    if (loaded.job?.runs.some((run) => tokenOf(run) === token && run.scheduledTime === report.scheduled_time)) {
      keyScheduler.noteReport(token, report)
    }
  }
  return task
}

function inputOfChore({ now, core }: Step, { before }: LoadedJob, task: ChoreTask): JobInput {
  const { kind, through } = task
  if (before) {
    // The chore is used up, so the job needs another if it still wants that wakeup. Two kinds can come early.
    const mayBeEarly = kind === 'calendar' || kind === 'rewind'
    before.wakeups = before.wakeups.filter(({ lane, at }) => kindOfLane(lane) !== kind || (at > now && !mayBeEarly))
  }
  if (kind === 'plan' || kind === 'deadline' || kind === 'calendar') return LOOK
  if (kind === 'forget' || kind === 'erase') {
    return { kind, scheduledTime: timeInSubject(task), sequence: through?.sequence ?? 0 }
  }
  if (kind === 'dropPages') return { kind, page: through!.sequence }
  if (kind !== 'audit') return { kind }
  const audited = before?.rows.flatMap(({ position }) => (isAudited(position, task) ? position : [])) ?? []
  const tokens = audited.map(({ sequence }) => sequence)
  if (core.checkpoint.isRestored) return { kind: 'restored', tokens }
  return { kind: 'unheard', tokens, isPaced: audited[0]?.place != null }
}

/** Whatever the rules make of its run, the row goes, so that its lane or its key can go on. */
function inputOfBlockedRow(step: Step, loaded: LoadedJob, { kind, position }: BlockedRowTask): JobInput {
  const row = loaded.before?.rows.find((other) => other.position.sequence === position.sequence)
  if (!row) return LOOK
  const { run, fingerprint, content } = row
  row.fingerprint = null
  if (kind === 'unwritable') loaded.keptInLane = run
  // An earlier task of the step may have changed the run, which then has yet to come due.
  const plan = loaded.job?.runs.includes(run) && tokenOf(run) === null ? planRow(loaded.job, run) : null
  if (!plan || plan.terms.content !== content || fingerprintOfPlan(plan) !== fingerprint) return LOOK
  if (kind === 'misplaced' || kind === 'unwritable') return LOOK

  step.front = { run, at: position.place ? step.now : Math.max(step.now, plan.startsAt) }
  if (kind !== 'oversized') return LOOK
  const stored = step.workingSet.contents.rows.get(position.sequence)!
  const error = `the message has ${messageBytes(stored)} bytes, which is over the max.message.bytes of ${stored.target!.topic}`
  return { kind, error }
}

function respond(step: Step, requestId: string, answer: Answer | Rejection, wantsView: boolean): void {
  if (answer instanceof Rejection) {
    return void step.output.answers.set(requestId, { kind: 'rejected', rejection: answer })
  }
  const { event, job } = answer
  const kind = event === 'job.scheduled' ? 'created' : event === 'job.unchanged' ? 'unchanged' : 'changed'
  step.output.answers.set(requestId, {
    kind,
    version: job?.version ?? 0,
    job: job && wantsView ? wholeViewOf(step, job) : undefined,
  })
}

/** The view gets its payload, and any wait for its key, later in the step. */
function wholeViewOf(step: Step, job: Job): JobView {
  const { core, workingSet, now } = step
  const view = viewWithContent(step, job)
  workingSet.contents.whenRead(job.content, () => {
    const head = workingSet.heads.get(job.id)
    const row = head && mayWaitForKey(view.waiting_for) && rowInLineOf(core, head, now)
    if (row) core.keyScheduler.explainWait(view, core.due.typeAt(row), row)
  })
  return view
}

function pauseSuspect(step: Step, loaded: LoadedJob, { error }: Suspect, quarantine: Quarantine): void {
  const { job } = loaded
  if (!job || job.isPaused || job.ending) return
  loaded.isTouched = true
  quarantineJob(job, error, step)
  quarantine.notePaused({ jobId: job.id, type: job.definition.type, error })
}

function skipTask(step: Step, { job }: LoadedJob, task: Task, { error }: Suspect): void {
  const rejection = new Rejection('internal_error', `a fault in duewheel stopped this: ${error}`)
  if (task.kind === 'command') applyCommand(job, { ...task, command: rejection }, step)
  if ('requestId' in task && task.requestId !== null) respond(step, task.requestId, rejection, false)
  if (task.kind === 'lapse') step.core.leases.end(task.token)
  // Its worker would otherwise hold the whole partition up. The audit dispatches the run again.
  if (task.kind === 'report') sendAnswer(task.report, 'decline', step)
}
