// The checker's rules for jobs that wait for jobs, and for follow-ups. awaited-jobs.ts says what a job can have heard.
// They use these parts of a history:
//   followUps  the commands that workers sent with their successes; each has `sentBy`, and that success's unique `result`
//   reads      see read-rules.ts

import { groupBy, isFirstDispatch, isTriggered, waits } from './job-lives'
import { eventsAround } from './read-rules'

const ENDED = ['succeeded', 'failed', 'cancelled']
const FAILURES = ['failed', 'cancelled', 'recurring']

const countOf = (children, test) => children.filter(test).length
const hasAny = (states, wanted) => states.some((state) => wanted.includes(state))
const endedCount = ({ succeeded, failed, cancelled }) => succeeded + failed + cancelled

/** The dispatches that must have waited. A retry goes on with the outcomes that its run had. */
export const awaitedDispatches = (dispatches) =>
  dispatches.filter(
    (queued) =>
      waits(queued.job.definition) &&
      isFirstDispatch(queued) &&
      !isTriggered(queued) &&
      queued.scheduled_time === queued.job.plannedTime,
  )

function mayHaveHeardOfFailure(awaited, event, time) {
  const { after = [], children } = event.job.definition
  return (
    after.some((jobId) => awaited.beliefs(event, jobId, time).some(({ state }) => FAILURES.includes(state))) ||
    (children !== undefined && awaited.children(event, time).some(({ possible }) => hasAny(possible, FAILURES)))
  )
}

export const DEPENDENCY_RULES = {
  *'a job never starts before what it waits for has ended'({ dispatches, awaited }) {
    for (const queued of awaitedDispatches(dispatches)) {
      const { after = [], if_failed } = queued.job.definition
      for (const jobId of after) {
        const beliefs = awaited.beliefs(queued, jobId)
        const results = beliefs.flatMap(({ state, result }) => (state === 'succeeded' ? result : []))
        const mayRunAnyway = if_failed === 'run' && beliefs.some(({ state }) => FAILURES.includes(state))
        const result = queued.execution?.results?.[jobId]
        if (results.length === 0 && !mayRunAnyway) yield `${queued.runKey} started before ${jobId}`
        else if (queued.execution && (result !== undefined || !mayRunAnyway) && !results.includes(result)) {
          yield `${queued.runKey} lacks the result of ${jobId}`
        }
      }
    }
  },

  /** A job that goes on waiting for no reason breaks "every wait ends". */
  *'a job is cancelled only while what it waits for has failed'({ jobs, awaited }) {
    for (const [jobId, events] of jobs) {
      for (const [index, event] of events.entries()) {
        if (event.event !== 'run.cancelled' || event.code !== 'dependency_failed') continue
        // The command that has made it wait may be answered after this.
        const judged = [
          event,
          ...events.slice(index + 1).filter(({ committedAt }) => committedAt === event.committedAt),
        ]
        if (!judged.some((other) => mayHaveHeardOfFailure(awaited, other))) yield `${event.runKey} was cancelled`
      }
      // An operator's cancel keeps a job from coming back, and so does the end of its retention.
      const last = events.findLast(({ runKey, event }) => runKey ?? ['job.cancelled', 'job.deleted'].includes(event))
      const latest = events.findLast(({ status }) => status !== undefined)
      if (last?.code !== 'dependency_failed' || awaited.clocksDiffer || latest.status !== 'CANCELLED') continue
      if (!waits(latest.job.definition)) continue
      const end = awaited.quietTimes.at(-1)
      if (end > latest.committedAt && !mayHaveHeardOfFailure(awaited, latest, end + 1)) yield `${jobId} was not revived`
    }
  },

  *'a parent runs exactly when its own children have ended'({ dispatches, reads = [], jobs, awaited }) {
    for (const queued of awaitedDispatches(dispatches).filter(({ job }) => job.definition.children)) {
      const { children: expected, if_failed } = queued.job.definition
      const endings = if_failed === 'run' ? ENDED : ['succeeded']
      const count = countOf(awaited.children(queued), ({ possible }) => hasAny(possible, endings))
      if (expected === 'open' || count < expected) yield `${queued.runKey} ran after ${count} of ${expected} children`
    }
    for (const { read, event, counts } of waitingParents(reads, jobs)) {
      const { children: expected } = event.job.definition
      const children = awaited.children(event, read.sentAt, read.answeredAt)
      const count = countOf(children, ({ possible }) => possible.every((state) => ENDED.includes(state)))
      // One that was sent with all of its children waits for any others too.
      const wasInCall = jobs
        .get(read.jobId)
        .some(({ command }) => command?.fields?.children && (command.call ?? command.result))
      if (Math.max(count, endedCount(counts)) >= expected && !(wasInCall && counts.unfinished > 0)) {
        yield `${read.jobId} still waited at ${read.sentAt}, after ${count} of ${expected} children`
      }
    }
  },

  *'a parent counts each child once'({ dispatches, reads = [], jobs, awaited }) {
    for (const queued of awaitedDispatches(dispatches).filter(({ execution }) => execution?.children)) {
      const [counts, children] = [queued.execution.children, awaited.children(queued)]
      const isTooMany = (states, count) => count > countOf(children, ({ ever }) => hasAny(ever, states))
      if (
        endedCount(counts) < queued.job.definition.children ||
        isTooMany(ENDED, endedCount(counts)) ||
        ENDED.some((state) => isTooMany([state], counts[state]))
      ) {
        yield `${queued.runKey} got ${JSON.stringify(counts)}`
      }
    }
    for (const { read, event, counts } of waitingParents(reads, jobs)) {
      const children = awaited.children(event, read.sentAt, read.answeredAt)
      const isWrong = (states) => {
        const count = states.reduce((sum, state) => sum + counts[state], 0)
        const least = countOf(children, ({ possible }) => possible.every((state) => states.includes(state)))
        return count < least || count > countOf(children, ({ possible }) => hasAny(possible, states))
      }
      if ([['unfinished'], ['succeeded'], ['failed'], ['cancelled'], ['unfinished', ...ENDED]].some(isWrong)) {
        yield `${read.jobId} showed ${JSON.stringify(counts)} at ${read.sentAt}, for ${JSON.stringify(children.map(({ possible }) => possible))}`
      }
    }
  },

  *'each follow-up of a success that ends a run is applied once'({ followUps = [], serverEvents }) {
    const answers = groupBy(serverEvents, ({ command_id }) => command_id)
    const results = new Set(serverEvents.flatMap(({ event, result }) => (event === 'run.succeeded' ? result : [])))
    for (const { commandId, result, jobId } of followUps) {
      const count = answers.get(commandId)?.length ?? 0
      if (count !== Number(results.has(result))) yield `${commandId} for ${jobId} was applied ${count} times`
    }
  },
}

/** The reads that found a parent waiting for its children, while nothing happened to it. */
function* waitingParents(reads, jobs) {
  for (const read of reads.filter(({ outcome }) => outcome?.job?.waiting_for?.reason === 'children')) {
    const [event, ...later] = eventsAround(read, jobs.get(read.jobId))
    if (later.length === 0) yield { read, event, counts: read.outcome.job.child_counts }
  }
}
