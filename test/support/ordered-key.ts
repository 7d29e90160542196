// Follows the runs of one ordered key, and knows which must go before which.
//
// A run's place is its time, and then its arrival. The events do not always show either exactly, so a place has a range
// for each: `from` and `until`, and `firstArrival` and `lastArrival`. Places that `followCommands` named no time, and
// compare by arrival alone.

import { mayAwaitCall } from './call-rules'
import { applies, defines, ENDINGS, isFinished, recurs, saysNothingOfJob, SCHEDULE_FIELDS, waits } from './job-lives'

const CLOCK_ERROR_MAX_MS = 60_000

const eitherOf = (left, right) => ({
  from: Math.min(left.from, right.from),
  until: Math.max(left.until, right.until),
  firstArrival: Math.min(left.firstArrival, right.firstArrival),
  lastArrival: Math.max(left.lastArrival, right.lastArrival),
  followsCommands: left.followsCommands && right.followsCommands,
})

const namesTime = (fields) => SCHEDULE_FIELDS.some((name) => fields[name] != null && fields[name] !== '0ms')

export class OrderedKey {
  /** By run key: { jobId, time, place, type, state }. The state is `waiting`, `dispatched` or `ended`. */
  #runs = new Map()
  /** The failed runs that block a strict key, and those that a trigger or a new schedule has dropped. */
  #failed = new Set()
  #dropped = new Set()
  /** Each job's latest event. */
  #latest = new Map()
  #arrival = 0
  #latestAt = 0

  constructor(type, isStrict, facts) {
    const { awaited, clocksDiffer, hasBrokenTargets } = facts
    Object.assign(this, { type, isStrict, facts, awaited, clocksDiffer, hasBrokenTargets })
  }

  /** Give it the events of all the key's jobs, of any type. Returns what is wrong with this one, if anything. */
  follow(event) {
    if (saysNothingOfJob(event)) return
    this.#arrival++
    this.#latestAt = Math.max(this.#latestAt, event.at)
    const wasFinished = isFinished(this.#latest.get(event.job_id)?.status)
    this.#latest.set(event.job_id, event)
    if (event.runKey) return this.#followRun(event)
    if (defines(event)) this.#plan(event)
    else if (applies(event, 'trigger')) this.#trigger(event, wasFinished)
    else if (applies(event, 'dismiss')) this.#failed.delete(this.#runOf(event))
    else if (event.event === 'job.deleted') {
      for (const [runKey, run] of this.#runs) {
        if (run.jobId === event.job_id) [this.#runs.delete(runKey), this.#failed.delete(run)]
      }
    }
  }

  #runOf({ job_id, scheduled_time }) {
    return this.#runs.get(`${job_id}@${scheduled_time}`)
  }

  #add({ job_id, scheduled_time, type }, place) {
    const run = { jobId: job_id, time: scheduled_time, place, type, state: 'waiting', isNew: true }
    this.#runs.set(`${job_id}@${scheduled_time}`, run)
    return run
  }

  #placeAt(from, until, followsCommands = false) {
    return { from, until, firstArrival: this.#arrival, lastArrival: this.#arrival, followsCommands }
  }

  #placeOfCommand({ command, at }) {
    const until = Math.max(this.#latestAt, command.committedAt ?? 0)
    // A follow-up has only the server's clock to go by.
    const isMisdated = command.sentBy && at < this.#latestAt - CLOCK_ERROR_MAX_MS
    return this.#placeAt(Math.min(command.sentAt ?? 0, at), until, !isMisdated)
  }

  /** The run that an edit or a trigger replaces: the job's planned one, if it is open or has just been cancelled. */
  #takePlanned({ job_id, before, committedAt }) {
    if (recurs(before.definition)) return undefined
    const own = [...this.#runs.values()].filter(({ jobId }) => jobId === job_id)
    // A trigger of an earlier run marks that one too, and it may have ended since.
    const planned = own.filter(({ isPlanned }) => isPlanned)
    const run = planned.findLast(({ state }) => state !== 'ended') ?? planned.at(-1)
    if (run) run.isPlanned = false
    return run && run.state !== 'ended' ? run : own.findLast(({ cancelledAt }) => cancelledAt === committedAt)
  }

