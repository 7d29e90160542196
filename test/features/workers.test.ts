import { deploymentTest } from '../support/deployment'
import { until } from '../support/until'

const HANDLERS = require.resolve('../support/handlers')
const many = (count, type) => Array.from({ length: count }, (_, index) => ({ jobId: `${type}-${index}`, type }))

function gate() {
  let open
  return Object.assign(new Promise((resolve) => (open = resolve)), { open })
}

deploymentTest('a job that kills its workers is counted, at no cost to its attempts', async (deployment) => {
  await deployment.server()
  await deployment.client.operations.setType('work', { events: 'outcomes' })
  for (let count = 0; count < 3; count++) deployment.hastyWorker([HANDLERS])
  await deployment.client.schedule({
    jobId: 'deadly',
    type: 'work',
    payload: { kills: { count: 2, file: deployment.dataDir('killed') } },
    maxAttempts: 1,
  })
  await deployment.client.result('deadly')
  // The first worker died before it had reported anything. The second one reported its start first.
  expect((await deployment.client.get('deadly')).history.map(({ attempt, outcome }) => [attempt, outcome])).toEqual([
    [1, 'lost'],
    [1, 'succeeded'],
  ])
})

deploymentTest('a handler that blocks its event loop for longer than a lease keeps it', async (deployment) => {
  await deployment.server()
  deployment.hastyWorker([HANDLERS])
  await deployment.client.schedule({ jobId: 'blocking', type: 'work', payload: { blockMs: 9000 } })
  await deployment.client.result('blocking')
  const reports = await deployment.tools.readJson(`${deployment.namespace}.status`)
  expect(reports.find(({ event }) => event === 'attempt.started').lease_ms).toBe(6000)
  expect((await deployment.client.get('blocking')).history.map(({ outcome }) => outcome)).toEqual(['succeeded'])
})

deploymentTest('concurrency is bounded for each type, and a full type delays no other', async (deployment) => {
  await deployment.server()
  const held = gate()
  let [running, peak] = [0, 0]
  const slow = async () => {
    peak = Math.max(peak, ++running)
    await held
    running--
  }
  await deployment.worker({ slow, quick() {} }, { concurrency: 5 })
  await deployment.client.scheduleMany([...many(40, 'slow'), ...many(40, 'quick')])
  await deployment.seen({ type: 'quick', event: 'run.succeeded' }, 40)
  await until(() => running === 5)
  held.open()
  await deployment.seen({ type: 'slow', event: 'run.succeeded' }, 40)
  expect(peak).toBe(5)
})

deploymentTest(
  'a long job pins no partition and survives a rebalance; workers share the rest, each job once',
  async (deployment) => {
    await deployment.server()
    const held = gate()
    const ran = []
    const handlers = (name) => ({ task: ({ jobId }) => (ran.push([jobId, name]), jobId === 'long' && held) })
    await deployment.worker(handlers('first'))
    await deployment.client.schedule({ jobId: 'long', type: 'task' })
    await until(() => ran.length === 1)
    await deployment.worker(handlers('second'))
    await until(
      async () => (await deployment.tools.admin.groupMetadata(`${deployment.namespace}.workers.task`)).length === 2,
    )
    await deployment.client.scheduleMany(many(100, 'task'))
    await deployment.seen({ event: 'run.succeeded' }, 100)
    held.open()
    await deployment.client.result('long')
    expect([ran.length, new Set(ran.map(([jobId]) => jobId)).size, new Set(ran.map(([, name]) => name)).size]).toEqual([
      101, 101, 2,
    ])
  },
)

deploymentTest('SIGTERM lets short jobs finish, and hands long ones back unspent', async (deployment) => {
  const { client } = deployment
  await deployment.server()
  const worker = deployment.process('worker', ['--drain-timeout', '4s', HANDLERS])
  await client.scheduleMany([
    { jobId: 'short', type: 'work', payload: { sleepMs: 2000 } },
    { jobId: 'long', type: 'work', payload: { sleepMs: 600_000 }, maxAttempts: 1 },
  ])
  await deployment.seen({ event: 'attempt.started' }, 2)
  expect(await worker.kill('SIGTERM')).toBe(0)
  await client.result('short')
  expect(await deployment.seen({ jobId: 'long', event: 'run.queued' }, 2)).toMatchObject([
    { attempt: 1 },
    { attempt: 1 },
  ])
})

deploymentTest(
  'a job that is cancelled while queued never starts, and garbage is skipped and counted',
  async (deployment) => {
    const { client, tools, namespace } = deployment
    await deployment.server('server', { partitions: 1 })
    await client.schedule({ jobId: 'cancelled', type: 'task' })
    await deployment.seen({ event: 'run.queued' })
    await client.cancel('cancelled', { wait: true })
    for (const topic of ['run.task', 'control']) {
      await tools.producer.send({ topic: `${namespace}.${topic}`, partition: 0 }, [{ key: 'k', value: 'garbage' }])
    }
    await client.schedule({ jobId: 'wanted', type: 'task' })
    const ran = []
    await deployment.worker({ task: ({ jobId }) => void ran.push(jobId) })
    await client.result('wanted')
    expect(ran).toEqual(['wanted'])
    expect(deployment.logger.entries.filter(({ message }) => message.startsWith('skipped'))).toMatchObject([
      { count: 1 },
      { count: 1 },
    ])
  },
)

deploymentTest('a worker that starts before any server waits for one', async (deployment) => {
  const started = deployment.worker({ task: () => 'done' })
  await until(() =>
    deployment.logger.entries.some(({ message }) => message.includes('no server has set up the namespace')),
  )
  await deployment.server()
  await started
  expect(await deployment.client.result((await deployment.client.schedule({ type: 'task' })).jobId)).toBe('done')
})

deploymentTest('a handler that ignores its timeout is reported, and its slot is used again', async (deployment) => {
  const { client } = deployment
  await deployment.server()
  const worker = deployment.hastyWorker(['--concurrency', 1, HANDLERS])
  await client.schedule({ jobId: 'deaf', type: 'work', payload: { hangs: true }, timeout: '100ms', maxAttempts: 1 })
  await expect(client.result('deaf')).rejects.toThrow('took longer than 100ms')
  await client.result((await client.schedule({ type: 'work' })).jobId)
  await worker.says(/still running/)
  const errors = worker.stderr.match(/.*"level":"error".*/g).map((line) => JSON.parse(line))
  expect(errors).toMatchObject([{ job_id: 'deaf', msg: expect.stringContaining('still running') }])
})
