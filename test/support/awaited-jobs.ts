// What a job that waits can have heard of other jobs. News takes any time to cross shards, so the answers are sets.
// It uses these parts of a history:
//   quietTimes    times by which every message between shards that had been committed had also been applied
//   clocksDiffer  set if a server's clock was wrong for a while

import { applies, defines, isFinished, isFirstDispatch, isOwnFollowUp, isTriggered, mayUse, recurs } from './job-lives'
import { Questions } from './questions'

const MISSING_WAIT_MS = 3_600_000
const ENDED = ['succeeded', 'failed', 'cancelled']

export class AwaitedJobs {
  #states = new Map()

  constructor(jobs, jobsWithRefusals, { quietTimes = [], retentionMs = Infinity, clocksDiffer = false }) {
    Object.assign(this, { jobs, quietTimes, retentionMs, clocksDiffer })
    this.questions = new Questions({ jobs, jobsWithRefusals, clocksDiffer })
  }

  /** A time after which all shards know what was committed at this one. */
  heardBy(committedAt) {
    return this.quietTimes.find((time) => time > committedAt) ?? Infinity
  }

  existsThroughout(jobId, from, until) {
    // A recurring job's state does not show whether it has finished.
    const mayBeAbsent = ({ current }) =>
      current.state === 'missing' || (current.state === 'recurring' && this.#outlastsRetention(current.from, until))
    return !this.#statesBetween(jobId, from, until).some((span) => mayBeAbsent(span) || mayBeGone(span))
  }

  /** The event with which the job of this one asked about another. It asks again whenever it is scheduled anew. */
  #firstQuestion(event, awaitedId) {
    const events = this.jobs.get(event.job_id)
    const asks = (other) =>
      defines(other) &&
      ((other.event === 'job.scheduled' && other.command.op !== 'update') ||
        !other.before.definition.after?.includes(awaitedId))
    return events.slice(0, events.indexOf(event) + 1).findLast(asks)
  }

