import { Rejection } from '../../model/rejection'
import type { Job } from './job/job'
import { countsOpenRuns } from './job/schedule/overlap'
import { askForReads } from './reads'
import type { Step } from './step'
import type { CommandTask, MessageTask, Task } from './tasks'

/** The budget of each group of tasks. */
const READ_BYTES_MAX = 4 * 1024 * 1024

/** A follow-up is a command too, and no message from another shard may overtake it. */
function keepsOrderWithCommands(task: Task): boolean {
  return 'origin' in task && task.kind !== 'report'
}

function isFromInbox(task: Task): boolean {
  return keepsOrderWithCommands(task) && (task.kind !== 'command' || task.sentBy != null)
}

/**
 * Chooses which of the waiting tasks one step applies. The invariant is that a step's memory is bounded in bytes, and
 * that each job's inputs are applied in their order. A bound on the count would not do: 4,000 small commands can name
 * 4,000 jobs with a payload of 500 KB each.
 *
 * Tasks come in groups, each with a budget of its own: first lapsed leases and inputs, then blocked rows and chores. So
 * a flood of commands cannot starve the chores. Within a group, tasks are chosen in order until the budget is spent, and
 * all later ones are deferred to the next step. The first task always fits, so every step makes progress.
 *
 * What a task costs is known only from its job's head, which can be large itself. So the caller loops: it reads the few
 * heads that `nextJobIds` names, and passes them to `offer`.
 */
export class Selection {
  readonly chosen: Task[] = []
  /** Inputs among these must be offered to a later step, in order. */
  readonly deferred = new Set<Task>()
  /** The commands for whose jobs all earlier reports had been applied before this step. */
  readonly withTheirReports = new Set<Task>()
  /** The first command that must wait for reports. Those after it wait too, to keep their order. */
  waitingCommand: CommandTask | null = null
  /** The first message that must wait for commands. The inbox's later ones wait too. */
  waitingMessage: MessageTask | null = null
  /** Where each job's last command from the jobs topic stands among the inputs. It is seldom needed. */
  private lastCommands: Map<string, number> | null = null
  private index = 0
  private bytes = 0

  constructor(
    private readonly step: Step,
    private readonly groups: Task[][],
  ) {}

  /** The jobs of the next tasks whose heads have not been read. Null once every task is chosen or deferred. */
  nextJobIds(countMax: number): Set<string> | null {
    while (this.index === this.groups[0]?.length) {
      this.groups.shift()
      this.index = this.bytes = 0
    }
    const [tasks] = this.groups
    if (!tasks) return null
    const jobIds = new Set<string>()
    for (let index = this.index; index < tasks.length && jobIds.size < countMax; index++) {
      const { jobId } = tasks[index]!
      if (!this.step.workingSet.jobs.has(jobId)) jobIds.add(jobId)
    }
    return jobIds
  }

  /** `loadHead` puts a head into the working set and returns its size, or null if that job was not among those read. */
  offer(loadHead: (jobId: string) => number | null): void {
    const { step } = this
    for (const tasks = this.groups[0]!; this.index < tasks.length; this.index++) {
      const task = tasks[this.index]!
      const isBehindWait =
        (this.waitingCommand && keepsOrderWithCommands(task)) || (this.waitingMessage && isFromInbox(task))
      if (this.bytes >= READ_BYTES_MAX || isBehindWait) {
        this.deferred.add(task)
        continue
      }
      const hasEarlierTask = step.workingSet.jobs.has(task.jobId)
      const headBytes = hasEarlierTask ? 0 : loadHead(task.jobId)
      if (headBytes === null) return
      const job = step.workingSet.jobs.get(task.jobId)!.job
      if (job && task.kind === 'command' && this.awaitsReports(job, task, hasEarlierTask)) {
        this.waitingCommand = task
        this.deferred.add(task)
      } else if (task.kind === 'subscribe' && this.awaitsCommands(task, tasks)) {
        this.waitingMessage = task
        this.deferred.add(task)
      } else {
        this.bytes += headBytes + askForReads(step, job, task)
        this.chosen.push(task)
      }
    }
  }

  /** A job may have been scheduled anew before its waiter was, and the waiter must not get the old run's outcome. */
  private awaitsCommands(task: MessageTask, tasks: Task[]): boolean {
    const { core, now, isInPrelude } = this.step
    // No command is read during the prelude, so this one would wait for ever. `addWaiter` puts it off instead.
    if (isInPrelude) return false
    this.lastCommands ??= new Map(
      tasks.flatMap((other, index) => (other.kind === 'command' && !isFromInbox(other) ? [[other.jobId, index]] : [])),
    )
    task.readAt = Math.min(task.readAt, now)
    return (
      (this.lastCommands.get(task.jobId) ?? 0) > this.index ||
      !core.inputWaits.hasAppliedOnAllPartitions(task.jobId, task.readAt)
    )
  }

  private awaitsReports(job: Job, task: CommandTask, hasEarlierTask: boolean): boolean {
    const { core, now } = this.step
    if (task.command instanceof Rejection || !countsOpenRuns(job, task.command, hasEarlierTask, now)) return false
    task.readAt = Math.min(task.readAt, now)
    if (!core.inputWaits.hasApplied('reports', job.id, task.readAt)) return true
    this.withTheirReports.add(task)
    return false
  }
}
