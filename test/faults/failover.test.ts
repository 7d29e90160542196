import { cpSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Client } from '../../src'
import { MARKER_KEY } from '../../src/shard/format/keys'
import { check } from '../support/checker'
import { Deployment, deploymentTest, http } from '../support/deployment'
import { readHistory } from '../support/history'
import { LONG_SESSION, metricOf, watchEachOther } from '../support/peers'
import { until } from '../support/until'

const JOBS = 600

/** Schedules jobs over a few seconds, does harm once they have begun to fire, and checks every promise. */
async function survives(deployment, harm) {
  await deployment.worker({ task() {} })
  const jobs = Array.from({ length: JOBS }, (_, index) => ({
    jobId: `job-${index}`,
    commandId: `job-${index}`,
    type: 'task',
    payload: index,
    delay: `${index * 8}ms`,
  }))
  await deployment.client.scheduleMany(jobs)
  await deployment.seen({ event: 'run.queued' }, 50)
  await harm()
  await deployment.seen({ event: 'run.succeeded' }, JOBS)
  const history = await readHistory(deployment.tools, deployment.namespace, ['task'])
  expect(check({ ...history, commands: jobs })).toEqual([])
  expect(history.executions).toHaveLength(JOBS)
}

async function balancedPair(deployment) {
  const start = (name) => deployment.serverProcess(name, LONG_SESSION)
  const servers = [await start('first'), await start('second')]
  await watchEachOther(servers)
  return servers
}

deploymentTest('after kill -9, a server comes back with every job and fires none twice', async (deployment) => {
  const server = await deployment.serverProcess()
  await survives(deployment, async () => {
    await server.kill()
    expect((await deployment.serverProcess()).stderr).not.toContain('rebuilding')
  })
})

deploymentTest('so it does with its data directory deleted', async (deployment) => {
  const server = await deployment.serverProcess()
  await survives(deployment, async () => {
    await server.kill()
    rmSync(deployment.dataDir('server'), { recursive: true })
    await deployment.serverProcess()
  })
})

deploymentTest('a standby takes over from a server that is killed', async (deployment) => {
  const [first, second] = await balancedPair(deployment)
  await survives(deployment, () => first.kill())
  expect(second.stderr).toContain(`evicted the server at ${first.url}`)
})

deploymentTest(
  'a server that is frozen and thawed fires nothing twice and serves nothing stale',
  async (deployment) => {
    const [frozen, other] = await balancedPair(deployment)
    await survives(deployment, async () => {
      frozen.child.kill('SIGSTOP')
      // Those that the other server passes on get no answer, until it has taken the shards over.
      const paths = ['/stats', '/jobs', ...Array.from({ length: 12 }, (_, index) => `/jobs/job-${index}`)]
      const meanwhile = await Promise.all(paths.map((path) => http(other, 'GET', path)))
      expect(meanwhile.map(({ status }) => status)).toEqual(paths.map(() => 200))
      await deployment.seen({ event: 'run.succeeded' }, JOBS)
      const reads = Array.from({ length: 12 }, (_, index) => http(frozen, 'GET', `/jobs/job-${JOBS - 1 - index}`))
      other.stderr = ''
      frozen.child.kill('SIGCONT')
      for (const { status, json } of await Promise.all(reads)) {
        expect(status === 503 ? 'SUCCEEDED' : json.status).toBe('SUCCEEDED')
      }
      await other.says(/owns 2 of 4 shards/)
    })
    await watchEachOther([frozen, other])
    expect(frozen.stderr).toContain('this server was taken for dead')
    expect([await metricOf(frozen, 'evictions_total'), await metricOf(other, 'evictions_total')]).toEqual([0, 1])
  },
)

deploymentTest('SIGTERM hands the shards over and exits with 0', async (deployment) => {
  const [first, second] = await balancedPair(deployment)
  await survives(deployment, async () => expect(await first.kill('SIGTERM')).toBe(0))
  expect(second.stderr).not.toContain('evict')
})

deploymentTest('damaged and foreign stores are rebuilt', async (deployment) => {
  const stranger = new Deployment()
  await (await stranger.server()).stop()
  await stranger.close()
  const server = await deployment.server()
  await survives(deployment, async () => {
    await server.stop()
    const shard = (index) => join(deployment.dataDir('server'), `shard-${index}`)
    for (const file of readdirSync(shard(0)).filter((name) => name.startsWith('MANIFEST'))) {
      writeFileSync(join(shard(0), file), 'rubbish'.repeat(99))
    }
    rmSync(shard(1), { recursive: true })
    cpSync(join(stranger.dataDir('server'), 'shard-1'), shard(1), { recursive: true })
    await deployment.server()
  })
  expect(
    deployment.logger.entries
      .filter(({ message }) => message.startsWith('rebuilding'))
      .map(({ shard }) => shard)
      .sort(),
  ).toEqual([0, 1])
})

