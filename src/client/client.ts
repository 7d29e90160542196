import { randomUUID } from 'node:crypto'
import type { KafkaOptions } from '../kafka/connection/options'
import { BatchResult } from '../model/batch'
import { isObject, readDuration, readJobId, refuseUnknown } from '../model/field-readers'
import { invalidField } from '../model/rejection'
import { Names } from '../protocol/names'
import { linkedAbort } from '../support/linked-abort'
import { type Logger, stderrLogger } from '../support/logger'
import { checkCommand, checkCommands, withJobId, tiedTogether } from './check-command'
import { andThen, type Awaitable, checkCodec, type Codec } from './codec'
import { CommandEncoder } from './command-encoder'
import { decodedEvent, decodedJob, decodedValue } from './decoded-views'
import { fromWire, InLibrary } from './from-wire'
import { getJob } from './get-job'
import { HttpTransport } from './http-transport'
import { JobCommands, type SendOptions, withConditions } from './job-commands'
import { type CommandRecord, type Conditions, JobToSchedule, type NewCommand } from './job-input'
import { IdOf, JobId, JobTypes, ResultOf } from './job-types'
import { KafkaTransport } from './kafka-transport'
import type { BulkFilter } from './operation-types'
import { Operations } from './operations'
import { RejectionHook } from './rejections'
import { readServerAddress } from './server-address'
import { jobPages } from './servers'
import type { Transport } from './transport'
import { type Job, type JobEvent, readEvent, readJob, Scheduled } from './views'

/** Where a client finds its namespace, and how long it waits. */
export interface ClientOptions extends Partial<KafkaOptions> {
  /** Defaults to `duewheel`. */
  namespace?: string
  /**
   * A server's address, or several. By default the servers are found through Kafka. With no `brokers`, the client talks
   * only to the servers, and every command waits until it has been applied.
   */
  url?: string | readonly string[]
  /** The servers' token, if they need one. A read-only token is enough for `get` and `result`. */
  token?: string
  /** How long to wait for Kafka or a server. Defaults to `30s`. */
  timeout?: string
  /** Defaults to printing warnings and errors on stderr. */
  logger?: Logger
  /**
   * Hears of each command that was sent without `wait`, and that a server then refused, until the client is closed. By
   * default such a refusal is logged as an error.
   */
  onRejected?: RejectionHook
  /** Encodes payloads and callbacks, and decodes what is read. The workers need the same one. */
  codec?: Codec
}

/** Which events to follow. */
export interface EventsOptions {
  jobId?: string
  type?: string
  /**
   * The name of a Kafka consumer group. Its members share the events, and resume where the group left off. An event counts
   * as handled once the next is asked for, so the one in hand at a crash or a `break` comes again.
   */
  group?: string
  /** Defaults to the moment of the call. A group uses it only the first time. */
  from?: Date | 'start'
  /** Ends the iteration. So does closing the client. */
  signal?: AbortSignal
}

/** Which jobs to list. */
export type ListFilter<Jobs = JobTypes> = Omit<BulkFilter, 'type' | 'undoes'> & {
  type?: (keyof Jobs & string) | 'message'
  /** Only recurring jobs, or only one-off jobs. */
  recurring?: boolean
  /** Only the children of this job. */
  parent?: string
  /** Only the jobs that have this one in their `after`. */
  waitsFor?: string
  /** Only the jobs that name this calendar. */
  calendar?: string
  /** Only the jobs with a run that has missed its `alertAfter`, or only the others. */
  overdue?: boolean
}

export const LIST_FILTER_NAMES = ['prefix', 'type', 'status', 'recurring', 'parent', 'waitsFor', 'calendar', 'overdue']

/** What became of one command of a batch. */
export type BatchOutcome = InLibrary<BatchResult>

/** Schedules jobs and follows them. It connects on first use, and keeps the process alive until it is closed. */
export class Client<Jobs = JobTypes> extends JobCommands<Jobs> {
  /** Types' pauses and limits, calendars, bulk operations, failed runs, the forecast and the watermark. */
  readonly operations: Operations
  private readonly names: Names
  private readonly timeoutMs: number
  private readonly transport: Transport
  private readonly codec: Codec | undefined
  private readonly encoder: CommandEncoder | undefined

  constructor(options: ClientOptions) {
    super()
    const { brokers, url, token, logger = stderrLogger, onRejected } = options
    this.codec = checkCodec(options.codec)
    this.encoder = this.codec && new CommandEncoder(this.codec)
    const timeoutMs = (this.timeoutMs = readDuration('timeout', options.timeout ?? '30s'))
    const names = (this.names = new Names(options.namespace))
    const urls = url === undefined ? null : readServerAddress(url, token).urls
    const kafka = { ...options, brokers: brokers ?? [] }
    this.transport =
      brokers === undefined && urls
        ? new HttpTransport({ urls, token, timeoutMs, logger })
        : new KafkaTransport({ kafka, names, urls, token, timeoutMs, logger, onRejected })
    this.operations = new Operations(this.transport.servers, this.encoder)
  }

  /** Creates or replaces a job, and resolves to what a server has done with it. Throws a Rejection if it is refused. */
  schedule<Type extends string = string>(
    job: JobToSchedule<Jobs, Type>,
    options: { wait: true },
  ): Promise<Scheduled<IdOf<Jobs, Type>>>
  /**
   * Creates or replaces a job, and resolves once Kafka has the command. Throws a Rejection if the job is invalid, or if
   * the namespace's settings do not allow it.
   */
  schedule<Type extends string = string>(
    job: JobToSchedule<Jobs, Type>,
    options?: SendOptions,
  ): Promise<{ jobId: IdOf<Jobs, Type> }>
  async schedule(job: JobToSchedule<Jobs>, options: SendOptions = {}): Promise<{ jobId: string }> {
    return this.command(withConditions(job, options), options)
  }

