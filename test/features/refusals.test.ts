import { Type } from 'avsc'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import { readPackageJson } from '../../src/support/package-files'
import { CliProcess } from '../support/cli-process'
import { deploymentTest, http } from '../support/deployment'
import { finding } from '../support/findings'
import { checkerOf } from '../support/schemas'
import { until } from '../support/until'

async function listed(client, filter) {
  const found = []
  for await (const rejected of client.operations.rejected(filter)) found.push(rejected)
  return found
}

deploymentTest('every kind of refusal is kept, listed and reported', async (deployment) => {
  const { client, tools, namespace } = deployment
  const server = await deployment.server('server', { allowFollowUps: ['parent'] })
  const mistyped = '{"type":"bill","calendar":"workdys","payload":{"id":1234567890123456789},"command_id":"c1"}'
  // Most of these are on another partition than their job's own, so they are forwarded first.
  await tools.producer.send({ topic: `${namespace}.jobs`, partition: 0 }, [
    { key: 'mistyped', value: mistyped, headers: [{ name: 'duewheel-sender', value: 'shop' }] },
    { key: 'cut', value: '{"type":' },
    { key: 'binary', value: Buffer.of(0xff, 1) },
    { key: 'gone', value: null },
    { key: '', value: '{"type":"bill"}' },
    { key: 'huge', value: `{"payload":"x${'é'.repeat(400_000)}"}` },
  ])
  await deployment.worker({
    parent(job) {
      job.followUp({ op: 'cancel', jobId: 'no-such-child' })
      job.followUp({ jobId: 'parent', type: 'parent', calendar: 'never-made' })
    },
  })
  await client.schedule({ jobId: 'parent', type: 'parent' })
  await deployment.seen({ event: 'command.rejected' }, 8)

  const byId = Object.fromEntries((await listed(client)).map((rejected) => [rejected.jobId, rejected]))
  expect(byId).toMatchObject({
    mistyped: { code: 'unknown_calendar', field: 'calendar', commandId: 'c1', sender: 'shop', command: mistyped },
    cut: { code: 'invalid_json', command: '{"type":', at: expect.any(Date) },
    binary: { code: 'invalid_json', command: '/wE=', commandEncoding: 'base64' },
    gone: { code: 'not_found', error: 'there is no job "gone"' },
    '': { code: 'invalid_field', field: 'job_id' },
    huge: { code: 'too_large', commandTruncated: true, command: `{"payload":"x${'é'.repeat(8185)}` },
    'no-such-child': { code: 'not_found', sentBy: 'parent', command: expect.stringContaining('"cancel"') },
    parent: { code: 'unknown_calendar', sentBy: 'parent', command: expect.stringContaining('never-made') },
  })
  const records = await tools.readJson(`${namespace}.rejected`)
  expect(records.flatMap(checkerOf(readPackageJson('schemas/rejected-command.schema.json')))).toEqual([])
  expect(records).toHaveLength(8)

  expect(await listed(client, { code: 'not_found', jobId: 'gone' })).toEqual([byId.gone])
  expect(await listed(client, { from: new Date(Date.now() + 60_000) })).toEqual([])
  const { message } = await finding(server, 'rejected_commands', ({ message }) => message.startsWith('8 commands'))
  expect(message).toContain('2 as unknown_calendar')
  expect((await http(server, 'GET', '/metrics')).body).toMatch(
    /^duewheel_rejected_commands_total\{code="conflict".* 0$/m,
  )
  const { stdout } = await new CliProcess(['rejected', '--job-id', 'mistyped', '--url', server.url]).outcome()
  expect(stdout).toMatch(
    /^REFUSED +JOB +CODE +REASON\n\S+ +mistyped +unknown_calendar +calendar: there is no calendar "workdys".*\n$/,
  )
})

deploymentTest('in an Avro namespace, refusals are Avro, and an Avro command is kept as JSON', async (deployment) => {
  const { client, tools, namespace, logger } = deployment
  const fields = ['type', 'calendar', 'payload'].map((name) => ({ name, type: 'string' }))
  const writerSchema = { type: 'record', name: 'Order', fields }
  const schemas = [null, JSON.stringify(writerSchema)]
  const registry = createServer(async (request, response) => {
    const body = request.method === 'GET' ? null : await json(request)
    const answer = body ? { id: schemas.push(body.schema) - 1 } : { schema: schemas[request.url.split('/').at(-1)] }
    response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(answer))
  })
  await once(registry.listen(0, '127.0.0.1'), 'listening')
  deployment.adopt({ kill: () => registry.close() })
  await deployment.server('server', { schemaRegistry: `http://127.0.0.1:${registry.address().port}` })

  const command = { type: 'bill', calendar: 'workdys', payload: '{"price":1.10}' }
  const value = Buffer.concat([Buffer.of(0, 0, 0, 0, 1), Type.forSchema(writerSchema).toBuffer(command)])
  await tools.producer.send({ topic: `${namespace}.jobs`, partition: 0 }, [
    { key: 'whole', value },
    { key: 'cut', value: value.subarray(0, 7) },
  ])
  await client.cancel('gone')
  await deployment.seen({ event: 'command.rejected' }, 3)
  await until(() => logger.entries.some(({ level, job_id }) => level === 'error' && job_id === 'gone'))
  expect((await listed(client)).sort((left, right) => left.jobId.localeCompare(right.jobId))).toMatchObject([
    { code: 'invalid_avro', command: value.toString('base64', 0, 7), commandEncoding: 'base64' },
    { code: 'not_found', command: '{"op":"cancel"}' },
    { code: 'unknown_calendar', command: '{"type":"bill","calendar":"workdys","payload":{"price":1.10}}' },
  ])
  expect((await tools.read(`${namespace}.rejected`)).map(({ value }) => value[0])).toEqual([0, 0, 0])
})

