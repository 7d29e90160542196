// The checker's rules for paced types. They read these parts of a history:
//   pacing     { type: { concurrency, rate: { count, periodMs }, ordered } } for types whose settings never changed,
//              whose keys have no settings of their own, and whose jobs are one-off jobs that are never paused
//   starts     [{ job_id, type, at }] when handlers really started, leaving out executions that were aborted
//   shardOf    gives a job id's shard

const ENDINGS = ['run.succeeded', 'run.failed', 'run.cancelled']
/** A key that has just joined a line may have to be read from the store first, which takes a step. */
const OVERTAKING_COMMITS_MAX = 3

const keyOf = ({ job_id }) => /^\{([^}]+)\}./.exec(job_id)?.[1]

/** For each key of the types that `isWanted` picks: its limits, and its items in their order. */
function byKey(items, pacing = {}, isWanted) {
  const groups = new Map()
  for (const item of items) {
    const limits = pacing[item.type]
    if (!limits || !isWanted(limits) || keyOf(item) === undefined) continue
    const name = `${keyOf(item)} of ${item.type}`
    if (!groups.has(name)) groups.set(name, { name, limits, items: [] })
    groups.get(name).items.push(item)
  }
  return groups.values()
}

export const KEY_RULES = {
  *'a key is never over its concurrency'({ serverEvents, pacing }) {
    for (const { name, limits, items } of byKey(
      serverEvents,
      pacing,
      (limits) => limits.concurrency || limits.ordered,
    )) {
      const inFlight = new Set()
      for (const { event, job_id } of items) {
        if (event === 'run.retrying' || ENDINGS.includes(event)) inFlight.delete(job_id)
        if (event === 'run.queued' && inFlight.add(job_id).size > (limits.concurrency ?? 1)) {
          yield `${name} has ${[...inFlight]} in flight`
        }
      }
    }
  },

  *'a key is never over its rate'({ starts = [], pacing }) {
    for (const { name, limits, items } of byKey(starts, pacing, ({ rate }) => rate)) {
      const { count, periodMs } = limits.rate
      const times = items.map(({ at }) => at).sort((left, right) => left - right)
      for (let index = count; index < times.length; index++) {
        if (times[index] - times[index - count] < periodMs) yield `${name} had ${count + 1} starts by ${times[index]}`
      }
    }
  },

  *'an ordered key runs in order'({ serverEvents, pacing, commands }) {
    const ops = new Map(commands.map(({ commandId, op }) => [commandId, op]))
    for (const { name, limits, items } of byKey(serverEvents, pacing, ({ ordered }) => ordered)) {
      /** Each job's scheduled time, and its place among those that have the same. */
      const waiting = new Map()
      const failed = new Set()
      const placeOfFailure = new Map()
      let current
      for (const [index, { event, job_id, scheduled_time, attempt, command_id, at }] of items.entries()) {
        const isEdit = event === 'job.updated' && ops.get(command_id) === undefined
        if (event === 'job.scheduled' || (isEdit && waiting.get(job_id)?.time !== scheduled_time)) {
          waiting.set(job_id, { time: scheduled_time, place: index })
        }
        // A run that has had an attempt was ahead of the others that have its time. Failed runs keep the order of their failures.
        if (event === 'run.reopened') {
          waiting.set(job_id, {
            time: scheduled_time - (attempt > 1 && scheduled_time <= at ? 1 : 0),
            place: placeOfFailure.get(job_id) ?? index,
          })
          placeOfFailure.delete(job_id)
        }
        if (event === 'run.failed') placeOfFailure.set(job_id, index)
        if (event === 'run.failed' && limits.ordered === 'strict') failed.add(job_id)
        if (event === 'run.reopened' || (event === 'job.updated' && ops.get(command_id) === 'dismiss')) {
          failed.delete(job_id)
        }
        if (ENDINGS.includes(event)) waiting.delete(job_id)
        if (ENDINGS.includes(event) && current === job_id) current = undefined
        if (event !== 'run.queued') continue
        const [[first]] = [...waiting].sort(([, left], [, right]) => left.time - right.time || left.place - right.place)
        const [expected] = [...failed, current ?? first]
        if (job_id !== expected) yield `${name} ran ${job_id} before ${expected}`
        current = job_id
      }
    }
  },

  /** Only on types with no limits. There a key waits only for its turn, or for a command about it to be applied. */
  *'no key is starved'({ serverEvents, pacing = {}, shardOf, commands }) {
    const keys = new Map()
    const unapplied = new Map(commands.map((command) => [command.commandId, command]))
    const hasUnappliedCommand = (key, at) =>
      [...unapplied.values()].some(({ jobId, committedAt = 0 }) => jobId.startsWith(`{${key}}`) && committedAt <= at)
    for (const event of serverEvents) {
      unapplied.delete(event.command_id)
      const { type, job_id, at } = event
      if (!pacing[type] || Object.values(pacing[type]).some(Boolean) || keyOf(event) === undefined) continue
      const line = `${type} ${shardOf(job_id)}`
      const name = `${keyOf(event)} of ${type}`
      if (!keys.has(name)) {
        keys.set(name, { key: keyOf(event), line, dueTimes: new Map(), inFlight: new Set(), overtakenAt: new Map() })
      }
      const key = keys.get(name)
      const dueAt = key.dueTimes.get(job_id)
      if (event.event === 'job.scheduled') key.dueTimes.set(job_id, Math.max(event.scheduled_time, at))
      if (event.event.startsWith('run.')) key.dueTimes.delete(job_id)
      if (event.event === 'run.retrying' || ENDINGS.includes(event.event)) key.inFlight.delete(job_id)
      if (event.event !== 'run.queued') continue
      key.inFlight.add(job_id)
      key.overtakenAt.clear()
      for (const [otherName, other] of keys) {
        const isWaiting = other.inFlight.size === 0 && Math.min(...other.dueTimes.values()) <= dueAt
        if (other.line !== line || !isWaiting || hasUnappliedCommand(other.key, at)) continue
        const commits = other.overtakenAt.get(name) ?? new Set()
        other.overtakenAt.set(name, commits.add(at))
        if (commits.size > OVERTAKING_COMMITS_MAX) yield `${otherName} waited while ${name} ran ${job_id}`
      }
    }
  },

  *'no key is held for ever'({ serverEvents, pacing }) {
    for (const { name, items } of byKey(serverEvents, pacing, () => true)) {
      const unended = new Set()
      for (const { event, job_id } of items) {
        if (event === 'job.scheduled' || event === 'run.reopened') unended.add(job_id)
        if (ENDINGS.includes(event)) unended.delete(job_id)
      }
      if (unended.size > 0) yield `${name} still has ${[...unended]}`
    }
  },
}
