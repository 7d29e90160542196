// When a waiter has last asked about a job in its `after`, and what the answer had to take into account.

import { defines } from './job-lives'

const REPLACING_OPS = [undefined, 'upsert', 'update', 'debounce', 'delete']
const DEFINING_OPS = [undefined, 'upsert', 'create', 'update', 'debounce']

/** The follow-ups of one success share its `result`. */
const areSentTogether = (command, other) =>
  ['call', 'result'].some((name) => command[name] !== undefined && command[name] === other[name])
const isFirstUnchanged = ({ event, isRepeat }) => event === 'job.unchanged' && !isRepeat
const isRefusal = ({ event }) => event === 'command.rejected'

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

  /**
   * For each child that was sent together with the latest command of this event's job, if that had `children`:
   *   mayHaveComeAt  the earliest time at which the child can have answered
   *   cameAt         when its command was applied, which can be never
   */
  ofChildren(event) {
    const events = this.jobs.get(event.job_id)
    const siblingsOf = ({ command }) =>
      [...this.jobsWithRefusals.keys()].flatMap((jobId) => {
        const sent = command?.fields?.children ? this.#sentWith(command, jobId) : []
        return sent.some((other) => other.command.fields?.parent === event.job_id) ? sent.slice(-1) : []
      })
    const asks = (other) => defines(other) || (isFirstUnchanged(other) && siblingsOf(other).length > 0)
    const question = events.slice(0, events.indexOf(event) + 1).findLast(asks)
    return (question ? siblingsOf(question) : []).map((sibling) => {
      const { index, cameAt } = this.#arrivalOf(sibling, question)
      return {
        question,
        sibling,
        cameAt,
        mayHaveComeAt: this.jobs.get(sibling.job_id)?.[index]?.committedAt ?? Infinity,
      }
    })
  }

  #arrivalOf(sibling, question) {
    const hasCome = (other) => other.command === sibling.command && (!isRefusal(other) || other.code === 'not_found')
    const mayBeMoot = (other) => other.command === sibling.command && other.command.op === 'update'
    const mayStandIn = (other) =>
      other.command &&
      !isRefusal(other) &&
      DEFINING_OPS.includes(other.command.op) &&
      (this.clocksDiffer || (other.command.stampedAt ?? other.at) > (question.command.committedAt ?? question.at))
    const events = this.jobs.get(sibling.job_id) ?? []
    return {
      index: events.findIndex((other) => hasCome(other) || mayBeMoot(other) || mayStandIn(other)),
      cameAt: hasCome(sibling) ? sibling.committedAt : Infinity,
    }
  }

  #siblingOf({ command }, awaitedId) {
    return command?.fields?.after?.includes(awaitedId) ? this.#sentWith(command, awaitedId).at(-1) : undefined
  }

  /** The first answers to a job's commands that were sent together with this one, and that a waiter can expect. */
  #sentWith(command, jobId) {
    if (command.sentBy === jobId) return []
    const isExpected = (other) => other && REPLACING_OPS.includes(other.op) && areSentTogether(command, other)
    return (this.jobsWithRefusals.get(jobId) ?? []).filter((event) => !event.isRepeat && isExpected(event.command))
  }
}
