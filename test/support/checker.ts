// Holds a recorded history against duewheel's promises. The simulator, the chaos run and the broker tests share it.
//
// A history is taken once faults have stopped, recurring jobs have been cancelled, and all has gone quiet:
//   commands     [{ jobId, commandId, op?, fields?, payload?, sentAt?, committedAt?, isMisplaced? }] that Kafka acknowledged;
//                it had each by `committedAt`, on its job's own partition unless `isMisplaced`. `fields` are the job's.
//                Some have a `call` that they were sent in together, or the `types` to which their sender is limited.
//   reports      workers' reports that have a `committedAt`, in the same sense
//   doubtful     commands whose outcome the sender never learned
//   events       the status topic's committed records, each job's in order, and in the simulator with `committedAt`
//   executions   the run topics' committed records, each with the `timestamp` of its dispatch and, in the simulator,
//                the time at which it reached Kafka as `writtenAt`
//   deadLetters  the dead-letter topic's committed records
//   rejected     the committed records of the topic of refused commands
//   periods      { jobId: ms } for recurring jobs that were never edited
//   messages     [{ job_id, payload }] on targets
//   leadMs       the longest lead that any type had
//   outcomesOnly set if the types have `events: "outcomes"`, so that there is no `run.queued`
//   retentionMs  how long a finished job is kept, if that is short: a job that is forgotten may use a run key again

import { ACCESS_RULES } from './access-rules'
import { AwaitedJobs } from './awaited-jobs'
import { BUSINESS_RULES } from './business-rules'
import { CALL_RULES } from './call-rules'
import { DEPENDENCY_RULES } from './dependency-rules'
import {
  applies,
  ENDINGS,
  groupBy,
  isFinished,
  recurs,
  replayJobs,
  runKeyOf,
  saysNothingOfJob,
  tenantKeyOf,
} from './job-lives'
import { KEY_RULES } from './key-rules'
import { LONG_JOB_RULES } from './long-job-rules'
import { REPEAT_RULES } from './repeat-rules'
import { ORDER_RULES } from './order-rules'
import { READ_RULES } from './read-rules'
import { REFUSAL_RULES } from './refusal-rules'
import { START_RULES } from './start-rules'
import { STATUS_RULES } from './status-rules'

/** What each event may follow in one run's life. */
const MAY_FOLLOW = {
  'run.queued': [undefined, 'run.retrying', 'run.reopened'],
  'run.retrying': ['run.queued'],
  'run.succeeded': ['run.queued', 'run.retrying'],
  'run.failed': ['run.queued'],
  'run.cancelled': [undefined, 'run.queued', 'run.retrying', 'run.reopened'],
  'run.skipped': [undefined, 'run.reopened'],
  'run.reopened': ['run.cancelled', 'run.failed'],
}
/** A backfill reopens whatever may have ended. */
const MAY_BE_BACKFILLED = [undefined, 'run.succeeded', 'run.skipped', 'run.reopened']
const MISPLACED_NOTICE_MS = 1000

/** When a run's events show that it was due, at the earliest. */
function dueTimeOf(event, runEvents, jobEvents, leadMs) {
  const before = runEvents[runEvents.indexOf(event) - 1]
  const isRetry = before?.event === 'run.retrying' || before?.event === 'run.reopened'
  if (!isRetry || !(before.next_run_at <= event.at + leadMs)) return event.scheduled_time
  // An operator can bring the attempt forward.
  const since = jobEvents.slice(jobEvents.indexOf(before), jobEvents.indexOf(event))
  const times = since.flatMap((other) => (applies(other, 'retry') || applies(other, 'trigger') ? other.at : []))
  return Math.max(Math.min(before.next_run_at, ...times), event.scheduled_time)
}

