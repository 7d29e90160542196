import { setTimeout as sleep } from 'node:timers/promises'
import { deploymentTest } from '../support/deployment'
import { until } from '../support/until'

// These count jobs and measure no time. A handler's sleep is its work.

const backlogOf = (length) => Array.from({ length }, () => ({ type: 'hook', priority: 'low' }))

deploymentTest('with 12 shards, at most three low jobs start before a new high one', async (deployment) => {
  const { client } = deployment
  await deployment.server('server', { partitions: 12 })
  const starts = []
  await deployment.worker({ hook: ({ jobId }) => sleep(500, starts.push(jobId)) }, { concurrency: 1 })
  await client.scheduleMany(backlogOf(200))
  await until(() => starts.length >= 5)
  for (const jobId of ['first', 'second', 'third']) {
    await client.schedule({ type: 'hook', jobId, priority: 'high' }, { wait: true })
    const before = starts.length
    await until(() => starts.includes(jobId))
    expect(starts.indexOf(jobId) - before).toBeLessThanOrEqual(3)
  }
})

deploymentTest('with more partitions than shards, work goes to the worker that has room', async (deployment) => {
  const { client, namespace, tools } = deployment
  await deployment.server('server', { partitions: 1 })
  const topics = [{ topic: `${namespace}.run.hook`, numPartitions: 2 }]
  await tools.withKafkajs('admin', (admin) => admin.createTopics({ topics, waitForLeaders: false }))
  const counts = { slow: 0, fast: 0 }
  await deployment.worker({ hook: () => sleep(1000, counts.slow++) }, { concurrency: 1 })
  await deployment.worker({ hook: () => counts.fast++ }, { concurrency: 1 })
  await client.scheduleMany(backlogOf(2000))
  await until(() => counts.slow >= 2 && counts.fast >= 2)
  const before = { ...counts }
  await until(() => counts.slow - before.slow >= 10 || counts.fast - before.fast >= 100)
  expect(counts.fast - before.fast).toBeGreaterThanOrEqual(100)
})
