import { waitForCallback } from '../../src'
import { cliFor } from '../support/cli-process'
import { deploymentTest, http } from '../support/deployment'
import { until } from '../support/until'

for (const transport of ['Kafka', 'HTTP']) {
  deploymentTest(
    `a job over ${transport} goes on from its checkpoint after a deploy, and ends by a callback`,
    async (deployment) => {
      const server = await deployment.server()
      const { client } = deployment
      const options = { drainTimeout: '0s', ...(transport === 'HTTP' && { brokers: undefined, url: server.url }) }
      let charges = 0
      const t = async (job) => {
        await job.step('charge', () => ++charges)
        if (job.lastCheckpoint) return job.callback ? [job.lastCheckpoint, job.callback] : waitForCallback('1h')
        await job.checkpoint({ row: 2n ** 60n })
        await new Promise((resolve) => job.signal.addEventListener('abort', resolve))
      }
      const first = await deployment.worker({ t }, options)
      await client.schedule({ jobId: 'a', type: 't' }, { wait: true })
      await until(async () => (await client.get('a')).checkpoint?.value)
      await first.stop()
      await deployment.worker({ t }, options)
      await deployment.seen({ event: 'run.retrying', code: 'callback' })
      const cli = (...args) => cliFor(deployment, server)(args).output()
      expect(await cli('get', 'a')).toMatch(/Waits for +a callback, until/)
      expect((await http(server, 'GET', '/stats')).json.types[0]).toMatchObject({ pending: 1, running: 0 })
      const exported = await cliFor(deployment, server)(['export']).outcome()
      expect(exported).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('"a" has an unfinished') })
      await cli('callback', 'a', '{"paid":true}')
      expect(await client.result('a')).toEqual([{ row: 2n ** 60n }, { paid: true }])
      expect(charges).toBe(1)
      expect(await http(server, 'POST', '/jobs/a/callback', { payload: 1 })).toMatchObject({ status: 409 })
    },
  )
}

deploymentTest('an overdue run has a finding and metrics, until it ends', async (deployment) => {
  const server = await deployment.server()
  const read = async () => ({
    findings: (await http(server, 'GET', '/status')).json.findings.filter(({ code }) => code === 'run_overdue'),
    metrics: (await http(server, 'GET', '/metrics')).body,
  })
  await deployment.client.schedule({ jobId: 'nightly', type: 't', rrule: 'FREQ=DAILY', alertAfter: '1s' })
  await deployment.seen({ event: 'run.overdue' })
  const overdue = await read()
  expect(overdue.findings).toMatchObject([{ message: expect.stringMatching(/"nightly".*waits for a worker/) }])
  expect(overdue.metrics).toMatch(/^duewheel_overdue_jobs\{.*\} 1$/m)
  expect(overdue.metrics).toMatch(/^duewheel_overdue_runs_total\{type="t".*\} 1$/m)
  expect(overdue.metrics).toMatch(/^duewheel_last_success_timestamp_seconds\{.*job_id="nightly".*\} 0$/m)

  await deployment.worker({ t() {} })
  await deployment.seen({ event: 'run.succeeded' })
  const ended = await read()
  expect(ended.findings).toEqual([])
  expect(ended.metrics).not.toMatch(/^duewheel_overdue_jobs\{.*\} 1$/m)
  expect(ended.metrics).toMatch(/^duewheel_last_success_timestamp_seconds\{.*job_id="nightly".*\} \d{10}/m)
})

deploymentTest('a repeat rule is described, exported and applied as the same job', async (deployment) => {
  const server = await deployment.server()
  const cli = (args, input) => cliFor(deployment, server)(args, input).output()
  const rules = {
    a: 'FREQ=WEEKLY;INTERVAL=2;BYDAY=TU;BYHOUR=9',
    b: 'DTSTART;TZID=Asia/Tokyo:20270105T090000\nRRULE:FREQ=MONTHLY',
  }
  expect(await cli(['schedule', 't', '--id', 'a', '--rrule', rules.a])).toContain(
    'Every 2 weeks on Tuesday at 9 AM (UTC)',
  )
  expect(await cli(['schedule', 't', '--id', 'b', '--rrule', rules.b])).toContain(
    'on the 5th day of the month at 9 AM (Asia/Tokyo)',
  )
  const nextTimes = () => Promise.all(['a', 'b'].map(async (id) => (await deployment.client.get(id)).nextRunAt))
  const [before, exported] = [await nextTimes(), await cli(['export', '--format', 'yaml'])]
  for (const id of ['a', 'b']) await deployment.client.delete(id, { wait: true })
  await cli(['apply', '-'], exported)
  expect(await nextTimes()).toEqual(before)
  expect(await cli(['apply', '-'], exported)).toMatch(/No changes/)
})
