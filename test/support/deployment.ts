import { join } from 'node:path'
import { Client, Worker } from '../../src'
import { Server } from '../../src/server/server'
import { callHttp } from '../../src/support/http-call'
import { Child } from './child'
import { CliProcess } from './cli-process'
import { KafkaTools, recordingLogger, uniqueName } from './kafka-tools'
import { until } from './until'

/** A namespace of its own on the tests' Kafka, and whatever a test starts in it. */
export class Deployment {
  logger = recordingLogger()
  /** Every status event so far, once `follow` has been called. */
  events = []
  #stops = []

  constructor(brokers = process.env.TEST_BROKERS, namespace = uniqueName()) {
    this.brokers = brokers
    this.namespace = namespace
    this.tools = new KafkaTools(brokers)
    this.client = new Client({ brokers, namespace: this.namespace, logger: this.logger })
  }

  dataDir(name) {
    return join(process.env.TEST_DIRECTORY, `${this.namespace}-${name}`)
  }

  async server(name = 'server', options = {}) {
    const { brokers, namespace, logger } = this
    const server = new Server({
      brokers,
      namespace,
      logger,
      partitions: 4,
      port: 0,
      dataDir: this.dataDir(name),
      ...options,
    })
    this.#stops.push(() => server.stop().catch(() => {}))
    await server.start()
    await server.ready()
    this.#follow()
    return server
  }

  async worker(handlers, options = {}) {
    const { brokers, namespace, logger } = this
    const worker = new Worker({ brokers, namespace, logger, handlers, drainTimeout: '0s', ...options })
    this.#stops.push(() => worker.stop())
    await worker.start()
    return worker
  }

  process(command, args, options) {
    const place = ['--brokers', this.brokers, '--namespace', this.namespace]
    return this.adopt(new CliProcess([...command.split(' '), ...place, ...args], options))
  }

  /** A worker process with a lease of 6 s and a session of 4 s, for a test that must wait for one of them to end. */
  hastyWorker(args) {
    return this.process('worker', args, { env: { DUEWHEEL_TEST_TIME_SCALE: '0.4' } })
  }

  /** Another program, with this deployment's place in its environment. */
  program(command, args, options) {
    const env = { DUEWHEEL_BROKERS: this.brokers, DUEWHEEL_NAMESPACE: this.namespace }
    return this.adopt(new Child(command, args, { env, ...options }))
  }

  /** Another namespace, which ends with this one. */
  sibling() {
    const other = new Deployment(this.brokers)
    this.#stops.push(() => other.close())
    return other
  }

  adopt(child) {
    this.#stops.push(() => child.kill())
    return child
  }

  async serverProcess(name = 'server', args = [], options) {
    const server = this.process(
      'server',
      ['--partitions', 4, '--port', 0, '--data-dir', this.dataDir(name), ...args],
      options,
    )
    server.url = (await server.says(/listening on ([^"]+)/))[1]
    await until(async () => (await http(server, 'GET', '/readyz')).status === 200)
    this.#follow()
    return server
  }

  /** Waits for `count` events with these fields, and returns them. */
  seen(fields, count = 1) {
    const wanted = Object.entries(fields)
    return until(() => {
      const found = this.events.filter((event) => wanted.every(([name, value]) => event[name] === value))
      return found.length >= count && found
    }).catch(() =>
      Promise.reject(
        new Error(`no ${count} of ${JSON.stringify(fields)}; the log has ${JSON.stringify(this.logger.entries)}`),
      ),
    )
  }

  /** Schedules jobs until one is published early. The type needs a lead of a second or more, and a worker. */
  async untilLeadIsUsed(type, payload) {
    await until(async () => {
      const { jobId } = await this.client.schedule({ type, payload, delay: '300ms' })
      const [{ at, scheduledTime }] = await this.seen({ jobId, event: 'run.queued' })
      await this.seen({ jobId, event: 'run.succeeded' })
      return at < scheduledTime
    })
  }

  async close() {
    await this.client.close()
    await Promise.all([this.following, ...this.#stops.map((stop) => stop())])
    this.tools.close()
  }

  #follow() {
    this.following ??= (async () => {
      for await (const event of this.client.events({ from: 'start' })) this.events.push(event)
    })().catch((error) => this.logger.error({}, error.message))
  }
}

export async function http({ url }, method, path, body, more) {
  const answer = await callHttp(url, {
    method,
    path,
    body: typeof body === 'object' ? JSON.stringify(body) : body,
    timeoutMs: 30_000,
    ...more,
  })
  return { ...answer, json: answer.headers['content-type'].includes('json') ? JSON.parse(answer.body) : undefined }
}

/**
 * A test with a deployment of its own. They mostly wait, so they run side by side on one event loop, with their servers.
 * Work that would block that loop, such as handlers that throw by the thousand, belongs in a process.
 */
export function deploymentTest(name, body) {
  test.concurrent(name, async () => {
    const deployment = new Deployment()
    await body(deployment).finally(() => deployment.close())
  })
}
