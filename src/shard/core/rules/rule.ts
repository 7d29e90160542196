import type { ReadSet } from '../read-set'
import type { Job } from '../state'
import type { Step } from '../step'

/** What one kind of task reads and does. The job is null if it does not exist. */
export interface Rule<Task, Subject extends Job | null = Job | null> {
  /** Declares all that `apply` may take from the working set, apart from the job's head. */
  reads(reads: ReadSet, job: Subject, task: Task, step: Step): void
  apply(step: Step, job: Subject, task: Task): void
}

/** For a task that has nothing to do once its job is gone. */
export function ifJobExists<Task>(rule: Rule<Task, Job>): Rule<Task> {
  return {
    reads(reads, job, task, step) {
      if (job) rule.reads(reads, job, task, step)
    },
    apply(step, job, task) {
      if (job) rule.apply(step, job, task)
    },
  }
}
