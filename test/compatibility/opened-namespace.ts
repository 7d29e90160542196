import { execFileSync } from 'node:child_process'
import { mkdtempSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { Client, Worker } from '../../src'
import { Server } from '../../src/server/server'
import { TABLE } from '../../src/shard/format/keys'
import { KafkaTools, recordingLogger } from '../support/kafka-tools'
import { SERVER, startKafka } from './stored-namespace'

/** A stored namespace, unpacked and on a broker of its own, and whatever a test starts in it. */
export class OpenedNamespace {
  logger = recordingLogger()
  #running = []

  static async open(archive, settings = SERVER) {
    const directory = mkdtempSync(join(process.env.TEST_DIRECTORY, 'stored-'))
    execFileSync('tar', ['xzf', archive, '-C', directory])
    return new OpenedNamespace(directory, settings, await startKafka(directory))
  }

  constructor(directory, settings, kafka) {
    Object.assign(this, { directory, settings, kafka })
    /** By path: what the release that stored it has answered. */
    this.answers = JSON.parse(readFileSync(join(directory, 'answers.json'), 'utf8'))
    // Earlier releases left the spread out of this job's time.
    const spreadJob = this.answers['/jobs']?.jobs.find(({ job_id }) => job_id === 'every')
    if (spreadJob) spreadJob.next_run_at = '2200-01-01T00:00:10.686Z'
    this.place = { brokers: kafka.brokers, namespace: settings.namespace, logger: this.logger }
    this.tools = new KafkaTools(kafka.brokers)
    this.client = new Client(this.place)
  }

  /** `data` is the stored data directory. It resolves once the server is ready, or has stopped. */
  async server(dataDir = 'data') {
    const server = new Server({ ...this.settings, ...this.place, dataDir: join(this.directory, dataDir) })
    await this.#start((this.latestServer = server))
    await server.ready()
    return server
  }

  worker(handlers) {
    return this.#start(new Worker({ ...this.place, handlers }))
  }

  /** For each shard, its rows by key. */
  async readShards() {
    const shards = Array.from({ length: this.settings.partitions }, () => new Map())
    for (const { partition, key, value } of await this.tools.read(`${this.settings.namespace}.state`)) {
      if (value) shards[partition].set(String(key), value)
      else shards[partition].delete(String(key))
    }
    return shards
  }

  /** A count, a forecast or a lane's size that was wrong on any shard would now not be zero, and so would keep its row. */
  async expectNothingLeftOnceDeleted(jobIds) {
    await Promise.all(jobIds.map((jobId) => this.client.delete(jobId, { wait: true })))
    const tables = 'job parked failed success runPage lease inFlight due pacedDue dueLane counts calendarCount forecast'
    const letters = tables.split(' ').map((table) => TABLE[table])
    expect(letters).not.toContain(undefined)
    const keys = (await this.readShards()).flatMap((rows) => [...rows.keys()])
    expect(keys.filter((key) => letters.includes(key[0]))).toEqual([])
  }

  /** A store that cannot show that it has no hole is rebuilt. Nothing else is. */
  expectNoErrors() {
    const faults = this.logger.entries.filter(({ level, message }) => level === 'error' || /rebuild/.test(message))
    expect(faults.filter(({ message }) => !/rebuilding.*no record of its writes/.test(message))).toEqual([])
  }

  async close() {
    await Promise.all([...this.#running.map((program) => program.stop()), this.client.close()])
    this.tools.close()
    await this.kafka.kill()
  }

  #start(program) {
    this.#running.push(program)
    return program.start()
  }
}
