// The checker's rules for checkpoints, callbacks and `alert_after`. Each checkpoint's and callback's value is unique.

import { parseDuration } from '../../src/model/time/duration'
import { applies, defines, ENDINGS, groupBy, runKeyOf } from './job-lives'

/** A run that is reopened keeps what it has saved only if it had failed. */
function startsAfresh({ event, previous }) {
  return (
    previous === undefined ||
    (ENDINGS.includes(previous.event) && !(previous.event === 'run.failed' && event === 'run.reopened'))
  )
}

/** The events of the run's life until this one, latest first. */
function* lifeUpTo(last) {
  for (let event = last; ; event = event.previous) {
    yield event
    if (startsAfresh(event)) return
  }
}

export const LONG_JOB_RULES = {
  *'an attempt gets the latest checkpoint of its own run'({ events, dispatches, reports = [], commands }) {
    const savers = new Map(events.flatMap((report) => (report.checkpoint ? [[report.checkpoint, report]] : [])))
    const heard = groupBy(
      reports.filter(({ checkpoint }) => checkpoint),
      ({ token }) => token,
    )
    const backfilled = new Set(commands.flatMap(({ op, jobId }) => (op === 'backfill' ? jobId : [])))
    for (const queued of dispatches.filter(({ execution }) => execution)) {
      const life = [...lifeUpTo(queued)].reverse()
      const tokens = life.flatMap(({ execution }) => execution?.token ?? [])
      const got = savers.get(queued.execution.checkpoint)
      if (queued.execution.checkpoint && !tokens.includes(got?.token)) yield `${queued.runKey} got another's checkpoint`
      // A backfill drops a failed run.
      if (backfilled.has(queued.job_id)) continue
      for (const [index, { execution }] of life.entries()) {
        // One that was committed before its attempt was given up on has surely been read.
        const isRead = ({ committedAt }) =>
          ['worker_lost', 'timeout'].includes(life[index + 1]?.code) && committedAt < life[index + 1].at - 1000
        const isItsReport = ({ event }) => event === 'attempt.failed' && life[index + 1]?.code === 'handler_error'
        for (const saved of (heard.get(execution?.token) ?? []).filter(
          (report) => isRead(report) || isItsReport(report),
        )) {
          const order = tokens.indexOf(got?.token) - tokens.indexOf(saved.token) || got.duration_ms - saved.duration_ms
          if (order < 0) yield `${queued.runKey} got ${queued.execution.checkpoint}, and not ${saved.checkpoint}`
        }
      }
    }
  },

  *'each callback ends one wait, in order'({ jobs }) {
    for (const events of jobs.values()) {
      /** By run key. A callback for a run that has not begun follows that run if it is moved, so those have no key. */
      const [queues, waiting, given, early] = [new Map(), new Set(), new Map(), new Set()]
      const [timedOut, dispatched] = [new Set(), new Set()]
      for (const event of events) {
        const key = runKeyOf(event)
        // Its attempt may have used the callback up by waiting for the next, and no event says so.
        if (event.code === 'expired' && dispatched.has(key) && given.has(key)) break
        if (event.event === 'run.queued') dispatched.add(key)
        else if (event.event === 'run.retrying' || ENDINGS.includes(event.event)) dispatched.delete(key)
        if (event.code === 'callback_timeout') timedOut.add(key)
        if (event.runKey && event.event === 'run.queued' && startsAfresh(event)) {
          ;[given, timedOut].forEach((each) => each.delete(key))
        }
        if (applies(event, 'callback')) {
          queues.set(key, [...(queues.get(key) ?? []), event.command.payload])
          early.add(event.command.payload)
          if (!dispatched.has(key) && timedOut.delete(key)) waiting.add(key)
        }
        if (event.code === 'callback' && event.event === 'run.retrying') {
          waiting.add(key)
          given.delete(key)
          timedOut.delete(key)
        }
        if (event.code === 'callback_timeout' && queues.get(key)?.length > 0) yield `${key} timed out with a callback`
        if (waiting.has(key) && queues.get(key)?.length > 0) {
          given.set(key, queues.get(key).shift())
          waiting.delete(key)
        }
        const endsWait =
          event.code === 'callback_timeout' || ENDINGS.includes(event.event) || applies(event, 'retry', 'trigger')
        if (endsWait) waiting.delete(key)
        if (ENDINGS.includes(event.event) && event.event !== 'run.failed') {
          ;[queues, given, timedOut].forEach((map) => map.delete(key))
        }
        if (event.event === 'job.deleted' || applies(event, 'backfill')) break
        if (defines(event) || applies(event, 'trigger')) {
          // The run that a callback was for may have got another time.
          if (early.size > 0 && [...queues].some(([other, { length }]) => other !== key && length > 0)) break
        }
        if (!event.execution) continue
        if (waiting.has(key)) yield `${key} was queued while it waited`
        else if (event.execution.callback !== given.get(key)) {
          yield `${key} got ${event.execution.callback}, and not ${given.get(key)}`
        }
      }
    }
  },

  *'a run is overdue once, if and only if it misses its time'({ jobs, clocksDiffer }) {
    for (const events of jobs.values()) {
      let announced = new Set()
      // A job that is past its retention may still be there. A run that it then reopens has had its one event.
      let announcedEarlier = new Set()
      const reopenedSince = new Set()
      for (const [index, event] of events.entries()) {
        const { event: name, scheduled_time: time, code, at, before, job } = event
        const isSteady = job.definitions.every(({ alert_after }) => alert_after === job.definition.alert_after)
        if (name === 'job.deleted' || event.mayBeForgotten || (code === 'not_found' && !event.status)) {
          announcedEarlier = new Set(event.mayBeForgotten ? [...announcedEarlier, ...announced] : [])
          announced = new Set()
          reopenedSince.clear()
        }
        if (name === 'run.reopened' && announcedEarlier.has(time)) reopenedSince.add(time)
        // An edit's own events come before the one that shows its definition.
        const isInEdit = events
          .slice(index)
          .some((later) => later.committedAt === event.committedAt && (defines(later) || later.event === 'job.deleted'))
        const alertAfter = isSteady && !isInEdit && job.definitions.length > 0 ? before.definition.alert_after : null
        if (name === 'run.overdue') {
          const isRecent = [...announced].slice(-8).includes(time)
          if (alertAfter !== null && isRecent) yield `${runKeyOf(event)} was overdue twice`
          announced.add(time)
          if (alertAfter === undefined) yield `${runKeyOf(event)} has no alert_after`
          const hasEnded = ['failed', 'skipped', 'dependency_failed'].includes(code)
          if (alertAfter && !hasEnded && at < time + parseDuration(alertAfter)) yield `${runKeyOf(event)} was early`
        }
        if (!alertAfter || announced.has(time) || reopenedSince.has(time)) continue
        const isMissed = name === 'run.failed' || (name === 'run.skipped' && code !== 'calendar')
        const isLate = name === 'run.succeeded' && !clocksDiffer && at > time + parseDuration(alertAfter)
        if (isMissed || isLate) yield `${runKeyOf(event)} had ${name} with no run.overdue`
      }
    }
  },
}
