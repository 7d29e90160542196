import { hostname } from 'node:os'
import { Worker as Thread } from 'node:worker_threads'
import type { Registry } from 'prom-client'
import { JobTypes } from '../client/job-types'
import { readServerAddress } from '../client/server-address'
import { type BearerToken, checkKafkaOptions, type KafkaOptions } from '../kafka/connection/options'
import { hasCode } from '../kafka/errors'
import { readDuration, readInteger } from '../model/field-readers'
import { LIMITS } from '../model/limits'
import { Names } from '../protocol/names'
import { type Logger, messageOf, stderrLogger } from '../support/logger'
import { packagePath } from '../support/package-files'
import { Executor, type Meter } from './handlers/executor'
import type { Handlers } from './handlers/handler'
import { Hooks, WorkerHandlers } from './handlers/handler-options'
import { checkHooks, readHandlers, slotsOf } from './handlers/read-handlers'
import type { EngineOptions, FromEngine, HttpSource, KafkaSource, ToEngine } from './messages'
import { StartGate } from './start-gate'

export const WORKER_DEFAULTS = { concurrency: 100, drainTimeout: '25s' }

/** What a worker runs, and how much of it at once. For handlers with options, `Given` is `WorkerHandlers<Jobs>`. */
export interface WorkerOptions<Jobs = JobTypes, Given = Handlers<Jobs>> extends Partial<KafkaOptions>, Hooks {
  /** In place of `brokers`: a server's address, or several. The worker then needs no access to Kafka. */
  url?: string | readonly string[]
  /** With `url`: the servers' token, if they need one. */
  token?: string
  /** Defaults to `duewheel`. */
  namespace?: string
  /** For each job type that this worker runs: a function, or `{ handle, schema, concurrency, batch }`. */
  handlers: Given
  /** How many calls of each handler may run at once, unless it has a `concurrency` of its own. Defaults to 100. */
  concurrency?: number
  /** How long `stop` lets running handlers finish. Defaults to `25s`. */
  drainTimeout?: string
  /** Shown as `owner` in events and history. Defaults to the host name and process id. */
  name?: string
  /** A prom-client `Registry`, to which the worker adds its metrics. */
  metrics?: { registerMetric(metric: never): void }
  /** Logs each handler's error as a warning, with its stack. It is off by default, since an error can quote a payload. */
  logErrors?: boolean
  /** Defaults to printing warnings and errors on stderr. */
  logger?: Logger
}

/** Runs the jobs of some types, sharing them with every other worker of those types. A handler can run twice. */
export class Worker<Jobs = JobTypes> {
  private readonly engineOptions: EngineOptions
  private readonly drainTimeoutMs: number
  private readonly logger: Logger
  private readonly executor: Executor
  private readonly meter: Meter | undefined
  private readonly tokenProvider: (() => Promise<BearerToken>) | null
  private thread: Thread | null = null
  private started: Promise<void> | null = null
  private exited: Promise<void> = Promise.resolve()
  private hasStarted = false
  private isStopping = false

