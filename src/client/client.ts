import { randomUUID } from 'node:crypto'
import type { KafkaOptions } from '../kafka/connection/options'
import type { OutgoingRecord } from '../kafka/log-records'
import { Producer } from '../kafka/producer/producer'
import { isFinished, type StatusEvent } from '../model/events'
import { isObject, readDuration, readJobId } from '../model/field-readers'
import { Rejection, type RejectionCode } from '../model/rejection'
import { findStarts, tailStatus } from '../namespace/status-tail'
import { Names } from '../protocol/names'
import { shardOf } from '../protocol/partition'
import { type Logger, stderrLogger } from '../support/logger'
import type { JobTypes } from '../worker/handlers/handler'
import { ClientConnection } from './client-connection'
import { JobFailedError, UnavailableError } from './errors'
import { FormatWatcher } from './format-watcher'
import { JobCommands, type SendOptions } from './job-commands'
import {
  checkCommand,
  checkCommands,
  type CheckedCommand,
  type CommandRecord,
  type Conditions,
  type NewCommand,
  type NewJob,
} from './job-input'
import { JobWatcher } from './job-watcher'
import { Operations } from './operations'
import { ServerPool } from './server-pool'
import { fetchJob } from './servers'
import { type Job, type JobEvent, readEvent, readJob, resultOf } from './views'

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
}

/** Which events to follow. */
export interface EventsOptions {
  jobId?: string
  type?: string
  /** Defaults to the moment of the call. */
  from?: Date | 'start'
  /** Ends the iteration. So does closing the client. */
  signal?: AbortSignal
}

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
  private readonly formatWatcher: FormatWatcher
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
    this.formatWatcher = new FormatWatcher(this.connection)
  }

  /** Creates or replaces a job, and resolves once Kafka has the command. Throws a Rejection if the job is invalid. */
  async schedule(job: NewJob<Jobs>, options: SendOptions = {}): Promise<{ jobId: string }> {
    return { jobId: await this.command(job, options) }
  }

  /** Checks every job, then sends them all. It is not atomic: after an UnavailableError, some may have been sent. */
  async scheduleMany(jobs: Iterable<NewJob<Jobs>>): Promise<{ jobId: string }[]> {
    const commands = checkCommands(jobs)
    await this.send(commands)
    return commands.map(({ record }) => ({ jobId: record.key }))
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
   * cancelled.
   */
  async result(jobId: string, { signal }: { signal?: AbortSignal } = {}): Promise<unknown> {
    return this.watcher.watch(readJobId(jobId), signal, async (events) => {
      let job = await this.read(jobId)
      for (const iterator = events[Symbol.asyncIterator](); job && !isFinished(job.status);) {
        const [{ event, status, result = 'null', error }] = (await iterator.next()).value as [StatusEvent]
        if ((job.cron ?? job.every) !== null && event === 'run.succeeded') return JSON.parse(result) as unknown
        if ((job.cron ?? job.every) !== null && event === 'run.failed') throw new JobFailedError(jobId, 'FAILED', error)
        // Read the job again, since the event may be about an earlier job with the same id.
        if (isFinished(status)) job = await this.read(jobId)
      }
      return resultOf(jobId, job)
    })
  }

  /**
   * Yields status events as they happen, in order for each job. No offset is stored: to resume after a restart, pass
   * `from`.
   */
  events({ jobId, type, from = new Date(), signal }: EventsOptions = {}): AsyncGenerator<JobEvent> {
    const { connection } = this
    return (async function* () {
      const targets = await connection.partitions(connection.names.status, jobId)
      const starts = await connection.withDeadline(
        findStarts(connection.admin, targets, from === 'start' ? from : from.getTime()),
        false,
      )
      const { avro } = await connection.connect()
      const stop = signal ? AbortSignal.any([connection.closed, signal]) : connection.closed
      for await (const event of tailStatus({ cluster: connection.cluster, avro, starts, signal: stop })) {
        if ((jobId ?? event.job_id) === event.job_id && (type ?? event.type) === event.type) yield readEvent(event)
      }
    })()
  }

  /** Waits for commands that are on their way, then disconnects. */
  async close(): Promise<void> {
    await Promise.allSettled(this.sending)
    this.connection.close()
  }

  private async read(jobId: string): Promise<Job | null> {
    const json = await fetchJob(this.servers, jobId)
    return json === null ? null : readJob(json)
  }

  /** Resolves to the job's id. */
  protected async command<Command extends Conditions>(
    command: Command,
    { wait = false }: SendOptions,
  ): Promise<string> {
    const needsCommandId = wait && isObject(command) && command.commandId == null
    const withCommandId = needsCommandId ? { ...command, commandId: randomUUID() } : command
    const checked = checkCommand(withCommandId)
    const jobId = checked.record.key
    if (!wait) return this.send([checked]).then(() => jobId)
    const answer = await this.watcher.watch(jobId, undefined, async (events) => {
      await this.send([checked])
      return this.connection.withDeadline(
        firstAnswer(events, withCommandId.commandId),
        true,
        'Kafka has the command, but no server applied it',
      )
    })
    if (answer.event === 'command.rejected') throw new Rejection(answer.code as RejectionCode, answer.error ?? '')
    return jobId
  }

  private send(commands: readonly CheckedCommand[]): Promise<void> {
    const sent = this.sendInChunks(commands).finally(() => this.sending.delete(sent))
    this.sending.add(sent)
    return sent
  }

  private async sendInChunks(commands: readonly CheckedCommand[]): Promise<void> {
    const { connection } = this
    connection.closed.throwIfAborted()
    const topic = connection.names.jobs
    const { shardCount } = await connection.connect()
    const format = await this.formatWatcher.formatFor(commands)
    for (let next = 0; next < commands.length;) {
      const byShard: OutgoingRecord[][] = []
      for (let length = 0; next < commands.length && length < CHUNK_LENGTH_MAX; next++) {
        const { key, value, headers } = commands[next]!.record
        const shard = shardOf(key, shardCount, format)
        byShard[shard] ??= []
        byShard[shard].push({
          key,
          value,
          headers: headers && Object.entries(headers).map(([name, value]) => ({ name, value })),
        })
        length += value.length
      }
      const deliveries = byShard.map((records, partition) => this.producer.send({ topic, partition }, records))
      await connection.withDeadline(Promise.all(deliveries), true)
    }
  }
}

async function firstAnswer(events: AsyncIterable<[StatusEvent]>, commandId: unknown): Promise<StatusEvent> {
  for await (const [event] of events) if (event.command_id === commandId) return event
  throw new UnavailableError('the client is closed', true)
}
