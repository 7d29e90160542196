import { EventEmitter, on } from 'node:events'
import type { LogRecord, TopicPartition } from '../kafka/log-records'
import type { StatusEvent } from '../model/events'
import { capacityOf } from '../model/reshard'
import { findStarts, type TailStart } from '../namespace/status-feeds'
import { tailStatus } from '../namespace/status-tail'
import { partitionsOver } from '../protocol/partition'
import { linkedAbort } from '../support/linked-abort'
import { messageOf } from '../support/logger'
import type { ClientConnection } from './client-connection'
import { UnavailableError } from './errors'

/** One partition's tail, and how many watches use it. */
interface Tail {
  partition: number
  users: number
  opened: Promise<void>
  stop: AbortController
}

/** Lets many calls wait for their jobs' events, over one socket for each partition. */
export class JobWatcher {
  private readonly tails = new Map<number, Tail>()
  private readonly emitter = new EventEmitter().setMaxListeners(0).on('error', () => undefined)

  constructor(private readonly connection: ClientConnection) {}

  /** Runs `use` with the servers' events about a job. No event is missed between the start of `use` and its end. */
  async watch<Result>(
    jobId: string,
    signal: AbortSignal | undefined,
    use: (events: AsyncIterable<[StatusEvent]>) => Promise<Result>,
  ): Promise<Result> {
    const { connection } = this
    const { config } = await connection.connect()
    const tails: Tail[] = []
    // While a reshard is under way, the job's next event may come from the parent or from the child.
    const join = (from: 'end' | number): void => {
      for (const partition of partitionsOver([config.shardCount, capacityOf(config)], jobId)) {
        if (tails.some((tail) => tail.partition === partition)) continue
        const tail = this.tails.get(partition) ?? this.open({ topic: connection.names.status, partition }, from)
        tail.users++
        tails.push(tail)
      }
    }
    join('end')
    const stopListening = config.onReshard(() => join(config.reshard?.createdAt ?? 'end'))
    const done = linkedAbort(signal, connection.closed)
    const stop = done.signal
    try {
      await Promise.all(tails.map(({ opened }) => opened))
      stop.throwIfAborted()
      return await use(on(this.emitter, channelOf(jobId), { signal: stop }) as AsyncIterable<[StatusEvent]>)
    } catch (error) {
      throw signal?.aborted ? signal.reason : error
    } finally {
      stopListening()
      done.abort()
      for (const tail of tails) this.release(tail)
    }
  }

  private release(tail: Tail): void {
    if (--tail.users > 0) return
    tail.stop.abort()
    this.tails.delete(tail.partition)
  }

  private open(target: TopicPartition, from: 'end' | number): Tail {
    const { connection } = this
    const stop = linkedAbort(connection.closed)
    const opened = connection
      .withDeadline(findStarts(connection.admin, [target], from), false)
      .then(([start]) => void this.relay(start!, stop.signal))
    // A watch that is already under way does not await this, and must not go on as if it missed nothing.
    if (from !== 'end') opened.catch((error: unknown) => this.emitter.emit('error', error))
    const tail = { partition: target.partition, users: 0, opened, stop }
    this.tails.set(target.partition, tail)
    return tail
  }

  private async relay(start: TailStart, signal: AbortSignal): Promise<void> {
    const { connection, emitter } = this
    const wants = ({ key }: LogRecord): boolean => emitter.listenerCount(channelOf(String(key))) > 0
    try {
      const { avro } = await connection.connect()
      for await (const event of tailStatus({
        cluster: connection.cluster,
        avro,
        starts: [start],
        signal,
        wants,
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
