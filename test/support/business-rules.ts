// The checker's rules for calendars, expiry and debounce. They use this part of a history:
//   closedSpans  { calendar: [{ from, until }] } during which it was closed or missing; an inline one goes by its `hours`

import { parseDuration } from '../../src/model/time/duration'
import {
  applies,
  defines,
  ENDINGS,
  gives,
  isOwnFollowUp,
  isTriggered,
  SCHEDULE_FIELDS,
  valuesForRun,
} from './job-lives'

/** For the run of a `run.queued`. None if its calendar is in doubt. */
export function closedSpansOf(queued, closedSpans) {
  const calendars = new Set(Array.from(valuesForRun(queued, 'calendar'), (calendar) => calendar?.hours ?? calendar))
  return (calendars.size === 1 && !isTriggered(queued) && closedSpans[[...calendars][0]]) || []
}

export const BUSINESS_RULES = {
  *'the last debounce is in the last run'({ jobs }) {
    for (const [jobId, events] of jobs) {
      /** The debounce whose run has yet to be dispatched, and the one whose payload any later attempt must have. */
      let pending, latest
      const openTimes = new Set()
      for (const event of events) {
        const isOwnChange = defines(event) && isOwnFollowUp(event)
        if (isOwnChange && pending && !isOwnFollowUp(pending)) {
          yield `${jobId} lost ${pending.command.payload} to its own follow-up`
        }
        const isPendingRun = event.runKey && event.scheduled_time === pending?.scheduled_time
        const isCalledOff =
          ['job.cancelled', 'job.deleted'].includes(event.event) ||
          (isPendingRun && ['run.cancelled', 'run.skipped', 'run.failed'].includes(event.event))
        const isNewRun = event.scheduled_time >= event.at && !openTimes.has(event.scheduled_time)
        if (applies(event, 'debounce')) pending = latest = event
        else if (defines(event) || isCalledOff || (applies(event, 'retry') && event.command.payload)) {
          pending = latest = undefined
        } else if (applies(event, 'trigger') && pending && isNewRun) {
          // The trigger has brought the pending run forward.
          pending = { ...pending, scheduled_time: event.scheduled_time }
        }
        if (ENDINGS.includes(event.event)) openTimes.delete(event.scheduled_time)
        else if (event.runKey ?? applies(event, 'trigger')) openTimes.add(event.scheduled_time)
        if (event.event !== 'run.queued' || !latest) continue
        const hasPayload = (event.execution ?? latest.command).payload === latest.command.payload
        if (!hasPayload && (isPendingRun || !pending)) yield `${event.runKey} ran without ${latest.command.payload}`
        if (isPendingRun || (hasPayload && isTriggered(event))) pending = undefined
      }
      if (pending) yield `${jobId} never ran with ${pending.command.payload}`
    }
  },

  *"an update leaves a debounced job's attempt alone"({ jobs }) {
    for (const events of jobs.values()) {
      for (const [index, event] of events.entries()) {
        const isMild = applies(event, 'update') && !gives(event.command, [...SCHEDULE_FIELDS, 'type', 'target'])
        if (!isMild || !event.job.isDebounced) continue
        const cause = events[index - 1]
        if (
          cause.event === 'run.cancelled' &&
          !cause.isAtRest &&
          cause.previous?.event === 'run.queued' &&
          !cause.code
        ) {
          yield `${event.command_id} aborted ${cause.runKey}`
        }
      }
    }
  },

  *'no attempt is dispatched after its run has expired'({ dispatches }) {
    for (const queued of dispatches) {
      const { runKey, scheduled_time, at, execution } = queued
      const deadlines = Array.from(valuesForRun(queued, 'expire_after'), (after) =>
        after ? scheduled_time + parseDuration(after) : Infinity,
      )
      if (deadlines.length === 0) continue
      if (at > (execution?.expires_at ?? Math.max(...deadlines))) yield `${runKey} was queued at ${at}`
      if (execution && !deadlines.includes(execution.expires_at ?? Infinity)) {
        yield `${runKey} has expires_at ${execution.expires_at}`
      }
    }
  },

  *'nothing is dispatched while its calendar is closed'({ closedSpans = {}, dispatches }) {
    for (const queued of dispatches) {
      // A step is decided after its first event's time and before its records reach Kafka, so both must be in the span.
      const { writtenAt = queued.committedAt, not_before = 0 } = queued.execution ?? {}
      const startsAt = Math.max(writtenAt, not_before)
      if (closedSpansOf(queued, closedSpans).some(({ from, until }) => queued.at > from && startsAt < until)) {
        yield `${queued.runKey} was queued at ${queued.at}`
      }
    }
  },
}
