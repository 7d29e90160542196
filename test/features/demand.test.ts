import { deploymentTest, http } from '../support/deployment'
import { metricOf } from '../support/peers'
import { until } from '../support/until'

const many = (count, fields) =>
  Array.from({ length: count }, (_, index) => (typeof fields === 'function' ? fields(index) : fields))

async function expectDemand({ client }, type, expected, within) {
  const fits = (demand) => Object.entries(expected).every(([name, count]) => demand[name] === count)
  let last
  await until(async () => fits((last = await client.operations.demand(type, { within })))).catch(() => undefined)
  expect(last).toMatchObject(expected)
  return last
}

deploymentTest('demand counts what lacks only a worker, paced or not, and what is coming', async (deployment) => {
  const server = await deployment.server()
  const { client } = deployment
  await client.batch([
    ...many(30, { type: 'plain' }),
    ...many(7, { type: 'plain', delay: '3m' }),
    ...many(5, { type: 'plain', delay: '1h' }),
    ...many(787, (index) => ({ type: 'paced', key: `k${index % 10}` })),
  ])
  await expectDemand(deployment, 'plain', { due: 30, running: 0, coming: 7, total: 37 })
  await expectDemand(deployment, 'plain', { coming: 12 }, '2h')
  await expectDemand(deployment, 'plain', { coming: 0 }, '0s')
  for (const [type, due] of Object.entries({ plain: 30, paced: 787 })) {
    expect((await expectDemand(deployment, type, { due })).oldestDueMs).toBeGreaterThan(0)
  }
  await expectDemand(deployment, 'paced', { coming: 0 })
  await expectDemand(deployment, 'unknown', { total: 0, oldestDueMs: 0 })
  expect(await metricOf(server, 'demand_runs')).toBe(37 + 787)
  expect((await http(server, 'GET', '/types/plain/demand?within=soon')).json.field).toBe('within')

  await deployment.worker(
    { plain: ({ signal }) => new Promise((resolve) => signal.addEventListener('abort', resolve)) },
    { concurrency: 4 },
  )
  await expectDemand(deployment, 'plain', { due: 26, running: 4 })
  await client.operations.setType('plain', { concurrency: 10 })
  await expectDemand(deployment, 'plain', { due: 6, running: 4, coming: 0 })
  await client.operations.setType('plain', { paused: true })
  await expectDemand(deployment, 'plain', { due: 0, running: 4, coming: 0, oldestDueMs: 0 })
})

deploymentTest('demand leaves out what a key or another job holds back', async (deployment) => {
  await deployment.server()
  const { client } = deployment
  await client.operations.setType('sync', { perKey: { concurrency: 2 } })
  await client.operations.setKey('sync', 'k0', { paused: true })
  await client.batch([
    ...many(600, (index) => ({ type: 'sync', key: `k${index % 30}` })),
    ...many(50, { type: 'sync', after: ['missing'] }),
  ])
  await expectDemand(deployment, 'sync', { due: 58, running: 0 })
  // Asked at once, since the runs of an earlier minute are never taken for coming.
  await client.batch([...many(20, { type: 'sync', key: 'k0' }), ...many(20, { type: 'sync', after: ['missing'] })])
  await client.batch(many(5, { type: 'sync', delay: '30s' }))
  expect(await client.operations.demand('sync')).toMatchObject({ coming: 5 })
})

deploymentTest('status --production names what is missing, until it is there', async (deployment) => {
  const server = await deployment.server('a', { zone: 'a' })
  const codes = async () =>
    (await deployment.client.operations.status({ production: true })).findings.map(({ code }) => code)
  const mendable = ['no_backup', 'not_monitored', 'one_zone']
  expect(await codes()).toEqual(expect.arrayContaining([...mendable, 'shared_access', 'no_tls']))
  expect((await deployment.client.operations.status()).findings.filter(({ code }) => mendable.includes(code))).toEqual(
    [],
  )

  const other = await deployment.server('b', { zone: 'b' })
  deployment.process('backup', [deployment.dataDir('backup'), '--follow'])
  for (const scraped of [server, other]) await http(scraped, 'GET', '/metrics')
  await until(async () => !(await codes()).some((code) => mendable.includes(code)))
  expect((await deployment.client.operations.cluster()).lastBackup).toEqual({ at: expect.any(Date), followed: true })
})
