// The checker's rules for paced types. They read these parts of a history:
//   pacing            { type: { concurrency, rate: { count, periodMs }, ordered } } for paced types whose limits never
//                     changed, and whose keys have no limits of their own
//   pausedKeys        the keys that were paused at some time, or given a weight
//   hasBrokenTargets  set if a target could not be written for a while
//   starts            [{ job_id, type, at }] when handlers really started, leaving out executions that were aborted
//   shardOf           gives a job id's shard

import { defines, ENDINGS, gives, groupBy, SCHEDULE_FIELDS, tenantKeyOf } from './job-lives'
import { OrderedKey } from './ordered-key'

/** A key that has just joined a line may have to be read from the store first, which takes a step. */
const OVERTAKING_COMMITS_MAX = 3
/** A job that has no other fields waits only for its time and its turn. */
const PLAIN_FIELDS = ['type', 'run_at', 'delay', 'max_attempts', 'timeout', 'backoff']

const keyOf = ({ job_id }) => tenantKeyOf(job_id)

/** For each key of each type that `isWanted` picks: the limits, and the key's items of all types, in their order. */
function* byKey(items, pacing = {}, isWanted) {
  const types = Object.keys(pacing).filter((type) => isWanted(pacing[type]))
  for (const [key, ofKey] of types.length > 0 ? groupBy(items, keyOf) : []) {
    for (const type of key === undefined ? [] : types) {
      yield { name: `${key} of ${type}`, type, limits: pacing[type], items: ofKey }
    }
  }
}

/** A step can publish a key's messages and then one execution. Its events are in the order of their topics. */
function withMessagesFirst(events) {
  const sorted = []
  for (const event of events) {
    const isMessage = event.event === 'run.queued' && !event.execution
    let start = sorted.length
    while (isMessage && sorted[start - 1]?.execution && sorted[start - 1].committedAt === event.committedAt) start--
    sorted.splice(start, 0, event)
  }
  return sorted
}

export const KEY_RULES = {
  *'a key is never over its concurrency'({ serverEvents, pacing }) {
    const isLimited = ({ concurrency, ordered }) => concurrency || ordered
    for (const { name, type, limits, items } of byKey(serverEvents, pacing, isLimited)) {
      const inFlight = new Set()
      for (const event of items) {
        if (event.event === 'run.retrying' || ENDINGS.includes(event.event)) inFlight.delete(event.runKey)
        // A message has ended once it is published, though the event that says so comes later.
        if (event.event !== 'run.queued' || event.type !== type || !event.execution) continue
        if (inFlight.add(event.runKey).size > (limits.concurrency ?? 1)) yield `${name} has ${[...inFlight]} in flight`
      }
    }
  },

  *'a key is never over its rate'({ starts = [], pacing }) {
    for (const { name, type, limits, items } of byKey(starts, pacing, ({ rate }) => rate)) {
      const { count, periodMs } = limits.rate
      const times = items.flatMap((start) => (start.type === type ? start.at : [])).sort((left, right) => left - right)
      for (let index = count; index < times.length; index++) {
        if (times[index] - times[index - count] < periodMs) yield `${name} had ${count + 1} starts by ${times[index]}`
      }
    }
  },

  *'an ordered key runs in order'(history) {
    for (const { name, type, limits, items } of byKey(history.serverEvents, history.pacing, ({ ordered }) => ordered)) {
      const key = new OrderedKey(type, limits.ordered === 'strict', history)
      const applied = new Set()
      let latest
      for (const event of withMessagesFirst(items)) {
        const fault = key.follow(event)
        if (fault) yield `${name} ${fault}`

        // Jobs that name no time follow the order in which their commands are applied, so that must be Kafka's order.
        const { command } = event
        const isFirstAnswer = command && !applied.has(command) && applied.add(command)
        if (!isFirstAnswer || event.event !== 'job.scheduled' || event.type !== type || command.sentBy) continue
        if (gives(command, SCHEDULE_FIELDS)) continue
        if (command.committedAt < latest?.sentAt) yield `${name} took ${latest.jobId} before ${command.jobId}`
        latest = command
      }
    }
  },

  *'an ordered key starts nothing in the middle of a bulk operation'({ serverEvents, pacing }) {
    for (const { name, type, items } of byKey(serverEvents, pacing, ({ ordered }) => ordered)) {
      for (const [bulk, changes] of groupBy(items, ({ bulk }) => bulk)) {
        const during = bulk ? items.slice(items.indexOf(changes[0]), items.indexOf(changes.at(-1))) : []
        const start = during.find((event) => event.event === 'run.queued' && event.type === type)
        if (start) yield `${name} ran ${start.runKey} during ${bulk.id}`
      }
    }
  },

  /** Only on types with no limits. There a plain job waits only for its turn, or for a command to be applied. */
  *'no key is starved'({ events, serverEvents, pacing = {}, pausedKeys = [], shardOf, commands }) {
    const isUnlimited = (type) => pacing[type] && !Object.values(pacing[type]).some(Boolean)
    if (!Object.keys(pacing).some(isUnlimited)) return
    const heldKeys = new Set([...pausedKeys, ...events.filter(({ hold_key }) => hold_key).map(keyOf)])
    const keys = new Map()
    const unapplied = new Map(commands.map((command) => [command.commandId, command]))
    const hasUnappliedCommand = (key, at) =>
      [...unapplied.values()].some(({ jobId, committedAt = 0 }) => jobId.startsWith(`{${key}}`) && committedAt <= at)
    for (const event of serverEvents) {
      unapplied.delete(event.command_id)
      const { type, job_id, runKey, at } = event
      if (keyOf(event) === undefined || heldKeys.has(keyOf(event))) continue
      const name = `${keyOf(event)} of ${type}`
      const dueAt = keys.get(name)?.dueTimes.get(job_id)
      for (const { dueTimes, inFlight } of keys.values()) {
        dueTimes.delete(job_id)
        inFlight.delete(runKey)
      }
      if (!isUnlimited(type)) continue
      const line = `${type} ${shardOf(job_id)}`
      if (!keys.has(name)) {
        keys.set(name, { key: keyOf(event), line, dueTimes: new Map(), inFlight: new Set(), overtakenAt: new Map() })
      }
      const key = keys.get(name)
      const isPlain = Object.keys(event.job.definition).every((field) => PLAIN_FIELDS.includes(field))
      if (defines(event) && event.job.definitions.length === 1 && isPlain) {
        key.dueTimes.set(job_id, Math.max(event.scheduled_time, at))
      }
      if (event.event !== 'run.queued') continue
      key.inFlight.add(runKey)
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
    for (const { name, type, items } of byKey(serverEvents, pacing, () => true)) {
      const latest = new Map(items.map((event) => [event.runKey ?? event.job_id, event]))
      const unended = [...latest.values()].filter((event) => event.event === 'run.queued' && event.type === type)
      if (unended.length > 0) yield `${name} still has ${unended.map(({ runKey }) => runKey)} in flight`
    }
  },
}
