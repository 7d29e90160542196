import { randomUUID } from 'node:crypto'
import type { KafkaOptions } from '../kafka/connection/options'
import type { OutgoingRecord } from '../kafka/log-records'
import { Producer } from '../kafka/producer/producer'
import { BatchResult } from '../model/batch'
import { recurs } from '../model/definition'
import { isFinished, type StatusEvent } from '../model/events'
import { isObject, readDuration, readJobId, readString, refuseUnknown } from '../model/field-readers'
import { invalidField } from '../model/rejection'
import { findStarts } from '../namespace/status-feeds'
import { tailStatus } from '../namespace/status-tail'
import { Names } from '../protocol/names'
import { shardOf } from '../protocol/partition'
import { quote } from '../support/invalid-value'
import { linkedAbort } from '../support/linked-abort'
import { type Logger, stderrLogger } from '../support/logger'
import { checkCommand, checkCommands, CheckedCommand, rejectionAt, withJobId } from './check-command'
import { ClientConnection } from './client-connection'
import { JobFailedError, UnavailableError } from './errors'
import { fromWire, InLibrary } from './from-wire'
import { GroupEvents, GroupEventsOptions } from './group-events'
import { JobCommands, type SendOptions } from './job-commands'
import { type CommandRecord, type Conditions, JobToSchedule, type NewCommand } from './job-input'
import { IdOf, JobId, JobTypes, ResultOf } from './job-types'
import { JobWatcher } from './job-watcher'
import { BulkFilter, Operations } from './operations'
import { RejectionListener } from './rejection-listener'
import { RejectionHook, rejectionOfEvent, withCamelCaseMessage } from './rejections'
import { ServerPool } from './server-pool'
import { fetchJob, jobPages } from './servers'
import { SettingsCheck } from './settings-check'
import { type Job, type JobEvent, readEvent, readJob, resultOf, resultOfEvent, Scheduled, scheduledOf } from './views'

/** Where a client finds its namespace, and how long it waits. */
export interface ClientOptions extends KafkaOptions {
  /** Defaults to `duewheel`. */
  namespace?: string
  /** A server's address, for `get` and `result`. By default the servers are found through Kafka. */
  url?: string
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
export type ListFilter<Jobs = JobTypes> = Omit<BulkFilter, 'type'> & {
  type?: (keyof Jobs & string) | 'message'
  /** Only recurring jobs, or only one-off jobs. */
  recurring?: boolean
  /** Only the children of this job. */
  parent?: string
  /** Only the jobs that have this one in their `after`. */
  waitsFor?: string
}

export const LIST_FILTER_NAMES = ['prefix', 'type', 'status', 'recurring', 'parent', 'waitsFor']

/** What became of one command of a batch. */
export type BatchOutcome = InLibrary<BatchResult>

/** An `awaited` command gets its answer from a server, so the client neither checks it nor listens for its refusal. */
type SendingCall = 'one' | 'many' | 'awaited'

/** `scheduleMany` sends its commands in chunks of about this many characters, and each chunk gets the whole timeout. */
const CHUNK_LENGTH_MAX = 8 * 1024 * 1024

/** Schedules jobs and follows them. It connects on first use, and keeps the process alive until it is closed. */
export class Client<Jobs = JobTypes> extends JobCommands<Jobs> {
  /** Types' pauses and limits, calendars, bulk operations, failed runs, the forecast and the watermark. */
  readonly operations: Operations
  private readonly connection: ClientConnection
  private readonly producer: Producer
  private readonly servers: ServerPool
  private readonly watcher: JobWatcher
  private readonly rejections: RejectionListener
  private readonly settingsCheck: SettingsCheck
  private readonly groups = new Set<GroupEvents>()
  private readonly sending = new Set<Promise<void>>()

  constructor(options: ClientOptions) {
    super()
    const timeoutMs = readDuration('timeout', options.timeout ?? '30s')
    this.connection = new ClientConnection(
      options,
      new Names(options.namespace),
      timeoutMs,
      options.logger ?? stderrLogger,
    )
    this.producer = new Producer(this.connection.cluster, { timeoutMs: timeoutMs * 0.9 })
    this.servers = new ServerPool(this.connection, options.url, options.token)
    this.operations = new Operations(this.servers)
    this.watcher = new JobWatcher(this.connection)
    this.rejections = new RejectionListener(this.connection, this.servers, options.onRejected)
    this.settingsCheck = new SettingsCheck(this.connection)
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
    return this.command(job, options)
  }

