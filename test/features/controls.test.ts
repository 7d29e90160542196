import { setTimeout as sleep } from 'node:timers/promises'
import { CliProcess } from '../support/cli-process'
import { deploymentTest } from '../support/deployment'
import { until } from '../support/until'

const jobsOf = (type, length, more) =>
  Array.from({ length }, (_, index) => ({ type, jobId: `${type}-${index}`, ...more }))

deploymentTest('a type’s pause holds what is queued, and its concurrency holds across workers', async (deployment) => {
  await deployment.server()
  const { client } = deployment
  await client.scheduleMany(jobsOf('slow', 60))
  await deployment.seen({ event: 'run.queued' }, 60)
  await client.operations.setType('slow', { paused: true, concurrency: 2 })
  let [running, most] = [0, 0]
  const slow = async () => {
    most = Math.max(most, ++running)
    await sleep(100)
    running--
  }
  await Promise.all(['a', 'b', 'c'].map((name) => deployment.worker({ slow, other: () => {} }, { name })))
  await until(
    async () => (await deployment.tools.admin.groupMetadata(`${deployment.namespace}.workers.slow`)).length === 3,
  )
  await client.result((await client.schedule({ type: 'other' })).jobId)
  expect(most).toBe(0)

  await client.operations.setType('slow', { paused: false })
  const done = await deployment.seen({ event: 'run.succeeded', type: 'slow', attempt: 1 }, 60)
  expect([most, new Set(done.map(({ owner }) => owner)).size]).toEqual([2, 3])
})

deploymentTest('a rate holds across workers, until it is lifted', async (deployment) => {
  await deployment.server()
  const { client } = deployment
  await client.operations.setType('mail', { rate: '1/h' })
  await Promise.all([1, 2].map(() => deployment.worker({ mail: () => {}, other: () => {} })))
  await client.scheduleMany(jobsOf('mail', 500))
  await deployment.seen({ event: 'run.succeeded', type: 'mail' })
  await client.result((await client.schedule({ type: 'other' })).jobId)
  expect(await deployment.seen({ event: 'attempt.started', type: 'mail' })).toHaveLength(1)

  const changedAt = Date.now()
  await client.operations.setType('mail', { rate: '10/s' })
  const starts = (await deployment.seen({ event: 'attempt.started', type: 'mail' }, 22)).map(({ at }) => +at).sort()
  expect(starts[21] - changedAt).toBeGreaterThanOrEqual(2000)
  await client.operations.setType('mail', { rate: null })
  await deployment.seen({ event: 'run.succeeded', type: 'mail' }, 500)
})

deploymentTest('delayed messages arrive once, as bytes, where Java would put them', async (deployment) => {
  const { client, tools, namespace } = deployment
  const { topic } = await tools.createTopic({ topic: `out-${namespace}`, partitionCount: 12 })
  await deployment.server('server', { allowTarget: ['out-*', `${namespace}.*`] })
  for (const topic of ['elsewhere', `${namespace}.jobs`]) {
    await expect(client.schedule({ target: { topic } }, { wait: true })).rejects.toMatchObject({
      code: 'forbidden_target',
    })
  }
  const bytes = Buffer.from([0, 255, 1])
  await client.scheduleMany([
    { jobId: 'waiting', target: { topic: `${topic}-missing` }, payload: 1 },
    { target: { topic, key: 'a' }, rawPayload: '{"price": 1.10}', headers: { trace: 'x' }, delay: '200ms' },
    { target: { topic, key: Buffer.from('job-1') }, payload: bytes },
    { target: { topic, key: 'order-42' } },
  ])
  // Jobs on different shards have no order between them, so the second message of key "a" waits for the first.
  await deployment.seen({ event: 'run.succeeded', type: 'message' }, 3)
  await client.schedule({ target: { topic, key: 'a', encoding: 'text' }, payload: 'é"' })
  await deployment.seen({ event: 'run.succeeded', type: 'message' }, 4)
  expect(
    (await tools.read(topic)).map(({ partition, key, value, headers }) => [
      partition,
      String(key),
      value,
      headers.length,
    ]),
  ).toEqual([
    [0, 'order-42', null, 0],
    [4, 'a', Buffer.from('{"price": 1.10}'), 1],
    [4, 'a', Buffer.from('é"'), 0],
    [8, 'job-1', bytes, 0],
  ])
  const { scheduledTime } = await client.get('waiting')
  await tools.createTopic({ topic: `${topic}-missing` })
  await client.result('waiting')
  await until(async () => (await client.operations.watermark()) > scheduledTime)
})

