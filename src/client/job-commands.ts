import type { Conditions, JobChanges, NewCommand, Time } from './job-input'

/** How far a command must have come before its call resolves. */
export interface SendOptions {
  /** Resolve only once a server has applied the command, and throw its Rejection if it refuses. */
  wait?: boolean
}

type Options = SendOptions & Conditions

/** What can be done to a job that exists. Without `wait`, a client hears of no refusal, such as for an unknown id. */
export abstract class JobCommands {
  /** Changes only the fields given. */
  async update(jobId: string, changes: JobChanges, options: SendOptions = {}): Promise<void> {
    await this.command({ ...changes, op: 'update', jobId }, options)
  }

  /** A pending run never fires; one that has been dispatched is aborted, as a best effort. */
  async cancel(jobId: string, { wait, ...conditions }: Options = {}): Promise<void> {
    await this.command({ ...conditions, op: 'cancel', jobId }, { wait })
  }

  /** Holds the job's coming runs and retries. An attempt that has been dispatched goes on. */
  async pause(jobId: string, { wait, ...conditions }: Options = {}): Promise<void> {
    await this.command({ ...conditions, op: 'pause', jobId }, { wait })
  }

  /** A recurring job skips what came due while it was paused. */
  async resume(jobId: string, { wait, ...conditions }: Options = {}): Promise<void> {
    await this.command({ ...conditions, op: 'resume', jobId }, { wait })
  }

  /** Runs the job now: a recurring job once more, and a one-off job in place of later. */
  async trigger(jobId: string, { wait, ...conditions }: Options = {}): Promise<void> {
    await this.command({ ...conditions, op: 'trigger', jobId }, { wait })
  }

  /** Runs up to 1,000 of a recurring job's past occurrences, in order. Both ends count. */
  async backfill(jobId: string, { wait, ...range }: Options & { from: Time; to: Time }): Promise<void> {
    await this.command({ ...range, op: 'backfill', jobId }, { wait })
  }

  /** Gives a failed or cancelled run fresh attempts: the one of `scheduledTime`, or else the latest. */
  async retry(jobId: string, { wait, ...which }: Options & { scheduledTime?: Time } = {}): Promise<void> {
    await this.command({ ...which, op: 'retry', jobId }, { wait })
  }

  protected abstract command(command: NewCommand, options: SendOptions): Promise<unknown>
}
