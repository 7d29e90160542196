import { CliProcess } from '../support/cli-process'
import { deploymentTest, http } from '../support/deployment'
import { until } from '../support/until'

deploymentTest('a handler fans out, and a merge gets the results, through a failover', async (deployment) => {
  const options = { allowFollowUps: ['plan*'], allowTarget: ['out-*'] }
  const [first] = await Promise.all([deployment.server('first', options), deployment.server('second', options)])
  const { client, tools, namespace } = deployment
  const { topic } = await tools.createTopic({ topic: `out-${namespace}` })
  await deployment.worker({
    planner({ followUp }) {
      for (let index = 0; index < 200; index++) followUp({ type: 'part', parent: 'parts' })
      followUp({ jobId: 'parts', type: 'count', children: 200 })
      followUp({ jobId: 'payload', type: 'part' })
      followUp({ jobId: 'message', target: { topic }, payload: { done: true }, after: ['merge'] })
      expect(() => followUp({ type: 'part', delay: 'soon' })).toThrow('delay')
      void first.stop()
    },
    part: () => ({ a: 1, payload: 2 }),
    count: ({ children }) => children,
    merge: ({ results, payload }) => ({ results, payload }),
  })

  await client.schedule({ jobId: 'merge', type: 'merge', payload: 'own', after: ['parts', 'payload'] })
  await client.schedule({ type: 'planner' })

  expect(await client.result('merge')).toEqual({
    payload: 'own',
    results: { parts: { succeeded: 200, failed: 0, cancelled: 0 }, payload: { a: 1, payload: 2 } },
  })
  await deployment.seen({ jobId: 'message', event: 'run.succeeded' })
  expect(await tools.readJson(topic)).toEqual([{ done: true }])
  expect(await deployment.seen({ type: 'part', event: 'job.scheduled' }, 201)).toHaveLength(201)
})

deploymentTest('follow-ups need a permission, and a target needs its own', async (deployment) => {
  await deployment.server('server', { allowFollowUps: ['trusted'] })
  const { client } = deployment
  const handler = ({ followUp }) => void followUp({ jobId: 'message', target: { topic: 'payments' } })
  await deployment.worker({ trusted: handler, other: handler })

  await client.scheduleMany(['trusted', 'other'].map((type) => ({ jobId: type, type })))

  await deployment.seen({ jobId: 'other', event: 'run.failed', code: 'forbidden_follow_up' })
  await deployment.seen({ jobId: 'message', event: 'command.rejected', code: 'forbidden_target', sentBy: 'trusted' })
})

deploymentTest('a cycle is refused in a batch, and is otherwise a finding', async (deployment) => {
  const server = await deployment.server()
  const { client } = deployment
  const cli = (...args) => new CliProcess([...args, '--url', server.url]).output()
  const jobs = [
    { jobId: 'a', type: 't', after: ['b'] },
    { jobId: 'b', type: 't', children: 1 },
    { jobId: 'c', type: 't', after: ['a'], parent: 'b' },
    { jobId: 'free', type: 't', after: ['a'] },
  ]
  await expect(client.schedule({ jobId: 'a', type: 't', after: ['a'] })).rejects.toThrow('names the job itself')
  await expect(client.scheduleMany(jobs)).rejects.toThrow('"a" -> "b" -> "c" -> "a"')
  const { json } = await http(
    server,
    'POST',
    '/batch',
    jobs.map(({ jobId, ...job }) => ({ job_id: jobId, ...job })),
  )
  expect(json.results.map(({ outcome }) => outcome)).toEqual(['rejected', 'rejected', 'rejected', 'created'])

  await cli('schedule', 't', '--id', 'a', '--after', 'free, nobody')
  await until(async () => (await client.get('a')).waitingFor.missing.length > 0)
  expect(await cli('get', 'a')).toMatch(
    /Waits for +the jobs free, nobody \(not there yet, or its command was refused\), since/,
  )
  expect((await http(server, 'GET', '/status')).json.findings).toContainEqual(
    expect.objectContaining({ code: 'dependency_cycle' }),
  )
})
