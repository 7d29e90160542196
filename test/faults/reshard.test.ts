import { chooseMoment } from '../../src/backup/restore/choose-moment'
import { restore } from '../../src/backup/restore/restore'
import { FollowedBackup } from '../../src/backup/save/follow'
import { Traffic } from '../chaos/traffic'
import { check } from '../support/checker'
import { cliFor } from '../support/cli-process'
import { deploymentTest, http } from '../support/deployment'
import { readHistory } from '../support/history'
import { Random } from '../support/random'
import { Runbook } from '../support/runbook'
import { until } from '../support/until'
import { finishVariedJobs, makeVariedJobs, readVariedJobs } from '../support/varied-jobs'

const { work } = require('../support/handlers')

const phaseOn = async (server) => (await http(server, 'GET', '/reshard')).json.phase
const countsOn = async (server) => (await http(server, 'GET', '/stats')).json.counts
const stored = (count) => Array.from({ length: count }, (_, n) => ({ jobId: `stored-${n}`, type: 's', delay: '1h' }))

deploymentTest(
  'the runbook goes from 12 shards to 24, and every job reads and goes on as before',
  async (deployment) => {
    const server = await deployment.server('server', { partitions: 12 })
    const worker = await makeVariedJobs(deployment)
    const [before, counts] = [await readVariedJobs(server), await countsOn(server)]
    const runbook = new Runbook(
      'resharding.md',
      'Going from 12 shards to 24',
      deployment.dataDir('operator'),
      deployment,
    )
    const next = () => runbook.next({ DUEWHEEL_URL: server.url })

    expect(await next().output()).toContain('The servers have the rights and the disk')
    expect(await phaseOn(server)).toBeNull()
    expect(await next().output()).toBe('The reshard from 12 shards is done. The namespace has 24.\n')
    expect([await readVariedJobs(server), await countsOn(server)]).toEqual([before, counts])
    expect(await next().output()).toMatch(/shards +24/)
    await worker.stop()
    await finishVariedJobs(deployment, before)
    await until(async () => (await http(server, 'GET', '/status')).json.ok)
    await next().output()
    expect([runbook.left, deployment.logger.entries.filter(({ level }) => level === 'error')]).toEqual([[], []])
  },
)

deploymentTest('every promise holds under load while servers die, and a backup follows', async (deployment) => {
  const { client, brokers, namespace, logger } = deployment
  const start = (name) => deployment.serverProcess(name, ['--allow-follow-ups', 'work'])
  let servers = await Promise.all(['a', 'b'].map(start))
  await client.operations.setType('ordered', { perKey: { ordered: true } })
  await client.batch(stored(5000))
  await deployment.worker({ work, ordered: work })
  const [stopping, directory] = [new AbortController(), deployment.dataDir('backup')]
  const backup = new FollowedBackup({ brokers, namespace, logger, directory, keepMs: 3_600_000 })
  const following = backup.run(stopping.signal)
  deployment.adopt({ kill: () => (stopping.abort(), following) })
  const trafficOf = (type, more) =>
    Object.assign(new Traffic({ brokers, namespace }, type, new Random(1), 5), { misplacedShare: 0.3, ...more })
  const traffic = [trafficOf('work', { hasGraphs: true }), trafficOf('ordered', { keyCount: 7 })]
  try {
    await deployment.seen({ event: 'run.succeeded' }, 10)
    const command = cliFor(deployment, servers[0])(['reshard', '--partitions', 12, '--yes'])
    await command.says(/Now copying/)
    await command.kill()
    await servers[0].kill()
    servers = [await start('a'), servers[1]]
    await until(async () => (await phaseOn(servers[0])) !== 'copying')
    await servers[1].kill()
    servers = [servers[0], await start('b')]
    await until(async () => (await phaseOn(servers[1])) === 'done', 120_000)
    await deployment.seen({ event: 'run.succeeded' }, deployment.events.filter(({ result }) => result).length + 10)
  } finally {
    await Promise.all(traffic.map((ofType) => ofType.stop()))
  }

  await until(async () => {
    const { pending, queued, running } = await countsOn(servers[0])
    return pending + queued + running === 5000
  })
  const history = await readHistory(deployment.tools, namespace, ['work', 'ordered'])
  const rules = { pacing: { ordered: { ordered: true } } }
  expect(traffic.flatMap((ofType) => check({ ...ofType.ownHistory(history), ...rules }))).toEqual([])
  const idsOf = (events) => events.flatMap(({ eventId, event_id = eventId }) => event_id ?? []).sort()
  await until(() => idsOf(deployment.events).length >= idsOf(history.events).length)
  expect(idsOf(deployment.events)).toEqual(idsOf(history.events))
  expect(servers.map(({ stderr }) => stderr).join()).not.toContain('"level":"error"')

  const [quietAt, target] = [Date.now(), deployment.sibling()]
  await until(() => backup.savedUpTo > quietAt)
  const chosen = await chooseMoment(directory)
  expect(await restore(chosen, { brokers, namespace: target.namespace, logger })).toMatchObject({ shards: 12 })
  expect(await countsOn(await target.server())).toEqual(await countsOn(servers[0]))
})

deploymentTest('a reshard asks first, says which topics to grow, and can be called off', async (deployment) => {
  const applyTopics = (count) => deployment.process('topics apply', ['--type', 's', '--partitions', count]).output()
  await applyTopics(4)
  const server = await deployment.serverProcess('server', ['--no-create-topics'])
  const cli = (line) => cliFor(deployment, server)(line.split(' '), '').outcome()
  const refusal = (code, cause) => ({ code, stderr: expect.stringContaining(cause) })
  await deployment.client.batch(stored(100))

  expect(await cli('reshard --partitions 6 --yes')).toMatchObject(refusal(2, 'multiple'))
  const advice = `run "duewheel topics apply --namespace ${deployment.namespace} --partitions 8"`
  expect(await cli('reshard --partitions 8 --yes')).toMatchObject(refusal(1, advice))
  await applyTopics(8)
  expect(await cli('reshard --partitions 8')).toMatchObject(refusal(2, 'give --yes to go ahead'))

  await http(server, 'POST', '/reshard', { partitions: 8 })
  await http(server, 'DELETE', '/reshard')
  await until(async () => (await phaseOn(server)) === 'called_off')
  expect((await cli('reshard')).stdout).toBe('The reshard to 8 shards was called off. The namespace has 4.\n')
  await deployment.client.delete('stored-0', { wait: true })

  expect(await cli('reshard --partitions 8 --yes')).toMatchObject({ code: 0 })
  expect(await cli('reshard --stop')).toMatchObject(refusal(1, 'no reshard is under way'))
  expect(await countsOn(server)).toMatchObject({ jobs: 99, pending: 99 })
  expect((await http(server, 'GET', '/jobs?limit=1000')).json.jobs).toHaveLength(99)
})
