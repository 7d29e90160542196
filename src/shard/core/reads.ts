// The rules are synchronous, so what they decide by is read first: beside a job's head, that is little. Payloads are
// read afterwards, for the rows that move. Each function here returns what the task will cost, in bytes to read.

import { commandOfBulk } from '../../model/bulk'
import type { Command } from '../../model/command'
import { type Changes, recurs } from '../../model/definition'
import { runKey } from '../../model/events'
import { splitFollowUps } from '../../model/follow-ups'
import { Rejection } from '../../model/rejection'
import { readOwnCommand } from './job/attempts/follow-ups'
import { type Job, nextRunOf, tokenOf } from './job/job'
import { callReceiptName, waitingReceiptName } from './job/links/calls'
import { receiptName } from './job/ops/repeats'
import { timesThatMayHaveFailed } from './job/ops/retry'
import { isMissed } from './job/schedule/misfires'
import type { WorkingSet } from './persist/working-set'
import { timeInSubject } from './queue/chores'
import type { Step } from './step'
import type { Task } from './tasks'

/** A guess at the size of a failed run whose job is gone. */
const UNKNOWN_ROW_BYTES = 16 * 1024
/** Parsing a cron expression and finding its next time costs as much CPU as reading this much, for each character. */
const CRON_BYTES_PER_CHARACTER = 100
/** The same for the costliest repeat rule, which takes a few milliseconds, and for one that is usual. */
const RRULE_BYTES = { costliest: 64 * 1024, usual: 4096 }
/** About what the events of a thousand runs take. */
const MANY_RUNS_BYTES = 256 * 1024
const MESSAGE_BYTES = 512
/** A command's own step erases a deleted job's first failed runs, and chores erase the rest. */
const ERASED_BYTES = { first: 16 * 1024, later: 512 * 1024 }

export function askForReads(step: Step, job: Job | null, task: Task): number {
  return askForTask(step.workingSet, job, task) + (job ? costOfChanging(step, job, task) : 0)
}

function askForTask(workingSet: WorkingSet, job: Job | null, task: Task): number {
  const { jobId } = task
  switch (task.kind) {
    case 'command':
      return askForCommand(workingSet, jobId, job, task.command)
    case 'bulk':
      return askForCommand(workingSet, jobId, job, commandOfBulk(task.bulk))
    case 'report': {
      const own =
        job && task.report.follow_ups
          ? splitFollowUps(task.report.follow_ups).filter((sent) => sent.jobId === jobId)
          : []
      return own.reduce((sum, { text }) => sum + askForCommand(workingSet, jobId, job, readOwnCommand(jobId, text)), 0)
    }
    case 'redrive':
      return askForFailedRuns(workingSet, jobId, job, [task.scheduledTime])
    case 'forget':
      return askForFailedRuns(workingSet, jobId, job, [timeInSubject(task)])
    case 'erase':
      return askForFailedRunsFrom(workingSet, jobId, timeInSubject(task), ERASED_BYTES.later)
    case 'oversized':
      workingSet.wantRow(jobId, task.position)
      return 0
    case 'notify':
    case 'unsubscribe':
      if (task.page !== null) workingSet.waiterPages.want(task.page, task.page)
      return task.page === null ? 0 : MANY_RUNS_BYTES
    case 'children':
      for (const { name } of task.news) workingSet.childRecords.want(name, name)
      for (const { callId, changedAt } of task.arrivals) if (changedAt > 0) askForCalls(workingSet, job, [callId!])
      return task.news.length * MESSAGE_BYTES
    case 'forgetChild':
      workingSet.childRecords.want(jobId, jobId)
      return MESSAGE_BYTES
    case 'dropPages':
      workingSet.waiterPages.want(task.through!.sequence, task.through!.sequence)
      return UNKNOWN_ROW_BYTES
    case 'subscribe':
      if (job && task.expected && !job.ties?.callIds.includes(task.expected.callId)) {
        askForReceipt(workingSet, callReceiptName(jobId, task.expected.callId))
      }
      return MESSAGE_BYTES + (job?.history.at(-1)?.result?.length ?? 0)
    case 'dependency':
      askForCalls(workingSet, job, task.news.change?.callIds ?? [])
      return MESSAGE_BYTES + (task.news.result?.length ?? 0)
    default:
      return 0
  }
}

