import { deploymentTest } from '../support/deployment'
import { until } from '../support/until'

const jobsNamed = (...jobIds) => jobIds.map((jobId) => ({ jobId, type: 'email' }))

/** Runs a worker until those jobs have succeeded, and returns the ids of all that it started. */
async function workUntil(deployment, ...jobIds) {
  const started = []
  const worker = await deployment.worker({ email: ({ jobId }) => void started.push(jobId) })
  for (const jobId of jobIds) await deployment.seen({ event: 'run.succeeded', jobId })
  await worker.stop()
  return started.sort()
}

async function queue(deployment, ...jobIds) {
  await deployment.client.scheduleMany(jobsNamed(...jobIds))
  for (const jobId of jobIds) await deployment.seen({ event: 'run.queued', jobId })
}

/** With one shard, a job that is scheduled last shows that the worker has read all the others. */
async function oneShard(deployment) {
  await deployment.server('server', { partitions: 1 })
  const { namespace, tools } = deployment
  const [groupId, topic] = [`${namespace}.workers.email`, `${namespace}.run.email`]
  return { groupId, topic, committed: async () => (await tools.admin.groupOffsets(groupId, topic, 1))[0] }
}

const OFFSET_FAULTS = {
  deleted: ({ tools }, { groupId }) => tools.withKafkajs('admin', (admin) => admin.deleteGroups([groupId])),
  rewound: ({ tools }, { groupId, topic }) =>
    tools.commitOffset(groupId, { topic, partition: 0, offset: 0, metadata: '' }),
  'rewound, and kept by a server': ({ tools }, { groupId, topic }) =>
    tools.admin.makeOffsetsLast(groupId, [{ topic, partition: 0, offset: 0 }]),
  'rewound with its metadata': async ({ tools }, { groupId, committed }) =>
    tools.commitOffset(groupId, { ...(await committed()), offset: 0 }),
  'put back from a backup': ({ tools }, { groupId }, backup) => tools.commitOffset(groupId, backup),
}

for (const [fault, cause] of Object.entries(OFFSET_FAULTS)) {
  deploymentTest(`a group that was ${fault} runs what is queued, and nothing that has ended`, async (deployment) => {
    const group = await oneShard(deployment)
    await queue(deployment, 'first')
    await workUntil(deployment, 'first')
    const backup = await group.committed()
    await queue(deployment, 'second')
    await workUntil(deployment, 'second')
    await queue(deployment, 'third')
    await cause(deployment, group, backup)
    expect(await workUntil(deployment, 'third')).toEqual(['third'])
    expect(deployment.events.filter(({ event }) => event === 'run.retrying')).toEqual([])
  })
}

deploymentTest(
  'a worker that follows one that left in good order asks nothing, and needs no server',
  async (deployment) => {
    const server = await deployment.server()
    await queue(deployment, 'first')
    await workUntil(deployment, 'first')
    await queue(deployment, 'second')
    await server.stop()
    const started = []
    await deployment.worker({ email: ({ jobId }) => void started.push(jobId) })
    await until(() => started.length > 0)
    const reports = await deployment.tools.readJson(`${deployment.namespace}.status`)
    expect(reports.filter(({ event }) => event === 'attempt.asked').map(({ job_id }) => job_id)).toEqual(['first'])
  },
)

deploymentTest('a cancelled or deleted run does not start after its abort is gone', async (deployment) => {
  const { client, tools, namespace } = deployment
  await oneShard(deployment)
  await queue(deployment, 'first')
  await workUntil(deployment, 'first')
  await queue(deployment, 'cancelled', 'deleted', 'wanted')
  await Promise.all([client.cancel('cancelled'), client.delete('deleted')])
  await deployment.seen({ event: 'run.cancelled' }, 2)
  await tools.withKafkajs('admin', async (admin) => {
    const topic = `${namespace}.control`
    // kafkajs finds a topic's leaders only once it has been asked about that topic.
    await admin.fetchTopicOffsets(topic)
    await admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: '-1' }] })
  })
  expect(await workUntil(deployment, 'wanted')).toEqual(['wanted'])
})

deploymentTest(
  'a run whose calendar closes while it waits for a slot starts at the next opening',
  async (deployment) => {
    const { client } = deployment
    await oneShard(deployment)
    await client.operations.setCalendar('office', {})
    const started = []
    let finishFirst
    const handle = ({ jobId, attempt }) => {
      started.push(`${jobId} ${attempt}`)
      if (jobId === 'first') return new Promise((resolve) => (finishFirst = resolve))
    }
    await deployment.worker({ email: handle }, { concurrency: 1 })
    await client.scheduleMany(jobsNamed('first', 'second').map((job) => ({ ...job, calendar: 'office' })))
    await deployment.seen({ event: 'run.queued' }, 2)
    await until(() => finishFirst)

    const hour = (new Date().getUTCHours() + 12) % 24
    await client.operations.setCalendar('office', { timezone: 'UTC', hours: `${hour}:00-${hour}:30` })
    await client.schedule({ jobId: 'third', type: 'email', calendar: 'office' })
    await until(async () => (await client.get('third'))?.waitingFor)
    finishFirst()
    await until(async () => (await client.get('second')).waitingFor)
    expect(started).toEqual(['first 1'])

    await client.operations.setCalendar('office', {})
    await deployment.seen({ event: 'run.succeeded' }, 3)
    expect(started.sort()).toEqual(['first 1', 'second 1', 'third 1'])
  },
)
