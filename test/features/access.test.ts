import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { Client } from '../../src'
import { ROUTES } from '../../src/server/http/resources'
import { openHttp } from '../../src/support/http-call'
import { CliProcess } from '../support/cli-process'
import { deploymentTest, http } from '../support/deployment'
import { watchEachOther } from '../support/peers'
import { until } from '../support/until'

const [TOKEN, READ_TOKEN] = ['hidden-full', 'hidden-read']
const FILES = ['/', '/dashboard/main.js', '/dashboard/style.css', '/dashboard/icon.svg']
const OPEN = ['/healthz', '/readyz', ...FILES]

/** How each route answers, up to its status: a stream has no end. */
async function walk({ url }, call) {
  const heads = ROUTES.flatMap((route) => (route.method === 'GET' ? { ...route, method: 'HEAD' } : []))
  const statuses = new Map()
  for (const { method, path } of [
    ...ROUTES,
    ...FILES.map((path) => ({ method: 'GET', path })),
    ...heads,
    { method: 'GET', path: '/nothing' },
  ]) {
    const response = await openHttp(
      url,
      { method, path: path.replace(/\{\w+\}/, 'a'), ...call },
      AbortSignal.timeout(30_000),
    )
    statuses.set(`${method} ${path}`, response.on('error', () => {}).destroy().statusCode)
  }
  const pathsOf = (routes) => [...new Set(routes.map((route) => route.split(' ')[1]))]
  const routes = (test) => [...statuses.keys()].filter((route) => test(statuses.get(route)))
  return { routes, pathsNotGiven: (status) => pathsOf(routes((other) => other !== status)) }
}

deploymentTest('with a token, only the probes and the dashboard’s files are open', async (deployment) => {
  const server = await deployment.server('server', { token: [TOKEN, 'hidden-old'], readToken: [READ_TOKEN] })
  for (const call of [
    {},
    { token: TOKEN.slice(0, -1) },
    { headers: { authorization: TOKEN, 'duewheel-forwarded': '1' } },
  ]) {
    expect((await walk(server, call)).pathsNotGiven(401)).toEqual(OPEN)
  }
  const refused = (await walk(server, { token: READ_TOKEN })).routes((status) => status === 401 || status === 403)
  const changes = ROUTES.filter(({ method, path }) => method !== 'GET' || path.startsWith('/internal/'))
  expect(refused.filter((route) => !route.startsWith('HEAD /internal/'))).toEqual(
    changes.map(({ method, path }) => `${method} ${path}`),
  )
  for (const token of [TOKEN, 'hidden-old']) {
    const closed = (await walk(server, { token })).routes((status) => status === 401 || status === 403)
    expect(closed.filter((route) => !route.includes(' /internal/'))).toEqual([])
  }
  expect(await http(server, 'GET', '/%6Aobs')).toMatchObject({
    status: 401,
    headers: { 'www-authenticate': 'Bearer' },
    json: { code: 'unauthorized' },
  })
})

deploymentTest('with none, another site’s page gets nothing', async (deployment) => {
  const server = await deployment.server('server', { allowHost: ['Jobs.example.com'] })
  const { host, port } = new URL(server.url)
  for (const headers of [
    { origin: 'https://site.example' },
    { origin: 'null' },
    { origin: 'http://127.0.0.1:1' },
    { host: `site.example:${port}`, origin: `http://site.example:${port}` },
    { host: 'localhost.site.example' },
  ]) {
    expect((await walk(server, { headers })).pathsNotGiven(403)).toEqual(OPEN)
  }
  for (const headers of [
    { origin: `http://${host}` },
    { host: 'localhost:8080', origin: 'http://localhost:8080' },
    { host: 'duewheel-server:7420' },
    { host: '[::1]' },
    { host: 'jobs.example.com' },
    { origin: 'https://jobs.example.com' },
  ]) {
    expect((await http(server, 'GET', '/access', undefined, { headers })).json).toMatchObject({ right: 'write' })
  }
})

