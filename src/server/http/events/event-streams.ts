import { once } from 'node:events'
import type { ServerResponse } from 'node:http'
import { Admin } from '../../../kafka/admin'
import type { Cluster } from '../../../kafka/connection/cluster'
import { LogRecord } from '../../../kafka/log-records'
import { allowsType } from '../../../model/access'
import type { StatusEvent } from '../../../model/events'
import { readJobId, readType } from '../../../model/field-readers'
import { LIMITS } from '../../../model/limits'
import { inField } from '../../../model/rejection'
import { parseTime } from '../../../model/time/time'
import type { ConfigTopic } from '../../../namespace/config-topic'
import { findStarts, type TailStart } from '../../../namespace/status-feeds'
import { tailStatus } from '../../../namespace/status-tail'
import type { AvroSource } from '../../../protocol/encoding/encoding'
import type { QueryValues } from '../../../protocol/http-query'
import type { Names } from '../../../protocol/names'
import { partitionsOver } from '../../../protocol/partition'
import { yieldIfBusy } from '../../../support/event-loop'
import type { HttpAnswer } from '../../../support/http-call'
import { linkedAbort } from '../../../support/linked-abort'
import { messageOf } from '../../../support/logger'
import { problemOf, type Streamer } from '../answers'
import type { Sender } from '../sender'
import { WAIT_MS } from '../timeouts'
import { startsAfter, streamIdOf } from './stream-position'

export const TIME_FIELDS = ['at', 'scheduled_time', 'next_run_at', 'started_at']
/** The buffer limit for each stream. Without a limit, a hundred stalled readers could hold over a gigabyte. */
const BUFFER_BYTES = 256 * 1024
const EVENTS_PER_TURN = 50
const HEADERS = { 'content-type': 'text/event-stream', 'cache-control': 'no-store', 'x-accel-buffering': 'no' }

export interface EventStreamsOptions {
  cluster: Cluster
  names: Names
  config: ConfigTopic
  avro: AvroSource
  /** How long a connection may be silent before the HTTP server closes it. */
  stallMs: number
  stopping: AbortSignal
}

/** Status events as Server-Sent Events. Each stream reads Kafka at its client's pace, so events do not pile up here. */
export class EventStreams {
  private readonly admin: Admin
  private openCount = 0

  constructor(private readonly options: EventStreamsOptions) {
    this.admin = new Admin(options.cluster, WAIT_MS)
  }

  async open(
    { job_id: jobId, type, from }: QueryValues,
    { actor, allowedTypes }: Sender,
    lastEventId?: string,
  ): Promise<HttpAnswer | Streamer> {
    const { names, config } = this.options
    if (type !== undefined) readType(type)
    if (jobId !== undefined) readJobId(jobId)
    const { shardCounts } = config
    const partitions = partitionsOver(shardCounts, jobId)
    const targets = partitions.map((partition) => ({ topic: names.status, partition }))
    const since = from === undefined ? 'end' : from === 'start' ? from : inField('from', () => parseTime(from))
    let starts: TailStart[]
    try {
      starts = await findStarts(this.admin, targets, lastEventId ? 'end' : since)
    } catch (error) {
      return problemOf({ code: 'not_ready', detail: `the status topic cannot be read: ${messageOf(error)}` })
    }
    // A browser reconnects to the same URL, so this counts instead of `from`.
    const lengths = shardCounts.map((_, index) => partitionsOver(shardCounts.slice(0, index + 1), jobId).length)
    if (lastEventId) starts = startsAfter(lastEventId, starts, lengths)
    if (this.openCount >= LIMITS.eventStreams) {
      return problemOf({
        code: 'too_many_streams',
        detail: `this server has ${LIMITS.eventStreams} event streams open`,
      })
    }
    this.openCount++
    const isWanted = (event: StatusEvent): boolean =>
      (jobId ?? event.job_id) === event.job_id &&
      (type ?? event.type) === event.type &&
      // A refusal has no type unless its job exists.
      (allowsType(allowedTypes, event.type) || (event.type == null && event.actor === actor))
    return (response) => this.stream(response, starts, jobId, isWanted).finally(() => this.openCount--)
  }

  private async stream(
    response: ServerResponse,
    starts: TailStart[],
    jobId: string | undefined,
    isWanted: (event: StatusEvent) => boolean,
  ): Promise<void> {
    const { cluster, config, avro, stallMs, stopping } = this.options
    if (response.destroyed || stopping.aborted) {
      response.destroy()
      return
    }
    const closed = linkedAbort(stopping)
    const { signal } = closed
    response.on('close', () => closed.abort())
    const positions = new Map(starts.map(({ partition, offset }) => [partition, offset]))
    // Comments have an id too, so that a client that has had no event yet misses none when it reconnects.
    const send = (line: string): boolean => response.write(`${line}\nid: ${streamIdOf(positions.values())}\n\n`)
    response.writeHead(200, HEADERS)
    send(': open')
    // The heartbeat keeps an idle stream open. It is skipped if the client has stopped reading, so that stream times
    // out.
    const heartbeat = setInterval(() => {
      if (!response.writableNeedDrain) send(':')
    }, stallMs / 2)
    try {
      const wants = ({ key }: LogRecord): boolean => jobId === undefined || key === null || String(key) === jobId
      let count = 0
      for await (const event of tailStatus({
        cluster,
        avro,
        starts,
        growth: { config, admin: this.admin, jobId },
        signal,
        wants,
        onPosition: (partition, offset) => positions.set(partition, offset),
        bufferBytesMax: BUFFER_BYTES,
      })) {
        // Nothing may be awaited before this, or a heartbeat could send the event's id ahead of the event.
        const isFull = isWanted(event) && !send(`data: ${JSON.stringify(event, overHttp)}`)
        if (isFull) await once(response, 'drain', { signal })
        if (++count % EVENTS_PER_TURN === 0) await yieldIfBusy()
      }
    } catch (error) {
      if (!signal.aborted) cluster.logger.warn({}, `an event stream was ended: ${messageOf(error)}`)
    } finally {
      clearInterval(heartbeat)
      response.destroy()
    }
  }
}

/** Formats times as ISO 8601, and drops the token, which would let any reader report on the attempt. */
function overHttp(name: string, value: StatusEvent[keyof StatusEvent]): unknown {
  if (name === 'token') return undefined
  return TIME_FIELDS.includes(name) ? new Date(value as number).toJSON() : value
}
