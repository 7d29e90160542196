// One member with group.protocol=consumer converts its whole group, and the classic requests then call the group dead.
import { deploymentTest, http } from '../support/deployment'
import { until } from '../support/until'
import { javaWorker } from './java-worker'

const jobs = (prefix, count) => Array.from({ length: count }, (_, index) => ({ jobId: prefix + index, type: 'work' }))

deploymentTest(
  'a Java worker is seen and keeps its type from removal, and ours goes on after it',
  async (deployment) => {
    const { client } = deployment
    const server = await deployment.server('server', { partitions: 1 })
    const java = await javaWorker(deployment, 'work')
    expect((await http(server, 'GET', '/workers')).json.types).toMatchObject([
      { type: 'work', workers: [{ client_id: 'java', host: '127.0.0.1', holds: true }] },
    ])
    expect((await http(server, 'DELETE', '/types/work')).json.detail).toContain('has 1 worker')

    await java.stop()
    const ran = []
    await deployment.worker({ work: ({ jobId }) => void ran.push(jobId) })
    await client.schedule({ jobId: 'next', type: 'work' })
    await client.result('next')
    expect(ran).toEqual(['next'])
  },
)

deploymentTest("a group of our worker and Java's uses its lead, and a full worker hands over", async (deployment) => {
  const { client } = deployment
  const server = await deployment.server('server', { partitions: 2 })
  await client.operations.setType('work', { lead: '5s' })
  const ran = []
  const work = ({ jobId, payload }) => (ran.push(jobId), payload === 'endless' ? new Promise(() => {}) : undefined)
  await deployment.worker({ work }, { concurrency: 1 })
  await client.result((await client.schedule({ type: 'work' })).jobId)
  const java = await javaWorker(deployment, 'work')

  const workers = async () => (await http(server, 'GET', '/workers')).json.types[0].workers
  await until(async () => (await workers()).length === 2)
  expect((await workers()).map(({ client_id, holds }) => [client_id, holds]).sort()).toEqual([
    ['duewheel', true],
    ['java', true],
  ])
  await deployment.untilLeadIsUsed('work')

  await until(async () => {
    const { jobId } = await client.schedule({ type: 'work', payload: 'endless' })
    await until(() => [...ran, ...java.ran()].includes(jobId))
    return ran.includes(jobId)
  })
  const behind = jobs('behind-', 20)
  await client.scheduleMany(behind)
  await until(() => behind.every(({ jobId }) => java.ran().includes(jobId)))
  const all = [...ran, ...java.ran()]
  expect(all).toEqual([...new Set(all)])
})
