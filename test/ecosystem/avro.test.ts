import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { Type } from 'avsc'
import { RegistryClient } from '../../src/protocol/encoding/registry-client'
import { Deployment, http } from '../support/deployment'
import { TOPICS_BY_KIND, writeEveryRecord } from '../support/every-record'
import { checkerOf } from '../support/schemas'
import { until } from '../support/until'
import { installed } from './install'
import { startRegistry } from './services'

const readSchema = (file) => JSON.parse(readFileSync(join(__dirname, '../../schemas', file)))
const COMMAND = readSchema('command.avsc')
const only = (schema, ...names) => ({ ...schema, fields: schema.fields.filter(({ name }) => names.includes(name)) })

let registry
beforeAll(async () => (registry = await startRegistry()))
afterAll(() => registry.stop())

async function python(deployment, topic, task) {
  const { brokers, namespace } = deployment
  const input = JSON.stringify({ brokers, registry: registry.url, topic: `${namespace}.${topic}`, ...task })
  const output = await deployment.program(installed.python(), [join(__dirname, 'avro_peer.py')], { input }).output()
  return output && JSON.parse(output)
}

function framed(id, schema, value) {
  const header = Buffer.alloc(5)
  header.writeUInt32BE(id, 1)
  return Buffer.concat([header, Type.forSchema(schema).toBuffer(value)])
}

const register = async (subject, body) => (await registry.call('POST', `/subjects/${subject}/versions`, body)).id
const send = ({ tools, namespace }, topic, records) =>
  tools.producer.send({ topic: `${namespace}.${topic}`, partition: 0 }, records)

/** They share the registry, which one of them stops, so they run in turn. */
function registryTest(name, body) {
  test(name, async () => {
    const deployment = new Deployment()
    await body(deployment).finally(() => deployment.close())
  })
}

test('servers that register a new subject at the same moment all get its id', async () => {
  const register = (subject) => new RegistryClient(registry.url, subject).register(subject, COMMAND)
  const id = await register('first')
  for (let round = 0; round < 10; round++) {
    expect(await Promise.all(Array(6).fill(`race-${round}`).map(register))).toEqual(Array(6).fill(id))
  }
})

registryTest('a worker over HTTP gets JSON, with no nulls for absent fields', async (deployment) => {
  const server = await deployment.server('server', { schemaRegistry: registry.url })
  await deployment.client.schedule({ jobId: 'a', type: 't', payload: { n: 1 } })
  const [execution] = (await http(server, 'POST', '/work/t/claim', { worker: 'w' })).json.executions
  expect([execution.payload, Object.values(execution).includes(null)]).toEqual([{ n: 1 }, false])
  await http(server, 'POST', '/work/t/reports', {
    reports: [{ ...execution, event: 'attempt.succeeded', result: [1] }],
  })
  expect(await deployment.client.result('a')).toEqual([1])
})

registryTest('Python reads every kind of record that we write', async (deployment) => {
  await deployment.server('server', { schemaRegistry: registry.url })
  await writeEveryRecord(deployment)
  const read = {}
  for (const [kind, topic] of Object.entries(TOPICS_BY_KIND)) {
    read[kind] = await python(deployment, topic)
    expect([kind, read[kind].length > 0, read[kind].flatMap(checkerOf(readSchema(`${kind}.schema.json`)))]).toEqual([
      kind,
      true,
      [],
    ])
  }
  expect(read['dead-letter']).toMatchObject([{ job_id: 'doomed', error: 'declined é', payload: '{"price": 1.10}' }])
  const [done] = await deployment.seen({ event: 'run.succeeded' })
  expect(read['status-event'].find(({ event_id }) => event_id === done.eventId)).toMatchObject({
    at: +done.at,
    attempt: 2,
    result: JSON.stringify(done.result),
  })
})

