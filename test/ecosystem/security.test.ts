import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { AclOperationTypes, AclPermissionTypes, AclResourceTypes, ResourcePatternTypes } from 'kafkajs'
import { Client, readKafkaConfig, Worker } from '../../src'
import { CliProcess } from '../support/cli-process'
import { http } from '../support/deployment'
import { KafkaTools, recordingLogger } from '../support/kafka-tools'
import { until } from '../support/until'
import { PASSWORD, SESSION_MS, startSecureKafka, tokenFor } from './secure-kafka'

const stops = []
let kafka, tools

beforeAll(async () => {
  kafka = await startSecureKafka({
    plainUsers: ['admin', 'nobody', 'maker', 'writer', 'saver', 'restorer'],
    scramUser: 'server',
  })
  tools = new KafkaTools(kafka.root)
})
afterAll(async () => {
  await Promise.all(stops.map((stop) => stop()))
  tools.close()
  await kafka.stop()
})

const overSasl = (mechanism, more) => ({
  'bootstrap.servers': kafka.sasl,
  'security.protocol': 'SASL_SSL',
  'ssl.ca.location': 'ca.pem',
  'sasl.mechanism': mechanism,
  ...more,
})
const login = (mechanism, user, password = PASSWORD) =>
  overSasl(mechanism, { 'sasl.username': user, 'sasl.password': password })
const oauth = (user, secret = PASSWORD) =>
  overSasl('OAUTHBEARER', {
    'sasl.oauthbearer.token.endpoint.url': kafka.tokenUrl,
    'sasl.jaas.config': `x required clientId="${user}" clientSecret="${secret}";`,
  })
const mutual = (more) => ({
  'bootstrap.servers': kafka.mutual,
  'security.protocol': 'SSL',
  'ssl.ca.location': 'ca.pem',
  ...more,
})
const PEM_IDENTITY = {
  'ssl.certificate.location': 'mutual.pem',
  'ssl.key.location': 'mutual.key',
  'ssl.key.password': PASSWORD,
}

function cli(properties, ...args) {
  const process = new CliProcess([...args, '--kafka-config', kafka.configOf(properties)])
  stops.push(() => process.kill())
  return process
}

function open(Class, properties, options) {
  const opened = new Class({ ...readKafkaConfig(kafka.configOf(properties)), ...options })
  stops.push(() => opened.close?.() ?? opened.stop())
  return opened
}

/** Gives each user exactly what `topics plan` prints for its role. */
async function grant(rolesByUser, ...args) {
  const { acls } = JSON.parse(
    await cli({ 'bootstrap.servers': kafka.root }, 'topics', 'plan', '--json', ...args).output(),
  )
  const constant = (name) => name.replace(/-|(?<=[a-z])(?=[A-Z])/g, '_').toUpperCase()
  const acl = Object.entries(rolesByUser).flatMap(([user, role]) =>
    acls[role].flatMap(({ resource, name, pattern, operations }) =>
      operations.map((operation) => ({
        principal: `User:${user}`,
        host: '*',
        resourceType: AclResourceTypes[constant(resource)],
        resourceName: name,
        resourcePatternType: ResourcePatternTypes[constant(pattern)],
        operation: AclOperationTypes[constant(operation)],
        permissionType: AclPermissionTypes.ALLOW,
      })),
    ),
  )
  await tools.withKafkajs('admin', (admin) => admin.createAcls({ acl }))
}

const serve = (properties, ...args) =>
  cli(properties, 'server', '--port', 0, '--data-dir', join(kafka.directory, `server-${stops.length}`), ...args)

