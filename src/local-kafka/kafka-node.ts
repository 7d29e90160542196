import { type ChildProcess, execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { mkdir, open, readFile, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { sleep } from '../support/clock'
import { packagePath } from '../support/package-files'
import { LOOPBACK } from './ports'

export interface NodeOptions {
  java: string
  classPath: string
  directory: string
  clusterId: string
  properties: Record<string, string | number>
  jvmOptions: string[]
}

const SHUTDOWN_MAX_MS = 10_000
const LOG_LINES_SHOWN = 6

/** One Kafka process, which is killed when this process exits. */
export class KafkaNode {
  readonly logFile: string
  /** The JVM's process id. */
  pid: number | null = null
  private guard: ChildProcess | null = null
  private exited: Promise<unknown> = Promise.resolve()

  constructor(private readonly options: NodeOptions) {
    this.logFile = join(options.directory, 'kafka.log')
  }

  get isRunning(): boolean {
    return this.guard !== null
  }

  /** Resolves once the process is running. Kafka accepts requests some seconds later. */
  async start(): Promise<void> {
    const { java, classPath, directory, clusterId, properties, jvmOptions } = this.options
    const data = join(directory, 'data')
    const config = join(directory, 'server.properties')
    await mkdir(directory, { recursive: true })
    await writeFile(
      config,
      Object.entries({ ...properties, 'log.dirs': data }).map(([name, value]) => `${name}=${escape(String(value))}\n`),
    )

    const jvm = [
      '-cp',
      classPath,
      '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn',
      '-Dorg.slf4j.simpleLogger.showDateTime=true',
    ]
    if (!existsSync(join(data, 'bootstrap.checkpoint'))) {
      await promisify(execFile)(java, [
        '-XX:TieredStopAtLevel=1',
        ...jvm,
        'kafka.tools.StorageTool',
        'format',
        '-t',
        clusterId,
        '-c',
        config,
      ])
    }
    const log = await open(this.logFile, 'w')
    // Detached, so that Ctrl-C does not stop Kafka before the server and the worker have shut down.
    const command = [
      packagePath('dist/local-kafka/die-with-parent.js'),
      java,
      ...jvmOptions,
      ...jvm,
      'kafka.Kafka',
      config,
    ]
    const guard = spawn(process.execPath, command, {
      detached: true,
      stdio: ['pipe', log.fd, log.fd, 'ipc'],
      windowsHide: true,
    })
    this.guard = guard
    this.exited = once(guard, 'exit').then(() => (this.guard = this.pid = null))
    await Promise.race([this.exited, once(guard, 'message').then(([pid]) => (this.pid = pid as number))])
    await log.close()
  }

  /** The log's last lines, without the frames of stack traces. */
  async logEnd(): Promise<string> {
    const lines = (await readFile(this.logFile, 'utf8')).split('\n')
    return lines
      .filter((line) => /^\S/.test(line))
      .slice(-LOG_LINES_SHOWN)
      .join('\n')
  }

  async stop(): Promise<void> {
    const waiting = new AbortController()
    this.guard?.kill('SIGTERM')
    await Promise.race([this.exited, sleep(SHUTDOWN_MAX_MS, waiting.signal)])
    waiting.abort()
    await this.kill()
  }

  async kill(): Promise<void> {
    this.guard?.stdin?.end()
    await this.exited
  }
}

export function address(port: number): string {
  return `${LOOPBACK}:${port}`
}

/** Java reads a properties file as Latin-1, with backslash escapes. */
function escape(value: string): string {
  return value.replace(/\\|[^ -~]/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`)
}
