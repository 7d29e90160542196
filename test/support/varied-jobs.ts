import { http } from './deployment'
import { until } from './until'

// Jobs in all the states that a restore must keep, and how each must go on afterwards.

const wait = { wait: true }
export const RAW_PAYLOAD = '{ "price": 1.10,\n  "id": 9007199254740993, "é": "\\u00e9" }'

/** Returns once nothing moves any more. */
export async function makeVariedJobs(deployment) {
  const { client } = deployment
  await client.operations.setType('strict', { perKey: { ordered: 'strict' } })
  await client.operations.setType('limited', { concurrency: 2, paused: true })
  await client.operations.setKey('strict', 'idle', { paused: true })
  await client.operations.setCalendar('office', { days: 'MON-FRI', except: ['2099-12-25'] })
  // The last edit repeats the first, so compaction and a restore keep only two of these.
  for (const edit of ['addExcept', 'removeExcept', 'addExcept']) {
    await client.operations.changeCalendar('office', { [edit]: ['2099-12-24'] })
  }
  // A real stack would put this machine's paths into the stored backup.
  const fail = () => Promise.reject(Object.assign(new Error('declined'), { stack: 'Error: declined\n    at fail' }))
  const hang = ({ signal }) => new Promise((resolve) => signal.addEventListener('abort', resolve))
  const worker = await deployment.worker(
    { good: ({ jobId }) => jobId, bad: fail, strict: fail, slow: hang },
    { name: 'worker-1' },
  )
  for (const job of [
    { jobId: 'later', type: 'good', delay: '36500d', rawPayload: RAW_PAYLOAD, headers: { tenant: 'é' } },
    { jobId: 'monthly', type: 'good', every: '1 month', startAt: new Date('2099-01-31'), calendar: 'office' },
    { jobId: 'twice', type: 'good', every: '36500d', startAt: new Date(), maxRuns: 2 },
    { jobId: 'retrying', type: 'bad', maxAttempts: 2, backoff: { initial: '3d', max: '3d' } },
    { jobId: 'running', type: 'slow', maxAttempts: 1, timeout: '1h' },
    { jobId: 'queued', type: 'idle', maxAttempts: 1 },
    { jobId: 'held', type: 'limited' },
    ...['z', 'm', 'a'].map((name) => ({ jobId: `{acme}${name}`, type: 'strict', maxAttempts: 1 })),
    { jobId: 'cleanup', type: 'good', children: 3, ifFailed: 'run' },
    { jobId: 'child-good', type: 'good', parent: 'cleanup' },
    { jobId: 'child-bad', type: 'bad', parent: 'cleanup', maxAttempts: 1 },
    ...['paused', 'cancelled', 'erased'].map((jobId) => ({ jobId, type: 'good', delay: '36500d' })),
  ]) {
    await client.schedule(job, wait)
  }
  await Promise.all([client.pause('paused', wait), client.cancel('cancelled', wait), client.delete('erased', wait)])
  await deployment.seen({ event: 'run.failed' }, 2)
  await deployment.seen({ event: 'run.succeeded' }, 2)
  await deployment.seen({ event: 'run.retrying' })
  await deployment.seen({ event: 'run.queued', jobId: 'queued' })
  await until(async () => (await client.get('running')).status === 'RUNNING')
  await until(async () => Object.values((await client.get('cleanup')).childCounts).filter((n) => n === 1).length >= 2)
  return worker
}

/** Everything that a server says about those jobs, as text. */
export async function readVariedJobs(server) {
  // Each heartbeat, and each takeover, renews a lease.
  const read = async (path) => (await http(server, 'GET', path)).body.replace(/"lock_until":"[^"]+",/, '')
  const ids = (await http(server, 'GET', '/jobs?limit=100')).json.jobs.map(({ job_id }) => job_id)
  const paths = ['/dead', '/calendars', '/types/strict/keys', ...ids.map((id) => `/jobs/${encodeURIComponent(id)}`)]
  const bodies = await Promise.all(paths.map(async (path) => [path, await read(path)]))
  const types = (await http(server, 'GET', '/types')).json.types
  return { ...Object.fromEntries(bodies), types: types.filter(({ type }) => ['strict', 'limited'].includes(type)) }
}

/** For a restored namespace that has been resumed. `before` is what `readVariedJobs` gave. */
export async function finishVariedJobs(deployment, before) {
  const { client } = deployment
  const started = []
  const note = ({ jobId, runKey, children, rawPayload }) => (started.push(jobId), { runKey, children, rawPayload })
  await deployment.worker({ good: note, bad: note, strict: note, slow: note, idle: note, limited: note })
  for (const jobId of ['running', 'queued']) {
    const { runKey } = await client.result(jobId)
    expect(runKey).toBe(`${jobId}@${Date.parse(JSON.parse(before[`/jobs/${jobId}`]).scheduled_time)}`)
  }
  expect(await client.get('erased')).toBeNull()
  expect(await client.get('twice')).toMatchObject({ runs: 1 })
  expect(started.toSorted()).toEqual(['queued', 'running'])

  await client.retry('{acme}z', wait)
  await client.result('{acme}a')
  expect(started.slice(2)).toEqual(['{acme}z', '{acme}m', '{acme}a'])
  await client.schedule({ jobId: 'child-last', type: 'good', parent: 'cleanup' })
  expect((await client.result('cleanup')).children).toMatchObject({ succeeded: 2, failed: 1 })
  await client.trigger('later', wait)
  expect((await client.result('later')).rawPayload).toBe(RAW_PAYLOAD)
}
