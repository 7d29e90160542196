import type { Task } from './tasks'

// A bug that throws for one job would throw again in every term, and stop all of its shard's other jobs for ever.
// The step that met it is dropped, since the job may be half changed. The next term then steps around the fault.

const PAUSED_KEPT_MAX = 10

export interface Fault {
  jobId: string
  error: unknown
  /** Null if the job itself cannot be brought up to date or stored, whatever the task. */
  task: Task | null
}

export class JobFaults extends Error {
  override readonly name = 'JobFaults'

  constructor(readonly faults: readonly Fault[]) {
    super(`the rules have failed for the job ${JSON.stringify(faults[0]?.jobId)}`)
  }
}

export interface Suspect {
  error: string
  /** A faulty command is rejected, and its job goes on. Any other fault pauses the job. */
  pausesJob: boolean
  skippedTasks: Set<string>
  /** Pausing the job has failed too, so nothing is done with it. */
  skipsAll: boolean
}

export interface PausedJob {
  jobId: string
  type: string
  error: string
}

/** The jobs for which the rules have thrown. It outlives terms, and is not stored. */
export class Quarantine {
  readonly suspects = new Map<string, Suspect>()
  /** The latest jobs that were paused for a fault, and have not been resumed or cancelled. */
  readonly paused = new Map<string, PausedJob>()
  private handled: string[] = []

  add({ jobId, task }: Fault, error: string): void {
    this.handled = []
    const suspect = this.suspects.get(jobId) ?? { error, pausesJob: false, skippedTasks: new Set(), skipsAll: false }
    this.suspects.set(jobId, suspect)
    if (task) suspect.skippedTasks.add(taskIdOf(task))
    else suspect.skipsAll = suspect.pausesJob
    suspect.pausesJob ||= task?.kind !== 'command'
  }

  skips(suspect: Suspect, task: Task): boolean {
    this.handled.push(task.jobId)
    return suspect.skipsAll || suspect.skippedTasks.has(taskIdOf(task))
  }

  notePaused(job: PausedJob): void {
    this.paused.set(job.jobId, job)
    if (this.paused.size > PAUSED_KEPT_MAX) this.paused.delete(this.paused.keys().next().value!)
  }

  /** Call it once a step is committed. */
  releaseHandled(): void {
    for (const jobId of this.handled.splice(0)) this.suspects.delete(jobId)
  }
}

/** The same when the task comes again in the next term. */
function taskIdOf(task: Task): string {
  return 'offset' in task ? `${task.kind} ${task.offset}` : task.kind
}