const RULES = {
  ...ACCESS_RULES,
  ...KEY_RULES,
  ...ORDER_RULES,
  ...BUSINESS_RULES,
  ...DEPENDENCY_RULES,
  ...CALL_RULES,
  ...LONG_JOB_RULES,
  ...REPEAT_RULES,
  ...REFUSAL_RULES,
  ...START_RULES,
  ...STATUS_RULES,
  ...READ_RULES,

  *'no acknowledged command is lost'({ commands, serverEvents }) {
    const answered = new Set(serverEvents.map(({ command_id }) => command_id))
    for (const { commandId, jobId } of commands) {
      if (commandId && !answered.has(commandId)) yield `${commandId} for ${jobId} was never answered`
    }
  },

  *'no scheduled run is lost'({ jobs, runs, clocksDiffer }) {
    for (const events of jobs.values()) {
      const last = events.findLast(({ event }) =>
        ['job.scheduled', 'job.updated', 'job.cancelled', 'job.deleted'].includes(event),
      )
      if (last?.scheduled_time === undefined || runs.has(runKeyOf(last))) continue
      // Once a clock that was ahead is put right, a job goes back to before the time that it announced. From there it
      // can use up its `max_runs`, or skip a span of occurrences with one event.
      const isUsedUp = events
        .slice(events.indexOf(last))
        .some(({ code }) => ['max_runs', 'paused', 'misfire'].includes(code))
      if (!(clocksDiffer && isUsedUp)) yield `${runKeyOf(last)} never came due`
    }
  },

  *'no occurrence is lost'({ jobs, periods = {} }) {
    for (const [jobId, periodMs] of Object.entries(periods)) {
      const events = (jobs.get(jobId) ?? []).filter(({ event }) => event.startsWith('run.'))
      const times = new Set(events.map(({ scheduled_time }) => scheduled_time))
      const breaks = new Set(
        events
          .filter(({ event, code }) => ['misfire', 'overlap', 'paused'].includes(code) || event === 'run.cancelled')
          .map(({ scheduled_time }) => scheduled_time),
      )
      const last = Math.max(...times)
      for (const time of times) {
        if (time < last && !times.has(time + periodMs) && !breaks.has(time)) {
          yield `${jobId}@${time + periodMs} is missing`
        }
      }
    }
  },

  *'nothing is early'({ executions, jobs, runs, triggered, leadMs }) {
    for (const execution of executions) {
      const { timestamp, not_before = timestamp, scheduled_time } = execution
      if (not_before < scheduled_time || timestamp + leadMs < not_before) {
        yield `${runKeyOf(execution)} was dispatched at ${execution.timestamp}`
      }
    }
    for (const [key, events] of runs) {
      for (const [index, { event, at, scheduled_time }] of events.entries()) {
        const before = events[index - 1]
        if (event === 'run.queued' && at + leadMs < scheduled_time) yield `${key} was queued at ${at}`
        // A retry is rightly brought forward by a trigger, or if it was planned by a clock that has since gone back.
        if (triggered.has(key)) continue
        // So it is by the op `retry`, and by a second correction of its type, which announces the new time.
        const ofJob = before?.event === 'run.retrying' ? jobs.get(before.job_id) : []
        const bringsForward = (edit) =>
          (applies(edit, 'retry', 'callback') && edit.scheduled_time === scheduled_time) ||
          (before.code === 'type_changed' && edit.event === 'job.updated' && edit.next_run_at <= at + leadMs)
        if (ofJob.slice(ofJob.indexOf(before), ofJob.indexOf(events[index])).some(bringsForward)) continue
        if (
          event === 'run.queued' &&
          before?.event === 'run.retrying' &&
          at >= before.at &&
          at + leadMs < before.next_run_at
        ) {
          yield `${key} was retried at ${at}`
        }
      }
    }
  },

  *'each execution is published once'({ executions, dispatches, runs, messages = [], outcomesOnly }) {
    for (const [token, same] of groupBy(executions, ({ token }) => token)) {
      if (same.length > 1) yield `${token} has ${same.length} copies`
    }
    const isMessage = ({ execution, job }) => !execution && job.definitions.some(({ target }) => target)
    const published = groupBy([...executions, ...dispatches.filter(isMessage)], runKeyOf)
    for (const key of new Set([...published.keys(), ...runs.keys()])) {
      const countOf = (...names) => (runs.get(key) ?? []).filter(({ event }) => names.includes(event)).length
      const count = published.get(key)?.length ?? 0
      if (outcomesOnly) {
        // An execution may have been cancelled, and a late success may end a run whose retry was never dispatched.
        const most = countOf('run.retrying', 'run.succeeded', 'run.failed', 'run.cancelled')
        const least = countOf('run.retrying', 'run.failed') || countOf('run.succeeded')
        if (count < least || count > most) yield `${key} has ${count} executions, and not ${least} to ${most}`
      } else if (countOf('run.queued') !== count) {
        yield `${key} was queued ${countOf('run.queued')} times and has ${count} executions`
      }
    }
    // A message does not say which run it is.
    const [queued, copies] = [dispatches.filter(isMessage), messages].map((all) => groupBy(all, ({ job_id }) => job_id))
    for (const jobId of new Set([...queued.keys(), ...copies.keys()])) {
      const [expected, count] = [queued, copies].map((groups) => groups.get(jobId)?.length ?? 0)
      if (count !== expected) yield `${jobId} was queued ${expected} times and has ${count} messages`
    }
  },

  *'each event is published once'({ serverEvents }) {
    for (const [id, copies] of groupBy(serverEvents, ({ event_id }) => event_id)) {
      if (copies.length > 1) yield `${id} has ${copies.length} copies`
    }
  },

  *"a run's events are in order, and it ends once"({ runs, jobs, serverEvents, retentionMs = Infinity, outcomesOnly }) {
    const backfilled = new Set(
      serverEvents.filter(({ command }) => command?.op === 'backfill').map(({ job_id }) => job_id),
    )
    for (const [key, events] of runs) {
      for (const [index, { event, at, job_id }] of events.entries()) {
        const before = events[index - 1]?.event
        if (event === 'run.reopened' && backfilled.has(job_id) && MAY_BE_BACKFILLED.includes(before)) continue
        const mayBeForgotten = ENDINGS.includes(before) && at - events[index - 1].at >= retentionMs
        if (mayBeForgotten && MAY_FOLLOW[event].includes(undefined)) continue
        if (outcomesOnly && MAY_FOLLOW[event].includes('run.queued') && MAY_FOLLOW['run.queued'].includes(before)) {
          continue
        }
        const { code } = events[index]
        const isCutShort = event === 'run.skipped' && ['expired', 'calendar'].includes(code)
        if (isCutShort && MAY_FOLLOW['run.cancelled'].includes(before)) continue
        if (event === 'run.failed' && code === 'expired' && ['run.retrying', 'run.reopened'].includes(before)) continue
        if (code === 'callback_timeout' && events[index - 1]?.code === 'callback') continue
        if (MAY_FOLLOW[event].includes(before)) continue
        // A job that was deleted and scheduled anew may use a run key again.
        const ofJob = jobs.get(job_id) ?? []
        const between = ofJob.slice(ofJob.indexOf(events[index - 1]), ofJob.indexOf(events[index]))
        if (between.some(({ event }) => event === 'job.deleted') && MAY_FOLLOW[event].includes(undefined)) continue
        yield `${key} has ${event} after ${before ?? 'nothing'}`
      }
    }
  },

  *'only a scheduled job runs'({ jobs }) {
    for (const events of jobs.values()) {
      let isLive = false
      for (const event of events) {
        if (event.event === 'job.scheduled' || event.event === 'job.cancelled') isLive = event.event === 'job.scheduled'
        if (event.event === 'run.reopened') isLive = true
        if (event.event === 'run.queued' && !isLive) yield `${runKeyOf(event)} was queued`
      }
    }
  },

  *'a command counts for the runs that are due after it'({ commands, jobsWithRefusals, runs, leadMs, clocksDiffer }) {
    // A clock that is wrong puts a run on the wrong side of a command.
    if (clocksDiffer) return
    const commandsByJob = groupBy(commands, ({ jobId }) => jobId)
    for (const [jobId, events] of jobsWithRefusals) {
      for (const { commandId, committedAt, isMisplaced } of commandsByJob.get(jobId) ?? []) {
        const answer = commandId ? events.findIndex(({ command_id }) => command_id === commandId) : -1
        for (const event of events.slice(0, Math.max(answer, 0))) {
          const isDecision =
            event.event === 'run.queued' || (event.runKey && ['overlap', 'misfire'].includes(event.code))
          if (!isDecision) continue
          // A run that is dispatched at or after its time gets no allowance for the lead.
          const dueAt = dueTimeOf(event, runs.get(runKeyOf(event)), events, leadMs)
          if (committedAt + (isMisplaced ? MISPLACED_NOTICE_MS : 0) < (event.at < dueAt ? dueAt - leadMs : dueAt)) {
            yield `${runKeyOf(event)} had ${event.event} before ${commandId} was applied`
          }
        }
      }
    }
  },

  *'a success counts for the runs that are due after it'({ reports = [], executions, jobs }) {
    const dispatchedAt = new Map(executions.map(({ token, timestamp }) => [token, timestamp]))
    const successes = groupBy(
      reports.filter(({ event }) => event === 'attempt.succeeded'),
      runKeyOf,
    )
    for (const events of jobs.values()) {
      const open = new Map()
      for (const event of events) {
        // A run that is reopened starts afresh, so only the success of an execution from since then can end it.
        if (event.event === 'run.queued' && !open.has(runKeyOf(event))) open.set(runKeyOf(event), event)
        if (ENDINGS.includes(event.event)) open.delete(runKeyOf(event))
        if (event.code !== 'overlap') continue
        for (const [key, { at }] of open) {
          const hasSucceeded = ({ token, committedAt }) =>
            dispatchedAt.get(token) >= at && committedAt < event.scheduled_time
          if (successes.get(key)?.some(hasSucceeded)) yield `${runKeyOf(event)} was skipped after ${key} had succeeded`
        }
      }
    }
  },

  *'runs overlap only if they may'({ jobs, leadMs, clocksDiffer }) {
    const isExclusive = ({ definition, isDebounced }) => isDebounced || (definition.overlap ?? 'allow') !== 'allow'
    for (const [jobId, events] of jobs) {
      const open = new Set()
      /** Runs that were due before an edit made the job exclusive may still overlap. */
      let exclusiveFrom = -Infinity
      for (const { event, scheduled_time, at, before, job, previous, execution } of events) {
        const isEdit = before.definitions.length > 0 && job.definition !== before.definition
        if (isEdit && !(isExclusive(before) && recurs(before.definition) === recurs(job.definition))) {
          exclusiveFrom = clocksDiffer ? Infinity : at + leadMs
          open.clear()
        }
        if (ENDINGS.includes(event)) open.delete(scheduled_time)
        if (!execution || !isExclusive(job) || scheduled_time <= exclusiveFrom) continue
        // An ordered key takes a retried run back at any time, since it runs one at a time anyway.
        if (tenantKeyOf(jobId) && previous && !open.has(scheduled_time)) continue
        if (open.add(scheduled_time).size > 1) yield `${jobId} has ${[...open]} open`
      }
    }
  },

  *'a success is reported by a worker'({ events, runs }) {
    const reported = new Set(events.filter(({ event }) => event === 'attempt.succeeded').map(runKeyOf))
    for (const [key, events] of runs) {
      const isMessage = ({ previous, job }) => !previous?.execution && job.definitions.some(({ target }) => target)
      if (events.some((event) => event.event === 'run.succeeded' && !isMessage(event)) && !reported.has(key)) {
        yield `no worker ran ${key}`
      }
    }
  },

  *'each failed run has one dead letter'({ serverEvents, deadLetters }) {
    const failures = groupBy(
      serverEvents.filter(({ event }) => event === 'run.failed'),
      runKeyOf,
    )
    const letters = groupBy(deadLetters, runKeyOf)
    for (const key of new Set([...failures.keys(), ...letters.keys()])) {
      if (failures.get(key)?.length !== letters.get(key)?.length) yield `${key} has ${letters.get(key)?.length ?? 0}`
    }
  },

  *'a payload arrives as it was sent'({ commands, doubtful = [], followUps = [], executions, messages = [] }) {
    const sent = new Set([...commands, ...doubtful, ...followUps].map(({ jobId, payload }) => `${jobId} ${payload}`))
    for (const { job_id, payload } of [...executions, ...messages]) {
      if (!sent.has(`${job_id} ${payload}`)) yield `${job_id} got ${payload.slice(0, 100)}`
    }
  },

  /** Before a history is taken, an operator ends each wait that a finding names, and no other. */
  *'every wait ends, or is named by a finding'({ jobs, runs }) {
    for (const [key, events] of runs) {
      // A reopened run that was moved before it came due has, like any other such run, no ending.
      const { event } = events.at(-1)
      if (!ENDINGS.includes(event) && event !== 'run.reopened') yield `${key} stopped at ${event}`
    }
    for (const [jobId, events] of jobs) {
      const status = events.findLast(({ status }) => status !== undefined)?.status
      if (status !== undefined && !isFinished(status)) yield `${jobId} is still ${status}`
    }
  },
}

/** Returns a line for each broken promise. */
export function check(history) {
  const serverEvents = replayJobs(history)
  const jobs = groupBy(
    serverEvents.filter((event) => !saysNothingOfJob(event)),
    ({ job_id }) => job_id,
  )
  const jobsWithRefusals = groupBy(serverEvents, ({ job_id }) => job_id)
  const facts = {
    leadMs: 0,
    ...history,
    serverEvents,
    jobs,
    jobsWithRefusals,
    runs: groupBy(
      serverEvents.filter(({ runKey }) => runKey),
      ({ runKey }) => runKey,
    ),
    dispatches: serverEvents.filter(({ event }) => event === 'run.queued'),
    triggered: new Set(serverEvents.filter(({ command }) => command?.op === 'trigger').map(runKeyOf)),
    awaited: new AwaitedJobs(jobs, jobsWithRefusals, history),
  }
  return Object.entries(RULES).flatMap(([rule, find]) => Array.from(find(facts), (finding) => `${rule}: ${finding}`))
}

export const RULE_NAMES = Object.keys(RULES)