  /** Returns the place of the failed run that a trigger or a new schedule drops. */
  #dropFailed(event) {
    const failed = [...this.#failed].filter(({ jobId }) => jobId === event.job_id)
    if (recurs(event.before.definition) || failed.length === 0) return undefined
    for (const run of failed) [this.#failed.delete(run), this.#dropped.add(run)]
    return failed.map(({ place }) => place).reduce(eitherOf)
  }

  #plan(event) {
    const { command, scheduled_time: time, job, before } = event
    const isAnew = event.event === 'job.scheduled'
    const old = this.#takePlanned(event)
    const inherited = isAnew ? this.#dropFailed(event) : undefined
    const isRetyped = job.definition.type !== before.definition.type
    for (const run of isRetyped ? this.#runs.values() : []) if (run.jobId === event.job_id) run.type = undefined
    // An edit replaces a run that has had no attempt without an event. A debounce leaves a triggered one, and so
    // does an edit that plans no run.
    const leavesIt = old?.isTriggered && (job.isDebounced || (time === undefined && command.op === 'update'))
    if (old?.isNew && old.time !== time && !leavesIt) old.state = 'ended'
    // A trigger of an earlier run has hidden the planned one.
    for (const run of this.#runs.values()) {
      const wasPlanned = run.isPlanned || run.plannedUntil === event.committedAt
      const isReplaced = run.jobId === event.job_id && wasPlanned && run.isNew && !run.isTriggered
      if (isReplaced && run.time !== time) run.state = 'ended'
    }
    if (recurs(job.definition) || time === undefined) return

    const own = namesTime(job.definition) ? this.#placeAt(time, time) : this.#placeOfCommand(event)
    const isSameRun = old?.time === time && old.state !== 'ended'
    let place = own
    if (inherited) place = namesTime(job.definition) ? eitherOf(inherited, own) : inherited
    else if (isSameRun && !namesTime(command.fields ?? {})) place = old.place
    else if (isSameRun) place = { ...eitherOf(old.place, own), lastArrival: old.place.lastArrival }
    else if (old && (!namesTime(command.fields ?? {}) || old.time === time)) place = eitherOf(old.place, own)
    else if (command.op === 'update' && this.#runOf(event)) place = eitherOf(this.#runOf(event).place, own)
    else if (old) place = { ...own, firstArrival: old.place.firstArrival }
    const run = isSameRun ? Object.assign(old, { place }) : this.#add(event, place)
    run.isPlanned = true
    if (run.isNew) run.type = event.type
  }

  #trigger(event, wasFinished) {
    const now = this.#placeOfCommand(event)
    if (recurs(event.job.definition)) return
    const same = this.#runOf(event)
    // An occurrence from when the job recurred is triggered in place of the planned run. It has had no event so far.
    const wasTriggered = event.before.triggeredTimes.includes(event.scheduled_time)
    if (!same && (event.scheduled_time < event.at || wasTriggered)) return
    const old = same && same.state !== 'ended' ? same : this.#takePlanned(event)
    const inherited = wasFinished ? this.#dropFailed(event) : undefined
    let place = inherited ?? now
    if (old && !old.place.followsCommands && old.place.until >= now.from) {
      const [from, until] = [Math.min(old.place.from, now.from), Math.min(old.place.until, now.until)]
      place = { ...eitherOf(old.place, now), from, until }
    } else if (old) place = old.place
    if (old && inherited) place = eitherOf(place, inherited)
    if (old && old !== same && old.isNew) old.state = 'ended'
    const run = old && old === same ? Object.assign(same, { place }) : this.#add(event, place)
    Object.assign(run, { isPlanned: true, isTriggered: true })
  }

  #followRun(event) {
    const { scheduled_time: time, at } = event
    // A recurring job's runs have no event until they are due.
    const unknownPlace = () => ({ ...this.#placeAt(Math.min(time, at), Math.max(time, at)), firstArrival: 0 })
    const run = this.#runOf(event) ?? this.#add(event, unknownPlace())
    if (event.event === 'run.reopened') {
      const isDropped = this.#dropped.delete(run) && event.attempt > 1
      // Only a failed run is sure to get its place back.
      if (event.previous?.event !== 'run.failed' || !(event.attempt > 1)) {
        Object.assign(run, { place: eitherOf(run.place, unknownPlace()), type: undefined, isNew: true })
      }
      // What it waits for has been put right, so it is the job's planned run again.
      if (event.attempt === undefined) {
        for (const other of [...this.#runs.values()].filter(({ jobId }) => jobId === run.jobId)) {
          Object.assign(other, { isPlanned: other === run, plannedUntil: other.isPlanned && event.committedAt })
        }
      }
      this.#failed.delete(run)
      run.state = 'waiting'
      if (isDropped) return `retried ${event.runKey}, which a later run had replaced`
    } else if (ENDINGS.includes(event.event)) {
      Object.assign(run, { state: 'ended', cancelledAt: event.event === 'run.cancelled' && event.committedAt })
      if (event.event === 'run.failed' && this.isStrict && run.dispatchedAs === this.type) this.#failed.add(run)
    } else if (event.event === 'run.retrying') {
      run.state = 'waiting'
      if (event.code === 'type_changed') run.type = undefined
    } else {
      const { expires_at: expiresAt } = event.execution ?? {}
      Object.assign(run, { state: 'dispatched', type: event.type, dispatchedAs: event.type, isNew: false, expiresAt })
      const ahead = event.type === this.type && ([...this.#failed][0] ?? this.#firstAhead(run, event))
      if (ahead) return `ran ${event.runKey} before ${ahead.jobId}@${ahead.time}`
    }
  }

  #firstAhead(run, event) {
    return [...this.#runs.values()].find(
      (other) =>
        other.state === 'waiting' &&
        other.type === this.type &&
        this.#isBefore(other.place, run.place) &&
        this.#holdsUp(other, event),
    )
  }

  #isBefore(left, right) {
    const hasArrivedFirst = left.lastArrival < right.firstArrival
    if (left.followsCommands && right.followsCommands) return hasArrivedFirst
    if (this.clocksDiffer && (left.followsCommands || right.followsCommands)) return false
    return left.until < right.from || (hasArrivedFirst && left.until <= right.from)
  }

  /** Whether nothing but its key, a retry's backoff or its calendar keeps the run from starting. */
  #holdsUp(run, { at, committedAt }) {
    const latest = this.#latest.get(run.jobId)
    const { definition, definitions, isPaused, isDebounced } = latest.job
    if (isPaused || run.time > at) return false
    if (this.hasBrokenTargets && definitions.some(({ target }) => target)) return false
    if (run.isNew ? definitions.some(({ expire_after }) => expire_after) && at > run.time + 1000 : run.expiresAt < at) {
      return false
    }
    const isOpenSibling = (other) => other !== run && other.jobId === run.jobId && other.state !== 'ended'
    if ((isDebounced || definition.overlap) && [...this.#runs.values()].some(isOpenSibling)) return false
    // An occurrence from when the job recurred can be open, and have had no event so far.
    const isUnseenSibling = ({ runKey, scheduled_time }) =>
      runKey && scheduled_time < run.time && !this.#runs.has(runKey)
    if (isDebounced && definitions.some(recurs) && this.awaited.jobs.get(run.jobId).some(isUnseenSibling)) return false
    if (!run.isNew || run.isTriggered || !waits(definition)) return true
    const hasSucceeded = (jobId) => this.awaited.hasHeardOfSuccess(latest, jobId, committedAt)
    return (
      definition.children === undefined &&
      definition.after.every(hasSucceeded) &&
      !mayAwaitCall(this.facts, run.jobId, committedAt)
    )
  }
}
