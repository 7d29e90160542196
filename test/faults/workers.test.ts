import { readdirSync, readlinkSync, writeFileSync } from 'node:fs'
import { freePorts } from '../../src/local-kafka/ports'
import { deploymentTest, http } from '../support/deployment'
import { until } from '../support/until'

const HANDLERS = require.resolve('./handlers')
const work = (jobId, action, more) => ({ jobId, type: 'work', payload: { action }, maxAttempts: 1, ...more })
const many = (count, jobOf) => Array.from({ length: count }, (_, index) => jobOf(index))
const historyOf = async ({ client }, jobId) => (await client.get(jobId)).history
const workerCount = async (server, count) =>
  until(async () => (await http(server, 'GET', '/workers')).json.types?.[0]?.workers.length === count)

deploymentTest(
  'a full worker gives its partitions to one that is idle, and takes its share again later',
  async (deployment) => {
    const { client } = deployment
    const server = await deployment.server()
    let finish
    const handlers = {
      work: ({ jobId }) => (jobId === 'long' ? new Promise((resolve) => (finish = resolve)) : undefined),
    }
    for (const name of ['a', 'b']) await deployment.worker(handlers, { concurrency: 1, name })
    await client.schedule(work('first'))
    await workerCount(server, 2)
    await client.schedule(work('long'))
    const [{ owner }] = await deployment.seen({ event: 'attempt.started', jobId: 'long' })
    await client.scheduleMany(many(40, (index) => work(`quick-${index}`)))
    await deployment.seen({ event: 'run.succeeded' }, 41)

    finish()
    await client.result('long')
    let count = 0
    await until(async () => {
      await client.schedule(work(`later-${++count}`))
      await client.result(`later-${count}`)
      return (await historyOf(deployment, `later-${count}`))[0].owner === owner
    })
  },
)

deploymentTest('cancelled executions spend no rate permits', async (deployment) => {
  const { client } = deployment
  const server = await deployment.server('server', { partitions: 1 })
  await client.scheduleMany(many(2000, (index) => work(`unwanted-${index}`)))
  await deployment.seen({ event: 'run.queued' }, 2000)
  await client.operations.setType('work', { rate: '1/10m' })
  await http(
    server,
    'POST',
    '/batch',
    many(2000, (index) => ({ op: 'cancel', job_id: `unwanted-${index}` })),
  )
  await deployment.worker({ work: () => 'ran' })
  await until(async () => (await http(server, 'GET', '/workers')).json.types[0].lag <= 1)
  await client.schedule(work('wanted'))
  await deployment.seen({ event: 'run.succeeded', jobId: 'wanted' })
})

deploymentTest('a copy of a job has its signal', async (deployment) => {
  await deployment.server()
  await deployment.worker({ work: (job) => ({ ...job }).signal === job.signal })
  await deployment.client.schedule(work('copied'))
  expect(await deployment.client.result('copied')).toBe(true)
})

