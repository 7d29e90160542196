import { CliProcess } from '../support/cli-process'
import { deploymentTest, http } from '../support/deployment'

const upTo = (count) => Array.from({ length: count }, (_, index) => index)
const viewOf = async (server, type) =>
  (await http(server, 'GET', '/types')).json.types.find((view) => view.type === type)

deploymentTest('the first keyed batch paces its type, and only an opt-out undoes that', async (deployment) => {
  const { client, namespace, tools } = deployment
  const server = await deployment.server()
  await client.scheduleMany(upTo(200).map((index) => ({ type: 'hook', key: `key${index}` })))
  await deployment.seen({ event: 'job.scheduled' }, 200)
  await deployment.seen({ event: 'run.queued' })
  expect((await tools.read(`${namespace}.run.hook`)).length).toBeLessThan(20)
  expect(await viewOf(server, 'hook')).toMatchObject({ paced: true, pacing: 'auto' })

  expect((await client.operations.apply({ types: { hook: {} } })).changes).toEqual([])
  await client.operations.apply({ types: { hook: { rate: '5/s' } } })
  expect(await viewOf(server, 'hook')).toMatchObject({ paced: true, pacing: 'auto', rate: '5/s' })
  const exported = () =>
    new CliProcess(['export', '--format', 'yaml', '--prefix', 'none', '--url', server.url]).output()
  expect(await exported()).not.toContain('paced')

  expect(await client.operations.setType('hook', { paced: false, rate: null })).toMatchObject({
    paced: false,
    pacing: 'off',
  })
  await deployment.seen({ event: 'run.queued' }, 200)
  expect(await exported()).toContain('paced: false')
  await expect(client.schedule({ type: 'hook', priority: 'high' })).rejects.toMatchObject({ code: 'not_paced' })
  expect(await client.operations.setType('hook', { paced: null })).toMatchObject({ paced: true, pacing: 'auto' })
})

deploymentTest('a type that has been removed is no longer paced', async (deployment) => {
  const server = await deployment.server()
  await http(server, 'PUT', '/jobs/a', { type: 'hook', priority: 'low', delay: '1h' })
  expect(await viewOf(server, 'hook')).toMatchObject({ paced: true })
  await http(server, 'DELETE', '/jobs/a')
  await http(server, 'DELETE', '/types/hook')
  expect((await http(server, 'GET', '/types?counts=false')).json.types).toEqual([])
})

deploymentTest('changes that two servers make to per_key at once are both kept', async (deployment) => {
  const [first, second] = await Promise.all([deployment.server('first'), deployment.server('second')])
  await Promise.all([
    http(first, 'PATCH', '/types/hook', { per_key: { ordered: true } }),
    http(second, 'PATCH', '/types/hook', { per_key: { rate: '5/s' } }),
  ])
  const { types } = (await http(first, 'GET', '/types?counts=false')).json
  expect(types).toMatchObject([{ per_key: { ordered: true, rate: '5/s' } }])
})
