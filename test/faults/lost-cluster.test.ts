import { LocalKafka } from '../../src/local-kafka/local-kafka'
import { freePorts } from '../../src/local-kafka/ports'
import { Deployment, deploymentTest, http } from '../support/deployment'
import { Runbook } from '../support/runbook'
import { until } from '../support/until'
import { finishVariedJobs, makeVariedJobs, readVariedJobs } from '../support/varied-jobs'

const placeOf = ({ brokers, namespace }) => ({ DUEWHEEL_BROKERS: brokers, DUEWHEEL_NAMESPACE: namespace })

async function ready(server) {
  server.url = (await server.says(/listening on ([^"]+)/))[1]
  await until(async () => (await http(server, 'GET', '/readyz')).status === 200)
  return server
}

/** Resolves once a followed backup has a moment that was begun after this call. */
async function saved(backup) {
  const [calledAt, [, url]] = [Date.now(), await backup.says(/listening on ([^"]+)/)]
  await backup.says(/the base is whole/)
  await until(async () => {
    const [askedAt, { body }] = [Date.now(), await http({ url }, 'GET', '/metrics')]
    return askedAt - 1000 * /^duewheel_backup_lag_seconds\S* (.*)/m.exec(body)[1] > calledAt
  })
}

deploymentTest('the runbook for a lost cluster brings every job back as it was, and each goes on', async (next) => {
  const directory = next.dataDir('operator')
  const kafka = await LocalKafka.start({ directory: next.dataDir('lost-kafka') })
  const lost = new Deployment(kafka.brokers, next.namespace)
  next.adopt({ kill: () => kafka.kill() })
  // The new server finds this one's data directory in its default place.
  const oldServer = await lost.serverProcess('operator/.duewheel/server')
  const backup = new Runbook('backup.md', 'Backup and restore', directory, lost).next({
    ...placeOf(lost),
    DUEWHEEL_PORT: 0,
  })
  await makeVariedJobs(lost)
  const before = await readVariedJobs(oldServer)
  await oldServer.kill()
  await lost.client.schedule({ jobId: 'unread', type: 'good', delay: '1h' })
  await saved(backup)
  await backup.kill()
  await lost.close()
  await kafka.kill()

  const runbook = new Runbook('backup.md', 'If Kafka is lost', directory, next)
  expect(await runbook.next().output()).toMatch(/Every file is whole[^]* 15 jobs\n[^]* 1 command still to apply/)
  expect(await runbook.next(placeOf(next)).output()).toMatch(/up to 2 attempts[^]*duewheel namespace --resume/)
  const server = await ready(runbook.next({ ...placeOf(next), DUEWHEEL_PORT: 0 }))
  const nextBackup = runbook.next({ ...placeOf(next), DUEWHEEL_PORT: 0 })
  const { '/jobs/unread': unread, ...after } = await readVariedJobs(server)
  const types = before.types.map((type) => ({ ...type, namespace_paused: true }))
  expect([after, JSON.parse(unread).status]).toEqual([{ ...before, types }, 'PENDING'])
  expect((await http(server, 'GET', '/status')).json).toMatchObject({
    ok: true,
    findings: expect.arrayContaining([expect.objectContaining({ code: 'namespace_paused' })]),
  })
  await runbook.next({ DUEWHEEL_URL: server.url }).output()

  await finishVariedJobs(next, before)
  await saved(nextBackup)
  expect([runbook.left, server.stderr]).toEqual([[], expect.not.stringContaining('"error"')])
})

deploymentTest('the runbook for a mistake brings deleted jobs back', async (deployment) => {
  const { client } = deployment
  const directory = deployment.dataDir('operator')
  const { url } = await deployment.server()
  const env = { ...placeOf(deployment), DUEWHEEL_URL: url }
  const backup = new Runbook('backup.md', 'Backup and restore', directory, deployment).next({
    ...env,
    DUEWHEEL_PORT: 0,
  })
  await client.scheduleMany([1, 2, 3].map((n) => ({ jobId: `invoice-${n}`, type: 'bill', delay: '1h', payload: n })))
  await client.schedule({ jobId: 'invoice-kept', type: 'other', delay: '1h' }, { wait: true })
  const { scheduledTime } = await client.get('invoice-2')
  await saved(backup)
  const BEFORE = new Date().toISOString()
  await client.operations.bulk('delete', { prefix: 'invoice-', type: 'bill' })
  await client.update('invoice-kept', { payload: 'newer' }, { wait: true })
  await saved(backup)
  expect(await client.get('invoice-2')).toBeNull()

  const runbook = new Runbook('backup.md', 'To undo a mistake', directory, deployment)
  const [SPARE_PORT] = await freePorts(1)
  await runbook.next({ ...env, BEFORE }).output()
  await ready(runbook.next({ ...env, SPARE_PORT }))
  expect(await runbook.next({ ...env, SPARE_PORT }).output()).toBe('3 rows: 3 created\n')

  expect(await client.get('invoice-2')).toMatchObject({ status: 'PENDING', payload: 2, scheduledTime })
  expect(await client.get('invoice-kept')).toMatchObject({ payload: 'newer' })
  expect(runbook.left).toEqual([])
})
