import { writeFileSync } from 'node:fs'
import { PermanentError } from '../../src'
import { CliProcess } from '../support/cli-process'
import { deploymentTest, http } from '../support/deployment'

const cliFor =
  (deployment, { url }) =>
  (args, input) =>
    deployment.adopt(new CliProcess(args, { env: { DUEWHEEL_URL: url, TZ: 'UTC' }, input }))

deploymentTest('a job is scheduled, read, listed, moved, watched and cancelled', async (deployment) => {
  const cli = cliFor(deployment, await deployment.server())
  const watch = cli(['watch', 'nightly'])
  await watch.says(/Watching/)
  const cron = ['--cron', '0 2 * * MON', '--timezone', 'Europe/Paris', '--header', 'a=b=c']
  expect(await cli(['schedule', 'report', '{"n": 1.10, "s": "\u009b"}', '--id', 'nightly', ...cron]).output()).toMatch(
    /^Scheduled nightly: next run .* \(in .*\)\nAt 02:00, only on Monday \(Europe\/Paris\)\n$/,
  )
  expect(await cli(['get', 'nightly']).output()).toMatch(/Headers +\{"a":"b=c"\}\nPayload +\{"n": 1.10, "s": " "\}\n/)
  const move = ['reschedule', 'nightly', '--run-at', '2100-01-01 10:00']
  expect(await cli(move).outcome()).toMatchObject({ code: 2, stderr: expect.stringContaining('add --once') })
  await cli([...move, '--once']).output()
  expect(await cli(['list']).output()).toMatch(
    /^ID +TYPE +STATUS .*\nnightly +report +PENDING +once +2100-01-01 09:00:00/,
  )
  expect(await cli(['cancel', 'nightly', '--if-version', 1]).outcome()).toEqual({
    code: 1,
    stdout: '',
    stderr: 'error: if_version: is 1, but the job has version 2\n',
  })
  expect(JSON.parse(await cli(['cancel', 'nightly', '--json']).output()).status).toBe('CANCELLED')
  expect(JSON.parse(await cli(['list', '--status', 'pending', '--json']).output())).toEqual([])
  await watch.says(/job.scheduled.*job.updated.*job.cancelled/s)
  expect(await watch.kill('SIGINT')).toBe(0)
})

deploymentTest('schedule --wait prints the result, or fails with the error', async (deployment) => {
  const cli = cliFor(deployment, await deployment.server())
  await deployment.worker({
    double: ({ payload }) => (payload > 0 ? [payload * 2] : Promise.reject(new PermanentError('too small'))),
  })
  expect(await cli(['schedule', 'double', '-', '--wait'], '21\n').output()).toBe('[42]\n')
  expect(await cli(['schedule', 'double', '1', '--wait', '--cron', '* * * * * *']).output()).toBe('[2]\n')
  const { code, stderr } = await cli(['schedule', 'double', '0', '--wait', '--id', 'zero']).outcome()
  expect([code, stderr]).toEqual([1, expect.stringMatching(/error: the job zero failed: too small\n$/)])
})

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
  expect([await cliOfOther(['export']).output(), exported]).toEqual([exported, expect.stringContaining('{"a": 1.10}')])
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
    expect(after.map(({ exists, drift }) => [exists, drift])).toEqual(Array(9).fill([true, []]))
    expect(await tools.admin.topicConfig(`${namespace}.dead`, 'retention.ms')).toBe('-1')

    await deployment.server('server', { createTopics: false, partitions: undefined })
    await client.schedule({ type: 'known' }, { wait: true })
    await expect(client.schedule({ type: 'other' }, { wait: true })).rejects.toMatchObject({ code: 'unknown_type' })
    await topics('apply', '--type', 'other')
    await client.schedule({ type: 'other' }, { wait: true })
    await deployment.seen({ event: 'run.queued' }, 2)
  },
)
