import { PermanentError } from '../../src'
import { cliFor } from '../support/cli-process'
import { deploymentTest } from '../support/deployment'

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
  await deployment.client.schedule({ jobId: 'step', type: 'report', after: ['first'] }, { wait: true })
  const recur = ['reschedule', 'step', '--cron', '0 2 * * *']
  expect(await cli(recur).outcome()).toMatchObject({ code: 2, stderr: expect.stringContaining('add --unlink') })
  expect(JSON.parse(await cli([...recur, '--unlink', '--json']).output())).toMatchObject({ after: null })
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

deploymentTest('retry starts a waiting attempt now, with a new payload and the same run key', async (deployment) => {
  const cli = cliFor(deployment, await deployment.server())
  const { client } = deployment
  const attempts = []
  await deployment.worker({
    charge({ runKey, attempt, payload }) {
      attempts.push({ runKey, attempt, payload })
      if (payload.card === 'old') throw new Error('declined')
    },
  })
  const job = { jobId: 'monthly', type: 'charge', payload: { card: 'old' }, backoff: { delays: ['3d'] } }
  await client.schedule({ ...job, every: '1 month', startAt: new Date() })
  await deployment.seen({ event: 'run.retrying' })

  await cli(['retry', 'monthly', '-'], '{"card":"new"}\n').output()
  await deployment.seen({ event: 'run.succeeded' })
  expect(attempts).toEqual([
    { runKey: expect.stringContaining('monthly'), attempt: 1, payload: { card: 'old' } },
    { runKey: attempts[0].runKey, attempt: 2, payload: { card: 'new' } },
  ])
  expect(await client.get('monthly')).toMatchObject({ runs: 1, payload: { card: 'old' } })
})
