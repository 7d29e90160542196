// The definition and the content that a command gives a job, and the checks on them that need the shard's state.
import { checkedDefinition } from '../../../model/checked-definition'
import { type Changes, type Content, contentOf, type Definition } from '../../../model/definition'
import { LIMITS } from '../../../model/limits'
import { invalidField } from '../../../model/rejection'
import { laneName } from '../../../model/target'
import { TIME_MAX } from '../../../model/time/time'
import { refusePriorityIfOptedOut } from '../../../model/type-settings'
import type { Job } from '../state'
import type { Step } from '../step'
import { contentBytes } from '../working-set'

export interface GivenJob {
  definition: Definition
  content: Content
}

/** `base` is what an update changes. Throws a Rejection if the result is not a job that this shard can take. */
export function checkedJob(step: Step, id: string, changes: Changes, base?: GivenJob, stored?: Definition): GivenJob {
  const {
    core: { calendars },
    now,
  } = step
  const definition = checkedDefinition(id, changes, { stored, isUpdate: base !== undefined, calendars, now })
  const content = contentOf(definition, changes, base?.content)
  refuseUnpacedPriority(step, definition, changes)
  step.core.autoPacing.noteJob(id, definition)
  return { definition, content }
}

/** A job that has no run yet. */
export function newJob(id: string, { definition, content }: GivenJob, sentAt: number): Job {
  return {
    id,
    definition,
    version: 1,
    createdAt: sentAt,
    next: null,
    runs: [],
    contentAt: null,
    ending: null,
    contentBytes: contentBytes(content),
    endedRuns: [],
    history: [],
    commandIds: [],
    passedOver: [],
    frontier: null,
    isPaused: false,
    isStopped: false,
    runCount: 0,
    waiting: [],
    earliestTime: TIME_MAX,
    lastFailure: null,
    debouncedSince: null,
    wait: null,
    links: null,
  }
}

export function setDefinition(job: Job, { definition, content }: GivenJob): void {
  job.definition = definition
  job.contentBytes = Math.max(job.contentBytes, contentBytes(content))
}

/** A job keeps its priority if its type stops being paced, so only a command that sets one is refused. */
function refuseUnpacedPriority({ core }: Step, { type, priority }: Definition, changes: Changes): void {
  if (priority !== null && changes.priority) refusePriorityIfOptedOut(type, core.typeConfigs.get(type))
}

export function refuseExtraType({ core: { due } }: Step, { type, target }: Definition): void {
  if (due.names.has(laneName(type, target)) || due.names.size < LIMITS.types) return
  throw invalidField('type', `would be one more than the limit of ${LIMITS.types} types and targets`, 'too_many_types')
}
