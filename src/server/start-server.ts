import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { KafkaOptions } from '../kafka/connection/options'
import { LocalKafka } from '../local-kafka/local-kafka'
import { freePorts, isFree } from '../local-kafka/ports'
import { readDuration, refuseUnknown } from '../model/field-readers'
import { invalidField } from '../model/rejection'
import { DataDirectory } from '../store/data-directory'
import { Logger, stderrLogger } from '../support/logger'
import { StopStack } from '../support/stop-stack'
import { Server } from './server'
import type { ServerOptions } from './server-options'

type SharedOptions = Omit<ServerOptions, 'brokers' | 'dataDir' | 'logger' | 'keepStoreMs' | 'stallMs'>

/** The flags of `duewheel server` in camelCase, with these differences. */
export interface StartServerOptions extends SharedOptions {
  /** Give either this or `localKafka`. */
  brokers?: KafkaOptions['brokers']
  /** Starts a one-node Kafka on loopback, by default on a free port. It needs Java 17, and Maven the first time. */
  localKafka?: boolean | { port?: number }
  /** Defaults to a temporary directory, which `stop` removes. With `localKafka`, that removes every job too. */
  dataDir?: string
  /** Defaults to a free port. */
  port?: number
  /** Defaults to printing warnings and errors on stderr. */
  logger?: Logger
  /** Gives up starting. Without it, `startServer` waits for as long as Kafka is unavailable, and logs why. */
  signal?: AbortSignal
}

/** A server in this process. */
export interface RunningServer {
  /** Of its HTTP API and its dashboard. */
  url: string
  /** For `new Client` and `new Worker`. */
  brokers: string
  /** Hands its shards over, stops any local Kafka, and leaves nothing that keeps the process alive. */
  stop: () => Promise<void>
  /** Settles when the server has stopped. It rejects if the server had to stop by itself. Call `stop` then, too. */
  stopped: Promise<void>
}

const OPTION_NAMES = [
  ...['brokers', 'localKafka', 'ssl', 'sasl', 'clientId', 'compression', 'schemaRegistry', 'namespace', 'partitions'],
  ...['createTopics', 'dataDir', 'standbys', 'retention', 'sessionTimeout', 'allowTarget', 'allowFollowUps', 'logger'],
  ...['signal', 'host', 'port', 'advertise', 'token', 'readToken', 'allowHost', 'auth', 'tlsCert', 'tlsKey', 'zone'],
  'access',
]

/** Starts a server in this process, and resolves once it serves its shards. */
export async function startServer(options: StartServerOptions): Promise<RunningServer> {
  const { localKafka, logger = stderrLogger, port = 0, signal } = options
  refuseUnknown(options, OPTION_NAMES)
  if (Boolean(localKafka) === (options.brokers !== undefined)) {
    throw invalidField('brokers', 'give either brokers or localKafka')
  }
  for (const name of ['retention', 'sessionTimeout'] as const) {
    if (options[name] !== undefined) readDuration(name, options[name])
  }

  const stops = new StopStack()

  try {
    const dataDir = options.dataDir ?? (await mkdtemp(join(tmpdir(), 'duewheel-')))
    if (options.dataDir === undefined) stops.push(() => rm(dataDir, { recursive: true, force: true }))
    const brokers = localKafka
      ? await startLocalKafka(join(dataDir, 'kafka'), localKafka === true ? 0 : (localKafka.port ?? 0), logger, stops)
      : [options.brokers!].flat().join()
    signal?.throwIfAborted()

    // One server has nowhere to keep a standby.
    const local = localKafka && { standbys: options.standbys ?? 0, dataDir: join(dataDir, 'dev-server') }
    const server = new Server({ ...options, brokers, dataDir, port, logger, ...local })
    const stopServer = (): Promise<void> => server.stop().catch(() => undefined)
    const onAbort = (): void => void stopServer()
    await server.start()
    stops.push(stopServer)
    signal?.throwIfAborted()
    signal?.addEventListener('abort', onAbort)
    await server.ready().finally(() => signal?.removeEventListener('abort', onAbort))
    signal?.throwIfAborted()
    return { url: server.url, brokers, stop: stops.stopAll, stopped: server.stopped }
  } catch (error) {
    await stops.stopAll()
    throw error
  }
}

/** Resolves to its address. */
async function startLocalKafka(directory: string, port: number, logger: Logger, stops: StopStack): Promise<string> {
  if (!(await isFree(port))) throw invalidField('localKafka.port', `${port} is in use`)
  // The directory's lock stops a second start before it can touch Kafka's files.
  const lock = await DataDirectory.open(directory)
  stops.push(() => lock.close())
  const ports = port === 0 ? await freePorts(1) : [port]
  const kafka = await LocalKafka.start({ directory, ports, onStep: (step) => logger.info({ isStep: true }, step) })
  stops.push(() => kafka.stop())
  return kafka.brokers
}