registryTest('we read what Python writes, with our schema, an older one and a newer one', async (deployment) => {
  await deployment.server('server', { schemaRegistry: registry.url })
  const ownFields = ['run_id', 'order'].map((name) => ({ name, type: 'long', default: 0 }))
  const newer = { ...COMMAND, fields: [...ownFields, ...COMMAND.fields] }
  const job = { type: 'a', payload: '9007199254740993' }
  await python(deployment, 'jobs', { records: [['latest', { ...job, run_at: Date.now(), headers: { a: 'b' } }]] })
  await python(deployment, 'jobs', { schema: only(COMMAND, 'type', 'payload'), records: [['older', job]] })
  await python(deployment, 'jobs', { schema: newer, records: [['newer', { ...job, run_id: 2, order: 2 ** 60 }]] })
  await deployment.seen({ event: 'run.queued' }, 3)

  const executions = await python(deployment, 'run.a')
  const schema = only(readSchema('status-event.avsc'), 'event', 'job_id', 'scheduled_time', 'token', 'result')
  const records = executions.map(({ job_id, scheduled_time, token, payload }) => [
    job_id,
    { event: 'attempt.succeeded', job_id, scheduled_time, token, result: `"${payload}"` },
  ])
  await python(deployment, 'status', { schema, records })
  await deployment.seen({ event: 'run.succeeded', result: job.payload }, 3)

  // Our own schemas are no longer the subjects' latest, which must not keep anyone from starting.
  await registry.call('PUT', `/config/${deployment.namespace}.run.b-value`, { compatibility: 'FULL' })
  await deployment.server('second')
  await deployment.worker({ b: () => 'ran' })
  expect(await deployment.client.result((await deployment.client.schedule({ type: 'b' })).jobId)).toBe('ran')
})

registryTest(
  "Python's local times and JSON Schema are read, and Avro with its id in a header is named",
  async (deployment) => {
    const { client, logger, namespace } = deployment
    await deployment.server('server', { schemaRegistry: registry.url })
    const subject = `${namespace}-mine`
    const text = (name) => ({ name, type: 'string' })
    const runAt = { name: 'run_at', type: { type: 'long', logicalType: 'local-timestamp-millis' } }
    const schema = { type: 'record', name: 'Mine', fields: [text('type'), text('timezone'), runAt] }
    const job = { type: 'a', timezone: 'America/New_York', run_at: Date.UTC(2100, 0, 1, 9) }
    await python(deployment, 'jobs', { subject, schema, records: [['local', job]] })
    await python(deployment, 'jobs', { subject, schema, idInHeader: true, records: [['header', job]] })
    await deployment.seen({ jobId: 'local', event: 'job.scheduled' })
    expect((await client.get('local')).nextRunAt).toEqual(new Date('2100-01-01T14:00:00Z'))
    const [{ error }] = await deployment.seen({ jobId: 'header', event: 'command.rejected' })
    expect(error).toContain('__value_schema_id')

    const json = {
      isJson: true,
      subject: `${namespace}-json`,
      schema: { $schema: 'http://json-schema.org/draft-07/schema#', title: 'A', type: 'object' },
    }
    await python(deployment, 'jobs', { ...json, records: [['json', { type: 'b' }]] })
    const [{ scheduledTime }] = await deployment.seen({ jobId: 'json', event: 'run.queued' })
    const [{ token }] = await python(deployment, 'run.b')
    const report = { event: 'attempt.succeeded', job_id: 'json', scheduled_time: +scheduledTime, token }
    await python(deployment, 'status', {
      schema: only(readSchema('status-event.avsc'), ...Object.keys(report)),
      idInHeader: true,
      records: [['json', report]],
    })
    await until(() => logger.entries.some(({ cause }) => cause?.includes('__value_schema_id')))
    await python(deployment, 'status', { ...json, records: [['json', { ...report, result: { sent: true } }]] })
    expect(await client.result('json')).toEqual({ sent: true })
  },
)