test('each role works with the least ACLs, over SCRAM, OAuth, PLAIN and mutual TLS, across new logins', async () => {
  await grant({ admin: 'admin', server: 'server', worker: 'worker', mutual: 'client' }, '--no-create-topics')
  await tools.createTopic({ topic: 'duewheel.dead' })
  await cli(login('PLAIN', 'admin'), 'topics', 'apply', '--partitions', 2, '--type', 'slow').output()
  const servers = [256, 512].map((bits) => serve(login(`SCRAM-SHA-${bits}`, 'server'), '--no-create-topics'))
  for (const server of servers) await server.says(/owns 1 of 2/)
  const logger = recordingLogger()
  const slow = ({ payload, signal }) =>
    payload
      ? new Promise((resolve) => signal.addEventListener('abort', () => resolve((wasAborted = true))))
      : Promise.reject(new Error('no'))
  let wasAborted = false
  await open(Worker, oauth('worker'), { handlers: { slow }, logger }).start()
  const client = open(Client, mutual(PEM_IDENTITY), { logger })

  await client.schedule({ jobId: 'large', type: 'slow', payload: 'x'.repeat(500_000) }, { wait: true })
  await client.schedule({
    jobId: 'failing',
    type: 'slow',
    maxAttempts: 2,
    backoff: { initial: `${SESSION_MS}ms`, jitter: 0 },
  })
  await expect(client.result('failing')).rejects.toThrow('failed: no')
  await client.cancel('large', { wait: true })
  await until(() => wasAborted)
  await expect(client.schedule({ type: 'other' }, { wait: true })).rejects.toMatchObject({ code: 'unknown_type' })
  expect(logger.entries.filter(({ level }) => level !== 'info')).toEqual([])
  const [, url] = await servers[0].says(/listening on ([^"]+)/)
  const { findings } = (await http({ url }, 'GET', '/status')).json
  expect(findings.filter(({ code }) => code === 'not_checked' || code === 'kafka_unreachable')).toEqual([])
  expect((await http({ url }, 'GET', '/workers')).json.types).toMatchObject([{ type: 'slow', workers: [{}] }])
  for (const server of servers) {
    expect([await server.kill('SIGTERM'), server.stderr]).toEqual([
      0,
      expect.not.stringMatching(/"(warn|error)"|hidden/),
    ])
  }
})

test('a server that may create topics needs no administrator', async () => {
  await grant({ maker: 'server', writer: 'client' }, '--namespace', 'made')
  await serve(login('PLAIN', 'maker'), '--namespace', 'made', '--partitions', 2).says(/owns 2 of 2/)
  const client = open(Client, login('PLAIN', 'writer'), { namespace: 'made' })
  await client.schedule({ jobId: 'a', type: 'new' })
  expect(await until(async () => (await client.get('a')).status === 'QUEUED')).toBe(true)
})

test('a backup, a restore and a reshard work with the least ACLs', async () => {
  await grant({ maker: 'server', writer: 'client', saver: 'backup' }, '--namespace', 'saved')
  await grant({ maker: 'server', restorer: 'restore' }, '--namespace', 'back')
  await serve(login('PLAIN', 'maker'), '--namespace', 'saved', '--partitions', 1).says(/owns 1 of 1/)
  const client = open(Client, login('PLAIN', 'writer'), { namespace: 'saved' })
  await client.schedule({ jobId: 'a', type: 'new', delay: '1h' }, { wait: true })
  const directory = join(kafka.directory, 'backup')

  await cli(login('PLAIN', 'saver'), 'backup', directory, '--namespace', 'saved').output()
  await cli(login('PLAIN', 'restorer'), 'restore', directory, '--namespace', 'back').output()
  const server = serve(login('PLAIN', 'maker'), '--namespace', 'back')
  const [, url] = await server.says(/listening on ([^"]+)/)
  await server.says(/owns 1 of 1/)
  await new CliProcess(['reshard', '--partitions', 2, '--yes', '--url', url]).output()

  expect((await http({ url }, 'GET', '/jobs/a')).json).toMatchObject({ status: 'PENDING' })
})

test('a client hears of refusals with the least ACLs, and still sends if it may not read them', async () => {
  const namespace = 'refusing'
  await grant({ maker: 'server', writer: 'client' }, '--namespace', namespace)
  await serve(login('PLAIN', 'maker'), '--namespace', namespace, '--partitions', 2).says(/owns 2 of 2/)
  const logOf = async (jobId) => {
    const logger = recordingLogger()
    const client = open(Client, login('PLAIN', 'writer'), { namespace, logger })
    await client.schedule({ jobId, type: 'new', delay: '1h' }, { wait: true })
    await client.cancel(jobId)
    await client.cancel('unknown')
    expect((await client.get(jobId)).status).toBe('CANCELLED')
    await client.close()
    return logger.entries
  }
  expect(await logOf('a')).toMatchObject([{ level: 'error', job_id: 'unknown' }])

  const deny = {
    principal: 'User:writer',
    host: '*',
    resourceType: AclResourceTypes.TOPIC,
    resourceName: `${namespace}.rejected`,
    resourcePatternType: ResourcePatternTypes.LITERAL,
    operation: AclOperationTypes.ALL,
    permissionType: AclPermissionTypes.DENY,
  }
  await tools.withKafkajs('admin', (admin) => admin.createAcls({ acl: [deny] }))
  expect(await logOf('b')).toMatchObject([{ level: 'warn', message: expect.stringContaining('will not hear') }])
})

test('certificates are taken from every kind of store', async () => {
  const inline = (file) => readFileSync(join(kafka.directory, file), 'utf8').trim().replaceAll('\n', ' \\\n  ')
  const stores = (type) => ({
    'ssl.truststore.location': `ca.${type}`,
    'ssl.truststore.password': PASSWORD,
    'ssl.keystore.location': `mutual.${type}`,
    'ssl.keystore.password': PASSWORD,
  })
  for (const properties of [
    stores('jks'),
    stores('p12'),
    {
      'ssl.truststore.certificates': inline('ca.pem'),
      'ssl.keystore.certificate.chain': inline('mutual.pem'),
      'ssl.keystore.key': inline('mutual.key'),
      'ssl.key.password': PASSWORD,
    },
    {
      ...PEM_IDENTITY,
      'bootstrap.servers': kafka.mutual.replace('127.0.0.1', 'localhost'),
      'ssl.endpoint.identification.algorithm': '',
    },
  ]) {
    expect(await open(Client, mutual(properties)).schedule({ jobId: 'a', type: 'slow', delay: '1h' })).toEqual({
      jobId: 'a',
    })
  }
})

test.concurrent.each([
  [
    'a wrong PLAIN password',
    () => login('PLAIN', 'admin', 'hidden-wrong'),
    /login to Kafka .* failed: .*Invalid username or password/,
  ],
  [
    'a wrong SCRAM password',
    () => login('SCRAM-SHA-512', 'server', 'hidden-wrong'),
    /login to Kafka .* failed: .*invalid credentials/,
  ],
  ['a wrong OAuth secret', () => oauth('worker', 'hidden-wrong'), /login to Kafka .* failed: .*401, invalid_client/],
  ['a missing right', () => login('PLAIN', 'nobody'), /duewheel\.\w+: TOPIC_AUTHORIZATION_FAILED .*topics plan/],
  [
    'a wrong key password',
    () => mutual({ ...PEM_IDENTITY, 'ssl.key.password': 'hidden-wrong' }),
    /check their passwords/,
  ],
])('%s stops a server and a worker, and is named', async (_, properties, cause) => {
  await until(() => tools)
  for (const process of [serve(properties()), cli(properties(), 'worker', '--type', 'a', '--exec', 'true')]) {
    const { code, stderr } = await process.outcome()
    expect([code > 0, stderr, stderr]).toEqual([
      true,
      expect.stringMatching(cause),
      expect.not.stringContaining('hidden'),
    ])
  }
})

test.concurrent.each([
  [
    'an unknown authority',
    () => ({ ...login('PLAIN', 'admin'), 'ssl.ca.location': '' }),
    /unable to verify|self-signed/,
  ],
  [
    'another host name',
    () => ({ ...login('PLAIN', 'admin'), 'bootstrap.servers': kafka.sasl.replace('127.0.0.1', 'localhost') }),
    /does not match/,
  ],
  ['no TLS', () => ({ 'bootstrap.servers': kafka.sasl }), /TLS/],
  ['no SASL', () => ({ ...mutual(), 'bootstrap.servers': kafka.sasl }), /may want SASL/],
  ['no certificate', () => mutual(), /certificate/],
])('%s is named', async (_, properties, cause) => {
  await until(() => tools)
  await expect(
    open(Client, properties(), { timeout: '5s', logger: recordingLogger() }).schedule({ type: 'a' }),
  ).rejects.toThrow(cause)
})

test('a connection that logs in again as someone else is replaced, and no send fails', async () => {
  await grant({ first: 'client', second: 'client' })
  let user = 'first'
  let secondLogins = 0
  const oauthBearerProvider = async () => ((secondLogins += user === 'second'), { value: tokenFor(user) })
  const client = open(Client, oauth('first'), { sasl: { mechanism: 'oauthbearer', oauthBearerProvider } })
  const schedule = () => client.schedule({ jobId: 'a', type: 'slow', delay: '1h' })
  await schedule()
  user = 'second'
  const sessionsEnd = Date.now() + SESSION_MS
  await until(async () => (await schedule()) && Date.now() > sessionsEnd)
  expect(secondLogins).toBeGreaterThan(0)
})

test('a token that has expired, and a right that a client lacks, are named', async () => {
  const sasl = { mechanism: 'oauthbearer', oauthBearerProvider: async () => ({ value: tokenFor('worker', -500) }) }
  await expect(open(Client, oauth('worker'), { sasl }).schedule({ type: 'a' })).rejects.toThrow(
    'OAuth token is not accepted',
  )
  const asWorker = open(Client, oauth('worker'))
  await expect(asWorker.schedule({ type: 'a' })).rejects.toThrow(/(write to|look up) duewheel.jobs|register a producer/)
  await expect(asWorker.events().next()).rejects.toThrow('read duewheel.status: TOPIC_AUTHORIZATION_FAILED')
})
