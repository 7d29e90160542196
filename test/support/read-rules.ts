// The checker's rules for what reads show, and for deleted jobs. They use these parts of a history:
//   reads   [{ jobId, sentAt, answeredAt, outcome, isFinal? }]; `outcome` is null if there was no answer, and has the view
//           as `job` if there is a job. A final read is made once every job has finished.
//   listed  { name of a list: the job ids in it }, at the time of the final reads; null for a list that got no answer
//   rows    [{ key, text }] that are stored at that time, apart from chores

import { applies, defines, isFinished } from './job-lives'

const FORGETTING_MS = 1000

const isDeletion = ({ event }) => event === 'job.deleted'

/** The events after which the job can have been read. They include every command that Kafka had before the read. */
export function eventsAround({ sentAt, answeredAt }, events) {
  let first = -1
  for (const [index, { command, committedAt, isRepeat }] of events.entries()) {
    if (committedAt < sentAt || (command?.committedAt < sentAt && !isRepeat)) first = index
  }
  const later = events.slice(first + 1).filter(({ committedAt }) => committedAt <= answeredAt)
  return [events[first], ...later]
}

function deletedIds(jobs) {
  const isLast = (event) => isDeletion(event) || event.event === 'job.scheduled'
  return [...jobs].flatMap(([jobId, events]) => (events.findLast(isLast)?.event === 'job.deleted' ? jobId : []))
}

const CREATION_EVENTS = ['run.overdue', 'job.scheduled', 'run.skipped', 'job.exhausted']

export const READ_RULES = {
  *'a final read gets an answer'({ reads = [], listed = {} }) {
    for (const { jobId, isFinal, outcome } of reads) if (isFinal && !outcome) yield `${jobId} got none`
    for (const [name, jobIds] of Object.entries(listed)) if (!jobIds) yield `the list of ${name} got none`
  },

  *'no read is stale'({ reads = [], jobs, retentionMs = Infinity, clocksDiffer }) {
    for (const read of reads.filter(({ outcome }) => outcome)) {
      const events = jobs.get(read.jobId) ?? []
      const around = eventsAround(read, events)
      const view = read.outcome.job
      if (!view) {
        // A clock that leaps ends a retention early.
        const mayBeGone = (event) =>
          event?.job.payload === undefined ||
          (isFinished(event.status) && (clocksDiffer || read.answeredAt - finishedAt(event, events) >= retentionMs))
        if (!around.some(mayBeGone)) yield `${read.jobId} was not found at ${read.sentAt}`
        continue
      }
      const hasPayload = (event) =>
        event?.job.payload === view.payload || retryPayloadsAt(event, events).includes(view.payload)
      if (!around.some(hasPayload)) yield `${read.jobId} showed ${view.payload} at ${read.sentAt}`
    }
  },

  /** However a success was stored. */
  *'a job reads back as it ended'({ reads = [], jobs }) {
    for (const { jobId, outcome } of reads.filter(({ isFinal, outcome }) => isFinal && outcome?.job)) {
      const ending = jobs.get(jobId)?.findLast(({ runKey }) => runKey)
      if (ending?.event !== 'run.succeeded') continue
      const last = outcome.job.history.at(-1)
      if (last?.outcome !== 'succeeded' || last.attempt !== ending.attempt || last.result !== (ending.result ?? null)) {
        yield `${jobId} ends with ${JSON.stringify(last)}`
      }
    }
  },

  *'a success keeps the logs that it reported'({ reads = [], reports = [] }) {
    for (const { jobId, outcome } of reads) {
      for (const { outcome: ending, result, logs } of outcome?.job?.history ?? []) {
        // A simulated worker's result is its token.
        const sent = reports.filter(({ event, token }) => event === 'attempt.succeeded' && `"${token}"` === result)
        if (ending === 'succeeded' && sent[0]?.logs && sent[0].logs !== logs.join('\n')) {
          yield `${jobId} shows [${logs}]`
        }
      }
    }
  },

  *'a deleted job stays deleted'({ jobs }) {
    for (const [jobId, events] of jobs) {
      let isDeleted = false
      // A new job's missed occurrences are skipped before its command is answered.
      const createdAt = new Set(
        events.flatMap(({ event, committedAt }) => (event === 'job.scheduled' ? committedAt : [])),
      )
      for (const { event, status, committedAt } of events) {
        const isCreation = CREATION_EVENTS.includes(event) && createdAt.has(committedAt)
        if (isDeleted && !isCreation && status !== undefined) yield `${jobId} had ${event}`
        if (event === 'job.deleted' || event === 'job.scheduled') isDeleted = event === 'job.deleted'
      }
    }
  },

  *'a deleted id is in no read'({ reads = [], listed = {}, jobs, retentionMs = Infinity }) {
    const deleted = deletedIds(jobs)
    const readAt = reads.find(({ isFinal }) => isFinal)?.sentAt
    // No event says when a job is forgotten, so the news of that may still be on its way.
    const isLongGone = (jobId) =>
      deleted.includes(jobId) || readAt - jobs.get(jobId).at(-1).committedAt > retentionMs + FORGETTING_MS
    const views = new Map(
      reads.flatMap(({ isFinal, jobId, outcome }) => (isFinal && outcome ? [[jobId, outcome.job]] : [])),
    )
    for (const [jobId, view] of views) {
      if (view && deleted.includes(jobId)) yield `${jobId} can be read`
      // That goes for a job that has been forgotten too.
      for (const waiter of view?.waiters ?? []) {
        if (views.has(waiter) && !views.get(waiter) && isLongGone(waiter)) {
          yield `${waiter} is among the waiters of ${jobId}`
        }
      }
    }
    for (const [name, jobIds] of Object.entries(listed)) {
      for (const jobId of deleted) if (jobIds?.includes(jobId)) yield `${jobId} is in the list of ${name}`
    }
  },

  *'a deleted id is in no row'({ rows = [], leasesOfDeleted = [], jobs, jobsWithRefusals }) {
    for (const { jobId, key } of leasesOfDeleted) yield `${jobId} is in ${JSON.stringify(key)}`
    for (const jobId of rows.length > 0 ? deletedIds(jobs) : []) {
      // Another job's own definition may go on naming it, and what those jobs have told it is kept under its id.
      const namesIt = ({ job: { definition } }) => definition.parent === jobId || definition.after?.includes(jobId)
      const namers = [...jobs].flatMap(([other, events]) => (events.some(namesIt) ? other : []))
      // So does a child that was sent together with it, even if its command was refused.
      const isToldOfCall = [...jobsWithRefusals.values()]
        .flat()
        .some(({ command }) => command?.fields?.parent === jobId && (command.call ?? command.result))
      for (const { key, text, isLinks } of rows.filter(({ text }) => text.includes(jobId))) {
        const isAllowed = key.includes(jobId)
          ? isLinks && (namers.length > 0 || isToldOfCall)
          : namers.some((id) => text.includes(id))
        if (!isAllowed) yield `${jobId} is in ${JSON.stringify(key)}`
      }
    }
  },
}

function finishedAt(event, events) {
  let index = events.indexOf(event)
  while (isFinished(events[index - 1]?.status)) index--
  return events[index].at
}

/** Those that a `retry` has given since the job was last defined. */
function retryPayloadsAt(event, events) {
  const until = events.slice(0, events.indexOf(event) + 1)
  const since = until.findLastIndex((other) => isDeletion(other) || (defines(other) && other.command.payload))
  return until.slice(since + 1).flatMap((other) => (applies(other, 'retry') ? other.command.payload : []))
}
