import { existsSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { CliProcess } from '../support/cli-process'
import { deploymentTest, http } from '../support/deployment'
import { clears, finding } from '../support/findings'
import { until } from '../support/until'

const types = ({ url }, ...args) => new CliProcess(['types', '--url', url, ...args]).outcome()

deploymentTest('a run that a worker takes and never reports on is pointed out', async (deployment) => {
  const { tools, namespace } = deployment
  const server = await deployment.server('server', { partitions: 1 })
  await deployment.client.schedule({ type: 'mail' })
  await deployment.seen({ event: 'run.queued' })
  const consumer = tools.kafkajs.consumer({ groupId: `${namespace}.workers.mail` })
  await consumer.subscribe({ topic: `${namespace}.run.mail`, fromBeginning: true })
  await consumer.run({ eachMessage: async () => {} })
  const found = await finding(server, 'unreported_runs', undefined, 120_000).finally(() => consumer.disconnect())
  expect(found).toMatchObject({ type: 'mail', message: expect.stringContaining('at least 1 run') })
})

deploymentTest('a mistyped type gets a suggestion, and can be removed with its topic', async (deployment) => {
  const { client, tools, namespace } = deployment
  const server = await deployment.server()
  const worker = await deployment.worker({ email: () => {} })
  await client.scheduleMany([{ jobId: 'right', type: 'email' }, { type: 'emial', delay: '30d' }, { type: 'emial' }])
  await client.result('right')
  const { advice } = await finding(server, 'no_worker', ({ advice }) => advice.startsWith('Did you mean'))
  expect(advice).toContain('Did you mean email?')

  expect(await types(server, 'emial', '--remove')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('2 unfinished runs'),
  })
  expect(await types(server, 'email', '--remove')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('1 worker'),
  })
  expect(await types(server, 'emial', '--remove', '--cancel-jobs')).toMatchObject({
    code: 0,
    stdout: 'Cancelled 2 jobs. Removed the type emial.\n',
  })
  await until(async () => (await tools.admin.partitionCount(`${namespace}.run.emial`)) === null)
  expect(await types(server, '--remove-unused')).toMatchObject({ code: 0, stdout: 'Removed 0 unused types.\n' })
  await clears(server, 'no_worker')
  expect((await http(server, 'DELETE', '/types/emial')).status).toBe(404)

  await worker.stop()
  await until(async () => (await types(server, '--remove-unused', '--json')).stdout.includes('"email"'))
  await deployment.worker({ email: () => 'again' })
  await client.schedule({ jobId: 'later', type: 'email' })
  expect(await client.result('later')).toBe('again')
})

deploymentTest('a bad value on the config topic drops no other setting', async (deployment) => {
  const { tools, namespace, client, logger } = deployment
  await (await deployment.server()).stop()
  const values = { 'a/rate': '{oops', 'b/rate': '"fast"', 'c/paused': 'null', 'd/concurrency': '3' }
  const records = Object.entries(values).map(([key, value]) => ({ key: `type/${key}`, value }))
  await tools.producer.send({ topic: `${namespace}.config`, partition: 0 }, [
    { key: 'redrive/x', value: '{}' },
    ...records,
  ])
  await deployment.server()
  expect(await client.operations.types()).toMatchObject([{ type: 'd', concurrency: 3 }])
  expect(logger.entries.filter(({ message }) => message.startsWith('skipped a record'))).toHaveLength(4)
})

deploymentTest('the store of a shard that has left a server is deleted', async (deployment) => {
  const options = { standbys: 0, keepStoreMs: 500 }
  const first = await deployment.server('first', options)
  await deployment.server('second', options)
  const stored = () => [0, 1, 2, 3].filter((shard) => existsSync(join(deployment.dataDir('first'), `shard-${shard}`)))
  await until(() => stored().length === 2)
  const { shards } = (await http(first, 'GET', '/cluster')).json
  expect(stored()).toEqual(shards.filter(({ owner }) => owner === first.url).map(({ shard }) => shard))
})

deploymentTest(
  'a stored job with a misread zone keeps its times, and is pointed out until it is corrected',
  async (deployment) => {
    // A server that lets the zone in, as release 1 did.
    const preload = `${deployment.dataDir('lenient')}.js`
    const zones = JSON.stringify(require.resolve('../../dist/model/time/zone-abbreviations'))
    writeFileSync(preload, `require(${zones}).refuseMisreadZone = () => {}`)
    const old = await deployment.serverProcess('server', [], { env: { NODE_OPTIONS: `--require ${preload}` } })
    const job = { type: 'report', cron: '0 9 1 7 *', timezone: 'BST' }
    const { next_run_at } = (await http(old, 'PUT', '/jobs/london', job)).json
    await old.kill('SIGTERM')

    const server = await deployment.server()
    expect((await finding(server, 'misread_timezone')).message).toMatch(/"london".*Asia\/Dhaka.*Europe\/London/)
    expect((await http(server, 'PUT', '/jobs/new', job)).json).toMatchObject({ status: 400, field: 'timezone' })
    expect((await http(server, 'PATCH', '/jobs/london', { timeout: '1m' })).json.next_run_at).toBe(next_run_at)
    expect((await http(server, 'PATCH', '/jobs/london', { timezone: 'Europe/London' })).json.next_run_at).toContain(
      'T08:00',
    )
    await clears(server, 'misread_timezone')
  },
)
