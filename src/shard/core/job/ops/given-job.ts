// The definition and the content that a command gives a job, and the checks on them that need the shard's state.

import { checkedDefinition } from '../../../../model/checked-definition'
import { type Changes, type Content, contentBytes, contentOf } from '../../../../model/definition'
import type { Definition } from '../../../../model/job-fields'
import { LIMITS } from '../../../../model/limits'
import { invalidField } from '../../../../model/rejection'
import { laneName } from '../../../../model/target'
import { TIME_MAX } from '../../../../model/time/time'
import { refusePriorityIfOptedOut } from '../../../../model/type-settings'
import type { Context } from '../context'
import type { Job } from '../job'
import { mergeEarlyRounds } from '../links/early-rounds'

export interface GivenJob {
  definition: Definition
  content: Content
}

/** `kept` is the content of the job that an update changes. Throws a Rejection if this shard cannot take the result. */
export function checkedJob(job: Job | null, changes: Changes, context: Context, kept?: Content): GivenJob {
  const { jobId, calendars, now } = context
  const definition = checkedDefinition(jobId, changes, {
    stored: job?.definition,
    isUpdate: kept !== undefined,
    calendars,
    createdAt: job?.createdAt,
    now,
  })
  const content = contentOf(definition, changes, kept)
  const { type, target, priority } = definition
  // A job keeps its priority if its type stops being paced, so only a command that sets one is refused.
  if (priority !== null && changes.priority) refusePriorityIfOptedOut(type, context.typeConfigOf(type))
  const lane = laneName(type, target)
  if (!context.hasRoomForLane(lane)) {
    throw invalidField(
      'type',
      `would be one more than the limit of ${LIMITS.types} types and targets`,
      'too_many_types',
    )
  }
  return { definition, content }
}

/** A job that has no run yet. It takes over what other jobs have said about its id. */
export function newJob(given: GivenJob, sentAt: number, context: Context): Job {
  const { jobId: id, linksWithoutJob } = context
  const links = linksWithoutJob.get(id)
  if (links) {
    linksWithoutJob.set(id, null)
    mergeEarlyRounds(links, given.definition.type, context)
  }
  context.noteDefinition(given.definition)
  return {
    id,
    definition: given.definition,
    version: 1,
    createdAt: sentAt,
    runs: [],
    content: { source: null, overrides: given.content },
    isRemoved: false,
    ending: null,
    lastRun: null,
    lastFailure: null,
    endedRuns: [],
    history: [],
    commandIds: [],
    contentBytes: contentBytes(given.content),
    isPaused: false,
    bulkPauseIds: [],
    isScheduleCancelled: false,
    runCount: 0,
    earliestTime: TIME_MAX,
    skippedSpans: [],
    frontier: null,
    debouncedSince: null,
    dependencies: null,
    links,
    ties: null,
    alerts: null,
  }
}

export function setDefinition(job: Job, { definition, content }: GivenJob, context: Context): void {
  job.definition = definition
  job.content = { source: null, overrides: content }
  job.contentBytes = Math.max(job.contentBytes, contentBytes(content))
  context.noteDefinition(definition)
}
