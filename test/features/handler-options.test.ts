import { writeFileSync } from 'node:fs'
import { Client, PermanentError } from '../../src'
import { CliProcess } from '../support/cli-process'
import { deploymentTest } from '../support/deployment'
import { until } from '../support/until'

const upTo = (count) => Array.from({ length: count }, (_, index) => index)
const aborted = (signal) => new Promise((resolve) => signal.addEventListener('abort', resolve))

deploymentTest("batches keep to a key's order and to their own concurrency, with a lead", async (deployment) => {
  await deployment.server()
  const { client } = deployment
  await client.operations.setType('ordered', { perKey: { ordered: true } })
  await client.operations.setType('early', { lead: '1s', concurrency: 8 })
  const calls = { ordered: [], early: [] }
  let running = 0
  const handle = async (jobs) => {
    calls[jobs[0].type].push(
      jobs.map(({ payload, scheduledTime }) => ({ ...payload, isEarly: Date.now() < scheduledTime })),
    )
    expect(jobs[0].type === 'early' || ++running === 1).toBe(true)
    await new Promise(setImmediate)
    if (jobs[0].type === 'ordered') running--
    return jobs.map(({ payload }) => (payload.index === 1 ? new PermanentError('no') : payload.index))
  }
  const handler = { batch: { size: 20, wait: '20ms' }, concurrency: 1, handle }
  await deployment.worker({ ordered: handler, early: handler })

  await client.scheduleMany([
    ...upTo(3).flatMap((index) => ['a', 'b', 'c'].map((key) => ({ type: 'ordered', key, payload: { key, index } }))),
    ...upTo(30).map((index) => ({ jobId: `early-${index}`, type: 'early', payload: { index }, delay: '500ms' })),
  ])

  await deployment.seen({ event: 'run.succeeded' }, 35)
  expect(await deployment.seen({ event: 'run.failed', code: 'permanent_error' }, 4)).toHaveLength(4)
  expect(await client.result('early-7')).toBe(7)
  expect(calls.ordered.flat().flatMap(({ key, index }) => (key === 'a' ? index : []))).toEqual([0, 1, 2])
  expect(calls.early.filter((jobs) => jobs.length > 8 || jobs.some(({ isEarly }) => isEarly))).toEqual([])
  expect(calls.early.length).toBeLessThan(30)
})

deploymentTest(
  'a job that is cancelled while its batch fills is left out, and a stop does not wait',
  async (deployment) => {
    await deployment.server()
    const { client } = deployment
    const [calls, signals] = [[], {}]
    const middleware = [(job, next) => ((signals[job.jobId] = job.signal), next())]
    const index = { batch: { size: 10, wait: '1m' }, handle: (jobs) => void calls.push(jobs.map(({ jobId }) => jobId)) }
    const worker = await deployment.worker({ index }, { middleware, drainTimeout: '20s' })
    await client.scheduleMany(['kept', 'cancelled'].map((jobId) => ({ jobId, type: 'index' })))
    await until(() => signals.kept && signals.cancelled)

    await client.cancel('cancelled')
    await until(() => signals.cancelled.aborted)
    await worker.stop()

    await deployment.seen({ jobId: 'kept', event: 'run.succeeded' })
    expect(calls).toEqual([['kept']])
  },
)

deploymentTest('a cancel keeps what the handler has logged since its last heartbeat', async (deployment) => {
  await deployment.server()
  const { client } = deployment
  await deployment.worker({ t: ({ log, signal }) => (log('step 1'), aborted(signal)) })
  await client.schedule({ jobId: 'job', type: 't' })
  await deployment.seen({ event: 'attempt.started' })
  await client.cancel('job')
  await until(async () => (await client.get('job')).history[0]?.logs[0] === 'step 1')
  expect((await client.get('job')).history).toMatchObject([{ outcome: 'cancelled', logs: ['step 1'] }])
})

deploymentTest(
  'the history has logs while a job runs, a hand-back, a stack and a dropped result',
  async (deployment) => {
    const server = await deployment.server()
    const { client } = deployment
    const first = await deployment.worker({ t: ({ log, signal }) => (log('step 1'), aborted(signal)) })
    await client.schedule({ jobId: 'job', type: 't', backoff: { initial: '0s' } })
    await until(async () => (await client.get('job')).history[0]?.logs[0] === 'step 1')
    await first.stop()

    const file = deployment.dataDir('handlers.ts')
    writeFileSync(
      file,
      `enum Size { Large = 20_000 }
     export const onError = (error: Error) => console.log('heard', error.name)
     export default {
       t: { handle({ attempt }: { attempt: number }) { if (attempt === 1) throw new RangeError('no'); return 'x'.repeat(Size.Large) } },
     }`,
    )
    const second = deployment.process('worker', [file])

    await expect(client.result('job')).rejects.toMatchObject({ code: 'result_dropped' })
    await second.says(/heard RangeError/)
    expect((await client.get('job')).history).toMatchObject([
      { outcome: 'snoozed', handedBack: true, logs: ['step 1'] },
      { outcome: 'failed', handedBack: false, stack: expect.stringContaining('handlers.ts:4') },
      { outcome: 'succeeded', resultDropped: true },
    ])
    expect(await new CliProcess(['get', 'job', '--url', server.url]).output()).toMatch(
      /handed back[^]*too large[^]*Log of attempt 1.*\n {2}step 1[^]*Stack of attempt 1.*\n {2}RangeError: no/,
    )
  },
)