function askForCommand(workingSet: WorkingSet, jobId: string, job: Job | null, command: Command | Rejection): number {
  if (command instanceof Rejection) return 0
  const { op, commandId, changes, sentWith } = command
  if (sentWith && sentWith.children !== null) askForReceipt(workingSet, waitingReceiptName(jobId, sentWith.callId))
  if (commandId !== null && !job?.commandIds.includes(commandId)) {
    askForReceipt(workingSet, receiptName(jobId, commandId))
  }
  let bytes = costOfSchedule(changes, 'costliest') + (changes.after?.length ?? 0) * MESSAGE_BYTES
  if (!job) return bytes
  if (op === 'upsert' || op === 'create' || op === 'update') workingSet.contents.want(job.content)
  if (op === 'backfill') bytes += MANY_RUNS_BYTES
  if (op === 'retry' || op === 'dismiss' || op === 'backfill') {
    return bytes + askForFailedRuns(workingSet, jobId, job, timesThatMayHaveFailed(job, command.scheduledTime))
  }
  if (!job.lastFailure) return bytes
  // A job that was never changed and has had one run has no other failed run, which spares it a scan.
  if (op === 'delete' && (job.version > 1 || job.runCount > 1)) {
    return bytes + askForFailedRunsFrom(workingSet, jobId, 0, ERASED_BYTES.first + job.contentBytes)
  }
  return bytes + askForFailedRuns(workingSet, jobId, job, [job.lastFailure.scheduledTime])
}

/** A job that was deleted and made again has forgotten the calls that have sent it. */
function askForCalls(workingSet: WorkingSet, job: Job | null, callIds: readonly string[]): void {
  if (!job || callIds.some((callId) => job.ties?.waitingCallIds.includes(callId))) return
  for (const callId of callIds) askForReceipt(workingSet, waitingReceiptName(job.id, callId))
}

function askForReceipt({ receipts }: WorkingSet, name: string): void {
  receipts.want(name, name)
}

function askForFailedRuns({ failedRuns }: WorkingSet, jobId: string, job: Job | null, times: number[]): number {
  for (const scheduledTime of times) failedRuns.wanted.set(runKey(jobId, scheduledTime), { jobId, scheduledTime })
  return times.length * (job?.contentBytes ?? UNKNOWN_ROW_BYTES)
}

function askForFailedRunsFrom({ failedRuns }: WorkingSet, jobId: string, from: number, bytesMax: number): number {
  failedRuns.wantedScans.set(runKey(jobId, from), { jobId, from, bytesMax })
  return bytesMax
}

function costOfSchedule({ cron, rrule }: Pick<Changes, 'cron' | 'rrule'>, rule: keyof typeof RRULE_BYTES): number {
  return rrule ? RRULE_BYTES[rule] : (cron?.length ?? 0) * CRON_BYTES_PER_CHARACTER
}

/** A guess at the rows that will move, the messages that will be sent, and the work on the job's schedule. */
function costOfChanging(step: Step, job: Job, task: Task): number {
  const { definition, runs, contentBytes } = job
  const next = nextRunOf(job)
  const planBytes = costOfSchedule(definition, 'usual') + contentBytes
  if (task.kind === 'report' && task.report.event !== 'attempt.failed' && task.report.event !== 'attempt.snoozed') {
    // The usual start and success move no row. Only a run that waits for this one, or one to be planned, needs any.
    const isQuiet =
      !task.report.follow_ups &&
      runs.every(({ state, stage }) => stage === 'open' || state.is === 'due' || runs.length === 1)
    if (isQuiet && !(recurs(definition) && next && tokenOf(next) !== null)) return 0
  }
  if (task.kind === 'prune' || task.kind === 'foreign') return 0
  if (task.kind === 'expire') return (definition.after?.length ?? 0) * MESSAGE_BYTES
  const undispatched = runs.filter((run) => run.terms && tokenOf(run) === null).length
  const mayChangeMany =
    runs.some(({ stage }) => stage === 'pending') ||
    (definition.misfire === 'all' && next && isMissed(job, next.dueAt, step))
  return (
    planBytes +
    undispatched * contentBytes +
    (mayChangeMany ? MANY_RUNS_BYTES : 0) +
    (definition.after?.length ?? 0) * MESSAGE_BYTES
  )
}
