import { EventEmitter, on } from 'node:events'
import type { TopicPartition } from '../kafka/log-records'
import type { StatusEvent } from '../model/events'
import { tailStatus, type TailStart } from '../namespace/status-tail'
import { messageOf } from '../support/logger'
import type { ClientConnection } from './client-connection'
import { UnavailableError } from './errors'

/** One partition's tail, and how many watches use it. */
interface Tail {
  users: number
  opened: Promise<void>
  stop: AbortController
}

/** Lets many calls wait for their jobs' events, over one socket for each partition. */
export class JobWatcher {
  private readonly tails = new Map<number, Tail>()
  private readonly emitter = new EventEmitter().setMaxListeners(0).on('error', () => undefined)

  constructor(private readonly connection: ClientConnection) {}

  /** Runs `use` with the servers' events about a job, from before it is called until it returns. */
  async watch<Result>(
    jobId: string,
    signal: AbortSignal | undefined,
    use: (events: AsyncIterable<[StatusEvent]>) => Promise<Result>,
  ): Promise<Result> {
    const { connection, tails } = this
    const target = await connection.partitionOf(connection.names.status, jobId)
    const tail = tails.get(target.partition) ?? this.open(target)
    const done = new AbortController()
    const stop = AbortSignal.any([...(signal ? [signal] : []), connection.closed, done.signal])
    tail.users++
    try {
      await tail.opened
      stop.throwIfAborted()
      return await use(on(this.emitter, channelOf(jobId), { signal: stop }) as AsyncIterable<[StatusEvent]>)
    } catch (error) {
      throw signal?.aborted ? signal.reason : error
    } finally {
      done.abort()
      if (--tail.users === 0) {
        tail.stop.abort()
        tails.delete(target.partition)
      }
    }
  }

  private open(target: TopicPartition): Tail {
    const { connection } = this
    const stop = new AbortController()
    const opened = connection
      .withDeadline(connection.admin.offset(target, 'end'), false)
      .then((offset) => void this.relay({ ...target, offset }, stop.signal))
    const tail = { users: 0, opened, stop }
    this.tails.set(target.partition, tail)
    return tail
  }

  private async relay(start: TailStart, signal: AbortSignal): Promise<void> {
    const { connection, emitter } = this
    const wantsKey = (key: Buffer | null): boolean => emitter.listenerCount(channelOf(String(key))) > 0
    try {
      const { avro } = await connection.connect()
      for await (const event of tailStatus({
        cluster: connection.cluster,
        avro,
        starts: [start],
        signal: AbortSignal.any([signal, connection.closed]),
        wantsKey,
      })) {
        if (event.event_id !== undefined) emitter.emit(channelOf(event.job_id), event)
      }
    } catch (error) {
      emitter.emit('error', new UnavailableError(messageOf(error), false, { cause: error }))
    }
  }
}

/** Prefixed, since an emitter treats an event named `error` as special. */
function channelOf(jobId: string): string {
  return `job ${jobId}`
}