  /** The endings of a job in `after` that the job of this event can believe at that time. A success has its `result`. */
  beliefs(event, awaitedId, time = event.committedAt) {
    const { committedAt: askedAt, command } = this.#firstQuestion(event, awaitedId)
    const spans = this.#statesBetween(awaitedId, askedAt, time)
    const { askedAt: lastAskedAt, knownIndex, cameAt } = this.questions.latest(event, awaitedId)
    const fresh = spans.filter(({ untilIndex }) => untilIndex > knownIndex)
    // A job that asks again keeps what it has heard of one that is gone.
    const mayKeepOutcome =
      cameAt === undefined && fresh.some((span) => span.current.index >= knownIndex && mayBeGone(span))
    const refusals = spans.filter((span) => isForbidden(span, command)).map(() => ({ state: 'failed' }))
    const isInVain =
      (cameAt !== undefined && this.#mayExpectInVain(lastAskedAt, cameAt, time)) ||
      (this.questions.mayStillExpect(event, awaitedId) && this.#mayExpectInVain(askedAt, Infinity, time))
    if (isInVain) refusals.push({ state: 'failed' })
    const outcomes = (mayKeepOutcome ? spans : fresh).flatMap(({ current, until, mayBeForgotten }) => {
      const mayBeCurrent = this.heardBy(until) >= time
      // A success counts for good. Nor is there any more news of a job that recurs, or that has gone since it was asked.
      const isLastNews = current.isDeleted
        ? current.from >= askedAt
        : current.state === 'succeeded' || current.state === 'recurring' || mayBeForgotten
      const mayBeMissing = current.state === 'missing' || current.isDeleted || mayBeForgotten
      const mayBeGivenUp = mayBeMissing && mayBeCurrent && (this.clocksDiffer || time - askedAt >= MISSING_WAIT_MS)
      return [
        ...(isLastNews || (mayBeCurrent && !current.isDeleted) ? [current] : []),
        ...(mayBeGivenUp ? [{ state: 'failed' }] : []),
      ]
    })
    return [...refusals, ...outcomes.filter(({ type }) => type === undefined || mayUse(command, type))]
  }

  #mayExpectInVain(askedAt, cameAt, time) {
    return this.heardBy(cameAt) >= time && (this.clocksDiffer || time - askedAt >= MISSING_WAIT_MS)
  }

  /** Whether the job of this event must know by that time that a job in its `after` has succeeded. */
  hasHeardOfSuccess(event, awaitedId, time) {
    const { committedAt: askedAt, command } = this.#firstQuestion(event, awaitedId)
    const spans = this.#statesBetween(awaitedId, askedAt, time)
    const { state, from } = spans.at(-1).current
    const endsNews = (span) => mayBeGone(span) || span.current.state === 'recurring' || isForbidden(span, command)
    const { askedAt: lastAskedAt, cameAt = 0 } = this.questions.latest(event, awaitedId)
    return state === 'succeeded' && !spans.some(endsNews) && this.heardBy(Math.max(from, lastAskedAt, cameAt)) < time
  }

  #statesBetween(jobId, first, last) {
    const states = [{ state: 'missing', from: -Infinity }, ...this.#statesOf(jobId)]
    return states.flatMap((current, index) => {
      const { from: until = Infinity, index: untilIndex = Infinity } = states[index + 1] ?? {}
      const mayBeForgotten =
        ENDED.includes(current.state) && this.#outlastsRetention(current.from, Math.min(until, last))
      return current.from <= last && until >= first ? { current, until, untilIndex, mayBeForgotten } : []
    })
  }

  /**
   * For each id that may be a child in the round that this event's job is in: the states in which it may be counted
   * at some time `from` the one `until` the other, and those in which it may `ever` have been. `none` is no count.
   */
  children(event, from = event.committedAt, until = from) {
    const events = this.jobs.get(event.job_id)
    const deletion = events.slice(0, events.indexOf(event)).findLast((other) => other.event === 'job.deleted')
    const renewal = events.slice(0, events.indexOf(event) + 1).findLast(({ mayBeForgotten }) => mayBeForgotten)
    const [deletedAt, forgottenBy] = [deletion, renewal].map((other) => other?.committedAt ?? -Infinity)
    const round = { ...this.#roundBefore(event), deletedAt, forgottenBy }
    return [...this.jobs.keys()]
      .filter((jobId) => this.#statesOf(jobId).some(({ parent }) => parent === event.job_id))
      .map((jobId) => this.#countsOf(jobId, event.job_id, round, { from, until }))
  }

  #countsOf(jobId, parentId, round, { from, until }) {
    const [possible, ever] = [new Set(), new Set()]
    const parentTypes = this.#statesOf(parentId).map(({ type }) => type)
    let counts = ['none']
    let membership = 'no'
    let isChild = false
    let joined
    let lastChangeAt
    for (const current of this.#statesOf(jobId)) {
      if (current.from > until) break
      if (this.heardBy(current.from) >= from) for (const count of counts) possible.add(count)
      if (current.parent === parentId) {
        const joinsSurely = !isChild || current.isScheduledAnew
        if (joinsSurely && current.from > round.opensBy) membership = 'yes'
        if (joinsSurely) joined = { from: current.from }
        if (joinsSurely || current.isRedefined) joined.by = this.heardBy(current.from)
        const mayJoin = (joinsSurely || current.isRedefined) && this.heardBy(current.from) >= round.opensFrom
        const allowedTypes = parentTypes.filter((type) => mayUse(current.command, type))
        if (mayJoin && (membership === 'no' ? allowedTypes.length > 0 : allowedTypes.length < parentTypes.length)) {
          membership = 'maybe'
        }
        if (joinsSurely && current.from > round.opensBy && allowedTypes.length === 0) membership = 'no'
        // A parent that is forgotten takes its counts with it.
        const isSure = membership === 'yes' && !this.#outlastsRetention(current.from, until)
        if (!isSure && membership === 'yes') membership = 'maybe'
        counts = [...(membership === 'no' ? [] : [current.state]), ...(isSure ? [] : ['none'])]
      } else if (isChild) {
        // A child that has ended still counts for its old parent.
        counts = counts.map((count) => (count === 'unfinished' ? 'none' : count))
        if (!current.isScheduledAnew || current.followsReopening) counts.push('none')
        if (current.isOwnFollowUp && membership !== 'no') counts.push('succeeded')
      }
      // A child that has gone does not count for a later job with its parent's id.
      const hasGone = current.parent === parentId ? current.isDeleted : isChild
      if (hasGone && Math.max(round.deletedAt, round.forgottenBy) >= joined.from) {
        // One that was merely forgotten may go on counting.
        const isSure = round.deletedAt > joined.by && !this.#outlastsRetention(lastChangeAt, current.from)
        counts = isSure ? ['none'] : [...counts, 'none']
      }
      lastChangeAt = current.from
      isChild = current.parent === parentId
      for (const count of counts) ever.add(count)
    }
    return { possible: [...possible, ...counts], ever: [...ever] }
  }

  #outlastsRetention(from, until) {
    return until - from >= this.retentionMs
  }

  /** Between which times the previous round closed. */
  #roundBefore(event) {
    const round = { opensFrom: -Infinity, opensBy: -Infinity }
    const events = this.jobs.get(event.job_id)
    for (const [index, other] of events.entries()) {
      if (other === event && other.event === 'run.queued') break
      // A trigger of a job that has finished runs its last round again.
      const isTrigger = applies(other, 'trigger') && !isFinished(events[index - 1].status)
      const isDispatch = other.event === 'run.queued' && other.previous?.event !== 'run.retrying' && !isTriggered(other)
      if ((isDispatch || isTrigger) && other.job.definitions.some(({ children }) => children)) {
        round.opensBy = other.committedAt
        const isPlanned = isDispatch && isFirstDispatch(other) && other.scheduled_time === other.job.plannedTime
        const isSameTrigger = (earlier) =>
          applies(earlier, 'trigger') && earlier.scheduled_time === other.scheduled_time
        const isNewRun = isDispatch
          ? isPlanned
          : other.scheduled_time >= other.at && events.find(isSameTrigger) === other
        if (isNewRun && other.job.definition.children) round.opensFrom = other.committedAt
      }
      if (other === event) break
    }
    return round
  }

  /** Each state that the job has told others of. */
  #statesOf(jobId) {
    if (!this.#states.has(jobId)) this.#states.set(jobId, statesOf(this.jobs.get(jobId) ?? []))
    return this.#states.get(jobId)
  }
}

const mayBeGone = ({ current, mayBeForgotten }) => current.isDeleted || mayBeForgotten
const isForbidden = ({ current }, command) => current.state !== 'missing' && !mayUse(command, current.type)

function statesOf(events) {
  const states = []
  let followsReopening = false
  for (const [index, event] of events.entries()) {
    if (event.status === undefined || event.event === 'command.rejected' || event.event === 'job.unchanged') continue
    const next = event.isAtRest ? undefined : events[index + 1]
    // These show a command half applied: the new status, and the old definition.
    if (next && !event.command && !isFinished(event.status) && defines(next)) {
      followsReopening = event.event === 'run.reopened'
      continue
    }
    if (event.event === 'run.succeeded' && isScheduledAgain(events, index)) continue
    // A job's own follow-ups are applied as one, so others hear only of the last definition.
    if (isOwnFollowUp(event) && next && isOwnFollowUp(next) && defines(next)) continue

    const isDeleted = event.event === 'job.deleted'
    const { definition } = isDeleted ? event.before : event.job
    const ownState = isFinished(event.status) ? event.status.toLowerCase() : isDeleted ? 'cancelled' : 'unfinished'
    const state = recurs(definition) ? 'recurring' : ownState
    if (states.at(-1)?.state !== state || defines(event) || isDeleted) {
      states.push({
        state,
        index,
        from: event.committedAt,
        result: events.slice(0, index + 1).findLast((other) => other.event === 'run.succeeded')?.result ?? 'null',
        type: definition.type,
        command: event.command,
        parent: definition.parent,
        isDeleted,
        isRedefined: defines(event),
        isScheduledAnew: event.event === 'job.scheduled' && event.command?.op !== 'update' && !isOwnFollowUp(event),
        isOwnFollowUp: isOwnFollowUp(event),
        followsReopening,
      })
    }
    followsReopening = false
  }
  return states
}

/** Whether the job's own follow-ups keep it from ending with the success at this index. */
function isScheduledAgain(events, index) {
  for (let later = index + 1; !events[later - 1].isAtRest; later++) {
    const event = events[later]
    if (isOwnFollowUp(event) && !isFinished(event.status) && event.status !== undefined) return true
    if (event.command && !isOwnFollowUp(event)) break
  }
  return false
}
