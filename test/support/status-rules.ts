// The checker's rules for a job's status, and for its pause. They use `reads`: see read-rules.ts.

import { applies, defines, ENDINGS, isFinished, recurs, runKeyOf } from './job-lives'

const STATUS_OF = { 'run.succeeded': 'SUCCEEDED', 'run.failed': 'FAILED', 'run.cancelled': 'CANCELLED' }
const FAILURE_CODES = ['handler_error', 'timeout']

/** The status that these endings leave a job with. */
function statusAfter(endings, isRecurringAt, events) {
  let last
  for (const ending of endings) {
    const isOvertaken = last?.scheduled_time > ending.scheduled_time
    const isPassedOver = isRecurringAt(ending)
      ? ending.event === 'run.skipped' || (isOvertaken && last.event === 'run.failed')
      : last?.event === 'run.skipped' && hasOutdatedPayload(ending, last, events)
    if (!isPassedOver) last = ending
  }
  return STATUS_OF[last?.event] ?? 'CANCELLED'
}

/** A debounced job whose last run was skipped has not succeeded by an earlier run that was open at that time. */
function hasOutdatedPayload(ending, skip, events) {
  const wasBehindOpenRun = skip.job.isDebounced && skip.attempt === undefined && !isFinished(skip.status)
  const begins = (event) =>
    event.scheduled_time === ending.scheduled_time &&
    (event.event === 'run.reopened' ||
      defines(event) ||
      (applies(event, 'trigger') && event.at <= event.scheduled_time))
  const hasBegunSince = events.slice(events.indexOf(skip), events.indexOf(ending)).some(begins)
  return ending.event === 'run.succeeded' && wasBehindOpenRun && !hasBegunSince
}

export const STATUS_RULES = {
  *'a paused job starts nothing until it is resumed'({ jobs }) {
    for (const events of jobs.values()) {
      // A trigger is good for one attempt.
      const triggeredTimes = new Set()
      for (const event of events) {
        if (applies(event, 'trigger')) triggeredTimes.add(event.scheduled_time)
        if (event.event !== 'run.queued' || triggeredTimes.delete(event.scheduled_time)) continue
        if (event.before.isPaused) yield `${event.runKey} was queued`
      }
    }
  },

  *"a status agrees with the job's history"({ jobs, reads = [] }) {
    for (const [jobId, events] of jobs) {
      const [endings, openTimes] = [[], new Set()]
      /** Where in `endings` the job was scheduled anew. It may have been forgotten before any of these. */
      let starts = [0]
      let isScheduleCancelled = false
      for (const event of events) {
        if (event.event === 'job.deleted') starts = [endings.length]
        if (event.event === 'job.scheduled') starts.push(endings.length)
        if (event.event === 'job.cancelled') isScheduleCancelled = recurs(event.before.definition)
        if (defines(event)) isScheduleCancelled = false
        if (event.event === 'run.queued') openTimes.add(event.scheduled_time)
        if (ENDINGS.includes(event.event)) {
          endings.push(event)
          openTimes.delete(event.scheduled_time)
        }
        if (!event.isAtRest || !isFinished(event.status) || event.job.definitions.length === 0) continue
        // A job can have begun or ceased to recur since a run ended.
        const kinds = [() => recurs(event.job.definition), ({ job }) => recurs(job.definition)]
        const truths = isScheduleCancelled
          ? ['CANCELLED']
          : starts.flatMap((start) =>
              kinds.map((isRecurringAt) => statusAfter(endings.slice(start), isRecurringAt, events)),
            )
        if (openTimes.size > 0) yield `${jobId} is ${event.status} while its run at ${[...openTimes]} is open`
        else if (!truths.includes(event.status)) {
          yield `${jobId} is ${event.status} at ${event.at}, and not ${truths.at(-1)}`
        }
      }
    }
    for (const { jobId, outcome } of reads.filter(({ isFinal, outcome }) => isFinal && outcome?.job)) {
      const { status } = jobs.get(jobId)?.findLast(({ status }) => status !== undefined) ?? {}
      if (outcome.job.status !== status) yield `${jobId} reads as ${outcome.job.status}, and its events say ${status}`
    }
  },

  *'a run that expires after a failed attempt has failed'({ events, serverEvents }) {
    const errors = new Set(
      events.flatMap((report) => (report.event === 'attempt.failed' ? `${runKeyOf(report)} ${report.error}` : [])),
    )
    for (const { event, code, error, runKey, previous } of serverEvents) {
      if (event !== 'run.skipped' || code !== 'expired') continue
      const awaitedRetry = previous?.event === 'run.retrying' && FAILURE_CODES.includes(previous.code)
      if (awaitedRetry || errors.has(`${runKey} ${error}`)) yield `${runKey} was skipped`
    }
  },

  /** It uses `bulks`, in their order, and `bulk` of an event. */
  *'undoing a bulk pause resumes its jobs, and no others'({ jobs, commands, bulks = [] }) {
    const undoingOf = (pause) => bulks.find(({ undoes }) => undoes === pause.id)
    const between = (first, last) => bulks.slice(bulks.indexOf(first) + 1, bulks.indexOf(last))
    for (const [jobId, events] of jobs) {
      // Such a command leaves no event if the job is paused already.
      if (commands.some((command) => command.jobId === jobId && command.op === 'pause' && !command.commandId)) continue
      const appliedIds = new Set()
      let pausing
      for (const event of events) {
        const { command, command_id, bulk } = event
        const isPausedAgain = event.event === 'job.unchanged' && command?.op === 'pause' && !appliedIds.has(command_id)
        appliedIds.add(command_id)
        if (event.event === 'job.paused' || isPausedAgain) pausing = event
        if (event.event !== 'job.resumed' || !bulk) continue
        if (bulk.undoes && pausing?.command) yield `${jobId} was paused by a command, and resumed by ${bulk.id}`
        if (!pausing?.bulk) continue
        const undoing = undoingOf(pausing.bulk)
        const sinceThePause = between(pausing.bulk, bulk)
        if (!sinceThePause.includes(undoing)) {
          if (bulk.undoes && bulk !== undoing) {
            yield `${jobId} was paused by ${pausing.bulk.id}, and resumed by ${bulk.id}`
          }
        } else if (!between(pausing.bulk, undoing).some(({ op }) => op === 'pause')) {
          yield `${jobId} stayed paused after ${undoing.id}`
        }
      }
    }
  },

  /** It uses `bulk` of an event: the operation that caused it, with its `createdAt`. */
  *'a bulk cancel leaves alone what was cancelled before it'({ jobs, clocksDiffer }) {
    if (clocksDiffer) return
    for (const [jobId, events] of jobs) {
      for (const [index, { event, bulk }] of events.entries()) {
        if (event !== 'job.cancelled' || !bulk) continue
        const since = events.findLastIndex(({ status }, earlier) => earlier < index && !isFinished(status)) + 1
        const { code, committedAt } = events[since]
        if (code === 'dependency_failed' && committedAt < bulk.createdAt) yield `${jobId} was cancelled for good`
      }
    }
  },
}
