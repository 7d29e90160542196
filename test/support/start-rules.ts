// The checker's rules for what workers start. They use these parts of a history, and those of business-rules.ts:
//   handlerStarts  [{ job_id, scheduled_time, token?, at }] for each handler that one of duewheel's own workers started
//   seenAt         Map of each server's event, by `event_id`, to a time by which it had been committed

import { closedSpansOf } from './business-rules'
import { ENDINGS, runKeyOf } from './job-lives'

const ALLOWANCE_MS = 1000

export const START_RULES = {
  *'no handler starts for a run that has ended'({ handlerStarts = [], seenAt, runs }) {
    for (const start of handlerStarts) {
      // A run key can come into use again, so only the last event from before the start tells.
      const last = (runs.get(runKeyOf(start)) ?? []).findLast(
        ({ at, event_id }) => Math.min(at, seenAt.get(event_id) ?? at) <= start.at,
      )
      const lateMs = start.at - seenAt.get(last?.event_id)
      if (ENDINGS.includes(last?.event) && lateMs > ALLOWANCE_MS) {
        yield `${runKeyOf(start)} started ${lateMs} ms after ${last.event}`
      }
    }
  },

  *'no handler starts while its calendar is closed'({ handlerStarts = [], runs, closedSpans = {} }) {
    for (const start of handlerStarts) {
      const queued = runs.get(runKeyOf(start))?.find(({ execution }) => execution && execution.token === start.token)
      const spans = queued ? closedSpansOf(queued, closedSpans) : []
      if (spans.some(({ from, until }) => from < start.at && start.at < until)) {
        yield `${runKeyOf(start)} started at ${start.at}`
      }
    }
  },
}