deploymentTest("an error's causes are recorded, and --log-errors logs its stack", async (deployment) => {
  await deployment.server()
  const worker = deployment.process('worker', [HANDLERS, '--log-errors'])
  const [port] = await freePorts(1)
  await deployment.client.schedule(
    work('x', 'fetch', { payload: { action: 'fetch', url: `http://127.0.0.1:${port}` } }),
  )
  const [{ error }] = await deployment.seen({ event: 'run.failed' })
  expect(error).toBe(`fetch failed: connect ECONNREFUSED 127.0.0.1:${port}`)
  await worker.says(/"stack":"TypeError: fetch failed.*Caused by: Error: connect ECONNREFUSED/)
})

deploymentTest('a command that leaves a process in the background has succeeded when it exits', async (deployment) => {
  await deployment.server()
  deployment.process('worker', ['--type', 'work', '--exec', 'sleep 20 & echo done'])
  await deployment.client.schedule(work('x', null, { timeout: '10s' }))
  expect(await deployment.client.result('x')).toBe('done')
})

deploymentTest('a forgotten await fails its own job by name, and costs no other job anything', async (deployment) => {
  const { client } = deployment
  await deployment.server()
  const worker = deployment.process('worker', [HANDLERS])
  await client.schedule(work('healthy', 'wait'))
  await deployment.seen({ event: 'attempt.started' })
  const actions = ['forget at once', 'forget meanwhile', 'throw in a timer', 'forget for later']
  await client.scheduleMany(actions.map((action) => work(action, action)))
  const failures = await deployment.seen({ event: 'run.failed' }, 3)
  expect(Object.fromEntries(failures.map(({ jobId, code, error }) => [jobId, `${code} ${error}`]))).toEqual({
    'forget at once': 'unhandled_rejection a promise that the handler did not await was rejected: boom',
    'forget meanwhile': 'unhandled_rejection a promise that the handler did not await was rejected: boom',
    'throw in a timer': expect.stringMatching(/^uncaught_exception .*JSON/),
  })
  await worker.says(/"job_id":"forget for later".*boom.*after its attempt had ended/)
  await client.result('healthy')
  expect([(await historyOf(deployment, 'healthy')).length, worker.exit]).toEqual([1, undefined])
})

deploymentTest('an exception that outlives its attempt stops the worker, after a drain', async (deployment) => {
  await deployment.server()
  const worker = deployment.process('worker', [HANDLERS])
  await deployment.client.schedule(work('healthy', 'wait'))
  await deployment.seen({ event: 'attempt.started' })
  await deployment.client.schedule(work('late', 'throw in a timer later'))
  expect(await worker.exited).toBe(1)
  await deployment.client.result('healthy')
})

deploymentTest(
  'a worker whose handler never yields claims no more, fails no job unrun, and fails its probe',
  async (deployment) => {
    const { client } = deployment
    await deployment.server('server', { partitions: 1 })
    await client.scheduleMany([
      work('spins', 'spin', { timeout: '2s' }),
      ...many(5, (index) => work(`with-${index}`, 'nothing', { timeout: '2s' })),
    ])
    await deployment.seen({ event: 'run.queued' }, 6)
    const stuck = deployment.process('worker', [HANDLERS, '--port', 0])
    const [, url] = await stuck.says(/listening on ([^"]+)/)
    await deployment.seen({ event: 'run.failed', jobId: 'spins' })
    await client.scheduleMany(many(5, (index) => work(`after-${index}`, 'nothing', { timeout: '2s' })))
    await deployment.seen({ event: 'run.queued' }, 16)
    await expect(http({ url }, 'GET', '/healthz', undefined, { timeoutMs: 3000 })).rejects.toThrow(/abort/)

    await deployment.worker({ work: () => {} }, { name: 'healthy' })
    await deployment.seen({ event: 'run.succeeded', owner: 'healthy' }, 10)
    expect((await historyOf(deployment, 'after-0')).map(({ outcome }) => outcome)).toEqual(['succeeded'])
  },
)

deploymentTest('a worker with many types shares its sockets', async (deployment) => {
  const { client } = deployment
  await deployment.server('server', { partitions: 1 })
  const types = many(60, (index) => `type-${index}`)
  const file = `${deployment.dataDir('handlers')}.js`
  writeFileSync(file, `module.exports = { ${types.map((type) => `"${type}": () => {}`)} }`)
  for (const type of types.slice(0, 30)) await client.operations.setType(type, { concurrency: 5 })
  const { child } = deployment.process('worker', [file])
  await client.scheduleMany(types.map((type) => ({ type })))
  await deployment.seen({ event: 'run.succeeded' }, types.length)
  const directory = `/proc/${child.pid}/fd`
  expect(
    readdirSync(directory).filter((fd) => readlinkSync(`${directory}/${fd}`).startsWith('socket:')).length,
  ).toBeLessThan(35)
})