registryTest('a record that cannot be read is rejected, and blocks nothing', async (deployment) => {
  await (await deployment.server()).stop()
  await deployment.server('server', { schemaRegistry: registry.url })
  const { id } = await registry.call('GET', `/subjects/${deployment.namespace}.jobs-value/versions/latest`)
  const jsonId = await register(deployment.namespace, {
    schemaType: 'JSON',
    schema: '{"$schema":"http://json-schema.org/draft-07/schema#","type":"object"}',
  })
  const good = (id) => framed(id, COMMAND, { type: 'a' })
  const values = {
    unknown: good(999_999),
    huge: good(2 ** 32 - 1),
    json: good(jsonId),
    short: good(id).subarray(0, 9),
    good: good(id),
  }
  await send(deployment, 'status', [{ key: 'good', value: good(888_888) }])
  await send(
    deployment,
    'jobs',
    Object.entries(values).map(([key, value]) => ({ key, value })),
  )
  await deployment.worker({ a: () => {} })
  await deployment.seen({ event: 'run.succeeded', jobId: 'good' })
  const rejections = await deployment.seen({ event: 'command.rejected' }, 4)
  expect(Object.fromEntries(rejections.map(({ jobId, code }) => [jobId, code]))).toEqual({
    unknown: 'unknown_schema',
    huge: 'unknown_schema',
    json: 'invalid_avro',
    short: 'invalid_avro',
  })
  // The namespace was made without a registry.
  expect(await deployment.tools.readJson(`${deployment.namespace}.run.a`)).toMatchObject([{ job_id: 'good' }])
})

registryTest('an outage of the registry makes work wait, and rejects nothing', async (deployment) => {
  const { client, logger } = deployment
  await deployment.server('server', { schemaRegistry: registry.url.replace('//', '//user:hidden@') })
  await deployment.worker({ old: () => 'ran', new: () => 'ran' })
  const run = async (type) => client.result((await client.schedule({ type })).jobId)
  const schema = { ...only(COMMAND, 'type'), name: `Unseen${deployment.namespace}` }
  const id = await register(deployment.namespace, { schema: JSON.stringify(schema) })

  await run('old')
  await deployment.seen({ event: 'run.succeeded' })

  process.kill(registry.pid, 'SIGSTOP')
  try {
    // What needs no new schema goes on.
    expect(await run('old')).toBe('ran')
    await client.schedule({ type: 'new', jobId: 'new' }, { wait: true })
    await send(deployment, 'jobs', [
      { key: 'held', value: framed(id, schema, { type: 'old' }) },
      { key: 'held', value: '{"op":"update","payload":1,"command_id":"behind"}' },
    ])
    await until(() =>
      ['reading Avro', 'dispatch of the type new'].every((what) =>
        logger.entries.some(({ message }) => message.startsWith(`${what} is held up`)),
      ),
    )
    expect(
      deployment.events.filter(({ jobId }) => jobId === 'held' || jobId === 'new').map(({ event }) => event),
    ).toEqual(['job.scheduled'])
  } finally {
    process.kill(registry.pid, 'SIGCONT')
  }
  await deployment.seen({ event: 'run.succeeded', jobId: 'held' })
  expect(await client.result('new')).toBe('ran')
  expect(deployment.events.filter(({ code }) => code === 'unknown_schema' || code === 'not_found')).toEqual([])
  expect(
    JSON.stringify([
      logger.entries,
      (await deployment.tools.read(`${deployment.namespace}.config`)).map(({ value }) => String(value)),
    ]),
  ).not.toContain('hidden')
})

