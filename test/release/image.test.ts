import { execFileSync } from 'node:child_process'
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { Client } from '../../src'
import { Deployment, http } from '../support/deployment'
import { until } from '../support/until'
import { Image } from './image'

const HANDLERS = join(__dirname, '../../examples/handlers.mjs')
const TOKEN = 'hidden-token'

const directory = mkdtempSync(join(process.env.TEST_DIRECTORY, 'image-'))
const image = new Image(directory)
const deployment = new Deployment()
const containers = []
let client, server

const statusOf = (pid) => readFileSync(`/proc/${pid}/status`, 'utf8')
const fieldOf = (pid, name) => new RegExp(`^${name}:\\s+(\\S+)`, 'm').exec(statusOf(pid))[1]
const childrenOf = (pid) => String(execFileSync('ps', ['-o', 'pid=', '--ppid', pid])).match(/\d+/g)

/** The process that the entry point became, below buildah's own. */
function entryPointBelow(pid) {
  return fieldOf(pid, 'Name') === image.config.Entrypoint[0] ? Number(pid) : entryPointBelow(childrenOf(pid)[0])
}

async function start(args, greeting, ...options) {
  const place = ['--brokers', deployment.brokers, '--namespace', deployment.namespace, '--host', '127.0.0.1']
  const container = image.start([...args, ...place], `--env=DUEWHEEL_TOKEN=${TOKEN}`, ...options)
  containers.push(container)
  container.greeting = await container.says(greeting)
  container.pid = entryPointBelow(container.child.pid)
  return container
}

/** Signals the entry point alone, as an engine does. Resolves to the exit code. */
function stop(container) {
  if (container.exit === undefined) process.kill(container.pid ?? container.child.pid, 'SIGTERM')
  return container.exited
}

beforeAll(async () => {
  await image.build()
  server = await start(['server', '--port', 0, '--partitions', 2], /listening on ([^"]+)/)
  server.url = server.greeting[1]
  client = new Client({ url: server.url, token: TOKEN })
  await until(async () => (await http(server, 'GET', '/readyz')).status === 200)
}, 1_200_000)

afterAll(async () => {
  await Promise.all([...containers.map(stop), client?.close(), deployment.close()])
  rmSync(directory, { recursive: true })
})

test('a mounted handlers file imports the library and runs a job, and SIGTERM stops the worker cleanly', async () => {
  const worker = await start(['worker', '/handlers.mjs'], /running jobs/, `--volume=${HANDLERS}:/handlers.mjs:ro`)
  await client.schedule({ jobId: 'welcome', type: 'email', payload: { to: 'ada@example.com' } })
  expect(await client.result('welcome')).toEqual({ sent: true })
  expect(worker.stdout).toContain('sending to ada@example.com')
  expect(await stop(worker)).toBe(0)
  expect(worker.stdout + worker.stderr).toContain('"stopped"')
})

test('the server is not root, serves the dashboard, and wants its token', async () => {
  expect([server.pid, ...childrenOf(server.pid)].map((pid) => fieldOf(pid, 'Uid'))).toEqual(['1000', '1000'])
  expect((await http(server, 'GET', '/', undefined, { headers: { accept: 'text/html' } })).body).toContain('<script')
  expect((await http(server, 'GET', '/jobs')).status).toBe(401)
})

test('the entry point adopts and reaps a process that --exec leaves behind', async () => {
  const worker = await start(['worker', '--type', 'litter', '--exec', 'sleep 120 >/dev/null 2>&1 & echo $!'], /running/)
  await client.schedule({ jobId: 'litter', type: 'litter' })
  const orphan = Number(await client.result('litter'))
  expect([fieldOf(orphan, 'Name'), Number(fieldOf(orphan, 'PPid'))]).toEqual(['sleep', worker.pid])
  process.kill(orphan)
  // A zombie would keep its entry.
  await until(() => !existsSync(`/proc/${orphan}`))
})
