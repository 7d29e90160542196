import { connect, isIP, type Socket } from 'node:net'
import { connect as connectTls } from 'node:tls'
import { type ISocketFactory, Kafka, logLevel, type PartitionAssigner } from 'kafkajs'
import { sleep } from '../../support/clock'
import { hasCode, KafkaError } from '../errors'
import type { Api } from '../wire/apis'
import { decode, encode, int16, int32, Output, string, struct } from '../wire/wire'
import { readFrames, SIZE_BYTES } from './frames'
import type { Address, KafkaOptions } from './options'
import { connectionFailure, isLoginRefusal, isTooManyConnects, securityOf } from './security'

// kafkajs gives us sockets, TLS, SASL, request framing and quotas. Its producer and consumer can lose, repeat and
// leak records (docs/architecture.md), so we use neither. This is the only file that touches its internals.

interface InternalCluster {
  rootLogger: unknown
  connectionPoolBuilder: { build(address: Address): Promise<{ pool: [InternalConnection] }> }
  brokerPool: { createBroker(options: { connectionPool: unknown; logger: unknown }): InternalBroker }
}

interface InternalBroker {
  /** Asks for the broker's API versions, and logs in. */
  connect(): Promise<void>
  /** By API key. */
  versions: Partial<Record<number, { minVersion: number; maxVersion: number }>>
}

interface InternalConnection {
  socket?: Socket
  clientId: string
  requestQueue: {
    pending: unknown[]
    /** Epoch milliseconds. After a quota is exceeded, no request is sent before this. */
    throttledUntil: number
    push(request: { entry: object; expectResponse: true; sendRequest: () => void }): void
    fulfillRequest(response: { correlationId: number; payload: Buffer; size: number }): void
    maybeThrottle(throttleMs: number | undefined): void
    scheduleCheckPendingRequests(): void
  }
  /** Does nothing while the SASL session lasts. */
  authenticate(): Promise<void>
  /** Only kafkajs' own requests go through this. */
  send(request: unknown): Promise<unknown>
  nextCorrelationId(): number
  processData(frame: Buffer): void
  rejectRequests(error: Error): void
}

const REQUEST_HEADER = struct({ size: int32, key: int16, version: int16, correlationId: int32, clientId: string })

const CONNECT_TIMEOUT_MS = 5000
/** The usual first retries come within milliseconds, which would keep a broker over its limit on new connections. */
const TOO_MANY_CONNECTS_PAUSE_MS = 500

const socketFactory: ISocketFactory = ({ host, port, ssl, onConnect }) => {
  const onread = readFrames(
    (frame) => socket.emit('data', frame),
    (error) => socket.destroy(error),
  )
  const options = { host, port, onread }
  const socket: Socket = ssl
    ? connectTls({ ...options, servername: isIP(host) ? undefined : host, ...ssl }, onConnect)
    : connect(options, onConnect)
  return socket.setNoDelay(true).setKeepAlive(true, 60_000)
}

/** Makes connections that share TLS and SASL settings. */
export class Dialer {
  private cluster!: InternalCluster

  constructor(private readonly options: KafkaOptions) {
    const kafka = new Kafka({
      brokers: ['unused:0'],
      ...securityOf(options),
      clientId: options.clientId ?? 'duewheel',
      socketFactory,
      connectionTimeout: CONNECT_TIMEOUT_MS,
      // kafkajs would poll each connection ten times a second to enforce this. `Connection` has its own timeouts.
      enforceRequestTimeout: false,
      logLevel: logLevel.NOTHING,
    })
    // An assigner factory is a way to get at kafkajs' internal cluster object. This consumer never connects.
    const capture: PartitionAssigner = ({ cluster }) => {
      this.cluster = cluster as unknown as InternalCluster
      return { name: 'unused', version: 0 } as ReturnType<PartitionAssigner>
    }
    kafka.consumer({ groupId: 'unused', partitionAssigners: [capture] })
  }

  dial(address: Address, clientIdSuffix: string): Connection {
    return new Connection(this.cluster, address, this.options, clientIdSuffix)
  }
}

/** One socket to one broker, which answers its requests one at a time. After any failure it is closed for good. */
export class Connection {
  private internal: InternalConnection | null = null
  private failure: KafkaError | null = null
  private readonly opened: Promise<InternalConnection>
  /** Oldest first. */
  private readonly waiting = new Set<{ name: string; timeoutMs: number; reject: (error: KafkaError) => void }>()
  private timer: NodeJS.Timeout | undefined
  private versions: InternalBroker['versions'] = {}

  constructor(
    cluster: InternalCluster,
    private readonly address: Address,
    private readonly options: KafkaOptions,
    private readonly clientIdSuffix: string,
  ) {
    this.opened = this.open(cluster)
    this.opened.catch((error: unknown) => this.fail(error))
  }

  get isClosed(): boolean {
    return this.failure !== null
  }

