import { createHmac } from 'node:crypto'
import { once } from 'node:events'
import { existsSync, readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'
import { deploymentTest, http } from '../support/deployment'
import { until } from '../support/until'

const AWKWARD_ID = `$(echo no) '"é 100%.`
const RAW_PAYLOAD = '{"price":1.10,"text":"$(echo no) é"}'

/** A process that has been killed but not yet reaped has no command line. */
function isRunning(pid) {
  try {
    return existsSync('/proc/self') ? readFileSync(`/proc/${pid}/cmdline`).length > 0 : process.kill(pid, 0)
  } catch {
    return false
  }
}

deploymentTest('--exec hands a job over as text, and its exit code decides', async (deployment) => {
  const server = await deployment.server()
  const command = `case "$JOB_ID" in
    flaky) [ "$JOB_ATTEMPT" = 2 ] || { echo 'not yet' >&2; exit 1; }; echo '{"ok":true}' ;;
    large) echo 12345678901234567890 ;;
    bad) echo 'no such customer' >&2; exit 65 ;;
    loud) head -c 3000000 /dev/zero ;;
    *) printf '%s|%s|' "$JOB_ID" "$JOB_HEADERS"; cat ;;
  esac`
  deployment.process('worker', ['--type', 'script', '--exec', command])
  const { client } = deployment
  await client.scheduleMany([
    { type: 'script', jobId: AWKWARD_ID, rawPayload: RAW_PAYLOAD, headers: { a: 'b' } },
    { type: 'script', jobId: 'flaky', backoff: { initial: '10ms' } },
    { type: 'script', jobId: 'bad' },
    { type: 'script', jobId: 'large' },
    { type: 'script', jobId: 'loud', payload: 'x'.repeat(500_000) },
  ])
  expect(await client.result(AWKWARD_ID)).toBe(`${AWKWARD_ID}|{"a":"b"}|${RAW_PAYLOAD}`)
  expect(await client.result('flaky')).toEqual({ ok: true })
  expect(await client.result('large')).toBe(12345678901234567890n)
  expect((await http(server, 'GET', '/jobs/large')).body).toContain('"result":12345678901234567890')
  await expect(client.result('loud')).rejects.toMatchObject({ code: 'result_dropped' })
  await deployment.seen({ event: 'run.retrying', jobId: 'flaky', error: 'the command exited with 1: not yet' })
  await deployment.seen({ event: 'run.failed', attempt: 1, error: 'the command exited with 65: no such customer' })
})

deploymentTest('--exec ends the whole process group, on a timeout and when the worker stops', async (deployment) => {
  await deployment.server()
  const pidFile = (jobId) => deployment.dataDir(`${jobId}.pid`)
  const command = `(trap '' TERM; exec sleep 120) >/dev/null 2>&1 & echo $! > "${pidFile('$JOB_ID')}"; wait`
  const worker = deployment.process('worker', ['--type', 'stuck', '--exec', command, '--drain-timeout', '0s'])
  await deployment.client.scheduleMany([
    { type: 'stuck', jobId: 'timed', timeout: '2s', maxAttempts: 1 },
    { type: 'stuck', jobId: 'drained' },
  ])
  const [timed, drained] = await Promise.all(
    ['timed', 'drained'].map((jobId) =>
      until(() => existsSync(pidFile(jobId)) && Number(readFileSync(pidFile(jobId)))),
    ),
  )
  await deployment.seen({ event: 'run.failed', jobId: 'timed', code: 'timeout' })
  await until(() => !isRunning(timed))
  expect(isRunning(drained)).toBe(true)
  expect(await worker.kill('SIGTERM')).toBe(0)
  await until(() => !isRunning(drained))
})

deploymentTest('--webhook signs each call, and the answer decides', async (deployment) => {
  const calls = []
  const answers = {
    busy: [429, { 'retry-after': '3600' }],
    gone: [410, {}, 'no such customer'],
    moved: [307, { location: '/elsewhere' }],
    broken: [500, { 'retry-after': 'soon' }],
  }
  const hook = createServer(async (request, response) => {
    calls.push({ url: request.url, headers: request.headers, body: await text(request) })
    const [status, headers, body] = answers[request.headers['duewheel-job-id']] ?? [200, {}, '{"ok":true}']
    response.writeHead(status, headers).end(body)
  })
  await once(hook.listen(0, '127.0.0.1').unref(), 'listening')
  await deployment.server()
  const key = Buffer.from('a secret of twenty-four!')
  const worker = deployment.process(
    'worker',
    ['--type', 'hook', '--webhook', `http://127.0.0.1:${hook.address().port}/jobs?key=hidden`],
    { env: { DUEWHEEL_WEBHOOK_SECRET: `whsec_${key.toString('base64')}` } },
  )
  const options = { type: 'hook', rawPayload: RAW_PAYLOAD, backoff: { initial: '10m', jitter: 0 } }
  await deployment.client.scheduleMany([AWKWARD_ID, ...Object.keys(answers)].map((jobId) => ({ ...options, jobId })))

  const [done] = await deployment.seen({ event: 'run.succeeded', jobId: AWKWARD_ID })
  const { headers, body } = calls.find(({ headers }) => !answers[headers['duewheel-job-id']])
  const signed = `${headers['webhook-id']}.${headers['webhook-timestamp']}.${RAW_PAYLOAD}`
  expect([done.result, body, decodeURIComponent(headers['idempotency-key']), headers['webhook-signature']]).toEqual([
    { ok: true },
    RAW_PAYLOAD,
    `${AWKWARD_ID}@${done.scheduledTime.getTime()}`,
    `v1,${createHmac('sha256', key).update(signed).digest('base64')}`,
  ])
  expect(headers['webhook-id']).not.toContain('.')
  expect(decodeURIComponent(headers['webhook-id'])).toBe(`${AWKWARD_ID}@${done.scheduledTime.getTime()}`)
  await deployment.seen({ event: 'run.failed', attempt: 1, error: 'the webhook answered 410: no such customer' })
  const retries = await deployment.seen({ event: 'run.retrying' }, 3)
  expect(retries.map(({ jobId, nextRunAt, at, error }) => [jobId, nextRunAt - at, error]).sort()).toEqual([
    ['broken', 600_000, 'the webhook answered 500'],
    ['busy', 3_600_000, 'the webhook answered 429'],
    ['moved', 600_000, 'the webhook answered 307: redirects are not followed'],
  ])
  expect(calls.map(({ url }) => url)).toEqual(Array(5).fill('/jobs?key=hidden'))
  expect(worker.stderr).not.toMatch(/hidden|whsec/)
  hook.close()
})
