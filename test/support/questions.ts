// When a waiter has last asked about a job in its `after`, and what the answer had to take into account.

import { defines } from './job-lives'

const REPLACING_OPS = [undefined, 'upsert', 'update', 'debounce', 'delete']
const DEFINING_OPS = [undefined, 'upsert', 'create', 'update', 'debounce']

/** The follow-ups of one success share its `result`. */
const areSentTogether = (command, other) =>
  ['call', 'result'].some((name) => command[name] !== undefined && command[name] === other[name])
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
      ((defines(other) || (other.event === 'job.unchanged' && !other.isRepeat)) && this.#siblingOf(other, awaitedId))
    const question = events.slice(0, events.indexOf(event) + 1).findLast(asks)
    const ofAwaited = this.jobs.get(awaitedId) ?? []
    const earlierIndex = ofAwaited.findLastIndex(
      (other) =>
        other.committedAt < question.committedAt ||
        (defines(other) && !other.isRepeat && other.command.committedAt < question.command.committedAt),
    )
    const sibling = this.#siblingOf(question, awaitedId)
    if (!sibling) return { askedAt: question.committedAt, knownIndex: earlierIndex }

    const hasCome = (other) => other.command === sibling.command && (!isRefusal(other) || other.code === 'not_found')
    const mayStandIn = (other) =>
      other.command &&
      !isRefusal(other) &&
      DEFINING_OPS.includes(other.command.op) &&
      (this.clocksDiffer || (other.command.stampedAt ?? other.at) > (question.command.committedAt ?? question.at))
    const index = ofAwaited.findIndex((other) => hasCome(other) || mayStandIn(other))
    return {
      askedAt: question.committedAt,
      knownIndex: index < 0 ? Infinity : Math.max(index, earlierIndex),
      cameAt: hasCome(sibling) ? sibling.committedAt : Infinity,
    }
  }

  /** The first answer to the last command for the awaited job that was sent together with this event's. */
  #siblingOf({ command }, awaitedId) {
    if (!command?.fields?.after?.includes(awaitedId) || command.sentBy === awaitedId) return undefined
    return this.jobsWithRefusals
      .get(awaitedId)
      ?.findLast(
        (other) =>
          other.command &&
          !other.isRepeat &&
          REPLACING_OPS.includes(other.command.op) &&
          areSentTogether(command, other.command),
      )
  }
}
