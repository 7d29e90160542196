import { narrowedTo, readJobFilter } from '../../src/model/bulk'
import { readCalendar } from '../../src/model/calendar'
import { Calendars } from '../../src/model/calendars'
import { LATEST_FORMAT } from '../../src/model/format'
import { KeyOverrides } from '../../src/model/key-overrides'
import { DEFAULT_TYPE_CONFIG, NEVER_PAUSED, withPause } from '../../src/model/live-config'
import { isPaced } from '../../src/model/type-settings'
import { ReshardLog } from '../../src/namespace/reshard-log'
import { Names } from '../../src/protocol/names'
import { shardOf } from '../../src/protocol/partition'
import { readExecution } from '../support/bytes'
import { Random } from '../support/random'
import { Broker } from './broker'
import { SimulatedServer } from './server'
import { Time } from './time'

export const START = Date.UTC(2027, 0, 1, 9)
export const DAY_MS = 86_400_000

/** A whole cluster in virtual time: the real core and driver, over a simulated log, store and clock. */
export class World {
  names = new Names('sim')
  namespaceId = 'sim'
  /** Kafka has been lost, and has not been restored yet. */
  isLost = false
  /** By name: the partitions of topics that were lost. */
  lostTopics = new Map()
  time = new Time()
  broker = new Broker(() => this.now())
  /** For each request to Kafka or the disk. */
  odds = { crash: 0, timeout: 0 }
  config = {
    format: LATEST_FORMAT,
    pause: NEVER_PAUSED,
    types: new Map(),
    keys: new KeyOverrides(),
    calendars: new Calendars(),
    redrives: [],
    bulks: [],
  }
  reshards = new ReshardLog()
  reshardRecords = []
  /** Each is called when partitions have been added. */
  growthListeners = []
  /** Those that have been paced at some time. */
  pacedTypes = new Set()
  calendarVersion = 0
  /** False while the workers pass for plain consumers, which neither hold early executions nor keep limits. */
  workersHold = true
  clockShiftMs = 0
  tombstoneRetentionMs = 4 * DAY_MS
  logged = []
  logger = Object.fromEntries(
    ['info', 'warn', 'error'].map((level) => [
      level,
      (details, message) => this.logged.push({ level, message, ...details }),
    ]),
  )

  constructor({
    seed = 0,
    shardCount = 1,
    serverCount = 1,
    retentionMs = 7 * DAY_MS,
    runRetentionMs = 7 * DAY_MS,
  } = {}) {
    Object.assign(this, { random: new Random(seed), firstShardCount: shardCount, retentionMs, runRetentionMs })
    /** Of the jobs topic. Producers learn of a new partition a little later. */
    this.producersPartitionCount = shardCount
    for (const kind of ['jobs', 'status', 'dead', 'rejected', 'control', 'inbox', 'state']) {
      this.broker.createTopic(this.names[kind], shardCount)
    }
    this.broker.createTopic(this.names.config, 1)
    this.servers = Array.from({ length: serverCount }, () => new SimulatedServer(this))
    this.owners = Array.from({ length: shardCount }, (_, shard) => this.servers[shard % serverCount])
    for (const server of this.servers) server.start()
  }

  get shardCount() {
    return this.reshards.shardCount || this.firstShardCount
  }

  get reshard() {
    return this.reshards.latest
  }

  now() {
    return START + this.time.elapsedMs + this.clockShiftMs
  }

  latencyMs() {
    return this.random.between(1, 4)
  }

  /** As the group does: the new owner may well hear of it before the old one. */
  assign(shard, owner) {
    this.owners[shard] = owner
    for (const server of this.servers) server.hearOfRoles()
  }

  shardOf(jobId) {
    return shardOf(jobId, this.shardCount)
  }

  crashAndRestart(server, downMs = this.random.between(1, 2000)) {
    if (!server.shards) return
    server.crash()
    this.time.after(downMs, () => server.start())
  }

  /** Where a producer puts a command that it sends now, and what the checker must know of that. Some have another partitioner. */
  placeCommand(jobId, hasOurPartitioner = false) {
    const { random, producersPartitionCount } = this
    const partition =
      hasOurPartitioner || random.chance(0.7) ? this.shardOf(jobId) : random.between(0, producersPartitionCount - 1)
    return { partition, isMisplaced: partition !== this.shardOf(jobId), sentAt: this.now(), committedAt: this.now() }
  }

