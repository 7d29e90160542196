import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { Kafka, logLevel } from 'kafkajs'
import { freePorts } from '../../src/local-kafka/ports'
import { DEFAULT_SHARD_COUNT } from '../../src/namespace/set-up'
import { avroReader } from '../../src/protocol/encoding/avro'
import { Names } from '../../src/protocol/names'
import { readPackageJson } from '../../src/support/package-files'
import { until } from '../harness/rig'
import { Tally } from '../harness/tally'
import { diskBytes } from '../harness/usage'
import { Observer } from './observer'

const TYPE = 'bench'
const THIS_BUILD = join(__dirname, '../..')
/** A start can include a rebuild. */
const START_MAX_MS = 3_600_000

const [readExecution, readEvent] = ['execution', 'status-event'].map((name) =>
  avroReader(readPackageJson(`schemas/${name}.avsc`), 0),
)

/** Only a status event's key has no `@`. */
function readAvro({ key, value }) {
  if (!key.includes('@')) return readEvent(value)
  return { payload: JSON.parse(readExecution(value).payload) }
}

/** What the container image sets. */
const SERVER_ENVIRONMENT = { MALLOC_ARENA_MAX: '1' }

/** A new namespace, with servers and workers as processes of their own. The type has `settings`, and all else but concurrency is a default. */
export class Duewheel {
  servers = []
  workers = []
  type = TYPE
  #ownWorkers = []
  /** How many jobs have been sent, and so how many `job.scheduled` events are to come. */
  #sentCount = 0

  static async open(rig, options) {
    const system = new this(rig, options)
    await system.startServer()
    if (options.settings) await system.client.operations.setType(TYPE, options.settings)
    return system
  }

  constructor(
    rig,
    {
      handler = 'empty',
      concurrency = 4000,
      shards = DEFAULT_SHARD_COUNT,
      registry,
      settings,
      compression,
      build = THIS_BUILD,
    },
  ) {
    const { name: namespace, directory } = rig.place('bench')
    const { brokers } = rig.kafka
    Object.assign(this, {
      rig,
      handler,
      concurrency,
      shards,
      registry,
      settings,
      compression,
      build,
      directory,
    })
    this.names = new Names(namespace)
    // The package's build, and not its source, since what is measured must be what users get.
    this.library = require(build)
    this.client = new this.library.Client({ brokers, namespace, compression, timeout: '2m' })
    this.runTopic = this.names.run(TYPE)
    this.observer = new Observer(brokers, shards, registry && readAvro)
  }

  get pids() {
    const [[server], [worker]] = [this.servers, this.workers]
    return {
      'the server': server.pid,
      ...(worker && { 'the worker': worker.pid }),
      ...(this.rig.kafka.nodes.length === 1 && { 'the broker': this.rig.kafka.nodes[0].pid }),
    }
  }

