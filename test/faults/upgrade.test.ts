import { createRequire } from 'node:module'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { freePorts } from '../../src/local-kafka/ports'
import { shardOf } from '../../src/protocol/partition'
import { Traffic } from '../chaos/traffic'
import { buildRelease2 } from '../ecosystem/install'
import { check } from '../support/checker'
import { Child } from '../support/child'
import { CLI } from '../support/cli-process'
import { Deployment, http } from '../support/deployment'
import { readHistory } from '../support/history'
import { Random } from '../support/random'
import { until } from '../support/until'

const OLD_CLI = join(buildRelease2(), 'dist/cli/main.js')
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

/** Keeps sending updates to the wrong partitions. They have no command id, so each that is applied raises the version. */
function misplaceUpdates(jobId) {
  let [count, isStopped] = [0, false]
  const sending = (async () => {
    for (; !isStopped; await sleep(10)) {
      const partition = (shardOf(jobId, SHARD_COUNT) + 1) % SHARD_COUNT
      const record = { key: jobId, value: JSON.stringify({ op: 'update', payload: ++count }) }
      await tools.producer.send({ topic: `${namespace}.jobs`, partition }, [record])
    }
  })()
  return async () => {
    isStopped = true
    await sending
    return count
  }
}

test('the servers of release 2 are replaced under its own clients and workers, and nothing is lost', async () => {
  ports = await freePorts(4)
  servers.push(...[0, 1].map((index) => launch(index, OLD_CLI)))
  await balanced()
  const oldWorker = deployment.adopt(
    new Child(process.execPath, [OLD_CLI, 'worker', HANDLERS, ...place, '--concurrency', 50]),
  )
  const traffic = new Traffic({ brokers, namespace }, 'work', new Random(14), 20, OldClient)
  const oldClient = new OldClient({ brokers, namespace })
  let stopUpdates
  try {
    const ids = Array.from({ length: 30 }, (_, index) => `stored-${index}`)
    await oldClient.scheduleMany(ids.map((jobId, index) => ({ jobId, ...STORED_JOBS[index % STORED_JOBS.length] })))
    await oldClient.schedule({ jobId: 'stored-done', type: 'work' })
    await oldClient.result('stored-done')
    await oldClient.pause('stored-0', { wait: true })
    const readBack = () => Promise.all([...ids, 'stored-done'].map((id) => oldClient.get(id)))
    // A later server adds fields, and must keep all of these.
    const stored = await readBack()

    await oldClient.schedule({ jobId: 'updated', type: 'later', runAt: FAR }, { wait: true })
    stopUpdates = misplaceUpdates('updated')
    const early = launch(2, CLI)
    const [, awaited] = await early.says(/waits until the servers of an earlier release have stopped: ([^"]+)/)
    expect(awaited.split(', ')).toEqual(servers.map(({ url }) => url).sort())
    await moreRunsSucceed()
    expect((await http(early, 'GET', '/readyz')).status).toBe(503)
    expect((await http(early, 'GET', '/readyz?rollout=true')).status).toBe(200)
    expect((await http(early, 'GET', '/status')).json.findings).toMatchObject([
      { message: expect.stringContaining('the migration') },
    ])

    // One is frozen, so it is out of the group and does not know it.
    const [stopped, frozen] = servers
    expect(await stopped.kill('SIGTERM')).toBe(0)
    frozen.child.kill('SIGSTOP')
    servers.splice(0, 2, launch(0, CLI), early)
    await balanced()
    await moreRunsSucceed()
    frozen.child.kill('SIGCONT')
    for (const straggler of [frozen, launch(3, OLD_CLI)]) {
      const { code, stdout, stderr } = await straggler.outcome()
      expect([code, stdout + stderr]).toEqual([
        1,
        expect.stringContaining('has format 3, and this release reads up to 2'),
      ])
    }
    await balanced()
    await moreRunsSucceed()
    // Release 2 left a job's spread out of the time of its next attempt.
    const withoutSpread = (job) => (job.spread ? { ...job, nextRunAt: new Date(job.nextScheduledTime) } : job)
    expect((await readBack()).map(withoutSpread)).toMatchObject(stored)
    const updateCount = await stopUpdates()
    expect(await oldClient.get('updated')).toMatchObject({ payload: updateCount, version: updateCount + 1 })
    const { jobId } = await oldClient.schedule({ key: 'acme', type: 'work' })
    expect(await oldClient.result(jobId)).toBeNull()
    for (const id of ids) await oldClient.cancel(id, { wait: true })
  } finally {
    await Promise.all([stopUpdates?.(), traffic.stop(), oldClient.close()])
  }

  const { commands } = traffic
  const findings = async () => check({ ...traffic.ownHistory(await readHistory(tools, namespace, ['work'])), commands })
  await until(async () => (await findings()).length === 0, 60_000).catch(() => undefined)
  expect(await findings()).toEqual([])
  expect([commands.length > 100, traffic.doubtful, oldWorker.exit]).toEqual([true, [], undefined])
})