  constructor(options: WorkerOptions<Jobs, WorkerHandlers<Jobs>>)
  // This one is for code that is generic in `Jobs`, where `WorkerHandlers` cannot be resolved.
  constructor(options: WorkerOptions<Jobs>)
  constructor(options: WorkerOptions<Jobs, unknown>) {
    const { concurrency = WORKER_DEFAULTS.concurrency, drainTimeout = WORKER_DEFAULTS.drainTimeout, sasl } = options
    const handlers = readHandlers(options.handlers)
    const source = sourceOf(options)
    checkHooks(options)
    readInteger('concurrency', concurrency, 1, LIMITS.workerConcurrency)
    this.tokenProvider = sasl?.mechanism === 'oauthbearer' ? sasl.oauthBearerProvider : null
    this.engineOptions = {
      source,
      namespace: new Names(options.namespace).namespace,
      types: [...handlers.keys()],
      slots: Array.from(handlers.values(), (spec) => slotsOf(spec, concurrency)),
      owner: options.name ?? `${hostname()}:${process.pid}`,
      startCounter: new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT)),
    }
    this.drainTimeoutMs = readDuration('drainTimeout', drainTimeout)
    this.logger = options.logger ?? stderrLogger
    this.meter = options.metrics && meterFor(options.metrics as Registry, this.engineOptions)
    this.executor = new Executor(handlers, {
      post: (message) => this.post(message),
      now: () => new Date(),
      logger: this.logger,
      concurrency,
      middleware: options.middleware,
      onError: options.onError,
      codec: options.codec,
      meter: this.meter,
      logsErrors: options.logErrors,
    })
  }

  /** It has found its namespace, and is not stopping. */
  get isReady(): boolean {
    return this.hasStarted && !this.isStopping
  }

  /** Resolves once the worker has found the namespace. Until then it waits, and says what for. */
  start(): Promise<void> {
    if (this.isStopping) {
      return Promise.reject(new Error('a worker that has been stopped cannot start again: make a new one'))
    }
    return (this.started ??= new Promise((resolve, reject) => {
      // No inherited flags: those meant for the user's program, such as --input-type, can break a thread.
      const thread = (this.thread = new Thread(packagePath('dist/worker/engine/thread.js'), {
        workerData: this.engineOptions,
        execArgv: [],
      }))
      this.exited = new Promise((onExit) => thread.once('exit', () => onExit()))
      void this.exited.then(() => this.meter?.close()).then(resolve)
      thread.on('message', (message: FromEngine) => {
        this.hasStarted ||= message.kind === 'ready'
        if (message.kind === 'ready') resolve()
        else if (message.kind === 'failed') reject(new Error(message.message))
        this.receive(message)
      })
    }))
  }

  /** Takes no more jobs, and waits for those that run. Any left after the drain timeout are aborted and handed back. */
  async stop(): Promise<void> {
    if (!this.isStopping) this.post({ kind: 'stop', drainTimeoutMs: this.drainTimeoutMs })
    this.isStopping = true
    this.executor.drain()
    await this.exited
  }

  private receive(message: FromEngine): void {
    if (message.kind === 'run') {
      this.executor.runAll(message.executions, (index) => this.tryStart(message.firstSequence + index))
    } else if (message.kind === 'ping') this.post({ kind: 'pong' })
    else if (message.kind === 'connected') this.executor.startGate = new StartGate(message.startGate)
    else if (message.kind === 'abort') this.executor.abort(message.id, message.cause)
    else if (message.kind === 'checkpoint saved') this.executor.noteCheckpointSaved(message.id)
    else if (message.kind === 'log') this.logger[message.level](message.details, message.message)
    else if (message.kind === 'token wanted') void this.supplyToken(message.id)
    else if (message.kind !== 'ready') void this.thread?.terminate()
  }

  /** False if the engine thread has taken that execution back, because this thread was blocked for long. */
  private tryStart(sequence: number): boolean {
    const expected = sequence | 0
    return Atomics.compareExchange(this.engineOptions.startCounter, 0, expected, expected + 1) === expected
  }

  private async supplyToken(id: number): Promise<void> {
    try {
      const { value, extensions } = await this.tokenProvider!()
      this.post({ kind: 'token', id, token: { value, extensions } })
    } catch (error) {
      this.post({
        kind: 'token',
        id,
        token: { error: messageOf(error), isFinal: hasCode(error, 'AUTHENTICATION_FAILED') },
      })
    }
  }

  private post(message: ToEngine): void {
    this.thread?.postMessage(message)
  }
}

function sourceOf(options: Pick<WorkerOptions, keyof KafkaOptions | 'url' | 'token'>): KafkaSource | HttpSource {
  const { brokers = [], url, token, ssl, sasl, clientId, compression, schemaRegistry } = options
  if (options.brokers === undefined && url !== undefined) return readServerAddress(url, token)
  const kafka = { brokers, ssl, sasl, clientId, compression, schemaRegistry }
  checkKafkaOptions(kafka)
  const usesTokens = sasl?.mechanism === 'oauthbearer'
  return { kafka: usesTokens ? { ...kafka, sasl: undefined } : kafka, usesTokens }
}

/** Loads prom-client only for a worker that uses it. */
function meterFor(registry: Registry, options: EngineOptions): Meter {
  return (require('./handlers/metrics') as typeof import('./handlers/metrics')).workerMeter(registry, options)
}