  /** Checks every job, then sends them all. It is not atomic: after an UnavailableError, some may have been sent. */
  async scheduleMany(jobs: Iterable<JobToSchedule<Jobs>>): Promise<{ jobId: string }[]> {
    const commands = checkCommands(jobs)
    await this.send(commands, 'many')
    return commands.map(({ record }) => ({ jobId: record.key }))
  }

  /** Has a server apply up to 10,000 commands of any kind, each by itself, and resolves to the outcome of each. */
  async batch(commands: Iterable<NewCommand<Jobs>>): Promise<BatchOutcome[]> {
    // A call that is repeated after a lost answer must not trigger a job twice.
    const checked = checkCommands(Array.from(commands, withCommandId))
    const body = `[${checked.map(({ record }) => withJobId(record)).join()}]`
    const answer = await this.servers.call({ method: 'POST', path: '/batch', body }, this.connection.timeoutMs)
    return fromWire((JSON.parse(answer) as { results: BatchResult[] }).results)
  }

  /** Yields the jobs that fit the filter, in the order of their ids. It needs a server. */
  async *list(filter: ListFilter<Jobs> = {}): AsyncGenerator<Job<Jobs>> {
    refuseUnknown(filter, LIST_FILTER_NAMES)
    const { status, recurring, waitsFor, ...rest } = filter
    const query = {
      ...rest,
      status: status && [status].flat().join(),
      recurring: recurring?.toString(),
      waits_for: waitsFor,
    }
    for await (const page of jobPages(this.servers, query)) {
      yield* page.map(readJob) as Job<Jobs>[]
    }
  }

  /**
   * Builds a command to `send` with your own kafkajs producer or transaction. Inside a transaction, the command takes
   * effect if and only if the transaction commits. This method validates the command, and opens no connection.
   */
  record(command: NewCommand<Jobs>): { topic: string; messages: [CommandRecord] } {
    return { topic: this.connection.names.jobs, messages: [checkCommand(command).record] }
  }

  /** Returns the job, or null if there is none. It reflects every command sent before this call, and needs a server. */
  async get(jobId: string): Promise<Job<Jobs> | null> {
    return (await this.read(readJobId(jobId))) as Job<Jobs> | null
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
    const result = await this.watcher.watch(readJobId(jobId), signal, async (events) => {
      let job = await this.read(jobId)
      for (const iterator = events[Symbol.asyncIterator](); job && !isFinished(job.status);) {
        const [next] = (await iterator.next()).value as [StatusEvent]
        const { event, status, error, code } = next
        if (recurs(job) && event === 'run.succeeded') return resultOfEvent(next)
        if (recurs(job) && event === 'run.failed') {
          throw new JobFailedError(jobId, 'FAILED', error, { code })
        }
        // Read the job again, since the event may be about an earlier job with the same id.
        if (isFinished(status)) job = await this.read(jobId)
      }
      return resultOf(jobId, job)
    })
    return result as ResultOf<Jobs, Type>
  }

  /** Yields status events as they happen, in order for each job. To resume after a restart, give a `group`. */
  events({ jobId, type, group, from = new Date(), signal }: EventsOptions = {}): AsyncGenerator<JobEvent> {
    const { closed, names } = this.connection
    if (
      group !== undefined &&
      (readString('group', group) === '' || group === names.serverGroup || group.startsWith(names.workerGroup('')))
    ) {
      throw invalidField('group', `${quote(group)} is empty, or is a group of duewheel's own`)
    }
    const start = from === 'start' ? from : from.getTime()
    const read = (signal: AbortSignal): AsyncGenerator<StatusEvent> =>
      group === undefined ? this.tail(jobId, { from: start, signal }) : this.readInGroup({ group, from: start, signal })
    return (async function* () {
      const stop = linkedAbort(closed, signal)
      try {
        for await (const event of read(stop.signal)) {
          if ((jobId ?? event.job_id) === event.job_id && (type ?? event.type) === event.type) yield readEvent(event)
        }
      } finally {
        stop.abort()
      }
    })()
  }