registryTest('Avro commands can wait for jobs, and Python reads the results', async (deployment) => {
  await deployment.server('server', { schemaRegistry: registry.url, allowFollowUps: ['*'] })
  await deployment.worker({
    first: ({ followUp }) => followUp({ jobId: 'child', type: 'last', parent: 'merge' }),
    last: ({ results, children }) => ({ results, children }),
  })
  const id = await register(`${deployment.namespace}.jobs-value`, { schema: JSON.stringify(COMMAND) })
  const commands = {
    merge: { type: 'last', after: ['first'], children: 1, if_failed: 'run', expire_after: '1h' },
    first: { type: 'first', calendar: '{"days":"MON-SUN"}', backoff: { delays: ['1s'] } },
  }
  await send(
    deployment,
    'jobs',
    Object.entries(commands).map(([key, value]) => ({ key, value: framed(id, COMMAND, value) })),
  )

  const children = { succeeded: 1, failed: 0, cancelled: 0 }
  const [{ result }] = await deployment.seen({ jobId: 'merge', event: 'run.succeeded' })
  expect(result).toEqual({ results: { first: 'child' }, children })
  expect(await python(deployment, 'run.last')).toContainEqual(
    expect.objectContaining({ results: { first: '"child"' }, children }),
  )
})

registryTest('Python takes a long job through a checkpoint, a callback and a retry, in Avro', async (deployment) => {
  const { client } = deployment
  await deployment.server('server', { schemaRegistry: registry.url })
  const command = (value) => python(deployment, 'jobs', { records: [['long', value]] })
  const execution = async (count) => {
    await deployment.seen({ event: 'run.queued' }, count)
    return (await python(deployment, 'run.long')).at(-1)
  }
  const report = ({ job_id, scheduled_time, token }, fields) =>
    python(deployment, 'status', { records: [[job_id, { job_id, scheduled_time, token, ...fields }]] })
  const calendar = '{"except":["2199-01-01"]}'
  await command({ type: 'long', rrule: 'FREQ=YEARLY', start_at: Date.now(), alert_after: '1s', calendar })

  const first = await execution(1)
  expect(first.closes_at).toBeGreaterThan(Date.now())
  await report(first, { event: 'attempt.snoozed', callback: true, checkpoint: '{"page":2}' })
  await Promise.all([deployment.seen({ event: 'run.overdue' }), deployment.seen({ event: 'run.retrying' })])
  await command({ op: 'callback', payload: '9007199254740993' })
  const second = await execution(2)
  expect(second).toMatchObject({ attempt: 1, checkpoint: '{"page":2}', callback: '9007199254740993' })

  await report(second, { event: 'attempt.failed', error: 'declined', delay_ms: 3_600_000 })
  await deployment.seen({ event: 'run.retrying', error: 'declined' })
  await command({ op: 'retry', payload: '"new card"' })
  const third = await execution(3)
  expect(third).toMatchObject({ attempt: 2, scheduled_time: first.scheduled_time, payload: '"new card"' })
  await report(third, { event: 'attempt.succeeded', result_dropped: true })
  await deployment.seen({ event: 'run.succeeded', resultDropped: true })

  await command({ op: 'callback', scheduled_time: first.scheduled_time })
  await deployment.seen({ event: 'command.rejected', code: 'conflict' })
  for await (const refusal of client.operations.rejected({})) expect(JSON.parse(refusal.command).op).toBe('callback')
  expect(await python(deployment, 'rejected')).toMatchObject([{ job_id: 'long', code: 'conflict' }])
})

registryTest('a backup is restored with Avro commands that no server has read', async (deployment) => {
  const server = await deployment.server('server', { schemaRegistry: registry.url })
  await server.stop()
  await deployment.client.schedule({ jobId: 'unread', type: 't', rawPayload: '{"price": 1.10}' })
  const [directory, target] = [deployment.dataDir('backup'), deployment.sibling()]
  await deployment.process('backup', [directory]).output()

  await target.process('restore', [directory]).output()
  await target.server()
  await target.worker({ t: ({ rawPayload }) => rawPayload })
  expect(await target.client.operations.setNamespace({ paused: false })).toMatchObject({ encoding: 'avro' })
  expect(await target.client.result('unread')).toBe('{"price": 1.10}')
  expect(await python(target, 'run.t')).toMatchObject([{ job_id: 'unread' }])
})
