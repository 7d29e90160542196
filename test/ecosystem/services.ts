import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { chownSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { freePorts } from '../../src/local-kafka/ports'
import { Child } from '../support/child'
import { until } from '../support/until'
import { installed } from './install'

const GUARD = require.resolve('../../dist/local-kafka/die-with-parent')
const QUICK_JVM = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC']
const CONNECT = join(__dirname, '../../docker/connect')
const START_MAX_MS = 180_000
const NOBODY = 65534

/** A JVM that cannot outlive this process. Resolves once `url` answers. */
async function startJava(args, url, env) {
  const guard = new Child(process.execPath, [GUARD, 'java', ...QUICK_JVM, ...args], {
    stdio: ['pipe', 'pipe', 'pipe', 'ipc'],
    env,
  })
  const [pid] = await once(guard.child, 'message')
  await until(async () => {
    if (guard.exit !== undefined) throw new Error(`it did not start:\n${guard.stdout}${guard.stderr}`)
    return (await fetch(url).catch(() => null))?.ok
  }, START_MAX_MS)
  return { pid, log: () => guard.stdout + guard.stderr, stop: () => (guard.child.stdin.end(), guard.exited) }
}

export async function startRegistry() {
  const [port, sparePort] = await freePorts(2)
  const origin = `http://127.0.0.1:${port}`
  const url = `${origin}/apis/ccompat/v6`
  const flags = [
    '-Xmx256m',
    '-Dquarkus.http.host=127.0.0.1',
    `-Dquarkus.http.port=${port}`,
    `-DCoreEnvironmentBean.socketProcessIdPort=${sparePort}`,
  ]
  const registry = await startJava([...flags, '-jar', installed.registry()], `${url}/subjects`)
  const call = async (method, path, body) => {
    const headers = { 'content-type': 'application/vnd.schemaregistry.v1+json' }
    const response = await fetch(url + path, { method, headers, body: JSON.stringify(body) })
    if (!response.ok) throw new Error(`${method} ${path}: ${await response.text()}`)
    return response.json()
  }
  // Confluent's default, which is not Apicurio's.
  await call('PUT', '/config', { compatibility: 'BACKWARD' })
  return { ...registry, origin, url, call }
}

/** A worker as docker/connect sets it up, but for where things are. */
export async function startConnect(brokers, directory) {
  const [port] = await freePorts(1)
  const [url, jars, config] = [`http://127.0.0.1:${port}`, installed.connect(), join(directory, 'connect.properties')]
  const overrides = [
    `bootstrap.servers=${brokers}`,
    `listeners=${url}`,
    `plugin.path=${jars}/plugins`,
    `offset.storage.file.filename=${directory}/offsets`,
  ]
  writeFileSync(config, [readFileSync(join(CONNECT, 'worker.properties')), ...overrides].join('\n'))
  const args = [
    '-Xmx768m',
    '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn',
    '-cp',
    `${jars}/lib/*`,
    'org.apache.kafka.connect.cli.ConnectStandalone',
    config,
  ]
  const connect = await startJava(args, `${url}/health`, { POSTGRES_PASSWORD: 'unused' })

  /** Starts a shipped sink, and returns a function that throws if it has failed. */
  async function sink(file, changes) {
    const { name, config } = JSON.parse(readFileSync(join(CONNECT, file)))
    const headers = { 'content-type': 'application/json' }
    const body = JSON.stringify({ name, config: { ...config, ...changes } })
    const response = await fetch(`${url}/connectors`, { method: 'POST', headers, body })
    if (!response.ok) throw new Error(await response.text())
    return async () => {
      const { tasks = [] } = await (await fetch(`${url}/connectors/${name}/status`)).json()
      if (tasks[0]?.state === 'FAILED') {
        throw new Error(
          tasks[0].trace
            .split('\n')
            .filter((line) => !/^\s/.test(line))
            .join('\n'),
        )
      }
    }
  }
  return { ...connect, sink }
}

export async function startPostgres() {
  const [[port], bin, directory] = [
    await freePorts(1),
    installed.postgres(),
    mkdtempSync(join(tmpdir(), 'duewheel-pg-')),
  ]
  // It refuses to run as root.
  const options = { cwd: directory, ...(process.getuid() === 0 && { uid: NOBODY, gid: NOBODY }) }
  if (options.uid) chownSync(directory, NOBODY, NOBODY)
  execFileSync(
    join(bin, 'initdb'),
    ['-D', '.', '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync'],
    options,
  )
  const server = new Child(join(bin, 'postgres'), ['-D', '.', '-p', port, '-h', '127.0.0.1', '-k', '', '-F'], options)
  await server.says(/ready to accept connections/)
  const psql = (database, input) =>
    new Child(
      join(bin, 'psql'),
      ['-XAtq', '-v', 'ON_ERROR_STOP=1', `postgres://postgres@127.0.0.1:${port}/${database}`],
      { input },
    ).output()
  return {
    port,
    psql,
    rows: async (database, query) =>
      JSON.parse(await psql(database, `select coalesce(json_agg(found), '[]') from (${query}) found`)),
    stop: () => server.kill('SIGQUIT').then(() => rmSync(directory, { recursive: true })),
  }
}
