import type { KafkaOptions } from '../kafka/connection/options'
import type { OutgoingRecord } from '../kafka/log-records'
import { Producer } from '../kafka/producer/producer'
import { recurs } from '../model/definition'
import { isFinished, type StatusEvent } from '../model/events'
import { readString } from '../model/field-readers'
import { invalidField } from '../model/rejection'
import type { ConfigTopic } from '../namespace/config-topic'
import { findStarts } from '../namespace/status-feeds'
import { tailStatus } from '../namespace/status-tail'
import type { Names } from '../protocol/names'
import { shardOf } from '../protocol/partition'
import { quote } from '../support/invalid-value'
import type { Logger } from '../support/logger'
import { type CheckedCommand, rejectionAt } from './check-command'
import { ClientConnection } from './client-connection'
import { JobFailedError, UnavailableError } from './errors'
import { getJob } from './get-job'
import { GroupEvents, type GroupEventsOptions } from './group-events'
import { JobWatcher } from './job-watcher'
import { RejectionListener } from './rejection-listener'
import { type RejectionHook, rejectionOfEvent, withCamelCaseMessage } from './rejections'
import { ServerPool } from './server-pool'
import { SettingsCheck } from './settings-check'
import type { EventSelection, Transport } from './transport'
import { resultOf, resultOfEvent, type Scheduled, scheduledOf } from './views'

/** An `awaited` command gets its answer from a server, so the client neither checks it nor listens for its refusal. */
type SendingCall = 'one' | 'many' | 'awaited'

/** `scheduleMany` sends its commands in chunks of about this many characters, and each chunk gets the whole timeout. */
const CHUNK_LENGTH_MAX = 8 * 1024 * 1024

export interface KafkaTransportOptions {
  kafka: KafkaOptions
  names: Names
  /** Null if the servers are to be found through Kafka. */
  urls: string[] | null
  token: string | undefined
  timeoutMs: number
  logger: Logger
  onRejected: RejectionHook | undefined
}

/** Writes commands to the jobs topic, and reads the status topic. */
export class KafkaTransport implements Transport {
  readonly servers: ServerPool
  readonly closed: AbortSignal
  private readonly connection: ClientConnection
  private readonly producer: Producer
  private readonly watcher: JobWatcher
  private readonly rejections: RejectionListener
  private readonly settingsCheck: SettingsCheck
  private readonly groups = new Set<GroupEvents>()
  private readonly sending = new Set<Promise<void>>()

  constructor({ kafka, names, urls, token, timeoutMs, logger, onRejected }: KafkaTransportOptions) {
    const connection = (this.connection = new ClientConnection(kafka, names, timeoutMs, logger))
    const closed = (this.closed = connection.closed)
    this.producer = new Producer(connection.cluster, { timeoutMs: timeoutMs * 0.9 })
    this.servers = new ServerPool({ findUrls: () => urls ?? connection.findServers(), token, timeoutMs, closed })
    this.watcher = new JobWatcher(connection)
    this.rejections = new RejectionListener(connection, this.servers, onRejected)
    this.settingsCheck = new SettingsCheck(connection)
  }

  send(commands: readonly CheckedCommand[], isMany: boolean): Promise<void> {
    return this.track(commands, isMany ? 'many' : 'one')
  }

  async apply(command: CheckedCommand, commandId: unknown): Promise<Scheduled> {
    const answer = await this.watcher.watch(command.record.key, undefined, async (events) => {
      await this.track([command], 'awaited')
      return this.connection.withDeadline(
        firstAnswer(events, commandId),
        true,
        'Kafka has the command, but no server applied it',
      )
    })
    if (answer.event === 'command.rejected') throw rejectionOfEvent(answer)
    return scheduledOf(answer)
  }

  result(jobId: string, signal: AbortSignal | undefined): Promise<unknown> {
    return this.watcher.watch(jobId, signal, async (events) => {
      let job = await getJob(this.servers, jobId)
      for (const iterator = events[Symbol.asyncIterator](); job && !isFinished(job.status);) {
        const [next] = (await iterator.next()).value as [StatusEvent]
        const { event, status, error, code } = next
        if (recurs(job) && event === 'run.succeeded') return resultOfEvent(next)
        if (recurs(job) && event === 'run.failed') {
          throw new JobFailedError(jobId, 'FAILED', error, { code })
        }
        // Read the job again, since the event may be about an earlier job with the same id.
        if (isFinished(status)) job = await getJob(this.servers, jobId)
      }
      return resultOf(jobId, job)
    })
  }

  events({ jobId, group, from }: EventSelection): (signal: AbortSignal) => AsyncGenerator<StatusEvent> {
    if (group === undefined) return (signal) => this.tail(jobId, { from, signal })
    const { names } = this.connection
    if (readString('group', group) === '' || group === names.serverGroup || group.startsWith(names.workerGroup(''))) {
      throw invalidField('group', `${quote(group)} is empty, or is a group of duewheel's own`)
    }
    return (signal) => this.readInGroup({ group, from, signal })
  }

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

  private track(commands: readonly CheckedCommand[], call: SendingCall): Promise<void> {
    const sent = this.checkAndSend(commands, call).finally(() => this.sending.delete(sent))
    this.sending.add(sent)
    return sent
  }

  private async checkAndSend(commands: readonly CheckedCommand[], call: SendingCall): Promise<void> {
    const { connection, rejections } = this
    connection.closed.throwIfAborted()
    const { config } = await connection.connect()
    const isAwaited = call === 'awaited'
    const refused = await this.settingsCheck.firstRefusal(config, isAwaited ? [] : commands.map(({ needs }) => needs))
    if (refused) {
      const { index, rejection } = refused
      throw withCamelCaseMessage(call === 'many' ? rejectionAt(index, rejection) : rejection)
    }
    await rejections.listen(!isAwaited)
    await this.sendInChunks(commands, config, isAwaited)
  }

  private async sendInChunks(
    commands: readonly CheckedCommand[],
    config: ConfigTopic,
    isAwaited: boolean,
  ): Promise<void> {
    const { connection, rejections } = this
    const topic = connection.names.jobs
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

async function firstAnswer(events: AsyncIterable<[StatusEvent]>, commandId: unknown): Promise<StatusEvent> {
  for await (const [event] of events) if (event.command_id === commandId) return event
  throw new UnavailableError('the client is closed', true)
}
