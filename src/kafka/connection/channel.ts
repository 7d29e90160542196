import { setMaxListeners } from 'node:events'
import { sleep, systemClock } from '../../support/clock'
import type { OutageLog } from '../../support/logger'
import { isRetriable, KafkaError } from '../errors'
import type { Api } from '../wire/apis'
import type { Connection, Dialer } from './connection'
import type { Address } from './options'

export const REQUEST_TIMEOUT_MS = 10_000
const RETRY_DELAY_MAX_MS = 1000
/** A change of leader or coordinator takes less time than this, and is not worth logging. */
const LOG_RETRIES_AFTER_MS = 3000

/**
 * The delay before a retry, counted from 0. The first delays are tiny, because a new transaction often has to wait a
 * moment for the previous transaction to finish.
 */
export function retryDelayMs(retry: number): number {
  return Math.min(RETRY_DELAY_MAX_MS, 1.5 ** retry) * (0.75 + Math.random() / 4)
}

/** A socket to each broker, for one purpose, so that one caller's long poll or large write delays no other. */
export class Channel {
  private readonly connections = new Map<string, Connection>()
  private readonly closing = new AbortController()

  constructor(
    private readonly dialer: Dialer,
    private readonly outage: OutageLog,
    private readonly onClose: () => void,
    private readonly clientIdSuffix: string,
  ) {
    setMaxListeners(0, this.signal)
  }

  /** Aborts when the channel closes. */
  get signal(): AbortSignal {
    return this.closing.signal
  }

  async send<Request, Response>(
    broker: Address,
    api: Api<Request, Response>,
    request: Request,
    timeoutMs = REQUEST_TIMEOUT_MS,
  ): Promise<Response> {
    this.signal.throwIfAborted()
    const key = `${broker.host}:${broker.port}`
    let connection = this.connections.get(key)
    if (!connection || connection.isClosed) {
      connection = this.dialer.dial(broker, this.clientIdSuffix)
      this.connections.set(key, connection)
    }
    return connection.send(api, request, timeoutMs)
  }

  /** Retries an action after each retriable error, until the timeout or until the channel closes. */
  async retrying<Result>(timeoutMs: number, action: () => Promise<Result>): Promise<Result> {
    const startedMs = systemClock.uptimeMs()
    for (let retry = 0, isLong = false; ; retry++) {
      try {
        const result = await action()
        if (isLong) this.outage.clear()
        return result
      } catch (error) {
        const elapsedMs = systemClock.uptimeMs() - startedMs
        if (!isRetriable(error) || elapsedMs >= timeoutMs) throw error
        isLong = elapsedMs > LOG_RETRIES_AFTER_MS
        if (isLong) this.outage.report(error)
        await sleep(Math.min(retryDelayMs(retry), timeoutMs - elapsedMs), this.signal)
        this.signal.throwIfAborted()
      }
    }
  }

  /** Closes the channel's sockets. The next request connects again. */
  disconnect(): void {
    for (const connection of this.connections.values()) connection.close()
    this.connections.clear()
  }

  close(): void {
    this.closing.abort(new KafkaError('CLOSED', 'the connection to Kafka was closed'))
    this.disconnect()
    this.onClose()
  }
}
