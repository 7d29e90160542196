import { refuseUnknown } from '../model/field-readers'
import type { Conditions, DebouncedJob, JobChanges, NewCommand, Retry, Time, TypedChanges } from './job-input'
import { JobTypes } from './job-types'

/** When a command applies, and when its promise resolves. By default, it resolves once Kafka has the command. */
export interface SendOptions extends Conditions {
  /** Resolve only once a server has applied the command, and throw its Rejection if it refuses. */
  wait?: boolean
}

/** A job or its changes can have conditions too. Those in the options win. */
export function withConditions<Command extends Conditions>(command: Command, options: SendOptions): Command {
  refuseUnknown(options, ['wait', 'commandId', 'ifVersion'])
  const { commandId, ifVersion } = options
  if (commandId === undefined && ifVersion === undefined) return command
  return { ...command, commandId: commandId ?? command.commandId, ifVersion: ifVersion ?? command.ifVersion }
}

/**
 * Commands for an existing job. Without `wait`, a refusal that depends on the job, as for an unknown id, comes later: it
 * is logged as an error, or given to `onRejected`.
 */
export abstract class JobCommands<Jobs = JobTypes> {
  /**
   * Runs the job once, with the latest payload, `delay` after the last such call or `maxWait` after the first. A call
   * during or after a run makes exactly one more, which never overlaps it. The job need not exist.
   */
  async debounce(job: DebouncedJob<Jobs>, options: SendOptions = {}): Promise<void> {
    await this.command(withConditions<NewCommand>({ ...(job as DebouncedJob), op: 'debounce' }, options), options)
  }

  /** Changes only the fields given. */
  async update<Type extends string = string>(
    jobId: string,
    changes: TypedChanges<Jobs, Type>,
    options: SendOptions = {},
  ): Promise<void> {
    await this.command(
      withConditions<NewCommand>({ ...(changes as JobChanges), op: 'update', jobId }, options),
      options,
    )
  }

  /** Cancels the job. A pending run never fires, and a dispatched run is aborted on a best-effort basis. */
  async cancel(jobId: string, { wait, ...conditions }: SendOptions = {}): Promise<void> {
    await this.command({ ...conditions, op: 'cancel', jobId }, { wait })
  }

  /** Cancels the job and forgets it, with its payload, its history and its failed runs. */
  async delete(jobId: string, { wait, ...conditions }: SendOptions = {}): Promise<void> {
    await this.command({ ...conditions, op: 'delete', jobId }, { wait })
  }

  /** Holds the job's coming runs and retries. An attempt that has been dispatched goes on. */
  async pause(jobId: string, { wait, ...conditions }: SendOptions = {}): Promise<void> {
    await this.command({ ...conditions, op: 'pause', jobId }, { wait })
  }

  /** A recurring job skips what came due while it was paused. */
  async resume(jobId: string, { wait, ...conditions }: SendOptions = {}): Promise<void> {
    await this.command({ ...conditions, op: 'resume', jobId }, { wait })
  }

  /** Runs the job now. A recurring job gets an extra run; a one-off job runs now instead of at its scheduled time. */
  async trigger(jobId: string, { wait, ...conditions }: SendOptions = {}): Promise<void> {
    await this.command({ ...conditions, op: 'trigger', jobId }, { wait })
  }

  /** Runs up to 1,000 of a recurring job's past occurrences, in order. `from` and `to` are inclusive. */
  async backfill(jobId: string, { wait, ...range }: SendOptions & { from: Time; to: Time }): Promise<void> {
    await this.command({ ...range, op: 'backfill', jobId }, { wait })
  }

  /**
   * Gives a failed or cancelled run fresh attempts. If the run waits for its next attempt, that attempt starts now. The
   * run keeps its run key either way.
   */
  async retry(jobId: string, { wait, ...retry }: SendOptions & Retry = {}): Promise<void> {
    await this.command({ ...retry, op: 'retry', jobId }, { wait })
  }

  /** Drops a failed run, so that it can no longer be retried and holds no key. `scheduledTime` defaults to the latest. */
  async dismiss(jobId: string, { wait, ...which }: SendOptions & { scheduledTime?: Time } = {}): Promise<void> {
    await this.command({ ...which, op: 'dismiss', jobId }, { wait })
  }

  /**
   * Gives a value to a run whose handler has returned `waitForCallback`, or will. The handler is called again, with the
   * value as `job.callback`. `scheduledTime` picks a recurring job's run.
   */
  async callback(
    jobId: string,
    value?: unknown,
    { wait, ...which }: SendOptions & { scheduledTime?: Time } = {},
  ): Promise<void> {
    await this.command({ ...which, op: 'callback', jobId, payload: value }, { wait })
  }

  protected abstract command(command: NewCommand, options: SendOptions): Promise<unknown>
}