deploymentTest('a client hears of refusals, lists, applies and asks as HTTP does', async (deployment) => {
  await deployment.server()
  const { brokers, namespace } = deployment
  const refusals = []
  const client = new Client({
    brokers,
    namespace,
    onRejected: (error, { jobId }) => refusals.push([jobId, error.message]),
  })
  deployment.adopt({ kill: () => client.close() })
  const { operations } = client
  const job = { jobId: 'ops-a', type: 't', cron: '0 9 * * *', maxAttempts: 2 }

  await deployment.client.cancel('of another client')
  await client.schedule({ jobId: 'b', type: 't', ifVersion: 3 })
  await until(() => refusals.length > 0)
  expect(refusals).toEqual([['b', 'ifVersion: is 3, but the job does not exist']])

  const state = { prefix: 'ops-', types: { t: { perKey: { concurrency: 1 } } }, jobs: [job] }
  expect((await operations.apply(state)).changes.map(({ kind }) => kind)).toEqual(['type', 'job'])
  await expect(operations.apply({ jobs: [{ ...job, endAt: 'soon' }] })).rejects.toThrow('jobs[0]: endAt:')
  expect(await client.schedule(job, { wait: true })).toEqual({
    jobId: 'ops-a',
    outcome: 'unchanged',
    status: 'PENDING',
  })
  expect(
    await client.batch([
      { op: 'pause', jobId: 'ops-a' },
      { op: 'cancel', jobId: 'b' },
    ]),
  ).toMatchObject([
    { jobId: 'ops-a', outcome: 'changed' },
    { outcome: 'rejected', code: 'not_found' },
  ])
  const listed = []
  for await (const { jobId } of client.list({ status: ['PAUSED', 'FAILED'] })) listed.push(jobId)
  expect(listed).toEqual(['ops-a'])

  const preview = await operations.next(
    { cron: '0 9 * * *', calendar: { days: 'MON', ifClosed: 'skip' } },
    { after: new Date('2027-01-01'), count: 1 },
  )
  expect(preview.times).toEqual([new Date('2027-01-04T09:00Z')])
  expect([
    await operations.status(),
    await operations.stats(),
    await operations.cluster(),
    await operations.failureGroups(),
  ]).toMatchObject([
    { namespace },
    { counts: { paused: 1 }, lateness: { windowMs: expect.any(Number) } },
    { watermark: expect.any(Date) },
    [],
  ])
  expect(await operations.workers()).toEqual(expect.any(Array))
})

deploymentTest('a group resumes its events after a restart', async (deployment) => {
  await deployment.server('server', { partitions: 1 })
  const { brokers, namespace } = deployment
  const read = async (lastId) => {
    const [client, ids] = [new Client({ brokers, namespace }), []]
    for await (const { jobId } of client.events({ group: `${namespace}-audit`, from: 'start' })) {
      if (ids.push(jobId) && jobId === lastId) break
    }
    await client.close()
    return ids
  }
  await deployment.client.scheduleMany(['a', 'b', 'c'].map((jobId) => ({ jobId, type: 't', delay: '1h' })))
  expect([await read('b'), await read('c')]).toEqual([
    ['a', 'b'],
    ['b', 'c'],
  ])
})

deploymentTest('a server in a program leaves nothing open once it has stopped', async (deployment) => {
  const program = `
    const { startServer } = require('duewheel/server')
    const { Client } = require('duewheel')
    const { DUEWHEEL_BROKERS: brokers, DUEWHEEL_NAMESPACE: namespace } = process.env
    startServer({ brokers, namespace, partitions: 2 }).then(async ({ url, stop }) => {
      const client = new Client({ brokers, namespace, url })
      await client.schedule({ type: 't' }, { wait: true })
      console.log((await client.operations.status()).namespace)
      await client.close()
      await stop()
      setTimeout(() => console.log(process.getActiveResourcesInfo().filter((kind) => !/Pipe|TTY/.test(kind))), 2000).unref()
    })`
  expect(await deployment.program(process.execPath, ['-e', program]).output()).toBe(`${deployment.namespace}\n`)
})
