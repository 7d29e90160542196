import { writeFileSync } from 'node:fs'
import { cliFor } from '../support/cli-process'
import { deploymentTest, http } from '../support/deployment'

deploymentTest('import names bad rows and is safe to repeat, and export is read back', async (deployment) => {
  const server = await deployment.server()
  const cli = cliFor(deployment, server)
  const file = deployment.dataDir('jobs.csv')
  const rows = Array.from({ length: 5000 }, (_, index) => `;01.02.2100 10:00;;${index}`)
  writeFileSync(file, ['ID;Run At;Cron;Payload', ...rows, 'bad;soon;;', 'daily;;@daily;"{""a"":\n1.10}"'].join('\r\n'))
  const args = ['import', file, '--type', 'a', '--timezone', 'Europe/Paris']
  // A slow import also prints its progress.
  const problem = expect.stringMatching(
    /^line 5002: run_at: "soon" is not a time.*\n(\d+% .*\n)*error: 1 row cannot be imported/m,
  )
  expect(await cli([...args, '--dry-run']).outcome()).toEqual({
    code: 1,
    stdout: '5,002 rows: 5,001 valid, 1 rejected. Nothing was sent.\n',
    stderr: problem,
  })
  expect(await cli(args).outcome()).toEqual({
    code: 1,
    stdout: '5,002 rows: 5,001 created, 1 rejected\n',
    stderr: problem,
  })
  expect((await cli(args).outcome()).stdout).toBe('5,002 rows: 5,001 unchanged, 1 rejected\n')

  await deployment.client.scheduleMany(['delayed', 'finished'].map((jobId) => ({ jobId, type: 'a', delay: '1h' })))
  await deployment.client.cancel('finished')
  const exported = await cli(['export']).output()
  const other = await deployment.server('other', { namespace: `${deployment.namespace}-other` })
  const cliOfOther = cliFor(deployment, other)
  expect(await cliOfOther(['import', '-'], exported).output()).toBe('5,002 rows: 5,002 created\n')
  expect([await cliOfOther(['export']).output(), exported]).toEqual([
    exported,
    expect.stringContaining(JSON.stringify('{"a":\n1.10}')),
  ])
  const nextRunAt = async (server) => (await http(server, 'GET', '/jobs/delayed')).json.next_run_at
  expect(await nextRunAt(other)).toBe(await nextRunAt(server))
})

deploymentTest(
  'topics are planned and applied, and a server that may not create them rejects other types',
  async (deployment) => {
    const { namespace, tools, client } = deployment
    const topics = async (command, ...args) =>
      JSON.parse(await deployment.process(`topics ${command}`, ['--json', ...args]).output())
    const refused = deployment.process('server', [
      '--no-create-topics',
      '--port',
      0,
      '--data-dir',
      deployment.dataDir('refused'),
    ])
    expect(await refused.outcome()).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('run "duewheel topics apply"'),
    })

    await tools.createTopic({
      topic: `${namespace}.dead`,
      configs: { 'retention.ms': '-1', 'cleanup.policy': 'compact' },
    })
    const planned = (await topics('plan', '--partitions', 3)).topics.filter(({ exists }) => exists)
    expect(planned.map(({ drift }) => drift)).toEqual([
      [
        { name: 'partitions', actual: '1', wanted: '3' },
        { name: 'cleanup.policy', actual: 'compact', wanted: 'delete' },
        { name: 'message.timestamp.type', actual: 'CreateTime', wanted: 'LogAppendTime' },
      ],
    ])
    await topics('apply', '--partitions', 3, '--type', 'known')
    const after = (await topics('plan')).topics
    expect(after.map(({ exists, drift }) => [exists, drift])).toEqual(Array(11).fill([true, []]))
    expect(await tools.admin.topicConfig(`${namespace}.dead`, 'retention.ms')).toBe('-1')

    await deployment.server('server', { createTopics: false, partitions: undefined })
    await client.schedule({ type: 'known' }, { wait: true })
    await expect(client.schedule({ type: 'other' }, { wait: true })).rejects.toMatchObject({ code: 'unknown_type' })
    await topics('apply', '--type', 'other')
    await client.schedule({ type: 'other' }, { wait: true })
    await deployment.seen({ event: 'run.queued' }, 2)
  },
)
