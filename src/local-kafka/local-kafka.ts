import { join, resolve } from 'node:path'
import { Cluster } from '../kafka/connection/cluster'
import { sleep, systemClock } from '../support/clock'
import { stderrLogger } from '../support/logger'
import { findClassPath, findJava } from './jars'
import { address, KafkaNode } from './kafka-node'
import { freePorts } from './ports'

export interface LocalKafkaOptions {
  directory: string
  /** One port for each node. Defaults to one node on a free port. */
  ports?: number[]
  /** Where clients are told to find each node, if that is not its own port. */
  advertisedPorts?: number[]
  properties?: Record<string, string | number>
  /** Defaults to a small heap and a quick start. */
  jvmOptions?: string[]
  /** Called as each slow step begins. */
  onStep?: (description: string) => void
}

/** Any id works, but a fixed id lets a restart reuse the data directory. */
const CLUSTER_ID = 'ZHVld2hlZWwtbG9jYWwtMQ'
/** Tuned for a short-lived broker on few cores, where the optimising compiler would use more CPU than Kafka does. */
const JVM_OPTIONS = ['-Xmx512m', '-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC']
const START_MAX_MS = 120_000
const START_CHECK_MS = 100

/** A real Apache Kafka cluster on loopback, in KRaft mode. */
export class LocalKafka {
  private constructor(
    readonly brokers: string,
    readonly nodes: KafkaNode[],
  ) {}

  static async start(options: LocalKafkaOptions): Promise<LocalKafka> {
    const java = await findJava()
    const classPath = await findClassPath(() => options.onStep?.('Fetching Apache Kafka with Maven (44 MB, once)…'))
    options.onStep?.('Starting Kafka…')
    const count = options.ports?.length ?? 1
    const spare = await freePorts(4 * count)
    const taken = [...(options.ports ?? []), ...(options.advertisedPorts ?? [])]
    const unused = spare.filter((port) => !taken.includes(port))
    const ports = options.ports ?? unused.splice(0, count)
    const [controllerPorts, peerPorts] = [unused.splice(0, count), unused.splice(0, count)]
    const advertised = options.advertisedPorts ?? ports

    const nodes = ports.map((port, index) => {
      const properties = {
        ...sharedProperties(controllerPorts),
        'node.id': index + 1,
        listeners: `CLIENT://${address(port)},PEER://${address(peerPorts[index]!)},CONTROLLER://${address(controllerPorts[index]!)}`,
        'advertised.listeners': `CLIENT://${address(advertised[index]!)},PEER://${address(peerPorts[index]!)}`,
        ...options.properties,
      }
      const directory = join(resolve(options.directory), `node-${index + 1}`)
      return new KafkaNode({
        java,
        classPath,
        directory,
        clusterId: CLUSTER_ID,
        properties,
        jvmOptions: options.jvmOptions ?? JVM_OPTIONS,
      })
    })
    const kafka = new LocalKafka(advertised.map(address).join(), nodes)
    try {
      await Promise.all(nodes.map((node) => node.start()))
      await kafka.ready()
      return kafka
    } catch (error) {
      await kafka.kill()
      throw error
    }
  }

  /** Resolves once every node serves. */
  async ready(): Promise<void> {
    const cluster = new Cluster({ brokers: this.brokers }, stderrLogger)
    const deadlineMs = systemClock.uptimeMs() + START_MAX_MS
    try {
      while ((await cluster.brokerCount().catch(() => 0)) < this.nodes.length) {
        const failed =
          systemClock.uptimeMs() > deadlineMs ? this.nodes[0] : this.nodes.find(({ isRunning }) => !isRunning)
        if (failed) throw new Error(`the local Kafka did not start. ${failed.logFile} ends:\n${await failed.logEnd()}`)
        await sleep(START_CHECK_MS)
      }
    } finally {
      cluster.close()
    }
  }

  async stop(): Promise<void> {
    await Promise.all(this.nodes.map((node) => node.stop()))
  }

  async kill(): Promise<void> {
    await Promise.all(this.nodes.map((node) => node.kill()))
  }
}

function sharedProperties(controllerPorts: number[]): Record<string, string | number> {
  const replicas = Math.min(controllerPorts.length, 3)
  return {
    'process.roles': 'broker,controller',
    'controller.quorum.voters': controllerPorts.map((port, index) => `${index + 1}@${address(port)}`).join(),
    'controller.listener.names': 'CONTROLLER',
    'inter.broker.listener.name': 'PEER',
    'listener.security.protocol.map': 'CLIENT:PLAINTEXT,PEER:PLAINTEXT,CONTROLLER:PLAINTEXT',
    'offsets.topic.replication.factor': replicas,
    'transaction.state.log.replication.factor': replicas,
    'transaction.state.log.min.isr': Math.max(replicas - 1, 1),
    'auto.create.topics.enable': 'false',
    // These only make a small cluster quick to start.
    'offsets.topic.num.partitions': replicas,
    'transaction.state.log.num.partitions': replicas,
    'group.initial.rebalance.delay.ms': 0,
    'log.cleaner.dedupe.buffer.size': 32 * 1024 * 1024,
  }
}