  /** The timeout excludes time spent waiting behind earlier requests, and time spent throttled by a quota. */
  send<Request, Response>(api: Api<Request, Response>, request: Request, timeoutMs: number): Promise<Response> {
    if (this.failure) return Promise.reject(this.failure)

    const body = new Output()
    api.request.write(request, body)
    return new Promise((resolve, reject) => {
      const waiter = { name: api.name, timeoutMs, reject }
      const finish = (): void => {
        this.waiting.delete(waiter)
        this.timeOldestRequest()
      }
      this.waiting.add(waiter)
      if (this.waiting.size === 1) this.timeOldestRequest()
      this.exchange(api, body.cut()).then(
        (response) => {
          finish()
          resolve(response)
        },
        (error: unknown) => {
          if (!hasCode(error, 'UNSUPPORTED_VERSION')) return this.fail(error)
          finish()
          reject(error)
        },
      )
    })
  }

  close(failure = new KafkaError('CLOSED', 'the connection to Kafka was closed')): void {
    this.failure ??= failure
    clearTimeout(this.timer)
    for (const { reject } of this.waiting) reject(this.failure)
    this.waiting.clear()
    // kafkajs' own disconnect waits for every answer, which a long poll or a frozen broker never gives.
    this.internal?.rejectRequests(this.failure)
    this.internal?.socket?.destroy(this.failure)
  }

  private timeOldestRequest(): void {
    clearTimeout(this.timer)
    const [oldest] = this.waiting
    if (!oldest) return
    const { name, timeoutMs } = oldest
    const throttledMs = Math.max((this.internal?.requestQueue.throttledUntil ?? 0) - Date.now(), 0)
    this.timer = setTimeout(() => this.fail(`no answer to ${name} in ${timeoutMs} ms`), timeoutMs + throttledMs)
  }

  private versionOf({ name, key, versions }: Pick<Api<unknown, unknown>, 'name' | 'key' | 'versions'>): number {
    const offered = this.versions[key]
    const version = Math.min(versions.max, offered?.maxVersion ?? -1)
    if (offered && version >= Math.max(versions.min, offered.minVersion)) return version
    const { host, port } = this.address
    const has = offered ? `only versions ${offered.minVersion} to ${offered.maxVersion}` : 'no version'
    const wanted = versions.min === versions.max ? versions.min : `${versions.min} to ${versions.max}`
    throw new KafkaError(
      'UNSUPPORTED_VERSION',
      `the broker at ${host}:${port} has ${has} of the ${name} request, and duewheel needs version ${wanted}`,
    )
  }

  private async open(cluster: InternalCluster): Promise<InternalConnection> {
    const connectionPool = await cluster.connectionPoolBuilder.build(this.address)
    const [internal] = connectionPool.pool
    // kafkajs would re-arm this timer forever on an idle connection, so arm it only when requests are pending.
    const queue = internal.requestQueue
    const schedule = queue.scheduleCheckPendingRequests.bind(queue)
    queue.scheduleCheckPendingRequests = () => {
      if (queue.pending.length > 0) schedule()
    }

    // kafkajs' `processData` would copy each frame, but `readFrames` already delivers whole frames.
    internal.processData = (frame) =>
      queue.fulfillRequest({
        correlationId: frame.readInt32BE(SIZE_BYTES),
        payload: frame.subarray(SIZE_BYTES + 4),
        size: frame.length,
      })

    // kafkajs wraps a refused login in an error that has lost Kafka's code, so the refusal is caught here first.
    const send = internal.send.bind(internal)
    internal.send = (request) =>
      send(request).catch(async (error: unknown) => {
        if (isTooManyConnects(error)) await sleep(TOO_MANY_CONNECTS_PAUSE_MS * (1 + Math.random()))
        if (isLoginRefusal(error)) this.fail(error)
        throw error
      })

    this.internal = internal
    if (this.failure) throw this.failure
    const broker = cluster.brokerPool.createBroker({ connectionPool, logger: cluster.rootLogger })
    await broker.connect()
    this.versions = broker.versions
    if (this.isClosed) this.close()
    internal.socket?.once('close', () => this.fail('the broker closed the connection'))
    return internal
  }

  /** Pushes onto kafkajs' request queue directly, because kafkajs' `send` copies each request twice. */
  private async exchange<Response>(api: Omit<Api<unknown, Response>, 'request'>, body: Buffer[]): Promise<Response> {
    const internal = await this.opened
    await internal.authenticate()
    const { socket, requestQueue } = internal
    const clientId = internal.clientId + this.clientIdSuffix
    if (this.failure || !socket) throw this.failure ?? new Error('the socket is gone')
    const correlationId = internal.nextCorrelationId()
    const parts = [
      encode(REQUEST_HEADER, { size: 0, key: api.key, version: this.versionOf(api), correlationId, clientId }),
      ...body,
    ]
    parts[0]!.writeInt32BE(parts.reduce((sum, { length }) => sum + length, -SIZE_BYTES))
    const sendRequest = (): void => {
      socket.cork()
      for (const part of parts) socket.write(part)
      socket.uncork()
    }
    const { payload } = await new Promise<{ payload: Buffer }>((resolve, reject) => {
      requestQueue.push({
        entry: { apiName: api.name, correlationId, resolve, reject },
        expectResponse: true,
        sendRequest,
      })
    })
    const response = decode(api.response, payload)
    requestQueue.maybeThrottle((response as { throttleMs?: number }).throttleMs)
    return response
  }

  private fail(cause: unknown): void {
    const { host, port } = this.address
    this.close(connectionFailure(cause, `${host}:${port}`, this.options))
  }
}