  /** Checks every job, then sends them all. It is not atomic: after an UnavailableError, some may have been sent. */
  async scheduleMany(jobs: Iterable<JobToSchedule<Jobs>>): Promise<{ jobId: string }[]> {
    const commands = tiedTogether(checkCommands(this.encoder ? await this.encoder.encodeAll(jobs) : jobs))
    await this.transport.send(commands, true)
    return commands.map(({ record }) => ({ jobId: record.key }))
  }

  /** Has a server apply up to 10,000 commands of any kind, each by itself, and resolves to the outcome of each. */
  async batch(commands: Iterable<NewCommand<Jobs>>): Promise<BatchOutcome[]> {
    // A call that is repeated after a lost answer must not trigger a job twice.
    const encoded = this.encoder ? await this.encoder.encodeAll(commands) : commands
    const checked = checkCommands(Array.from(encoded, withCommandId))
    const body = `[${checked.map(({ record }) => withJobId(record)).join()}]`
    const answer = await this.transport.servers.call({ method: 'POST', path: '/batch', body }, this.timeoutMs)
    return fromWire((JSON.parse(answer) as { results: BatchResult[] }).results)
  }

  /** Yields the jobs that fit the filter, in the order of their ids. It needs a server. */
  async *list(filter: ListFilter<Jobs> = {}): AsyncGenerator<Job<Jobs>> {
    refuseUnknown(filter, LIST_FILTER_NAMES)
    const { status, recurring, waitsFor, overdue, ...rest } = filter
    const query = {
      ...rest,
      status: status && [status].flat().join(),
      recurring: recurring?.toString(),
      waits_for: waitsFor,
      overdue: overdue?.toString(),
    }
    for await (const page of jobPages(this.transport.servers, query)) {
      for (const json of page) yield (await decodedJob(this.codec, readJob(json))) as Job<Jobs>
    }
  }

  /**
   * Builds a command to `send` with your own kafkajs producer or transaction. Inside a transaction, the command takes
   * effect if and only if the transaction commits. This method validates the command, and opens no connection.
   */
  record(command: NewCommand<Jobs>): { topic: string; messages: [CommandRecord] } {
    const built = this.buildRecord(command)
    if (!(built instanceof Promise)) return built
    built.catch(() => undefined)
    throw invalidField('codec', 'is async, so use recordAsync in place of record')
  }

  /** As `record`, for a client whose codec is async. */
  async recordAsync(command: NewCommand<Jobs>): Promise<{ topic: string; messages: [CommandRecord] }> {
    return this.buildRecord(command)
  }

  /** Returns the job, or null if there is none. It reflects every command sent before this call, and needs a server. */
  async get(jobId: string): Promise<Job<Jobs> | null> {
    return (await decodedJob(this.codec, await getJob(this.transport.servers, readJobId(jobId)))) as Job<Jobs> | null
  }

  /**
   * Waits until a job ends, or until a recurring job's next run ends. There is no timeout: pass `signal` to stop
   * waiting. Resolves to what the handler returned, or null. Throws a JobFailedError if the job failed or was
   * cancelled, and a ResultDroppedError if it succeeded with a result that could not be kept.
   */
  async result<Type extends string = string>(
    jobId: JobId<Type>,
    { signal }: { signal?: AbortSignal } = {},
  ): Promise<ResultOf<Jobs, Type>> {
    const result = await this.transport.result(readJobId(jobId), signal)
    return (await decodedValue(this.codec, result, { jobId, kind: 'result' })) as ResultOf<Jobs, Type>
  }

  /** Yields status events as they happen, in order for each job. To resume after a restart, give a `group`. */
  events({ jobId, type, group, from = new Date(), signal }: EventsOptions = {}): AsyncGenerator<JobEvent> {
    const [{ closed }, { codec }] = [this.transport, this]
    const read = this.transport.events({ jobId, type, group, from: from === 'start' ? from : from.getTime() })
    return (async function* () {
      const stop = linkedAbort(closed, signal)
      try {
        for await (const event of read(stop.signal)) {
          if ((jobId ?? event.job_id) !== event.job_id || (type ?? event.type) !== event.type) continue
          yield codec ? await decodedEvent(codec, readEvent(event)) : readEvent(event)
        }
      } finally {
        stop.abort()
      }
    })()
  }

  /** Waits for commands that are on their way, and up to 2 seconds for any refusals of the latest. Then disconnects. */
  close(): Promise<void> {
    return this.transport.close()
  }

  protected async command(given: Conditions, { wait = false }: SendOptions): Promise<{ jobId: string } | Scheduled> {
    const encoded = this.encoder ? await this.encoder.encode(given) : given
    const command = wait ? withCommandId(encoded) : encoded
    const checked = checkCommand(command)
    if (wait) return this.transport.apply(checked, command.commandId)
    await this.transport.send([checked], false)
    return { jobId: checked.record.key }
  }

  private buildRecord(command: NewCommand<Jobs>): Awaitable<{ topic: string; messages: [CommandRecord] }> {
    return andThen(this.encoder?.encode(command) ?? command, (encoded) => ({
      topic: this.names.jobs,
      messages: [checkCommand(encoded).record],
    }))
  }
}

function withCommandId<Command extends Conditions>(command: Command): Command {
  return isObject(command) && command.commandId == null ? { ...command, commandId: randomUUID() } : command
}
