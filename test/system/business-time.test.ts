import { writeFileSync } from 'node:fs'
import { MARKER_KEY } from '../../src/shard/format/keys'
import { CliProcess } from '../support/cli-process'
import { deploymentTest, http } from '../support/deployment'
import { until } from '../support/until'

const dayIn = (days) => new Date(Date.now() + days * 86_400_000).toISOString().slice(0, 10)

deploymentTest('a calendar from an .ics file holds a job, until an edit opens it', async (deployment) => {
  const server = await deployment.server()
  const { client } = deployment
  const cli = (...args) => new CliProcess([...args, '--url', server.url]).output()
  const file = deployment.dataDir('holidays.ics')
  const [first, end] = [dayIn(0), dayIn(3)].map((day) => day.replaceAll('-', ''))
  const event = ['BEGIN:VEVENT', 'UID:a', `DTSTART;VALUE=DATE:${first}`, `DTEND;VALUE=DATE:${end}`, 'END:VEVENT']
  writeFileSync(file, ['BEGIN:VCALENDAR', ...event, 'END:VCALENDAR'].join('\r\n'))
  const job = { jobId: 'report', type: 'report', calendar: 'office' }
  await expect(client.schedule(job, { wait: true })).rejects.toMatchObject({ code: 'unknown_calendar' })

  await cli('calendars', 'office', '--ics', file)
  await client.schedule(job, { wait: true })
  await deployment.worker({ report: () => 'sent' })

  await until(async () => (await client.get('report')).waitingFor)
  expect(await client.get('report')).toMatchObject({ status: 'PENDING', waitingFor: { reason: 'calendar' } })
  expect((await http(server, 'GET', '/calendars')).json.calendars).toMatchObject([{ name: 'office', jobs: 1 }])
  expect((await http(server, 'DELETE', '/calendars/office')).status).toBe(409)
  const preview = await http(server, 'GET', '/next?cron=0+9+*+*+*&calendar=office&count=1')
  expect(preview.json.times[0].replaceAll('-', '')).toContain(`${end}T00:00`)

  await client.operations.setCalendar('office', {})
  expect(await client.result('report')).toBe('sent')
  await client.operations.deleteCalendar('office')
  expect(await client.operations.calendars()).toEqual([])
})

deploymentTest('a worker does not start an execution that expired on its topic', async (deployment) => {
  await deployment.server()
  const { client, tools, namespace } = deployment
  const topic = `${namespace}.run.remind`
  // The worker comes first. It would ask about what it finds on the topic, and no shard knows the made-up tokens.
  const handled = new Set()
  await deployment.worker({ remind: ({ jobId }) => void handled.add(jobId) })
  await client.schedule({ jobId: 'fresh', type: 'remind', expireAfter: '1h' })
  await deployment.seen({ event: 'run.succeeded' })
  const [fresh] = await tools.readJson(topic)
  expect(fresh.expires_at).toBe(fresh.scheduled_time + 3_600_000)
  const records = [
    { ...fresh, job_id: 'stale', token: 'stale', expires_at: Date.now() - 1 },
    { ...fresh, job_id: 'last', token: 'last' },
  ].map((execution) => ({ key: Buffer.from(execution.job_id), value: Buffer.from(JSON.stringify(execution)) }))
  await tools.producer.send({ topic, partition: 0 }, records)
  await until(() => handled.has('last') && handled.has('fresh'))
  expect(handled.size).toBe(2)

  await client.schedule({ jobId: 'unread', type: 'unhandled', runAt: Date.now() - 60_000, expireAfter: '1m' })
  await deployment.seen({ jobId: 'unread', event: 'run.skipped', code: 'expired', status: 'CANCELLED' })
})

deploymentTest('edits during a debounced run make one more run, with the last payload', async (deployment) => {
  const server = await deployment.server()
  const { client } = deployment
  const seen = []
  await deployment.worker({
    async index({ payload }) {
      if (seen.push(payload) > 1) return
      await client.debounce({ jobId: 'doc', type: 'index', payload: 2, delay: '0s' })
      await client.debounce({ jobId: 'doc', type: 'index', payload: 3, delay: '0s' }, { wait: true })
    },
  })
  await http(server, 'POST', '/jobs/doc/debounce', { type: 'index', payload: 1, delay: '10ms' })
  await deployment.seen({ event: 'run.succeeded' }, 2)
  expect(seen).toEqual([1, 3])
  expect((await client.get('doc')).status).toBe('SUCCEEDED')
})

deploymentTest('the log cleaner removes a deleted job from the changelog', async (deployment) => {
  const server = await deployment.server('server', { partitions: 1 })
  const { client, tools, namespace } = deployment
  const topic = `${namespace}.state`
  await deployment.worker({ mail: ({ payload }) => Promise.reject(new Error(`no mailbox for ${payload}`)) })
  await client.scheduleMany(
    ['erased', 'kept'].map((jobId) => ({ jobId, type: 'mail', payload: `${jobId}@example.com`, maxAttempts: 1 })),
  )
  await deployment.seen({ event: 'run.failed' }, 2)
  const changelogHas = async (text) => (await tools.read(topic)).some(({ value }) => value?.includes(text))
  expect(await changelogHas('erased@example.com')).toBe(true)

  await http(server, 'DELETE', '/jobs/erased?erase=true')

  await deployment.seen({ jobId: 'erased', event: 'job.deleted' })
  expect(await client.get('erased')).toBeNull()
  expect((await http(server, 'GET', '/jobs')).json.jobs).toMatchObject([{ job_id: 'kept' }])
  expect((await http(server, 'GET', '/dead')).json.runs).toMatchObject([{ job_id: 'kept' }])
  expect(await tools.admin.topicConfig(topic, 'max.compaction.lag.ms')).toBe('259200000')
  // With a dirty ratio of 1, the lag alone makes the cleaner run.
  const configs = { 'cleanup.policy': 'compact', 'min.cleanable.dirty.ratio': '1.0', 'max.compaction.lag.ms': '200' }
  await server.stop()
  await tools.configure(topic, configs)
  await until(async () => {
    await tools.producer.send({ topic, partition: 0 }, [{ key: MARKER_KEY, value: Buffer.from([1]) }])
    return !(await changelogHas('erased@example.com'))
  })
  expect(await changelogHas('kept@example.com')).toBe(true)
})