deploymentTest('a second server on the same directory is refused', async (deployment) => {
  await deployment.serverProcess()
  const second = deployment.process('server', ['--port', 0, '--data-dir', deployment.dataDir('server')])
  expect([await second.exited, second.stderr]).toEqual([
    1,
    expect.stringMatching(/^error: another server is using .*\n$/),
  ])
})

deploymentTest('a lost disk is rebuilt rightly after the log cleaner has run', async (deployment) => {
  const { client, tools, namespace } = deployment
  const topic = `${namespace}.state`
  const configs = {
    'cleanup.policy': 'compact',
    'segment.ms': '100',
    'min.cleanable.dirty.ratio': '0.001',
    'delete.retention.ms': '86400000',
  }
  await tools.createTopic({ topic, configs: { ...configs, 'min.compaction.lag.ms': '3600000' } })
  const server = await deployment.server('old', { partitions: 1 })
  const ids = Array.from({ length: 50 }, (_, index) => `job-${index}`)
  await client.scheduleMany(ids.map((jobId) => ({ jobId, type: 'task', payload: 'old', delay: '1h' })))
  await Promise.all(ids.slice(25).map((jobId) => client.cancel(jobId, { wait: true })))
  await client.scheduleMany(ids.slice(0, 25).map((jobId) => ({ jobId, type: 'task', payload: 'new', delay: '2h' })))
  const before = await Promise.all(ids.map((jobId) => client.get(jobId)))

  const keepTombstones = (value) => tools.configure(topic, { ...configs, 'delete.retention.ms': value })
  await server.stop()
  // The cleaner keeps a producer's last batch even when it has removed all of its records.
  const marker = { key: MARKER_KEY, value: Buffer.from([1]) }
  await tools.withKafkajs('producer', (producer) => producer.send({ topic, messages: [marker] }), { idempotent: true })
  await keepTombstones('1')
  // The cleaner leaves the newest segment alone, so markers are added until every tombstone is behind one.
  await until(async () => {
    await tools.producer.send({ topic, partition: 0 }, [marker])
    const hasEmptyBatch = (await tools.batches({ topic, partition: 0 })).some(({ count }) => count === 0)
    return hasEmptyBatch && (await tools.read(topic)).every(({ value }) => value !== null)
  })

  await keepTombstones('86400000')
  await deployment.server('new', { partitions: 1 })
  expect(await Promise.all(ids.map((jobId) => client.get(jobId)))).toEqual(before)
})

deploymentTest('commands that are gone before a server has read them are reported as an error', async (deployment) => {
  const { client, tools, namespace } = deployment
  await (await deployment.server('server', { partitions: 1 })).stop()
  await client.scheduleMany([
    { jobId: 'gone', type: 'task' },
    { jobId: 'kept', type: 'task' },
  ])
  await tools.withKafkajs('admin', async (admin) => {
    const topic = `${namespace}.jobs`
    // kafkajs deletes records only from a topic that it has looked up.
    await admin.fetchTopicOffsets(topic)
    await admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: '1' }] })
  })
  await deployment.server('server', { partitions: 1 })
  await deployment.seen({ jobId: 'kept', event: 'run.queued' })
  expect(deployment.logger.entries.filter(({ level }) => level === 'error')).toMatchObject([
    { from: 0, to: 1, cause: 'expired' },
  ])
})

deploymentTest(
  'a call that waits in vain says that its outcome is unknown, and the job is not lost',
  async (deployment) => {
    const { brokers, namespace, logger } = deployment
    await (await deployment.server()).stop()
    const client = new Client({ brokers, namespace, logger, timeout: '5s' })
    const error = await client.schedule({ jobId: 'unanswered', type: 'task' }, { wait: true }).catch((error) => error)
    await client.close()
    expect(error).toMatchObject({
      name: 'UnavailableError',
      isOutcomeUnknown: true,
      message: expect.stringContaining('no server applied it'),
    })
    await deployment.server()
    await deployment.seen({ jobId: 'unanswered', event: 'run.queued' })
  },
)
