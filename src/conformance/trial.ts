import { randomUUID } from 'node:crypto'
import { Client } from '../client/client'
import type { JobOptions } from '../client/job-input'
import type { Job } from '../client/views'
import { Admin } from '../kafka/admin'
import { Cluster } from '../kafka/connection/cluster'
import { Producer } from '../kafka/producer/producer'
import { isFinished } from '../model/events'
import { Names } from '../protocol/names'
import { type RunningServer, startServer } from '../server/start-server'
import { sleep, systemClock } from '../support/clock'
import { SILENT_LOGGER } from '../support/logger'
import { WorkerProcess } from './worker-process'

export const TYPE = 'conformance'
const POLL_MS = 50

export interface TrialOptions {
  /** The worker's program and its arguments. */
  command: readonly string[]
  brokers: string
  dataDir: string
  /** How long to wait for any one thing that the worker should do. */
  patienceMs: number
  signal: AbortSignal
}

/** A namespace of its own with one server, and the worker under test. */
export class Trial {
  readonly names = new Names(`conformance-${randomUUID().slice(0, 8)}`)
  readonly admin: Admin
  readonly producer: Producer
  client!: Client
  /** The latest comes last. */
  private readonly workers: WorkerProcess[] = []
  private readonly cluster: Cluster
  private readonly token = randomUUID()
  private server: RunningServer | null = null

  constructor(private readonly options: TrialOptions) {
    this.cluster = new Cluster({ brokers: options.brokers }, SILENT_LOGGER)
    this.admin = new Admin(this.cluster)
    this.producer = new Producer(this.cluster, { timeoutMs: options.patienceMs })
  }

  get worker(): WorkerProcess | undefined {
    return this.workers.at(-1)
  }

  /** After `stopServer`, it starts on the same port again. */
  async startServer(): Promise<void> {
    const { brokers, dataDir, signal } = this.options
    const { token, names } = this
    const port = this.server ? Number(new URL(this.server.url).port) : 0
    const place = { brokers, dataDir, port, namespace: names.namespace, token: [token] }
    this.server = await startServer({ ...place, partitions: 1, standbys: 0, logger: SILENT_LOGGER, signal })
    this.client ??= new Client({ url: this.server.url, token, logger: SILENT_LOGGER })
  }

  async stopServer(): Promise<void> {
    await this.server?.stop()
  }

  startWorkerIfEnded(): void {
    if (this.worker?.ending === null) return
    const env = {
      ...process.env,
      DUEWHEEL_URL: this.server!.url,
      DUEWHEEL_TOKEN: this.token,
      DUEWHEEL_BROKERS: this.options.brokers,
      DUEWHEEL_NAMESPACE: this.names.namespace,
      DUEWHEEL_DRAIN_TIMEOUT: '3s',
    }
    this.workers.push(new WorkerProcess(this.options.command, env))
  }

  /** A payload that is text is sent as that JSON. */
  async schedule(jobId: string, payload: object | string, fields: JobOptions & { type?: string } = {}): Promise<void> {
    const rawPayload = typeof payload === 'string' ? payload : JSON.stringify(payload)
    await this.client.schedule({ type: TYPE, jobId, rawPayload, maxAttempts: 1, ...fields })
  }

  /** Throws if `find` finds nothing in time, or if the worker exits first while it is needed. */
  async waitFor<Found>(
    what: string,
    find: () => Promise<Found> | Found,
    { needsWorker = true } = {},
  ): Promise<NonNullable<Exclude<Found, false>>> {
    const { patienceMs, signal } = this.options
    for (const deadlineMs = systemClock.uptimeMs() + patienceMs; ; await sleep(POLL_MS)) {
      signal.throwIfAborted()
      const ending = this.worker?.ending ?? null
      const found = await find()
      if (found) return found as NonNullable<Exclude<Found, false>>
      if (needsWorker && ending !== null) throw new Error(`the worker ended (${ending}) before ${what}`)
      if (systemClock.uptimeMs() > deadlineMs) throw new Error(`${patienceMs / 1000} seconds passed before ${what}`)
    }
  }

  /** How often the handler has printed the word for the job. */
  countOf(word: 'started' | 'stopped', jobId: string): number {
    return this.workers.flatMap(({ lines }) => lines).filter((line) => line === `${word} ${jobId}`).length
  }

  async hear(word: 'started' | 'stopped', jobId: string): Promise<void> {
    await this.waitFor(`the handler printed "${word} ${jobId}"`, () => this.countOf(word, jobId) > 0)
  }

  ended(jobId: string): Promise<Job> {
    return this.waitFor(`the job ${jobId} had ended`, async () => {
      const job = await this.client.get(jobId)
      return isFinished(job?.status) && job
    })
  }

  async close(): Promise<void> {
    this.worker?.signal('SIGKILL')
    await Promise.all([this.worker?.ended, this.client?.close(), this.stopServer()])
    try {
      const own = (await this.admin.topics()).filter(({ topic }) => topic.startsWith(`${this.names.namespace}.`))
      for (const { topic } of own) await this.admin.deleteTopic(topic)
    } finally {
      this.cluster.close()
    }
  }
}