  /** Resolves once it is ready. With a stopped server's `dataDir` and `port`, this is a restart. */
  async startServer({ dataDir = join(this.directory, `server-${this.servers.length}`), port } = {}) {
    port ??= (await freePorts(1))[0]
    const encoding = this.registry ? ['--schema-registry', this.registry] : []
    const server = this.#run(
      'server',
      ['--port', port, '--data-dir', dataDir, '--partitions', this.shards, ...encoding],
      SERVER_ENVIRONMENT,
    )
    this.servers.push(Object.assign(server, { dataDir, port, url: `http://127.0.0.1:${port}` }))
    await until('the server is ready', async () => (await fetch(`${server.url}/readyz`)).ok, 20, START_MAX_MS)
    return server
  }

  async stopServer(server, signal) {
    this.servers = this.servers.filter((other) => other !== server)
    await this.rig.stop(server, signal)
  }

  /** Call it before the first job, or the server makes the topic with its own retention. */
  createRunTopic(retentionMs) {
    const configEntries = [{ name: 'retention.ms', value: String(retentionMs) }]
    const topics = [{ topic: this.runTopic, numPartitions: this.shards, configEntries }]
    return this.#administer((admin) => admin.createTopics({ topics }))
  }

  add(payloads, optionsOf = ({ due, key }) => (key === undefined ? { runAt: due } : { runAt: due, key })) {
    this.#sentCount += payloads.length
    return this.client.scheduleMany(payloads.map((payload) => ({ type: TYPE, payload, ...optionsOf(payload) })))
  }

  stored() {
    return this.observer.settled(this.names.status, this.#sentCount)
  }

  async startWorkers(tally, { handlerMs = 0 } = {}) {
    const args = ['--concurrency', this.concurrency, require.resolve('./duewheel-handlers')]
    const env = { BENCH_HANDLER: this.handler, BENCH_HANDLER_MS: handlerMs }
    this.workers.push(tally.listenTo(this.#run('worker', args, env)))
    await until('the worker is in its group', () => this.hasGroupMember(), 100)
  }

  async hasGroupMember() {
    return (await this.observer.admin.groupMetadata(this.names.workerGroup(TYPE))).length > 0
  }

  /** In this process, for scenarios that watch each attempt and time none. */
  async startOwnWorker(handler, concurrency, type = TYPE) {
    const place = { brokers: this.rig.kafka.brokers, namespace: this.names.namespace }
    const worker = new this.library.Worker({ ...place, handlers: { [type]: handler }, concurrency })
    this.#ownWorkers.push(worker)
    await worker.start()
    return worker
  }

  /** With no worker: resolves, once that many executions are committed, to when they were. */
  dispatched(jobs) {
    return this.observer.settled(this.runTopic, jobs)
  }

  /** Each job has a job.scheduled, a run.queued, two reports and a run.succeeded. `outcomes` leaves out two of them. */
  async completed() {
    return this.observer.settled(this.names.status, (this.settings?.events === 'outcomes' ? 3 : 5) * this.#sentCount)
  }

  /** Fails unless each job was dispatched once, and none early. Returns how late each was, by the broker's clock. */
  async checkDispatched(jobs) {
    const tally = new Tally(jobs)
    await this.observer.scan(this.runTopic, ({ payload, not_before }, timestamp) =>
      tally.add(payload.index, Math.max(timestamp, not_before ?? 0) - payload.due),
    )
    return tally.check('dispatched')
  }

  /** Fails unless the shards have announced one success for each job. */
  checkSucceeded(jobs) {
    return this.checkOnce('run.succeeded', jobs)
  }

  async checkOnce(name, jobs) {
    const ids = []
    await this.observer.scan(this.names.status, ({ event, job_id }) => event === name && ids.push(job_id))
    const { size } = new Set(ids)
    if (size !== jobs || ids.length !== jobs) {
      throw new Error(`${size} of ${jobs} jobs have a ${name}, in ${ids.length} events`)
    }
  }

  /** In bytes: the servers' stores, and each topic that has much in it. */
  diskUse() {
    const topics = {
      changelog: this.names.state,
      commands: this.names.jobs,
      events: this.names.status,
      executions: this.runTopic,
    }
    const sizeOf = (topic) =>
      diskBytes(this.rig.kafkaDirectory, (path) => path.includes(`${topic}-`) && path.endsWith('.log'))
    return {
      'data directory': diskBytes(this.directory),
      ...Object.fromEntries(Object.entries(topics).map(([name, topic]) => [name, sizeOf(topic)])),
    }
  }

  /** Leaves what the topics hold now out of all counts and checks. The next call deletes it, as retention would. */
  async forget(...topics) {
    for (const topic of topics) {
      const forgotten = await this.observer.forget(topic)
      const partitions = forgotten.map((end, partition) => ({ partition, offset: String(end) }))
      await this.#administer(async (admin) => {
        // kafkajs deletes only from a topic that it has looked up.
        await admin.fetchTopicMetadata({ topics: [topic] })
        if (partitions.length > 0) await admin.deleteTopicRecords({ topic, partitions })
      })
      if (topic === this.names.status) this.#sentCount = 0
    }
  }

  /** Runs `action` with a kafkajs admin client, for what duewheel itself never asks of Kafka. */
  async #administer(action) {
    const admin = new Kafka({ brokers: this.rig.kafka.brokers.split(','), logLevel: logLevel.NOTHING }).admin()
    await admin.connect()
    await action(admin).finally(() => admin.disconnect())
  }

  async close() {
    await Promise.all(this.#ownWorkers.map((worker) => worker.stop()))
    const signal = this.rig.profile ? 'SIGTERM' : 'SIGKILL'
    await Promise.all([...this.workers, ...this.servers].map((child) => this.rig.stop(child, signal)))
    await this.client.close()
    this.observer.close()
    await this.#administer(async (admin) => {
      const topics = (await admin.listTopics()).filter((topic) => topic.startsWith(`${this.names.namespace}.`))
      await admin.deleteTopics({ topics, timeout: 30_000 })
    })
    rmSync(this.directory, { recursive: true })
  }

  #run(command, args, env) {
    const { rig, names } = this
    const profiling = rig.profile
      ? ['--cpu-prof', `--cpu-prof-dir=${join(rig.profile, `${names.namespace}-${command}`)}`]
      : []
    const codec = this.compression ? ['--compression', this.compression] : []
    const cli = join(this.build, 'dist/cli/main.js')
    const child = rig.spawn(
      process.execPath,
      [...profiling, cli, command, '--brokers', rig.kafka.brokers, '--namespace', names.namespace, ...codec, ...args],
      { stdio: ['ignore', 'ignore', 'pipe', command === 'worker' ? 'ipc' : 'ignore'], env: { ...process.env, ...env } },
    )
    createInterface(child.stderr).on('line', (line) => {
      if (line.startsWith('{"level":"info"')) child.ownedCount = JSON.parse(line).owned?.length ?? child.ownedCount
      else console.error(line)
    })
    return child
  }
}
