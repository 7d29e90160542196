import { deploymentTest, http } from '../support/deployment'

deploymentTest('a repeated command id changes nothing once its job has been deleted', async (deployment) => {
  const { client } = deployment
  const server = await deployment.server('server', { partitions: 1 })
  const job = { jobId: 'a', type: 'task', delay: '1h', commandId: 'make' }
  const erase = () => http(server, 'DELETE', '/jobs/a?erase=true', { command_id: 'erase' })
  await client.schedule(job)
  await erase()

  expect(await client.schedule(job, { wait: true })).toEqual({ jobId: 'a', outcome: 'unchanged', status: null })
  expect(await erase()).toMatchObject({ status: 200, json: { job_id: 'a' } })
  expect(await client.get('a')).toBeNull()

  const batch = [
    { op: 'delete', jobId: 'a', commandId: 'clear' },
    { ...job, commandId: 'remake' },
  ]
  expect(await client.batch(batch)).toMatchObject([{ code: 'not_found' }, { outcome: 'created' }])
  expect(await client.batch(batch)).toMatchObject([{ code: 'not_found' }, { outcome: 'unchanged' }])
  expect((await erase()).json).toMatchObject({ status: 'PENDING', version: 1 })
})
