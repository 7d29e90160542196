import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { LocalKafka } from '../../src/local-kafka/local-kafka'
import { freePorts } from '../../src/local-kafka/ports'
import { CliProcess } from '../support/cli-process'
import { http } from '../support/deployment'
import { KafkaTools } from '../support/kafka-tools'
import { PeerProxy } from '../support/peer-proxy'
import { until } from '../support/until'
import { Proxy } from './proxy'

const NAMESPACE = 'chaos'
const CLIENT_TOKEN = 'client'
export const SHARDS = 6

/** A server or a worker, which can be started again and again. */
class Member {
  log = ''
  /** The times at which it was killed or frozen for long, each with the time at which it was started or thawed. */
  outages = []

  constructor(name, args, onCrash) {
    Object.assign(this, { name, args, onCrash })
  }

  start() {
    this.endOutage()
    const started = (this.process = new CliProcess(this.args))
    started.child.stderr.on('data', (text) => (this.log += text))
    void started.exited.then(
      (code) => this.process === started && this.onCrash(`${this.name} exited by itself, with ${code}`),
    )
  }

  stop(signal) {
    const { process } = this
    this.process = null
    if (signal === 'SIGKILL') this.beginOutage()
    return process?.kill(signal)
  }

  beginOutage() {
    this.outages.push({ from: Date.now(), to: Infinity })
  }

  endOutage() {
    if (this.outages.at(-1)?.to === Infinity) this.outages.at(-1).to = Date.now()
  }
}

/** Real brokers and servers behind proxies, and real workers, all on loopback. */
export class Stage {
  directory = mkdtempSync(join(tmpdir(), 'duewheel-chaos-'))
  namespace = NAMESPACE
  crashes = []
  servers = []
  workers = []

  async start({ brokerCount, serverCount, workerCount, httpWorkerCount = 0 }) {
    process.on('exit', () => [...this.servers, ...this.workers].forEach((member) => member.stop('SIGKILL')))
    process.on('SIGINT', () => process.exit(130)).on('SIGTERM', () => process.exit(143))
    const spare = await freePorts(2 * brokerCount + serverCount)
    const [ports, advertisedPorts] = [spare.splice(0, brokerCount), spare.splice(0, brokerCount)]
    this.proxies = await Promise.all(ports.map((port, index) => new Proxy().listen(advertisedPorts[index], port)))
    // Kafka gives a dead broker's partitions to others sooner than by default, so that more faults fit in a run.
    const properties = {
      'broker.session.timeout.ms': 5000,
      'broker.heartbeat.interval.ms': 1000,
      'leader.imbalance.check.interval.seconds': 5,
    }
    this.kafka = await LocalKafka.start({
      directory: this.directory,
      ports,
      advertisedPorts,
      properties,
    })
    this.tools = new KafkaTools(this.kafka.brokers)
    this.clientOptions = { brokers: this.kafka.brokers, namespace: NAMESPACE, token: CLIENT_TOKEN }

    const onCrash = (line) => this.crashes.push(line)
    const member = (name, command, ...args) =>
      new Member(name, [command, '--brokers', this.kafka.brokers, '--namespace', NAMESPACE, ...args], onCrash)
    const makeServer = async (port, index) => {
      const [name, proxy] = [`server-${index}`, await new PeerProxy().listen(port)]
      const dataDir = join(this.directory, name)
      const flags = {
        '--partitions': SHARDS,
        '--port': port,
        '--advertise': proxy.url,
        '--token': CLIENT_TOKEN,
        '--data-dir': dataDir,
        '--allow-follow-ups': 'work',
      }
      return Object.assign(member(name, 'server', ...Object.entries(flags).flat()), { dataDir, proxy, url: proxy.url })
    }
    this.servers = await Promise.all(spare.map(makeServer))
    const workerArgs = ['--drain-timeout', '1s', require.resolve('./handlers')]
    this.workers = Array.from({ length: workerCount }, (_, index) => member(`worker-${index}`, 'worker', ...workerArgs))
    const overHttp = ['worker', '--url', this.servers.map(({ url }) => url).join(), '--token', CLIENT_TOKEN]
    for (let index = 0; index < httpWorkerCount; index++) {
      this.workers.push(new Member(`http-worker-${index}`, [...overHttp, ...workerArgs], onCrash))
    }
    for (const member of [...this.servers, ...this.workers]) member.start()
    await this.ready()
    return this
  }

  ready() {
    const isReady = (server) =>
      http(server, 'GET', '/readyz').then(
        ({ status }) => status === 200,
        () => false,
      )
    return until(async () => (await Promise.all(this.servers.map(isReady))).every(Boolean), 120_000)
  }

  /** Waits until every replica is in sync, after which one more broker may be lost. */
  replicated() {
    const isInSync = async (admin) => {
      const { topics } = await admin.fetchTopicMetadata()
      return topics.every(({ partitions }) => partitions.every(({ replicas, isr }) => isr.length === replicas.length))
    }
    return until(() => this.tools.withKafkajs('admin', isInSync).catch(() => false), 180_000)
  }

  /** Leaves the directory, with everyone's log in it, if something went wrong. */
  async close(keepsEvidence) {
    const members = [...this.servers, ...this.workers]
    await Promise.all(members.map((member) => member.stop('SIGKILL')))
    this.tools?.close()
    await this.kafka?.kill()
    for (const proxy of [...this.proxies, ...this.servers.map(({ proxy }) => proxy)]) proxy.close()
    if (!keepsEvidence) return rmSync(this.directory, { recursive: true, force: true })
    for (const { name, log } of members) writeFileSync(join(this.directory, `${name}.log`), log)
    console.log(`The logs and data are in ${this.directory}`)
  }
}
