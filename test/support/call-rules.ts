// The checker's rules for a job that is sent together with jobs that it waits for. questions.ts has the rest of them.

import { awaitedDispatches } from './dependency-rules'
import { defines } from './job-lives'
import { mayGiveJob } from './questions'

const isTied = ({ call, result }) => (call ?? result) !== undefined
const isRefusal = ({ event }) => event === 'command.rejected'
/** A follow-up has no time of its own, but it was sent no later than it was answered. */
const sentAtOf = ({ command, committedAt }) => command.committedAt ?? committedAt

/** Each answer to a job's command, with the answer to the command of a job that waits for it and was in the same call. */
function* tiesOf({ jobsWithRefusals, awaited }, waiterId) {
  for (const own of (jobsWithRefusals.get(waiterId) ?? []).filter(({ command, isRepeat }) => command && !isRepeat)) {
    const { after = [], children } = own.command.fields ?? {}
    if (!isTied(own.command)) continue
    for (const jobId of children ? jobsWithRefusals.keys() : (after ?? [])) {
      const input = awaited.questions.sentWith(own.command, jobId).at(-1)
      const isChild = !!children && input?.command.fields?.parent === waiterId
      if (isChild || (input && after?.includes(jobId))) yield { own, input, isChild }
    }
  }
}

/** Whether the job can have had its command of the call by then, or one that takes its place. */
function mayHaveCaughtUp({ jobs, awaited, clocksDiffer }, { own, input }, time) {
  const inputsSince = jobs.get(input.job_id).slice(jobs.get(input.job_id).indexOf(input))
  const isOfLaterCall = ({ command }) =>
    awaited.questions.sentWith(command, input.job_id).some((other) => inputsSince.includes(other))
  const isLater = (event) =>
    event.committedAt >= (input.command.committedAt ?? -Infinity) &&
    event.committedAt >= Math.min(sentAtOf(input), input.at)
  return jobs
    .get(own.job_id)
    .some(
      (event) =>
        mayGiveJob(event) &&
        event.committedAt <= time &&
        (event === own || clocksDiffer || isLater(event) || isOfLaterCall(event)),
    )
}

/** Whether the job can be held between those times because a call has changed what it waits for, or has children for it. */
export function mayAwaitCall(facts, jobId, from, time = from) {
  const { jobs, awaited } = facts
  const isOpen = (event) => isRefusal(event) || awaited.heardBy(event.committedAt) >= from
  const ties = [...tiesOf(facts, jobId)]
  const awaitedIds = jobs.get(jobId).flatMap(({ job }) => job.definition.after ?? [])
  return (
    ties.some(
      ({ own, input }) => Math.min(own.committedAt, input.committedAt) <= time && (isOpen(own) || isOpen(input)),
    ) ||
    awaitedIds.some((id) =>
      jobs.get(id)?.some((event) => event.command?.isLarge && mayGiveJob(event) && event.committedAt <= time),
    )
  )
}

export const CALL_RULES = {
  *'a job does not run on what a call has changed, before its own command of that call'(facts) {
    const { dispatches, jobs, awaited } = facts
    for (const queued of awaitedDispatches(dispatches)) {
      for (const tie of tiesOf(facts, queued.job_id)) {
        const { own, input, isChild } = tie
        if (!defines(input) || own.command.types || mayHaveCaughtUp(facts, tie, queued.committedAt)) continue
        const later = jobs.get(input.job_id).slice(jobs.get(input.job_id).indexOf(input) + 1)
        const outcome = later.find((event) => defines(event) || event.event === 'run.succeeded')
        const hasItsResult =
          outcome?.result !== undefined && queued.execution?.results?.[input.job_id] === outcome.result
        const isNew = input.before.definition.type === undefined || input.mayBeForgotten
        const hasHeard = isChild
          ? queued.job.definition.children &&
            !later.some(defines) &&
            awaited.heardBy(input.committedAt) < queued.committedAt &&
            awaited.existsThroughout(queued.job_id, input.committedAt, queued.committedAt)
          : hasItsResult
        if (hasHeard && !(isNew && input.command.isLarge)) {
          yield `${queued.runKey} started before ${own.command.commandId}`
        }
      }
    }
  },

  *'a parent waits for the children that were sent again with it'(facts) {
    const { dispatches, jobs, awaited } = facts
    for (const queued of awaitedDispatches(dispatches)) {
      const events = jobs.get(queued.job_id)
      const latest = events
        .slice(0, events.indexOf(queued))
        .findLast((event) => defines(event) || (mayGiveJob(event) && isTied(event.command)))
      if (latest?.event !== 'job.updated' || !latest.before.definition.children) continue
      for (const { own, input, isChild } of tiesOf(facts, queued.job_id)) {
        if (own !== latest || !isChild || own.command.types || input.before.definition.parent !== queued.job_id) {
          continue
        }
        const mayCount = (event) =>
          event.committedAt <= queued.committedAt &&
          (mayGiveJob(event) || event.event === 'job.deleted') &&
          (event === input || awaited.heardBy(event.committedAt) >= own.committedAt)
        if (
          jobs.get(input.job_id).some(mayCount) ||
          !awaited.existsThroughout(input.job_id, own.committedAt, queued.committedAt)
        ) {
          continue
        }
        yield `${queued.runKey} started before ${input.command.commandId}`
      }
    }
  },

  *'a job waits for a call only while a command of it is missing'(facts) {
    for (const { jobId, outcome, sentAt, answeredAt } of facts.reads ?? []) {
      if (outcome?.job?.waiting_for?.reason === 'call' && !mayAwaitCall(facts, jobId, sentAt, answeredAt)) {
        yield `${jobId} at ${sentAt}`
      }
    }
  },
}
