import { addNeeds, type ReadSet } from './read-set'
import { awaitsReports } from './rules/occurrences'
import type { Step } from './step'
import type { CommandTask, Task } from './tasks'

/** For a step's inputs, and as much again for its chores, so that neither can crowd the other out. */
const READ_BYTES_MAX = 4 * 1024 * 1024

/**
 * Chooses the tasks that fit in one step's memory. What a task costs is known only from its job's head, which can be
 * large itself. So the caller reads heads a few at a time, for the jobs that `nextJobIds` names, and offers them here.
 */
export class Selection {
  readonly chosen: Task[] = []
  /** Inputs among these must be offered to a later step, in order. */
  readonly deferred = new Set<Task>()
  readonly reads: ReadSet = { rows: new Map(), parked: new Set(), failedRuns: new Map() }
  /** The first command that must wait for reports. Those after it wait too, to keep their order. */
  heldCommand: CommandTask | null = null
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
      if (!this.step.workingSet.has(jobId)) jobIds.add(jobId)
    }
    return jobIds
  }

  /** `loadHead` puts a head into the ledger and returns its size, or null if that job was not among those read. */
  offer(loadHead: (jobId: string) => number | null): void {
    const { step, reads } = this
    for (const tasks = this.groups[0]!; this.index < tasks.length; this.index++) {
      const task = tasks[this.index]!
      if (this.bytes >= READ_BYTES_MAX || (this.heldCommand && task.kind === 'command')) {
        this.deferred.add(task)
        continue
      }
      const headBytes = step.workingSet.has(task.jobId) ? 0 : loadHead(task.jobId)
      if (headBytes === null) return
      const job = step.workingSet.job(task.jobId)
      if (job && task.kind === 'command' && awaitsReports(step, job, task)) {
        this.deferred.add((this.heldCommand = task))
      } else {
        this.bytes += headBytes + addNeeds(reads, step, job, task)
        this.chosen.push(task)
      }
    }
  }
}
