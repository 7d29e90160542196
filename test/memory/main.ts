// Gives a server costly input under a real cap on its memory, on Linux. It fails if the server dies or answers wrongly.
// How long its probes took is printed and not judged, since that depends on the machine.
import { mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { Worker as Thread } from 'node:worker_threads'
import { LocalKafka } from '../../src/local-kafka/local-kafka'
import { Child } from '../support/child'
import { CLI } from '../support/cli-process'
import { Deployment, http } from '../support/deployment'
import { until } from '../support/until'
import { LOADS, SHARDS } from './loads'

const MIB = 1024 * 1024
const CAP_BYTES = 1536 * MIB

/** On a thread of its own, so that making a load does not count as the server's slowness. */
const PROBER = `
const { url, slowestMs } = require('node:worker_threads').workerData
const probe = async (startMs = performance.now()) => {
  await fetch(url + '/healthz').then((response) => response.text()).then(
    () => (slowestMs[0] = Math.max(slowestMs[0], performance.now() - startMs)), () => {})
  setTimeout(probe, 20)
}
fetch(url + '/healthz').then(() => probe(), () => probe())`

/** One server after another on the same data directory, and the worst that was seen of them. */
class CappedServer {
  peakBytes = 0
  slowestMs = new Int32Array(new SharedArrayBuffer(4))

  constructor(deployment) {
    this.deployment = deployment
  }

  async start() {
    const { deployment, slowestMs } = this
    const place = [
      '--brokers',
      deployment.brokers,
      '--namespace',
      deployment.namespace,
      '--data-dir',
      deployment.dataDir('server'),
    ]
    const command = [process.execPath, CLI, 'server', ...place, '--partitions', SHARDS, '--port', 0]
    const server = (this.server = deployment.adopt(
      new Child('prlimit', [`--data=${CAP_BYTES}`, '--core=0', ...command]),
    ))
    ;[, server.url] = await server.says(/listening on ([^"]+)/)
    this.prober = new Thread(PROBER, { eval: true, workerData: { url: server.url, slowestMs } })
    await until(async () => (await http(server, 'GET', '/readyz')).status === 200)
    return server
  }

  async stop() {
    const { server } = this
    await this.prober.terminate()
    if (server.exit !== undefined) throw new Error(`the server died with ${server.exit}: ${server.stderr.slice(-300)}`)
    const [, kibibytes] = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${server.child.pid}/status`, 'utf8'))
    this.peakBytes = Math.max(this.peakBytes, kibibytes * 1024)
    await server.kill('SIGTERM')
  }
}

async function run(name, scale) {
  const deployment = new Deployment()
  const capped = new CappedServer(deployment)
  const restart = async (meanwhile) => {
    await capped.stop()
    await meanwhile()
    return capped.start()
  }
  try {
    const server = await capped.start()
    const words = await LOADS[name]({ deployment, server, restart, scale }).finally(() => capped.stop())
    console.log(
      `${name}: ${words}; peak ${Math.round(capped.peakBytes / MIB)} MiB, slowest probe ${capped.slowestMs[0]} ms`,
    )
    return capped.peakBytes < CAP_BYTES
  } catch (error) {
    console.log(`${name}: FAILED: ${error.message}`)
    return false
  } finally {
    await deployment.close()
  }
}

async function main() {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: { scale: { type: 'string', default: '1' } },
  })
  const names = positionals.length > 0 ? positionals : Object.keys(LOADS)
  if (names.some((name) => !LOADS[name])) {
    throw new Error(`usage: npm run memory -- [--scale 0.5] ["${Object.keys(LOADS).join('" "')}"]`)
  }
  const directory = mkdtempSync(join(tmpdir(), 'duewheel-memory-'))
  const kafka = await LocalKafka.start({ directory })
  Object.assign(process.env, { TEST_BROKERS: kafka.brokers, TEST_DIRECTORY: directory })
  const results = []
  try {
    for (const name of names) results.push(await run(name, Number(values.scale)))
  } finally {
    await kafka.kill()
    rmSync(directory, { recursive: true, force: true })
  }
  return results.every(Boolean) ? 0 : 1
}

main().then(process.exit, (error) => {
  console.error(error)
  process.exit(1)
})
