// Inputs come before timers. A cancel that was committed at 08:59 must stop a run that is due at 09:00, even if the
// shard reads it at 09:05. So the core acts on a time only once it has applied what was committed before that time.
import type { ChoreKind } from '../job/inputs'
import type { Entry } from './lanes/lane'
import type { DueRow } from './rows'

type GatedEntry = Entry<Pick<DueRow, 'jobId' | 'attempt' | 'scheduledTime'> & Partial<Pick<DueRow, 'dueAt'>>>

/**
 * A command is misplaced if its producer has put it on another shard's partition. The shard looks for those once a second,
 * so `commands` can lack the latest of them. To want `misplaced` makes it look at once.
 */
export type InputKind = 'commands' | 'reports' | 'misplaced'

/** How far a shard has come with one kind of input. Times are on its wall clock. */
export interface InputProgress {
  /** Everything that was committed before this has been applied. */
  readonly appliedUpTo: number
  /** For everything that was committed before this, it is at least known which job it is about. */
  readonly knownUpTo: number
  /** Whether the log had more at the last look. */
  readonly hasUnapplied: boolean
  /** Everything about this job that was committed before the result has been applied. */
  appliedFor(jobId: string): number
}

/** For a core whose inputs are applied as they are sent. */
export const ALWAYS_APPLIED: InputProgress = {
  appliedUpTo: Infinity,
  knownUpTo: Infinity,
  hasUnapplied: false,
  appliedFor: () => Infinity,
}

/** Says which timers must wait for inputs, and keeps the times that they wait for, so that the driver can find out. */
export class InputWaits {
  readonly wantedUpTo: Record<InputKind, number> = { commands: 0, reports: 0, misplaced: 0 }
  /** When chores were last made due ahead of their times. That may have been just before this core began. */
  madeDueAt: number
  private now: number

  constructor(
    readonly progress: Record<InputKind, InputProgress>,
    private startedAt: number,
  ) {
    this.madeDueAt = this.now = startedAt
  }

  /** After a clock has gone back, nothing may wait for a time that is to come again. */
  advance(now: number): void {
    this.now = now
    this.startedAt = Math.min(this.startedAt, now)
    this.madeDueAt = Math.min(this.madeDueAt, now)
    this.wantedUpTo.commands = Math.min(this.wantedUpTo.commands, now)
    this.wantedUpTo.reports = Math.min(this.wantedUpTo.reports, now)
    this.wantedUpTo.misplaced = Math.min(this.wantedUpTo.misplaced, now)
  }

  want(kind: InputKind, time: number): void {
    if (time > this.wantedUpTo[kind]) this.wantedUpTo[kind] = time
  }

  /** Everything about a job that was committed before the result has been applied. */
  appliedFor(kind: InputKind, jobId: string): number {
    return Math.max(this.progress[kind].appliedUpTo, this.progress[kind].appliedFor(jobId))
  }

  /** Whether the inputs about a job that were committed before a time have been applied. If not, they are wanted. */
  hasApplied(kind: InputKind, jobId: string, time: number): boolean {
    const progress = this.progress[kind]
    if (time <= progress.appliedUpTo || time <= progress.appliedFor(jobId)) return true
    this.want(kind, time)
    return false
  }

  /** As `hasApplied` for commands, at the cost of a fresh look at the other shards' partitions. */
  hasAppliedOnAllPartitions(jobId: string, time: number): boolean {
    // Both are asked, so that the shard finds out about both at once.
    const hasAppliedMisplaced = this.hasApplied('misplaced', jobId, time)
    return this.hasApplied('commands', jobId, time) && hasAppliedMisplaced
  }

  readonly noteDueRow = (entry: GatedEntry): void => {
    if (entry.skipsInputBarrier) return
    this.want('commands', this.commandsNeededBy(entry))
    this.want('reports', this.reportsNeededBy(entry))
  }

  /** Any command may be about an earlier job of an ordered key, so all that were committed before a time are needed. */
  hasAppliedAllCommands(time: number): boolean {
    this.want('commands', time)
    return time <= this.progress.commands.appliedUpTo
  }

  mayDispatch(entry: GatedEntry): boolean {
    if (entry.skipsInputBarrier) return true
    const { jobId } = entry.row
    return (
      this.hasApplied('commands', jobId, this.commandsNeededBy(entry)) &&
      this.hasApplied('reports', jobId, this.reportsNeededBy(entry))
    )
  }

  /** A `plan` chore checks each of its jobs by itself. The others are in no hurry, and wait for all inputs. */
  mayDoChore(kind: ChoreKind, dueAt: number): boolean {
    const { commands, reports } = this.progress
    if (kind === 'rewind' || kind === 'erase' || kind === 'calendar' || kind === 'dropPages') return true
    this.want('commands', dueAt)
    if (kind === 'plan') return dueAt <= commands.knownUpTo
    if (kind !== 'audit' && kind !== 'deadline' && kind !== 'overdue') return dueAt <= commands.appliedUpTo
    this.want('reports', dueAt)
    return dueAt <= commands.appliedUpTo && dueAt <= reports.appliedUpTo
  }

  /** A row that is dispatched early cannot wait for its due time. It waits for the moment when it first could go. */
  private commandsNeededBy(entry: GatedEntry): number {
    const dueAt = entry.row.dueAt ?? entry.position.fireAt
    if (dueAt <= this.now) return dueAt
    entry.readyAt = Math.min(entry.readyAt ?? Infinity, this.now)
    return entry.readyAt
  }

  /**
   * A late success of an earlier attempt makes a retry needless. A row that follows a lost or snoozed first attempt
   * cannot be told from one with a spread, so those wait only for what was reported while the shard had no owner.
   */
  private reportsNeededBy(entry: GatedEntry): number {
    const { row, position } = entry
    if (row.attempt > 1) return this.commandsNeededBy(entry)
    return position.fireAt > row.scheduledTime ? Math.min(this.commandsNeededBy(entry), this.startedAt) : 0
  }
}
