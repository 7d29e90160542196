import { createRequire } from 'node:module'
import { join } from 'node:path'
import { freePorts } from '../../src/local-kafka/ports'
import { Traffic } from '../chaos/traffic'
import { buildRelease1 } from '../ecosystem/install'
import { check } from '../support/checker'
import { Child } from '../support/child'
import { CLI } from '../support/cli-process'
import { Deployment, http } from '../support/deployment'
import { readHistory } from '../support/history'
import { Random } from '../support/random'
import { until } from '../support/until'

const OLD_CLI = join(buildRelease1(), 'dist/cli/main.js')
const { Client: OldClient } = createRequire(OLD_CLI)('../index.js')
const HANDLERS = join(__dirname, '../support/handlers.js')
const SHARD_COUNT = 6
const FAR = '2200-01-01T00:00:00Z'
const STORED_JOBS = [
  { type: 'later', runAt: FAR, rawPayload: '{"big":9007199254740993,"price":1.10}', headers: { tenant: 'é' } },
  { type: 'later', cron: '0 9 * * MON', timezone: 'Europe/Paris', startAt: FAR, overlap: 'queue' },
  { type: 'later', every: '1h', startAt: FAR, maxRuns: 3, spread: '1m' },
]

const deployment = new Deployment()
const { brokers, namespace, tools } = deployment
const place = ['--brokers', brokers, '--namespace', namespace]
const servers = []
let ports

afterAll(() => deployment.close())

function launch(index, cli, dataDir = `server-${index}`) {
  const flags = ['--partitions', SHARD_COUNT, '--port', ports[index], '--data-dir', deployment.dataDir(dataDir)]
  const server = deployment.adopt(new Child(process.execPath, [cli, 'server', ...place, ...flags]))
  return Object.assign(server, { url: `http://127.0.0.1:${ports[index]}` })
}

/** Waits until the given servers share the shards evenly, and each is serving. */
function balanced(running = servers) {
  return until(async () => {
    const { shards = [] } = (await http(running[0], 'GET', '/cluster').catch(() => null))?.json ?? {}
    const countOf = ({ url }) => shards.filter(({ owner, serving }) => serving && owner === url).length
    return running.every((server) => countOf(server) === SHARD_COUNT / running.length)
  }, 60_000)
}

/** Waits until the traffic has made that many more runs succeed. */
async function moreRunsSucceed(count = 20) {
  const succeeded = async () =>
    (await tools.readJson(`${namespace}.status`)).filter(({ event }) => event === 'run.succeeded').length
  const before = await succeeded()
  await until(async () => (await succeeded()) >= before + count, 60_000)
}

async function replace(index, cli) {
  expect(await servers[index].kill('SIGTERM')).toBe(0)
  servers[index] = launch(index, cli)
  await balanced()
  await moreRunsSucceed()
}

const upgrade = () => deployment.process('upgrade', []).outcome()
const upgradeRecords = async () =>
  (await tools.read(`${namespace}.config`)).map(({ key }) => String(key)).filter((key) => key.startsWith('upgrade/'))

test('release 1 is upgraded under traffic, with a step back and a killed server, and nothing is lost', async () => {
  ports = await freePorts(4)
  servers.push(...[0, 1, 2].map((index) => launch(index, OLD_CLI)))
  await balanced()
  const oldWorker = deployment.adopt(
    new Child(process.execPath, [OLD_CLI, 'worker', HANDLERS, ...place, '--concurrency', 50]),
  )
  const traffic = new Traffic({ brokers, namespace }, 'work', new Random(14), 20, OldClient)
  const oldClient = new OldClient({ brokers, namespace })
  try {
    const ids = Array.from({ length: 30 }, (_, index) => `stored-${index}`)
    await oldClient.scheduleMany(ids.map((jobId, index) => ({ jobId, ...STORED_JOBS[index % STORED_JOBS.length] })))
    await oldClient.schedule({ jobId: 'stored-done', type: 'work' })
    await oldClient.result('stored-done')
    await oldClient.pause('stored-0', { wait: true })
    const readBack = () => Promise.all([...ids, 'stored-done'].map((id) => oldClient.get(id)))
    // A later server adds fields, and must keep all of these.
    const stored = await readBack()

    for (const index of [0, 1, 2]) await replace(index, CLI)
    expect(await readBack()).toMatchObject(stored)
    await replace(1, OLD_CLI)
    expect(await readBack()).toMatchObject(stored)
    expect(await upgrade()).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`release 1, and cannot read format 2: ${servers[1].url}.`),
    })
    await replace(1, CLI)

    // A frozen server keeps the upgrade from ending before the kill.
    servers[2].child.kill('SIGSTOP')
    const upgrading = upgrade()
    await until(async () => (await upgradeRecords()).length > 1)
    expect((await upgradeRecords()).filter((key) => key.includes('decision'))).toEqual([])
    await servers[2].kill()
    expect(await upgrading).toEqual({ code: 0, stdout: `The namespace ${namespace} now has format 2.\n`, stderr: '' })
    servers[2] = launch(2, CLI)
    await balanced()
    await moreRunsSucceed()
    expect(await readBack()).toMatchObject(stored)

    const { jobId } = await deployment.client.schedule({ key: 'acme', type: 'work' })
    expect(await deployment.client.result(jobId)).toBeNull()
    // The old worker does not hold executions, so the checker must still find none that is early.
    await deployment.client.operations.setType('work', { lead: '2s' })
    const straggler = await launch(3, OLD_CLI).outcome()
    expect([straggler.code, straggler.stdout + straggler.stderr]).toEqual([
      1,
      expect.stringContaining('has format 2, and this release reads up to 1'),
    ])
    await moreRunsSucceed()
    for (const id of ids) await oldClient.cancel(id, { wait: true })
  } finally {
    await Promise.all([traffic.stop(), oldClient.close()])
  }

  // Release 1 does not promise that a command counts for the runs that are due after it.
  const commands = traffic.commands.map((command) => ({ ...command, committedAt: undefined }))
  const findings = async () => check({ ...traffic.ownHistory(await readHistory(tools, namespace, ['work'])), commands })
  await until(async () => (await findings()).length === 0, 60_000).catch(() => undefined)
  expect(await findings()).toEqual([])
  expect([commands.length > 200, traffic.doubtful, oldWorker.exit]).toEqual([true, [], undefined])
})
