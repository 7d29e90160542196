import { spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { chmodSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { LocalKafka } from '../../src/local-kafka/local-kafka'
import { freePorts } from '../../src/local-kafka/ports'
import { startRegistry } from '../../test/ecosystem/services'

/** As Kafka's own start script sets it up, with a heap that does not have to grow. */
const JVM_OPTIONS = [
  '-Xms1g',
  '-Xmx1g',
  '-XX:+UseG1GC',
  '-XX:MaxGCPauseMillis=20',
  '-XX:InitiatingHeapOccupancyPercent=35',
]
/** So that a run's topics leave the disk soon after it has deleted them. With no delay at all, Kafka would spin. */
const BROKER_PROPERTIES = {
  'log.segment.delete.delay.ms': 1000,
  'log.initial.task.delay.ms': 0,
  'log.retention.check.interval.ms': 10_000,
  // Kafka's default, which the local broker lowers.
  'log.cleaner.dedupe.buffer.size': 128 * 1024 * 1024,
}
export const STALL_MS = 120_000

/** The broker, a scratch directory, and every child process. None of them outlives the benchmark. */
export class Rig {
  directory = mkdtempSync(join(tmpdir(), 'duewheel-bench-'))
  kafkaDirectory = join(this.directory, 'kafka')
  #children = new Set()
  #placeCount = 0
  #registry

  static async start({ profile, brokerCount, isLocalBroker }) {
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
      ports: await freePorts(brokerCount),
      ...(!isLocalBroker && { jvmOptions: JVM_OPTIONS, properties: BROKER_PROPERTIES }),
    })
    return rig
  }

  /** A real schema registry's URL. It is installed and started on first use. */
  async registry() {
    this.#registry ??= startRegistry()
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
export function flushDisks() {
  spawnSync('sync')
}

/** Polls until the check passes. One that throws counts as not yet. */
export async function until(what, check, intervalMs = 20, timeoutMs = STALL_MS) {
  for (const startedAt = Date.now(); !(await check().catch(() => false)); await sleep(intervalMs)) {
    if (Date.now() - startedAt > timeoutMs) throw new Error(`gave up waiting until ${what}`)
  }
}
