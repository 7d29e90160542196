// Dispatch stops at a due row that it may not publish. These rules take such a row away, so that its lane can go on.
import { arrivalOf, isRetryQueue } from '../queue/keyed/state'
import type { ReadSet } from '../read-set'
import type { DueRow, Job, Occurrence, RowPosition, Run } from '../state'
import type { Step } from '../step'
import type { BlockedRowTask } from '../tasks'
import { messageBytes } from './dispatch'
import { openNextAndPlan, replaceMissed } from './occurrences'
import { ifJobExists } from './rule'
import { failAtOnce } from './runs'

export function addBlockedRow(reads: ReadSet, job: Job, task: BlockedRowTask): void {
  reads.addContent(job)
  reads.addRunRows(job, ({ sequence }) => sequence === task.position.sequence)
}

/** The row is of an occurrence that came due while the shard was down, so its job's misfire policy must decide. */
export const MISSED_RULE = ifJobExists<BlockedRowTask>({
  reads(reads, job, task) {
    addBlockedRow(reads, job, task)
    if (job.definition.misfire === 'all') reads.addManyRunsCost()
  },
  apply: (step, job, { position }) => replaceMissed(step, job, position),
})

/** The row was made before its type became paced, so it moves to its key's queue. */
export const UNPACED_RULE = ifJobExists<BlockedRowTask>({
  reads: addBlockedRow,
  apply: (step, job, { position }) =>
    replaceRow(step, job, position, (lane, row, isRetry) => {
      const wantedAt = isRetry ? position.fireAt : row.scheduledTime
      return step.addRow(job, lane, wantedAt, row, { isRetry, arrival: position.sequence })
    }),
})

/** A paced message's topic cannot be written. It waits for that in its lane, where it holds up no key. */
export const UNWRITABLE_RULE = ifJobExists<BlockedRowTask>({
  reads: addBlockedRow,
  apply: (step, job, { position }) =>
    replaceRow(step, job, position, (lane, row) => step.workingSet.addRow(lane, step.now, row, null, false)),
})

/** Undefined if an earlier task of the step has taken the row away. */
export function runAtRow({ runs, next }: Job, { sequence }: RowPosition): Run | Occurrence | undefined {
  return (next ? [...runs, next] : runs).find(({ position }) => position?.sequence === sequence)
}

/** Gives the run that has this row a copy of it, in the place that `add` chooses. */
export function replaceRow(
  step: Step,
  job: Job,
  position: RowPosition,
  add: (lane: string, row: DueRow, isRetry: boolean) => RowPosition,
): void {
  const owner = runAtRow(job, position)
  if (!owner) return
  const isRetry = 'formerSequences' in owner && owner.formerSequences.length > 0
  owner.position = add(step.core.due.nameAt(position), { ...step.workingSet.row(position) }, isRetry)
  if (job.contentAt?.sequence === position.sequence) job.contentAt = owner.position
  step.workingSet.save(job)
}

export function addNextRowReads(reads: ReadSet, job: Job): void {
  if (job.next?.position) reads.addRow(job, job.next.position)
}

/** Changes the row of a job's next run, which has not been dispatched, and leaves it due at the same time. */
export function rewriteNextRow(step: Step, job: Job, changes: Partial<DueRow>): void {
  const position = job.next!.position!
  const { place, isCalendarWait } = position
  const options = { arrival: arrivalOf(position), isRetry: place ? isRetryQueue(place.queue) : false }
  const dueAt = place?.orderAt ?? step.workingSet.dueAtOf(position)
  replaceRow(step, job, position, (lane, row) =>
    Object.assign(step.addRow(job, lane, dueAt, { ...row, ...changes }, options), { isCalendarWait }),
  )
}

/** The row is of a delayed message that is too large for its topic, so its run fails. */
export const OVERSIZED_RULE = ifJobExists<BlockedRowTask>({
  reads: addBlockedRow,
  apply(step, job, { position }) {
    if (job.next?.position?.sequence === position.sequence) openNextAndPlan(step, job, job.next.scheduledTime, position)
    const run = job.runs.find((run) => run.position.sequence === position.sequence)
    if (!run) return
    const row = step.workingSet.row(position)
    const error = `the message has ${messageBytes(row)} bytes, which is over the max.message.bytes of ${row.target!.topic}`
    failAtOnce(step, job, run, 'too_large', error)
  },
})
