import { setTimeout as sleep } from 'node:timers/promises'
import { shardOf } from '../../src/protocol/partition'
import { deploymentTest, http } from '../support/deployment'
import { clears, finding } from '../support/findings'
import { until } from '../support/until'

const produce = ({ tools, namespace }, partition, records, kind = 'jobs') =>
  tools.producer.send({ topic: `${namespace}.${kind}`, partition }, records)
const idsOn = (shard, count) =>
  Array.from({ length: 5 * count + 20 }, (_, index) => `other-${index}`)
    .filter((id) => shardOf(id, 4) === shard)
    .slice(0, count)
const farOff = (key) => ({ key, value: '{"type":"mail","delay":"1d"}' })
const waitUntil = (time) => sleep(Math.max(time - Date.now(), 0) + 200)
const queuedIds = ({ events }) => events.filter(({ event }) => event === 'run.queued').map(({ jobId }) => jobId)

/** A client's first call and a type's first job take seconds on a busy machine, so they come before any deadline. */
async function scheduleFarOff(deployment, jobIds) {
  const { client, tools, namespace } = deployment
  await client.scheduleMany(jobIds.map((jobId) => ({ jobId, type: 'mail', delay: '1d' })))
  await deployment.seen({ event: 'job.scheduled' }, jobIds.length)
  await until(() => tools.admin.partitionCount(`${namespace}.run.mail`))
}

for (const [place, partition] of [
  ['its own', shardOf('x', 4)],
  ["another shard's", (shardOf('x', 4) + 1) % 4],
]) {
  deploymentTest(`a cancel behind 20,000 commands on ${place} partition counts after a restart`, async (deployment) => {
    const server = await deployment.server()
    const runAt = Date.now() + 15_000
    await http(server, 'PUT', '/jobs/x', { type: 'mail', run_at: runAt })
    await server.stop()
    await produce(deployment, partition, [...idsOn(partition, 20_000).map(farOff), { key: 'x', value: null }])
    expect(Date.now()).toBeLessThan(runAt)
    await waitUntil(runAt)
    await deployment.server()
    await deployment.seen({ event: 'job.cancelled', jobId: 'x' })
    expect(queuedIds(deployment)).toEqual([])
  })
}

deploymentTest('a cancel that is sent while the server is frozen counts', async (deployment) => {
  const server = await deployment.serverProcess()
  await scheduleFarOff(deployment, ['x'])
  const runAt = Date.now() + 4000
  await http(server, 'PUT', '/jobs/x', { type: 'mail', run_at: runAt })
  server.child.kill('SIGSTOP')
  // The first answers the parked fetch, so the cancel is not even in the frozen process's socket.
  await produce(deployment, shardOf('x', 4), idsOn(shardOf('x', 4), 1).map(farOff))
  await deployment.client.cancel('x')
  const isInTime = Date.now() < runAt
  await waitUntil(runAt)
  server.child.kill('SIGCONT')
  await deployment.seen({ event: 'job.cancelled', jobId: 'x' })
  expect([isInTime, queuedIds(deployment)]).toEqual([true, []])
})

deploymentTest('a run that ended while the server was down is no overlap', async (deployment) => {
  const server = await deployment.server()
  let finish
  await deployment.worker({ tick: () => new Promise((resolve) => (finish ??= resolve)) })
  await deployment.client.schedule({ jobId: 'x', type: 'tick', every: '8s', overlap: 'skip' })
  const [{ scheduledTime }] = await deployment.seen({ event: 'attempt.started' })
  await until(() => finish)
  await server.stop()
  finish()
  await deployment.seen({ event: 'attempt.succeeded' })
  await waitUntil(scheduledTime.getTime() + 8000)
  await deployment.server()
  await deployment.seen({ event: 'run.queued' }, 2)
  const { event } = deployment.events.find(
    (event) => event.event.startsWith('run.') && event.scheduledTime - scheduledTime === 8000,
  )
  expect(event).toBe('run.queued')
})

async function withOpenTransaction({ tools, namespace }, topic, message, meanwhile) {
  const hold = async (producer) => {
    const transaction = await producer.transaction()
    await transaction.send({ topic: `${namespace}.${topic}`, messages: [message] })
    await meanwhile()
    await transaction.abort()
  }
  await tools.withKafkajs('producer', hold, {
    transactionalId: namespace,
    idempotent: true,
    transactionTimeout: 120_000,
  })
}

deploymentTest('an open transaction on the jobs topic is named, and is not waited for', async (deployment) => {
  const server = await deployment.server('server', { partitions: 1 })
  const runAt = Date.now() + 10_000
  await http(server, 'PUT', '/jobs/in-it', { type: 'mail', run_at: runAt })
  await http(server, 'PUT', '/jobs/behind-it', { type: 'report', run_at: runAt })
  await withOpenTransaction(deployment, 'jobs', { key: 'in-it', value: null }, async () => {
    await deployment.client.cancel('behind-it')
    await deployment.seen({ event: 'run.queued', jobId: 'in-it' })
    for (const path of ['/jobs/in-it', '/jobs']) {
      expect((await http(server, 'GET', path)).json).toMatchObject({
        status: 503,
        code: 'command_lag',
        detail: expect.stringContaining('transaction open'),
      })
    }
    expect((await finding(server, 'open_transaction')).message).toContain(`${deployment.namespace}.jobs`)
  })
  await deployment.seen({ event: 'job.cancelled', jobId: 'behind-it' })
  expect(queuedIds(deployment)).toEqual(['in-it'])
  await clears(server, 'open_transaction')
})

deploymentTest('an open transaction on the status topic fails the status', async (deployment) => {
  const server = await deployment.server('server', { partitions: 1 })
  await withOpenTransaction(deployment, 'status', { key: 'x', value: '{}' }, async () => {
    expect(await finding(server, 'open_transaction')).toMatchObject({
      severity: 'error',
      message: expect.stringContaining(`${deployment.namespace}.status`),
    })
    expect((await http(server, 'GET', '/metrics')).body).toMatch(
      /^duewheel_open_transaction_seconds\{.*topic="status".*\} [1-9]\d/m,
    )
  })
  await clears(server, 'open_transaction')
})

deploymentTest('misplaced cancels count while the server that owns their partition is down', async (deployment) => {
  const servers = await Promise.all(['a', 'b'].map((name) => deployment.serverProcess(name)))
  const owners = await until(async () => {
    const { shards } = (await http(servers[0], 'GET', '/cluster')).json
    const owners = shards.map(({ owner, serving }) => serving && owner)
    return servers.every(({ url }) => owners.filter((owner) => owner === url).length === 2) && owners
  })
  const [home, orphaned] = servers.map(({ url }) => owners.indexOf(url))
  const [witness, ...jobIds] = idsOn(home, 21)
  await scheduleFarOff(deployment, [witness, ...jobIds])
  const runAt = Date.now() + 4000
  await deployment.client.scheduleMany([witness, ...jobIds].map((jobId) => ({ jobId, type: 'mail', runAt })))
  await deployment.seen({ event: 'job.updated' }, 21)
  await servers[1].kill()
  await produce(
    deployment,
    orphaned,
    jobIds.map((key) => ({ key, value: null })),
  )
  expect(Date.now()).toBeLessThan(runAt - 1000)
  await Promise.all([deployment.seen({ event: 'job.cancelled' }, 20), deployment.seen({ event: 'run.queued' })])
  expect(queuedIds(deployment)).toEqual([witness])
})