  /** Waits for commands that are on their way, and up to 2 seconds for any refusals of the latest. Then disconnects. */
  async close(): Promise<void> {
    await Promise.allSettled([...this.sending, ...Array.from(this.groups, (events) => events.close())])
    await this.rejections.drain()
    this.connection.close()
  }

  private async *tail(
    jobId: string | undefined,
    { from, signal }: Omit<GroupEventsOptions, 'group'>,
  ): AsyncGenerator<StatusEvent> {
    const { connection } = this
    const targets = await connection.partitions(connection.names.status, jobId)
    const starts = await connection.withDeadline(findStarts(connection.admin, targets, from), false)
    const { avro, config } = await connection.connect()
    yield* tailStatus({
      cluster: connection.cluster,
      avro,
      starts,
      growth: { config, admin: connection.admin, jobId },
      signal,
    })
  }

  private async *readInGroup(options: GroupEventsOptions): AsyncGenerator<StatusEvent> {
    const events = new GroupEvents(this.connection, (await this.connection.connect()).avro, options)
    this.groups.add(events)
    try {
      yield* events.read()
    } finally {
      await events.close()
      this.groups.delete(events)
    }
  }

  private async read(jobId: string): Promise<Job | null> {
    const json = await fetchJob(this.servers, jobId)
    return json === null ? null : readJob(json)
  }

  protected async command(given: Conditions, { wait = false }: SendOptions): Promise<{ jobId: string } | Scheduled> {
    const command = wait ? withCommandId(given) : given
    const checked = checkCommand(command)
    const jobId = checked.record.key
    if (!wait) return this.send([checked], 'one').then(() => ({ jobId }))
    const answer = await this.watcher.watch(jobId, undefined, async (events) => {
      await this.send([checked], 'awaited')
      return this.connection.withDeadline(
        firstAnswer(events, command.commandId),
        true,
        'Kafka has the command, but no server applied it',
      )
    })
    if (answer.event === 'command.rejected') throw rejectionOfEvent(answer)
    return scheduledOf(answer)
  }

  private send(commands: readonly CheckedCommand[], call: SendingCall): Promise<void> {
    const sent = this.sendInChunks(commands, call).finally(() => this.sending.delete(sent))
    this.sending.add(sent)
    return sent
  }

  private async sendInChunks(commands: readonly CheckedCommand[], call: SendingCall): Promise<void> {
    const { connection, rejections } = this
    connection.closed.throwIfAborted()
    const topic = connection.names.jobs
    const { config } = await connection.connect()
    const isAwaited = call === 'awaited'
    const refused = await this.settingsCheck.firstRefusal(config, isAwaited ? [] : commands.map(({ needs }) => needs))
    if (refused) {
      const { index, rejection } = refused
      throw withCamelCaseMessage(call === 'many' ? rejectionAt(index, rejection) : rejection)
    }
    await rejections.listen(!isAwaited)
    const ownHeaders = isAwaited ? [] : [rejections.header]
    for (let next = 0; next < commands.length;) {
      const byShard: (OutgoingRecord & { key: string })[][] = []
      for (let length = 0; next < commands.length && length < CHUNK_LENGTH_MAX; next++) {
        const { key, value, headers } = commands[next]!.record
        const shard = shardOf(key, config.shardCount)
        byShard[shard] ??= []
        byShard[shard].push({
          key,
          value,
          headers: headers
            ? [...Object.entries(headers).map(([name, value]) => ({ name, value })), ...ownHeaders]
            : ownHeaders,
        })
        length += value.length
      }
      const deliveries = byShard.map((records, partition) => this.producer.send({ topic, partition }, records))
      await connection.withDeadline(Promise.all(deliveries), true)
      if (!isAwaited) byShard.forEach(([first], shard) => rejections.noteSent(shard, first!.key))
    }
  }
}

function withCommandId<Command extends Conditions>(command: Command): Command {
  return isObject(command) && command.commandId == null ? { ...command, commandId: randomUUID() } : command
}

async function firstAnswer(events: AsyncIterable<[StatusEvent]>, commandId: unknown): Promise<StatusEvent> {
  for await (const [event] of events) if (event.command_id === commandId) return event
  throw new UnavailableError('the client is closed', true)
}