deploymentTest('an unchanged upsert writes no job’s state', async (deployment) => {
  await deployment.server()
  const { client, tools, namespace } = deployment
  const jobs = jobsOf('a', 20, { every: '1h', overlap: 'skip', spread: '5m', endAt: '2100-01-01T00:00Z' })
  const rowCountAfter = async (jobs) => {
    await client.scheduleMany(jobs)
    await Promise.all(jobs.map(({ jobId }) => client.get(jobId)))
    return (await tools.read(`${namespace}.state`)).filter(({ key }) => /^[a-z]/.test(key)).length
  }
  const count = await rowCountAfter(jobs)
  expect(await rowCountAfter(jobs.map((job) => ({ ...job, every: '60m', misfire: 'once' })))).toBe(count)
})

deploymentTest('the command line has the same controls', async (deployment) => {
  const { url } = await deployment.server()
  const cli = (line, input) =>
    new CliProcess(line.split(' '), { env: { DUEWHEEL_URL: url, DUEWHEEL_CONCURRENCY: '1' }, input }).output()
  await deployment.worker({ sync: () => Promise.reject(new Error('no route')) })
  expect(await cli('schedule sync --id a --every 1h --overlap skip --max-runs 5 --max-attempts 1')).toMatch(
    /\nEvery 1h\n/,
  )
  expect(JSON.parse(await cli('forecast --step 2h --json')).flatMap(({ runs }) => runs || [])).toEqual([1])
  await cli('trigger a')
  await deployment.seen({ event: 'run.failed' })
  expect(await cli('dead --error route')).toMatch(/\na +sync .* handler_error +no route\n/)
  expect(await cli('types sync --pause --rate 5/s')).toBe(
    'sync is paused; rate: 5/s; concurrency: no limit; paced automatically\n',
  )
  expect([await cli('dead --dry-run'), await cli('dead --retry')]).toEqual([
    '1 run would be retried.\n',
    'Retried 1 run.\n',
  ])
  expect(await cli('pause a')).toBe('Paused a\n')
  expect(await cli('types')).toMatch(/\nsync +paused +5\/s +1 /)

  const { stdout: exported, stderr } = await new CliProcess(['export', '--url', url]).outcome()
  expect(stderr).toContain('"a" has an unfinished run')
  await cli('import -', exported.replaceAll('"a"', '"b"'))
  const [a, b] = await Promise.all(['a', 'b'].map((jobId) => deployment.client.get(jobId)))
  expect(b).toMatchObject({
    status: 'PAUSED',
    maxRuns: 5,
    overlap: 'skip',
    scheduledTime: new Date(+a.createdAt + 3_600_000),
  })
})

deploymentTest('a job that is moved while its run is open is exported with its new time', async (deployment) => {
  const { client } = deployment
  const { url } = await deployment.server()
  await client.schedule({ jobId: 'pay', type: 'pay', payload: 'old' })
  await deployment.seen({ event: 'run.queued' })
  const runAt = new Date('2200-01-01T00:00:00Z')
  await client.schedule({ jobId: 'pay', type: 'pay', payload: 'new', runAt }, { wait: true })
  await client.retry('pay', { wait: true })
  await deployment.seen({ event: 'run.queued' }, 2)
  expect(await client.get('pay')).toMatchObject({ nextScheduledTime: runAt, status: 'QUEUED' })
  const exported = JSON.parse(await new CliProcess(['export', '--url', url]).output())
  expect(exported).toMatchObject({ payload: 'new', run_at: runAt.toISOString() })
})
