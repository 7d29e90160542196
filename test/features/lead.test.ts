import { Kafka, logLevel } from 'kafkajs'
import { deploymentTest, http } from '../support/deployment'
import { until } from '../support/until'

const HANDLERS = require.resolve('../support/handlers')

/** A server, and a type `work` with the longest lead. `starts` has each start of the workers from `addWorker`. */
async function withLead(deployment, options) {
  const server = await deployment.server('server', { partitions: 1 })
  await deployment.client.operations.setType('work', { lead: '5s' })
  const starts = []
  const work = ({ jobId, scheduledTime }) => void starts.push({ jobId, lateMs: Date.now() - scheduledTime })
  const addWorker = () => deployment.worker({ work }, options)
  const startedIds = () => starts.map(({ jobId }) => jobId)
  return { server, starts, addWorker, startedIds }
}

/** Resolves once the jobs have been published, which is at least two seconds before they are due. */
async function publishEarly(deployment, jobIds) {
  const runAt = Date.now() + 4000
  await deployment.client.scheduleMany(jobIds.map((jobId) => ({ jobId, type: 'work', runAt })))
  for (const jobId of jobIds) {
    const [{ at }] = await deployment.seen({ jobId, event: 'run.queued' })
    expect(at.getTime()).toBeLessThan(runAt)
  }
  return runAt
}

deploymentTest(
  'a held execution takes no slot, delays no other, and obeys a cancel and a pause',
  async (deployment) => {
    const { client } = deployment
    const { starts, addWorker, startedIds } = await withLead(deployment, { concurrency: 1 })
    await addWorker()
    await deployment.untilLeadIsUsed('work')
    starts.length = 0
    await publishEarly(deployment, ['cancelled', 'paused', 'held'])
    await client.schedule({ jobId: 'now', type: 'work' })
    await Promise.all([client.cancel('cancelled', { wait: true }), client.pause('paused', { wait: true })])
    await client.result('held')
    expect(startedIds()).toEqual(['now', 'held'])
    await client.resume('paused')
    await client.result('paused')
    expect(startedIds()).toEqual(['now', 'held', 'paused'])
    expect(starts.filter(({ lateMs }) => lateMs < 0)).toEqual([])
  },
)

deploymentTest("held executions obey their type's pause and rate", async (deployment) => {
  const { client } = deployment
  const { starts, addWorker } = await withLead(deployment)
  await addWorker()
  await deployment.untilLeadIsUsed('work')
  starts.length = 0
  const runAt = await publishEarly(deployment, ['a', 'b', 'c'])
  await client.operations.setType('work', { paused: true, rate: '2/s' })
  await until(() => Date.now() > runAt + 300)
  expect(starts).toEqual([])
  await client.operations.setType('work', { paused: false })
  await until(() => starts.length === 3)
  expect(starts[2].lateMs - starts[0].lateMs).toBeGreaterThan(500)
})

deploymentTest('the next worker runs what was held, and not what ran past it', async (deployment) => {
  const { client } = deployment
  const { starts, addWorker, startedIds } = await withLead(deployment)
  const first = await addWorker()
  await deployment.untilLeadIsUsed('work')
  starts.length = 0
  await publishEarly(deployment, ['held'])
  await client.schedule({ jobId: 'now', type: 'work' })
  await client.result('now')
  await first.stop()
  await addWorker()
  await client.result('held')
  expect(startedIds()).toEqual(['now', 'held'])
  expect(starts[1].lateMs).toBeGreaterThanOrEqual(0)
})

deploymentTest('a held execution survives the death of its worker, and loses no attempt', async (deployment) => {
  const { client } = deployment
  const { addWorker, startedIds } = await withLead(deployment)
  const doomed = deployment.hastyWorker([HANDLERS])
  await deployment.untilLeadIsUsed('work')
  await publishEarly(deployment, ['held'])
  await client.result((await client.schedule({ type: 'work' })).jobId)
  await doomed.kill()
  await addWorker()
  await client.result('held')
  expect(startedIds()).toContain('held')
  expect((await client.get('held')).history.map(({ outcome }) => outcome)).toEqual(['succeeded'])
})

deploymentTest('the lead is not used while a worker does not hold, and status says so', async (deployment) => {
  const { client, brokers, namespace } = deployment
  const { server } = await withLead(deployment)
  await client.schedule({ jobId: 'first', type: 'work' })
  await deployment.seen({ event: 'run.queued' })
  const consumer = new Kafka({ brokers: [brokers], clientId: 'plain', logLevel: logLevel.NOTHING }).consumer({
    groupId: `${namespace}.workers.work`,
  })
  await consumer.subscribe({ topic: `${namespace}.run.work` })
  await consumer.run({ eachMessage: async () => {} })
  try {
    const finding = await until(async () =>
      (await http(server, 'GET', '/status')).json.findings.find(({ code }) => code === 'lead_unused'),
    )
    expect(finding.message).toContain('1 worker that would start executions early, such as "plain"')
    await client.schedule({ jobId: 'later', type: 'work', delay: '2s' })
    const [{ at, scheduledTime }] = await deployment.seen({ jobId: 'later', event: 'run.queued' })
    expect(at - scheduledTime).toBeGreaterThanOrEqual(0)
  } finally {
    await consumer.disconnect()
  }
})

deploymentTest('"outcomes" leaves out what comes before a quick result, and keeps the history', async (deployment) => {
  const { client } = deployment
  const server = await deployment.server()
  await client.operations.setType('work', { events: 'outcomes' })
  await client.schedule({ jobId: 'quick', type: 'work' })
  await client.schedule({ jobId: 'slow', type: 'work' })
  const work = ({ jobId }) => (jobId === 'slow' ? until(async () => (await client.get(jobId)).status === 'RUNNING') : 7)
  await deployment.worker({ work }, { name: 'ada' })
  await deployment.seen({ event: 'run.succeeded' }, 2)
  const eventsOf = (id) => deployment.events.filter(({ jobId }) => jobId === id).map(({ event }) => event)
  expect(eventsOf('quick')).toEqual(['job.scheduled', 'attempt.succeeded', 'run.succeeded'])
  expect(eventsOf('slow')).toEqual(['job.scheduled', 'attempt.started', 'attempt.succeeded', 'run.succeeded'])
  expect(await client.get('quick')).toMatchObject({
    status: 'SUCCEEDED',
    history: [{ owner: 'ada', startedAt: expect.any(Date), outcome: 'succeeded', result: 7 }],
  })
  expect((await http(server, 'GET', '/stats')).json.types).toMatchObject([{ succeeded: 2, recent: { dispatched: 2 } }])
})

deploymentTest('a lead or an event level that is not valid is refused, with its cause', async (deployment) => {
  const server = await deployment.server()
  const refusalOf = async (changes) => (await http(server, 'PATCH', '/types/work', changes)).json.detail
  expect(await refusalOf({ lead: '6s' })).toBe('lead: may be up to 5s')
  expect(await refusalOf({ events: 'few', rate: '1/s' })).toBe('events: expected "all" or "outcomes", got "few"')
  await http(server, 'PATCH', '/types/work', { lead: '1s', events: 'outcomes' })
  expect((await http(server, 'PATCH', '/types/work', { events: null })).json).toEqual({
    type: 'work',
    paced: false,
    pacing: 'auto',
    per_key: null,
    paused: false,
    rate: null,
    concurrency: null,
    lead: '1s',
    events: 'all',
  })
})
