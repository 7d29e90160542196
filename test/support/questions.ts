// When a waiter has last asked about a job in its `after`, and what the answer had to take into account.

import { defines } from './job-lives'

const DEFINING_OPS = [undefined, 'upsert', 'create', 'update', 'debounce']
const TIED_OPS = [...DEFINING_OPS, 'delete']

/** The follow-ups of one success share its `result`. */
export const areSentTogether = (command, other) =>
  ['call', 'result'].some((name) => command[name] !== undefined && command[name] === other[name])
const isFirstUnchanged = ({ event, isRepeat }) => event === 'job.unchanged' && !isRepeat
const isRefusal = ({ event }) => event === 'command.rejected'

/** Whether the event answers a command that gives a job, and may have left the job as its sender wants it. */
export function mayGiveJob(event) {
  const { command, before } = event
  if (!command || !DEFINING_OPS.includes(command.op)) return false
  if (!isRefusal(event)) return true
  const asksToKeepJob = command.op === 'create' || command.ifVersion === 0
  return asksToKeepJob || command.op === 'update' || command.payload === before.payload
}

export class Questions {
  constructor({ jobs, jobsWithRefusals, clocksDiffer }) {
    Object.assign(this, { jobs, jobsWithRefusals, clocksDiffer })
  }

  /**
   * Returns, for the job of this event:
   *   askedAt     when it last asked
   *   knownIndex  the index of the awaited job's latest event that it must know of, or -1
   *   cameAt      if it was sent together with a command for that job: when that was applied, which can be never
   */
  latest(event, awaitedId) {
    const events = this.jobs.get(event.job_id)
    const asks = (other) =>
      (defines(other) && (other.command.op !== 'update' || !other.before.definition.after?.includes(awaitedId))) ||
      ((defines(other) || isFirstUnchanged(other)) && this.#siblingOf(other, awaitedId))
    const question = events.slice(0, events.indexOf(event) + 1).findLast(asks)
    const ofAwaited = this.jobs.get(awaitedId) ?? []
    const earlierIndex = ofAwaited.findLastIndex(
      (other) =>
        other.committedAt < question.committedAt ||
        (defines(other) && !other.isRepeat && other.command.committedAt < question.command.committedAt),
    )
    const sibling = this.#siblingOf(question, awaitedId)
    if (!sibling) return { askedAt: question.committedAt, knownIndex: earlierIndex }

    const { index, cameAt } = this.#arrivalOf(sibling, question)
    return { askedAt: question.committedAt, knownIndex: index < 0 ? Infinity : Math.max(index, earlierIndex), cameAt }
  }

  /** A job goes on expecting a refused command through its own later changes, until it is scheduled anew. */
  mayStillExpect(event, awaitedId) {
    const events = this.jobs.get(event.job_id)
    const until = events.slice(0, events.indexOf(event) + 1)
    const from = until.findLastIndex((other) => other.event === 'job.scheduled' && other.command?.op !== 'update')
    return until.slice(Math.max(from, 0)).some((other) => {
      const sibling = this.#siblingOf(other, awaitedId)
      return sibling !== undefined && isRefusal(sibling)
    })
  }

  #arrivalOf(sibling, question) {
    const hasCome = (other) =>
      other.command === sibling.command &&
      (!isRefusal(other) || (other.code === 'not_found' && other.command.op === 'delete'))
    const isLater = ({ command, at }) =>
      this.clocksDiffer || (command.stampedAt ?? at) > (question.command.committedAt ?? question.at)
    const isOfOtherRound = ({ command }) =>
      !command.isLarge &&
      this.sentWith(command, question.job_id).some(({ command }) => command.fields?.after?.includes(sibling.job_id))
    const ownEvents = this.jobs.get(question.job_id)
    const isResent = ownEvents.slice(ownEvents.indexOf(question) + 1).some(mayGiveJob)
    const mayServe = (other) =>
      mayGiveJob(other) &&
      (other.command === sibling.command || (isLater(other) && (isResent || !isOfOtherRound(other))))
    const events = this.jobs.get(sibling.job_id) ?? []
    return {
      index: events.findIndex((other) => hasCome(other) || mayServe(other)),
      cameAt: hasCome(sibling) ? sibling.committedAt : Infinity,
    }
  }

  #siblingOf({ command }, awaitedId) {
    return command?.fields?.after?.includes(awaitedId) ? this.sentWith(command, awaitedId).at(-1) : undefined
  }

  /** The first answers to a job's commands that were sent together with this one, and that are tied to it. */
  sentWith(command, jobId) {
    if (command.sentBy === jobId) return []
    const isExpected = (other) => other && TIED_OPS.includes(other.op) && areSentTogether(command, other)
    return (this.jobsWithRefusals.get(jobId) ?? []).filter((event) => !event.isRepeat && isExpected(event.command))
  }
}