  /** A command, a report, or raw text, on the job's own partition unless told otherwise. */
  produce(kind, jobId, value, partition = this.shardOf(jobId), headers = []) {
    const record = {
      key: jobId,
      headers,
      value: typeof value === 'object' && value !== null ? JSON.stringify(value) : value,
    }
    this.broker.partition({ topic: this.names[kind], partition }).append([record], this.now())
  }

  /** A worker's report on an execution, such as `started` or `failed`. */
  report({ job_id, scheduled_time, attempt, token }, event, details) {
    this.produce('status', job_id, { event: `attempt.${event}`, job_id, scheduled_time, attempt, token, ...details })
  }

  pauseType(type, isPaused) {
    this.hasPausedTypes = true
    this.setType(type, withPause(this.config.types.get(type) ?? DEFAULT_TYPE_CONFIG, isPaused, this.now()))
  }

  pauseNamespace(isPaused) {
    this.hasPausedTypes = true
    this.config.pause = withPause(this.config.pause, isPaused, this.now())
  }

  setType(type, settings) {
    this.config.types.set(type, { ...DEFAULT_TYPE_CONFIG, ...this.config.types.get(type), ...settings })
    if (isPaced(this.config.types.get(type))) this.pacedTypes.add(type)
  }

  limitType(type, concurrency) {
    this.pacedTypes.add(type)
    this.setType(type, { concurrency })
  }

  /** Null deletes it. */
  setCalendar(name, calendar) {
    this.config.calendars.set(name, calendar && readCalendar(calendar), ++this.calendarVersion)
  }

  bulk(op, { undoes = null, toType, ...filter }) {
    const id = `bulk-${this.config.bulks.length}`
    const bulk = {
      id,
      offset: this.writeConfig(`bulk/${id}`),
      op,
      filter: narrowedTo(op, readJobFilter(filter)),
      undoes,
      toType,
      actor: id,
      createdAt: this.now(),
      isStopped: false,
    }
    this.config.bulks.push(bulk)
    return bulk
  }

  redrive(filter = {}, spreadMs = 0) {
    const id = `redrive-${this.config.redrives.length}`
    this.config.redrives.push({
      id,
      offset: this.writeConfig(`redrive/${id}`),
      filter,
      spreadMs,
      createdAt: this.now(),
    })
  }

  /** Servers read `config` directly. The topic is there to give operations their offsets, which this returns. */
  writeConfig(key, value = '{}') {
    return this.broker.partition({ topic: this.names.config, partition: 0 }).append([{ key, value }], this.now()) - 1
  }

  /** Resolves to the shard's outcome, or null if it has none in time. */
  read(jobId, server = this.owners[this.shardOf(jobId)]) {
    return server.shards[shardOf(jobId, server.config.shardCount)].read(jobId, 5000)
  }

  records(kind) {
    const parse = (text) => (text.endsWith('}') ? JSON.parse(text) : [])
    const topic = this.names[kind]
    return [...(this.lostTopics.get(topic) ?? []), ...this.broker.topics.get(topic)].flatMap((partition) =>
      partition.committed().flatMap((entry) => (entry.parsed ??= parse(String(entry.value)))),
    )
  }

  runPartitions() {
    return [...this.broker.topics].flatMap(([topic, partitions]) =>
      topic.startsWith(this.names.run('')) ? partitions : [],
    )
  }

  executions() {
    return this.runPartitions().flatMap((partition) =>
      partition.committed().map(({ value, timestamp, transaction }) => ({
        ...readExecution(value),
        timestamp,
        writtenAt: transaction.beganAt,
      })),
    )
  }

  /** The keys that a compacted changelog would still have. */
  storedKeys(partitions = this.broker.topics.get(this.names.state)) {
    return partitions.flatMap((partition) => {
      const latest = new Map()
      for (const entry of partition.committed()) latest.set((entry.keyText ??= String(entry.key)), entry.value)
      return [...latest].flatMap(([key, value]) => (value === null ? [] : key))
    })
  }
}