deploymentTest('servers, eviction and the command line work over HTTPS with tokens', async (deployment) => {
  const [cert, key] = ['pem', 'key'].map((name) => join(process.env.TEST_DIRECTORY, `${deployment.namespace}.${name}`))
  const subject = ['-subj', '/CN=duewheel', '-addext', 'subjectAltName=IP:127.0.0.1']
  execFileSync('openssl', ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', ...subject, '-keyout', key, '-out', cert], {
    stdio: 'pipe',
  })
  const env = { DUEWHEEL_TOKEN: TOKEN, DUEWHEEL_READ_TOKEN: READ_TOKEN, NODE_EXTRA_CA_CERTS: cert }
  const tls = ['--port', 0, '--tls-cert', cert, '--tls-key', key]
  const servers = ['a', 'b'].map((name) =>
    deployment.process('server', ['--partitions', 4, '--data-dir', deployment.dataDir(name), ...tls], { env }),
  )
  for (const server of servers) await server.says(/owns 2 of 4/)
  const [, url] = await servers[0].says(/listening on (https:[^"]+)/)
  const cli = (args, more, input) => new CliProcess([...args, '--url', url], { env: { ...env, ...more }, input })

  const rows = ['a', 'job-1', 'order-42', 'b', 'c', 'd'].map((job_id) =>
    JSON.stringify({ job_id, type: 'mail', delay: '1h' }),
  )
  expect(await cli(['import', '-'], {}, rows.join('\n')).output()).toBe('6 rows: 6 created\n')
  expect(JSON.parse(await cli(['list', '--json'], { DUEWHEEL_TOKEN: READ_TOKEN }).output())).toHaveLength(6)
  for (const id of ['a', 'job-1', 'order-42', 'b', 'c', 'd']) await cli(['cancel', id]).output()
  for (const [more, words] of [
    [{ DUEWHEEL_TOKEN: READ_TOKEN }, /may only read/],
    [{ DUEWHEEL_TOKEN: '' }, /wants a token: set DUEWHEEL_TOKEN/],
    [{ NODE_EXTRA_CA_CERTS: '' }, /NODE_EXTRA_CA_CERTS/],
  ]) {
    expect(await cli(['pause', 'a'], more).outcome()).toMatchObject({ code: 1, stderr: expect.stringMatching(words) })
  }
  for (const server of servers) {
    const [, url] = await server.says(/listening on (https:[^"]+)/)
    Object.assign(server, { url, token: READ_TOKEN, ca: readFileSync(cert) })
  }
  await watchEachOther(servers)
  await servers[1].kill()
  await servers[0].says(/evicted the server at https:/)
  expect(servers.map(({ stderr }) => stderr).join()).not.toContain('hidden')
})

deploymentTest('the library shows its token, and says when it is refused', async (deployment) => {
  await deployment.server('server', { token: [TOKEN], readToken: [READ_TOKEN] })
  await expect(deployment.client.get('a')).rejects.toMatchObject({ name: 'Rejection', code: 'unauthorized' })
  const client = new Client({ brokers: deployment.brokers, namespace: deployment.namespace, token: READ_TOKEN })
  try {
    expect(await client.get('a')).toBeNull()
    await expect(client.operations.setType('a', { paused: true })).rejects.toMatchObject({ code: 'read_only' })
  } finally {
    await client.close()
  }
})

deploymentTest('a worker’s probes are open, and its metrics are not', async (deployment) => {
  const worker = deployment.process('worker', ['--port', 0, '--token', TOKEN, require.resolve('../support/handlers')])
  const [, url] = await worker.says(/listening on ([^"]+)/)
  const statusOf = async (path, token) => (await http({ url }, 'GET', path, undefined, { token })).status
  expect([await statusOf('/healthz'), await statusOf('/readyz')]).toEqual([200, 503])
  await deployment.server()
  await until(async () => (await statusOf('/readyz')) === 200)
  expect([await statusOf('/metrics'), await statusOf('/metrics', TOKEN)]).toEqual([401, 200])
})

deploymentTest('what would be unsafe or cannot work is refused before anything listens', async (deployment) => {
  for (const [args, words] of [
    [['--host', '0.0.0.0'], /set DUEWHEEL_TOKEN, or give --no-auth/],
    [['--read-token', 'hidden'], /needs a --token/],
    [['--token', 'hidden', '--read-token', 'hidden'], /must differ/],
    [['--token', 'hidden one'], /printable ASCII/],
    [['--token', ''], /printable ASCII/],
    [['--tls-cert', __filename], /both/],
    [['--tls-cert', __filename, '--tls-key', 'hidden'], /PEM files/],
  ]) {
    const { code, stderr } = await deployment.process('server', args).outcome()
    expect([code, stderr, stderr.includes('hidden')]).toEqual([2, expect.stringMatching(words), false])
  }
})
