import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { CliProcess } from '../support/cli-process'
import { deploymentTest, http } from '../support/deployment'
import { clears, finding, findings } from '../support/findings'
import { until } from '../support/until'

const DAY_MS = 86_400_000

const registersButNeverServes = ({ url }, response) =>
  response.writeHead(url.startsWith('/schemas/') ? 503 : 200, { 'content-type': 'application/json' }).end('{"id":9}')

const status = ({ url }, ...args) => new CliProcess(['status', '--url', url, ...args]).outcome()

deploymentTest('a type with no worker fails the probe, until it has one or is paused', async (deployment) => {
  const server = await deployment.server()
  const { client } = deployment
  await client.schedule({ type: 'mail', delay: '1h' })
  expect(await finding(server, 'no_worker')).toMatchObject({ severity: 'warning', type: 'mail' })
  expect([(await status(server)).code, (await status(server, '--strict')).code]).toEqual([0, 1])

  await client.scheduleMany([{ type: 'mail' }, { type: 'mail' }])
  await deployment.seen({ event: 'run.queued' }, 2)
  expect(await status(server)).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^ERROR +No worker runs the type mail, which has 2 runs queued.\n +Start one/),
    stderr: expect.stringContaining('needs attention: 1 error and 2 warnings'),
  })
  const workers = async () => (await http(server, 'GET', '/workers')).json.types[0]
  await until(async () => (await workers()).lag >= 2)

  await client.operations.setType('mail', { paused: true })
  expect([await findings(server, 'no_worker'), await findings(server, 'type_paused')]).toMatchObject([
    [],
    [{ type: 'mail' }],
  ])
  await client.operations.setType('mail', { paused: false })
  await deployment.worker({ mail() {} })
  await until(async () => (await workers()).lag === 0)
  expect((await workers()).workers).toEqual([{ client_id: 'duewheel', host: '127.0.0.1', holds: true, via: 'kafka' }])
  expect(JSON.parse((await status(server, '--json')).stdout)).toMatchObject({ ok: true })
})

deploymentTest('a missing standby is a warning', async (deployment) => {
  const first = await deployment.server()
  expect((await finding(first, 'no_standby')).message).toBe('Shards 0, 1, 2, 3 are without a warm standby.')
  await deployment.server('second')
  await clears(first, 'no_standby')
})

deploymentTest('a frozen owner is an error', async (deployment) => {
  // With a standby, the frozen server could be evicted before the answer is complete.
  const first = await deployment.server('first', { standbys: 0 })
  const second = await deployment.serverProcess('second', ['--standbys', 0])
  await second.says(/owns 2 of 4/)
  await clears(first, 'no_owner')

  second.child.kill('SIGSTOP')
  const { json } = await http(first, 'GET', '/status')
  expect(json.findings.slice(0, 2)).toMatchObject([
    { code: 'server_unreachable', message: expect.stringContaining(second.url) },
    { code: 'no_owner', message: expect.stringMatching(/^Shards \d, \d are without an owner/) },
  ])
  await until(async () => (await http(first, 'GET', '/status')).json.ok)
})

