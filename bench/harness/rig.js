const { spawn, spawnSync } = require('node:child_process')
const { once } = require('node:events')
const { chmodSync, mkdirSync, mkdtempSync, rmSync } = require('node:fs')
const { tmpdir } = require('node:os')
const { join } = require('node:path')
const { setTimeout: sleep } = require('node:timers/promises')
const { LocalKafka } = require('../../dist/local/local-kafka')

/** As Kafka's own start script sets it up, with a heap that does not have to grow. */
const JVM_OPTIONS = [
  '-Xms1g',
  '-Xmx1g',
  '-XX:+UseG1GC',
  '-XX:MaxGCPauseMillis=20',
  '-XX:InitiatingHeapOccupancyPercent=35',
]
/** So that a run's topics leave the disk as soon as it has deleted them. */
const BROKER_PROPERTIES = {
  'log.segment.delete.delay.ms': 0,
  'log.initial.task.delay.ms': 0,
  'log.retention.check.interval.ms': 10_000,
  // Kafka's default, which the local broker lowers.
  'log.cleaner.dedupe.buffer.size': 128 * 1024 * 1024,
}
const STALL_MS = 120_000

/** The broker, a scratch directory, and every child process. None of them outlives the benchmark. */
class Rig {
  directory = mkdtempSync(join(tmpdir(), 'duewheel-bench-'))
  kafkaDirectory = join(this.directory, 'kafka')
  #children = new Set()
  #placeCount = 0
  #registry

  static async start({ profile }) {
    const rig = new Rig()
    process.on('exit', () => {
      for (const child of rig.#children) child.kill('SIGKILL')
      rmSync(rig.directory, { recursive: true, force: true, maxRetries: 5 })
    })
    process.on('SIGINT', () => process.exit(130)).on('SIGTERM', () => process.exit(143))
    // PostgreSQL may run as another user.
    chmodSync(rig.directory, 0o711)
    rig.profile = profile
    rig.kafka = await LocalKafka.start({
      directory: rig.kafkaDirectory,
      jvmOptions: JVM_OPTIONS,
      properties: BROKER_PROPERTIES,
    })
    return rig
  }

  /** A real schema registry's URL. It is installed and started on first use. */
  async registry() {
    this.#registry ??= require('../../test/ecosystem/services').startRegistry()
    return (await this.#registry).url
  }

  async close() {
    await Promise.all([this.kafka.kill(), this.#registry?.then(({ stop }) => stop())])
  }

  /** A new name, and an empty directory of that name. */
  place(prefix) {
    const name = `${prefix}-${++this.#placeCount}`
    mkdirSync(join(this.directory, name))
    return { name, directory: join(this.directory, name) }
  }

  /** The benchmark fails if the process ends before it is stopped. */
  spawn(command, args, options) {
    const child = spawn(command, args.map(String), options)
    child.on('exit', (code) => {
      if (this.#children.delete(child)) {
        throw new Error(`${[command, ...args].join(' ')} exited by itself, with ${code}`)
      }
    })
    this.#children.add(child)
    return child
  }

  async stop(child, signal = 'SIGTERM') {
    if (!this.#children.delete(child)) return
    child.kill(signal)
    await once(child, 'exit')
  }
}

/** Writes out what is waiting in the page cache, so that one stage's writes are not charged to the next. */
function flushDisks() {
  spawnSync('sync')
}

/** Polls until the check passes. One that throws counts as not yet. */
async function until(what, check, intervalMs = 20, timeoutMs = STALL_MS) {
  for (const startedAt = Date.now(); !(await check().catch(() => false)); await sleep(intervalMs)) {
    if (Date.now() - startedAt > timeoutMs) throw new Error(`gave up waiting until ${what}`)
  }
}

module.exports = { Rig, flushDisks, until, STALL_MS }
