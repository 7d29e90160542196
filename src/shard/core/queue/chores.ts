// Chores wait in a timetable of their own. job/inputs.ts says what each kind is for.

import type { ChoreKind, ChoreLane } from '../job/inputs'
import type { Entry } from './lanes/lane'
import type { Budget, Timetable } from './lanes/timetable'
import type { QueueState } from './queue-state'
import { type Chore, compareSortKeys, type DueRow, type Instant, type RowPosition } from './rows'

const JOBS_PER_CHORE = 100

/** One job's part of a chore that has come due. */
export interface ChoreTask {
  kind: ChoreKind
  lane: ChoreLane
  jobId: string
  through: RowPosition | null
  /** As the chore has it. See `Chore.jobIds`. */
  subject: string
}

export function kindOfLane(lane: string): ChoreKind {
  return lane.split(' ', 1)[0] as ChoreKind
}

/** For a chore that has to remember a sequence number, and no place. */
export function sequenceOnly(sequence: number): RowPosition {
  return { lane: 0, fireAt: 0, sequence }
}

export function choreBytes({ jobIds }: Chore): number {
  return jobIds.reduce((sum, id) => sum + id.length + 16, 64)
}

/** Takes chores that are due out of the timetable. */
export function takeChores(
  { chores, queuedRuns }: QueueState,
  budget: Budget,
  isOpen: (lane: string) => boolean,
  mustWait: (entry: Entry<Chore>) => boolean,
): ChoreTask[] {
  const tasks: ChoreTask[] = []
  for (const [{ name }, entries] of chores.take(budget, isOpen, mustWait)) {
    const kind = kindOfLane(name)
    for (const { position, row } of entries) {
      chores.remove(position)
      queuedRuns.noteChoreTaken(position)
      for (const [index, subject] of row.jobIds.entries()) {
        const sequence = row.sequences[index]
        const through = sequence === undefined ? row.through : sequenceOnly(sequence)
        const jobId = kind === 'forget' || kind === 'erase' ? subject.slice(0, subject.lastIndexOf('@')) : subject
        tasks.push({ kind, lane: name as ChoreLane, jobId, through, subject })
      }
    }
  }
  return tasks
}

export function timeInSubject({ jobId, subject }: ChoreTask): number {
  return Number(subject.slice(jobId.length + 1))
}

interface ChoreGroup {
  lane: ChoreLane
  at: number
  through: RowPosition | null
  subjects: string[]
}

/** The chores that one step asks for. Those with the same lane and time share rows. */
export class NewChores {
  private readonly groups = new Map<string, ChoreGroup>()
  private latest: ChoreGroup | undefined

  add(lane: ChoreLane, at: number, subject: string, through: RowPosition | null = null): void {
    // Jobs that end together ask for the same chore, and making its key would cost more than the rest of ending them.
    if (this.latest?.lane !== lane || this.latest.at !== at || this.latest.through !== through) {
      const key = `${lane} ${at} ${through?.sequence}`
      this.latest = this.groups.get(key) ?? { lane, at, through, subjects: [] }
      this.groups.set(key, this.latest)
    }
    this.latest.subjects.push(subject)
  }

  addTo(chores: Timetable<Chore>): void {
    for (const { lane, at, through, subjects } of this.groups.values()) {
      for (let start = 0; start < subjects.length; start += JOBS_PER_CHORE) {
        addChoreRow(chores, lane, at, { jobIds: subjects.slice(start, start + JOBS_PER_CHORE), through, sequences: [] })
      }
    }
  }
}

export function addChoreRow(chores: Timetable<Chore>, lane: ChoreLane, at: number, row: Chore): RowPosition {
  const position = chores.reserve(lane, at)
  chores.add({ position, row, bytes: choreBytes(row) })
  return position
}

/**
 * Has rows that were just dispatched audited when their topic may drop them, unless workers have taken them all by then.
 * A paced execution holds its key and a place in the window, so it is given up long before that.
 */
export function addAudits(
  state: QueueState,
  type: string,
  entries: Entry<DueRow>[],
  retentionMs: number,
  { now, uptimeMs }: Instant,
): void {
  const { keyScheduler, queuedRuns, chores } = state
  const isPaced = entries[0]!.position.place != null
  const byWait = new Map(isPaced ? [] : [[retentionMs, entries]])
  for (const entry of isPaced ? entries : []) {
    const isInFlight = keyScheduler.inFlight.get(entry.position.sequence) !== undefined
    const patienceMs = isInFlight ? keyScheduler.windowOf(type).patienceMs(entry.row.timeoutMs, uptimeMs) : Infinity
    const waitMs = Math.ceil(Math.min(patienceMs, retentionMs))
    if (!byWait.get(waitMs)?.push(entry)) byWait.set(waitMs, [entry])
  }
  for (const [waitMs, sameWait] of byWait) {
    for (let start = 0; start < sameWait.length; start += JOBS_PER_CHORE) {
      const slice = sameWait.slice(start, start + JOBS_PER_CHORE)
      const jobIds = slice.map(({ row }) => row.jobId)
      const chore = isPaced
        ? { jobIds, through: null, sequences: slice.map(({ position }) => position.sequence) }
        : { jobIds, through: slice.at(-1)!.position, sequences: [] }
      queuedRuns.add(type, slice, addChoreRow(chores, `audit ${type}`, now + waitMs, chore), now)
    }
  }
}

export function isAudited(position: RowPosition, { through }: ChoreTask): boolean {
  if (position.place) return position.sequence === through?.sequence
  return position.lane === through?.lane && compareSortKeys(position, through) <= 0
}