deploymentTest('a blocked lane is named, by status and beside a job that waits in it', async (deployment) => {
  const topic = `out-${deployment.namespace}`
  const server = await deployment.server('server', { allowTarget: [topic] })
  await deployment.client.schedule({ jobId: 'waits', target: { topic }, payload: 1 })
  expect(await finding(server, 'blocked_lane')).toMatchObject({
    type: 'message',
    message: expect.stringContaining(`${topic} does not exist`),
  })
  expect((await http(server, 'GET', '/metrics')).body).toMatch(/^duewheel_blocked_lanes\{type="message".* 1$/m)
  const { stderr } = await new CliProcess(['get', 'waits', '--url', server.url]).outcome()
  expect(stderr).toContain(`cannot be published to ${topic}`)
  await deployment.tools.createTopic({ topic })
  await clears(server, 'blocked_lane')
})

deploymentTest('commands that wait until compaction nears are an error', async (deployment) => {
  await (await deployment.server()).stop()
  // As release 1 made the topic. It is also the only way to have a command that is days old.
  await deployment.tools.admin.configureTopic(`${deployment.namespace}.jobs`, {
    'message.timestamp.type': 'CreateTime',
  })
  const registry = createServer(registersButNeverServes).listen(0, '127.0.0.1').unref()
  await once(registry, 'listening')
  const server = await deployment.server('server', { schemaRegistry: `http://127.0.0.1:${registry.address().port}` })
  const inAvro = { key: 'order-1', value: Buffer.of(0, 0, 0, 0, 1, 0), timestamp: Date.now() - 4 * DAY_MS - 3_600_000 }
  await deployment.tools.producer.send({ topic: `${deployment.namespace}.jobs`, partition: 2 }, [inAvro])
  expect(await finding(server, 'command_lag')).toMatchObject({
    severity: 'error',
    message:
      'Shard 2 is yet to apply commands that were sent up to 4d1h ago. Compaction may drop them once they are 7d old.',
  })
  expect((await http(server, 'GET', '/cluster')).json.shards.map(({ command_lag }) => command_lag)).toEqual([
    0, 0, 1, 0,
  ])
  registry.close()
})

deploymentTest('commands behind a transaction that is left open count as lag', async (deployment) => {
  const server = await deployment.server('server', { partitions: 1 })
  const lagSeconds = async () =>
    Number(/^duewheel_command_lag_seconds\S+ (.+)/m.exec((await http(server, 'GET', '/metrics')).body)[1])
  const leaveOpen = async (producer) => {
    const transaction = await producer.transaction()
    await transaction.send(deployment.client.record({ type: 'mail' }))
    await until(async () => (await lagSeconds()) > 1)
    await transaction.abort()
  }
  await deployment.tools.withKafkajs('producer', leaveOpen, { transactionalId: deployment.namespace, idempotent: true })
  await until(async () => (await lagSeconds()) === 0)
})

deploymentTest('unsafe topic settings are named, and "topics apply" mends them', async (deployment) => {
  const server = await deployment.server()
  const topic = `${deployment.namespace}.jobs`
  await deployment.tools.admin.configureTopic(topic, {
    'min.compaction.lag.ms': '60000',
    'unclean.leader.election.enable': 'true',
  })
  const errors = async () => (await findings(server, 'unsafe_topic')).filter(({ severity }) => severity === 'error')
  await until(async () => (await errors()).length === 1)
  expect((await errors())[0].message).toBe(
    `The topic ${topic} has min.compaction.lag.ms=60000 and should have 604800000; unclean.leader.election.enable=true and should have false.`,
  )
  await deployment.process('topics apply', []).output()
  await until(async () => (await errors()).length === 0)
})

deploymentTest(
  'a skewed clock is measured against Kafka’s, and so is how long executions have waited',
  async (deployment) => {
    const preload = `${deployment.dataDir('skew')}.js`
    writeFileSync(preload, 'const { now } = Date; Date.now = () => now() + 330_000')
    const server = await deployment.serverProcess('server', [], { env: { NODE_OPTIONS: `--require ${preload}` } })
    expect(await finding(server, 'clock_skew')).toMatchObject({
      severity: 'error',
      message: expect.stringMatching(/ is 5m\d+s ahead of Kafka's/),
    })

    // By that clock, what Kafka has just taken is over five minutes old.
    await deployment.worker({ slow: ({ signal }) => once(signal, 'abort') }, { concurrency: 1 })
    await deployment.client.scheduleMany(Array(9).fill({ type: 'slow' }))
    await deployment.seen({ event: 'attempt.started' })
    await finding(server, 'workers_behind', ({ message }) =>
      /slow are [56]m.* behind, with 8 runs queued/.test(message),
    )
  },
)

deploymentTest('failed runs are grouped by their errors, and one group can be retried alone', async (deployment) => {
  const server = await deployment.server()
  const errors = [
    'order 1001 is unpaid',
    'order 20-b is unpaid\n  at pay.js',
    'order 1003 is unpaid twice',
    'HTTP 503',
    'HTTP 404',
  ]
  await deployment.worker({ pay: ({ payload, attempt }) => attempt === 1 && Promise.reject(new Error(payload)) })
  await deployment.client.scheduleMany(errors.map((payload) => ({ type: 'pay', payload, maxAttempts: 1 })))
  await deployment.seen({ event: 'run.failed' }, 5)
  expect((await finding(server, 'runs_failing')).message).toMatch(/^5 runs of the type pay failed for good/)
  const groups = async () =>
    Object.fromEntries(
      (await http(server, 'GET', '/dead/groups')).json.groups.map(({ pattern, count }) => [pattern, count]),
    )
  const others = { 'order … is unpaid twice': 1, 'HTTP 503': 1, 'HTTP 404': 1 }
  expect(await groups()).toEqual({ 'order … is unpaid': 2, ...others })
  expect(await deployment.client.operations.redrive({ pattern: 'order … is unpaid' })).toEqual({
    matched: 2,
    retried: 2,
  })
  expect(await groups()).toEqual(others)
  const kept = await http(server, 'GET', `/dead?pattern=${encodeURIComponent('HTTP 503')}`)
  expect(kept.json.runs).toMatchObject([{ error: 'HTTP 503', superseded: false }])

  const stats = await until(async () => {
    const { json } = await http(server, 'GET', '/stats')
    return json.throughput.steps.reduce((sum, { succeeded }) => sum + succeeded, 0) === 2 && json
  })
  expect(stats.types[0].recent).toMatchObject({ dispatched: 7, failed: 5, succeeded: 2 })
})

deploymentTest('a redrive leaves superseded runs out, unless it is told otherwise', async (deployment) => {
  const { client } = deployment
  const server = await deployment.server()
  await deployment.worker({ pay: ({ payload }) => payload && Promise.reject(new Error(payload)) })
  const jobs = [{ jobId: 'cancelled', cron: '0 0 1 1 *' }, { jobId: 'fixed' }, { jobId: 'wanted' }]
  await client.scheduleMany(jobs.map((job) => ({ ...job, type: 'pay', payload: 'SQLSTATE 23505', maxAttempts: 1 })))
  await client.trigger('cancelled')
  await deployment.seen({ event: 'run.failed' }, 3)
  await client.cancel('cancelled', { wait: true })
  await client.schedule({ jobId: 'fixed', type: 'pay' })
  await deployment.seen({ event: 'run.succeeded' })

  const superseded = {}
  for await (const run of client.operations.failedRuns({ pattern: 'SQLSTATE 23505' })) {
    superseded[run.jobId] = run.superseded
  }
  expect(superseded).toEqual({ cancelled: true, fixed: true, wanted: false })
  expect((await http(server, 'POST', '/dead/retry?dry_run=true')).json.matched).toBe(1)
  expect((await http(server, 'POST', '/dead/retry?dry_run=true&skip_superseded=false')).json.matched).toBe(3)
  const dryRun = (...flags) => new CliProcess(['dead', '--dry-run', '--url', server.url, ...flags]).outcome()
  expect(await Promise.all([dryRun(), dryRun('--no-skip-superseded')])).toMatchObject([
    { stdout: '1 run would be retried.\n', stderr: expect.stringContaining('Left out 2 superseded runs') },
    { stdout: '3 runs would be retried.\n', stderr: '' },
  ])
  expect(await client.operations.redrive({})).toEqual({ matched: 1, retried: 1 })
  expect(await deployment.seen({ event: 'run.reopened' })).toMatchObject([{ jobId: 'wanted' }])
  const all = { jobId: 'fixed', skipSuperseded: false }
  expect(await client.operations.redrive(all)).toEqual({ matched: 1, retried: 1 })
})

deploymentTest('logs name the shard and the job, and never a payload', async (deployment) => {
  const server = await deployment.serverProcess()
  const worker = deployment.process('worker', ['--type', 'echo', '--exec', 'cat >&2; exit 65', '--log-format', 'text'])
  await deployment.client.schedule({ jobId: 'a', type: 'echo', payload: 'hidden' })
  await http(server, 'POST', '/jobs/b/pause')
  await server.says(/a run has failed/)
  await worker.says(/\d\d:\d\d:\d\d info +an attempt has failed job_id="a" type="echo" attempt=1 /)
  const lines = server.stderr
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
  expect(lines.find(({ job_id }) => job_id === 'a')).toMatchObject({ shard: 0, type: 'echo', code: 'permanent_error' })
  expect(lines.find(({ job_id }) => job_id === 'b')).toMatchObject({ msg: 'a command was rejected', code: 'not_found' })
  expect(server.stderr + worker.stderr).not.toContain('hidden')
})
