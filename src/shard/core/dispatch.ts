import { splitLaneName } from '../../model/target'
import { addAudits } from './queue/chores'
import { type Destination, executionOf, headersOf, withClosing, withOutcomes, withSaved } from './queue/executions'
import type { Entry } from './queue/lanes/lane'
import type { DueRow, LaneRecord, RowPosition } from './queue/rows'
import type { Step } from './step'

/** Publishes rows that have just left the queue. No job is read or written: chores do what must follow. */
export function dispatch(step: Step, lane: LaneRecord, entries: Entry<DueRow>[], destination: Destination): void {
  const { core, output, now } = step
  const { idPrefix } = core.settings
  const { name } = lane
  const { type, topic } = splitLaneName(name)
  core.jobCounts.countDispatched(type, entries)
  for (const { position, row } of entries) {
    const lateMs = Math.max(now - (row.dueAt ?? position.fireAt), 0)
    const latest = output.lateness.at(-1)
    if (latest?.[0] === lateMs) latest[1]++
    else output.lateness.push([lateMs, 1])
  }

  if (topic === undefined) {
    lane.topicId ??= destination.id
    const executions = listIn(output.executions, name)
    for (const { position, row } of entries) {
      const dueAt = row.dueAt ?? position.fireAt
      let execution = executionOf(type, idPrefix + position.sequence, row, dueAt > now ? dueAt : undefined)
      if (row.calendar) execution = withClosing(execution, core.calendars, row.calendar, Math.max(dueAt, now))
      if (row.outcomes) execution = withOutcomes(execution, row.outcomes)
      if (row.checkpoint ?? row.callback) execution = withSaved(execution, row)
      executions.push({ execution, headers: headersOf(row) })
    }
    addAudits(core, name, entries, destination.retentionMs, step)
  } else {
    listIn(output.messages, name).push(...entries.map(({ row }) => row))
  }
  // A message has no worker to report on it, so its job is looked at too.
  const planLane = `plan ${name}` as const
  for (const { row } of entries) if (row.recurs || row.target) step.addChore(planLane, now, row.jobId)

  if (core.typeConfigs.get(type)?.events === 'outcomes') return
  for (const { row } of entries) {
    output.events.push({
      event: 'run.queued',
      job_id: row.jobId,
      type,
      status: 'QUEUED',
      at: now,
      event_id: idPrefix + core.nextSequence(),
      scheduled_time: row.scheduledTime,
      attempt: row.attempt,
    })
  }
}

/** The rows of paced runs that have left their keys' queues. The step must have read them. */
export function releasedByLane(
  { core: { due }, workingSet, now }: Step,
  released: readonly RowPosition[],
): Map<LaneRecord, Entry<DueRow>[]> {
  const byLane = new Map<LaneRecord, Entry<DueRow>[]>()
  for (const position of released) {
    const [lane, row] = [due.recordAt(position), workingSet.contents.rows.get(position.sequence)!]
    // The key scheduler has found it due, so no worker may be told to hold it.
    if (position.fireAt > now) row.dueAt = now
    if (lane.topicId === null) due.save(lane)
    const entry = { position, row, bytes: 0 }
    if (!byLane.get(lane)?.push(entry)) byLane.set(lane, [entry])
  }
  return byLane
}

function listIn<Item>(lists: Map<string, Item[]>, name: string): Item[] {
  if (!lists.has(name)) lists.set(name, [])
  return lists.get(name)!
}
