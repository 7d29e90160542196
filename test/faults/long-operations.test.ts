import { CliProcess } from '../support/cli-process'
import { deploymentTest, http } from '../support/deployment'
import { until } from '../support/until'

const HANDLERS = require.resolve('../support/handlers')
const upTo = (count) => Array.from({ length: count }, (_, index) => index)

deploymentTest('a redrive survives a crash, and retries no run twice', async (deployment) => {
  const server = await deployment.serverProcess()
  const { client } = deployment
  // Jest maps each error's stack to the source. For this many, that would stall the other test's servers for seconds.
  deployment.process('worker', [HANDLERS, '--concurrency', 1000])
  const payload = { failures: 2, padding: 'x'.repeat(2000) }
  await client.scheduleMany(
    upTo(6000).map((index) => ({ jobId: `work-${index}`, type: 'work', maxAttempts: 1, payload })),
  )
  await deployment.seen({ event: 'run.failed' }, 6000)

  const redriven = client.operations.redrive({ type: 'work' })
  await deployment.seen({ event: 'run.reopened' })
  await server.kill()
  await deployment.serverProcess()
  expect(await redriven).toEqual({ matched: 6000, retried: 6000 })
  await deployment.seen({ event: 'run.failed', attempt: 2 }, 6000)
  expect(await deployment.seen({ event: 'run.reopened' })).toHaveLength(6000)
})

deploymentTest('a bulk operation changes each job that fits once, through a failover', async (deployment) => {
  const [first, second] = await Promise.all([deployment.server('first'), deployment.server('second')])
  const { client } = deployment
  const cli = (...args) => new CliProcess([...args, '--url', second.url]).output()
  const jobs = upTo(5000).map((index) => ({ jobId: `acme-${index}`, type: 'mail', delay: '1h' }))
  await client.scheduleMany([...jobs, { jobId: 'globex-1', type: 'mail', delay: '1h' }])
  await deployment.seen({ event: 'job.scheduled' }, 5001)
  expect((await http(second, 'POST', '/bulk', { op: 'cancel' })).json.detail).toContain(
    'give a prefix, a type or a status',
  )
  expect(await cli('pause', '--prefix', 'acme-', '--dry-run')).toContain('5,000 jobs would be paused')

  const { status, json } = await http(second, 'POST', '/bulk', { op: 'pause', prefix: 'acme-' })
  await first.stop()

  expect([status, json.matched]).toEqual([202, 5000])
  await until(async () => (await http(second, 'GET', `/bulk/${json.id}`)).json.done)
  expect(await client.operations.bulks()).toMatchObject([{ id: json.id, changed: 5000 }])
  expect(await deployment.seen({ event: 'job.paused' }, 5000)).toHaveLength(5000)
  expect(await cli('delete', '--prefix', 'acme-499', '--status', 'paused')).toContain('Deleted 11 jobs')
  expect((await client.get('globex-1')).status).toBe('PENDING')
})