deploymentTest('pages of refusals come newest first, and leave none out', async (deployment) => {
  const { client, tools, namespace } = deployment
  const server = await deployment.server('server', { partitions: 2 })
  const cancels = Array.from({ length: 1500 }, (_, index) => ({ key: `job-${index}`, value: null }))
  await tools.producer.send({ topic: `${namespace}.jobs`, partition: 0 }, cancels)
  await until(() => deployment.events.length === cancels.length)
  await http(server, 'POST', '/jobs/last/pause')

  const jobIds = (await listed(client)).map(({ jobId }) => jobId)
  expect([jobIds[0], jobIds.length, new Set(jobIds).size]).toEqual(['last', 1501, 1501])
  expect((await http(server, 'GET', '/rejected?cursor=MQ')).json).toMatchObject({ status: 400, field: 'cursor' })
})

deploymentTest("the servers' flags count for all servers, and stay until one gives others", async (deployment) => {
  const { client, logger, tools } = deployment
  const topic = `out-${deployment.namespace}`
  await tools.createTopic({ topic })
  const first = await deployment.server('first', { allowTarget: ['out-*'], retention: '30d' })
  await first.stop()
  const second = await deployment.server('second')
  const recorded = { allow_target: ['out-*'], allow_follow_ups: [], retention: '30d' }
  expect((await http(second, 'GET', '/namespace')).json).toMatchObject(recorded)
  expect(JSON.stringify(logger.entries)).toContain('--allow-target stays out-*')
  expect((await http(second, 'PATCH', '/namespace', { allow_target: ['*'] })).json.code).toBe('unknown_field')
  await client.schedule({ jobId: 'now', target: { topic }, payload: 1 }, { wait: true })
  await client.schedule({ jobId: 'later', target: { topic }, payload: 2, delay: '1h' }, { wait: true })
  await deployment.seen({ event: 'run.succeeded', jobId: 'now' })

  await deployment.server('third', { allowTarget: [] })
  expect(await client.operations.namespace()).toMatchObject({ allowTarget: [], retention: '30d' })
  expect((await http(second, 'PUT', '/jobs/now', { target: { topic } })).json.code).toBe('forbidden_target')
  expect((await finding(second, 'blocked_lane')).message).toContain(`--allow-target does not name ${topic}`)
})

deploymentTest('runs that fail as forbidden_follow_up are a finding', async (deployment) => {
  const server = await deployment.server()
  await deployment.worker({ split: (job) => job.followUp({ jobId: 'part', type: 'part' }) })
  await deployment.client.schedule({ type: 'split' })
  expect(await finding(server, 'forbidden_follow_up')).toMatchObject({
    type: 'split',
    message: expect.stringMatching(/^1 run of the type split failed/),
  })
})
