// The checker's rules for calendars, expiry, debounce and deletion. They use these parts of a history:
//   debounced      ids of jobs that got only `debounce` commands
//   expireAfterMs  { jobId: ms } for jobs whose `expire_after` never changed
//   calendarOf     { jobId: name } for jobs whose calendar never changed, and that were never triggered
//   closedSpans    { name: [{ from, until }] } during which that calendar was closed or missing

const runKeyOf = ({ job_id, scheduled_time }) => `${job_id}@${scheduled_time}`

export const BUSINESS_RULES = {
  *'the last debounce is in the last run'({ debounced = [], commands, jobs, executions }) {
    for (const jobId of debounced) {
      const events = jobs.get(jobId) ?? []
      const applied = events.findLastIndex(({ event }) => event === 'job.scheduled' || event === 'job.updated')
      if (applied < 0) continue
      const { payload } = commands.find(({ commandId }) => commandId === events[applied].command_id)
      const lastQueued = events.slice(applied).findLast(({ event }) => event === 'run.queued')
      const isLast = (execution) =>
        runKeyOf(execution) === runKeyOf(lastQueued) && execution.attempt === lastQueued.attempt
      if (!lastQueued || executions.find(isLast)?.payload !== payload) yield `${jobId} did not end with ${payload}`
    }
  },

  *'no attempt is dispatched after its run has expired'({ expireAfterMs = {}, serverEvents, executions }) {
    for (const event of serverEvents) {
      const expiresAt = event.scheduled_time + (expireAfterMs[event.job_id] ?? Infinity)
      if (event.event === 'run.queued' && event.at > expiresAt) yield `${runKeyOf(event)} was queued at ${event.at}`
    }
    for (const execution of executions) {
      const afterMs = expireAfterMs[execution.job_id]
      if (afterMs && execution.expires_at !== execution.scheduled_time + afterMs) {
        yield `${runKeyOf(execution)} has expires_at ${execution.expires_at}`
      }
    }
  },

  *'nothing is dispatched while its calendar is closed'({ calendarOf = {}, closedSpans = {}, runs, executions }) {
    for (const execution of executions) {
      const spans = closedSpans[calendarOf[execution.job_id]] ?? []
      // A step is decided after its first event's time and before its records reach Kafka, so both must be in the span.
      const queued =
        spans.length > 0 &&
        runs.get(runKeyOf(execution)).findLast(({ event, at }) => event === 'run.queued' && at <= execution.timestamp)
      const startsAt = Math.max(execution.writtenAt, execution.not_before ?? 0)
      if (queued && spans.some(({ from, until }) => queued.at > from && startsAt < until)) {
        yield `${runKeyOf(execution)} was queued at ${queued.at}`
      }
    }
  },

  *'a deleted job stays deleted'({ jobs }) {
    for (const [jobId, events] of jobs) {
      let isDeleted = false
      for (const { event, status } of events) {
        if (isDeleted && event !== 'job.scheduled' && status !== undefined) yield `${jobId} had ${event}`
        if (event === 'job.deleted' || event === 'job.scheduled') isDeleted = event === 'job.deleted'
      }
    }
  },
}
