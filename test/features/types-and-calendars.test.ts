import { callerAt, writeAccess } from '../support/access'
import { cliFor } from '../support/cli-process'
import { deploymentTest, http } from '../support/deployment'
import { until } from '../support/until'

const range = (count, itemOf) => Array.from({ length: count }, (_, index) => itemOf(index))

deploymentTest('edits of a calendar that two servers take at once all count', async (deployment) => {
  const servers = [await deployment.server('a'), await deployment.server('b')]
  const { operations } = deployment.client
  const dates = range(12, (index) => `2031-03-${10 + index}`)
  await operations.setCalendar('office', { timezone: 'UTC', except: ['2031-01-01..2031-01-03'] })
  const edits = [...dates.map((date) => ({ add_except: [date] })), { remove_except: '2031-01-02' }, { days: 'MON-FRI' }]
  const answers = await Promise.all(
    edits.map((edit, index) => http(servers[index % 2], 'PATCH', '/calendars/office', edit)),
  )
  expect(new Set(answers.map(({ status }) => status))).toEqual(new Set([200]))

  const cli = cliFor(deployment, servers[1])
  await cli(['calendars', 'office', '--add-except', '2031-12-25', '--remove-except', '2031-01-03']).output()
  const expected = { timezone: 'UTC', days: 'MON-FRI', except: ['2031-01-01', '2031-03-10..2031-03-21', '2031-12-25'] }
  for (const server of servers) expect((await http(server, 'GET', '/calendars/office')).json).toMatchObject(expected)

  await deployment.client.batch([
    { jobId: 'named', type: 'mail', delay: '1h', calendar: 'office' },
    { jobId: 'other', type: 'mail', delay: '1h' },
  ])
  const listed = JSON.parse(await cli(['list', '--calendar', 'office', '--json']).output())
  expect(listed.map(({ job_id }) => job_id)).toEqual(['named'])

  await operations.setCalendar('office', {})
  expect((await http(servers[1], 'GET', '/calendars/office')).json).toMatchObject({ days: 'MON-SUN', except: [] })
  await expect(operations.changeCalendar('office', { hours: '09:00-17:00' })).rejects.toThrow('with no time zone')
  await expect(operations.changeCalendar('ofice', { days: 'MON' })).rejects.toMatchObject({ code: 'not_found' })
})

deploymentTest('of those who create one calendar at once, one does, and the others are told', async (deployment) => {
  const servers = [await deployment.server('a'), await deployment.server('b')]
  const create = (index) => http(servers[index % 2], 'POST', '/calendars/office', { except: [`2031-03-1${index}`] })
  const statuses = (await Promise.all(range(8, create))).map(({ status }) => status)
  expect(statuses.toSorted()).toEqual([201, ...Array(7).fill(409)])
  const winner = statuses.indexOf(201)
  expect((await create(winner)).status).toBe(200)
  for (const server of [...servers, await deployment.server('later')]) {
    expect((await http(server, 'GET', '/calendars/office')).json.except).toEqual([`2031-03-1${winner}`])
  }

  await deployment.client.operations.deleteCalendar('office')
  const records = await deployment.tools.read(`${deployment.namespace}.config`)
  const afterCompaction = new Map(records.map(({ key, value }) => [String(key), value]))
  expect([...afterCompaction].filter(([key, value]) => value && key.includes('office'))).toEqual([])
})

deploymentTest('nothing that creates a calendar replaces one that has come a moment before', async (deployment) => {
  const server = await deployment.server()
  const { operations } = deployment.client
  const { config } = server.context.backend
  const createCalendar = config.createCalendar.bind(config)
  config.createCalendar = async (name, view) => {
    await createCalendar(name, { ...view, except: ['2031-01-01'] })
    return createCalendar(name, view)
  }
  const refusal = 'there is a different calendar'
  const cli = cliFor(deployment, server)(['calendars', 'typed', '--except', '2031-12-25'])
  expect(await cli.outcome()).toMatchObject({ code: 1, stderr: expect.stringContaining(refusal) })
  await expect(operations.apply({ calendars: { applied: { except: ['2031-12-25'] } } })).rejects.toThrow(refusal)
  expect((await operations.calendars()).map(({ except }) => except)).toEqual([['2031-01-01'], ['2031-01-01']])
})

deploymentTest('keys come busiest first in pages, with none left out or repeated', async (deployment) => {
  const server = await deployment.server()
  const { client } = deployment
  await client.operations.setType('hook', { paced: true, paused: true })
  await client.batch(range(9, (size) => range(size + 1, () => ({ type: 'hook', key: `k,${size}` }))).flat())
  for (const key of ['k,3', 'idle-a', 'idle-b']) await client.operations.setKey('hook', key, { paused: true })
  await client.operations.setKey('hook', 'idle-c', { weight: 2 })

  const names = []
  for (let cursor = ''; cursor !== null;) {
    const { json } = await http(server, 'GET', `/types/hook/keys?limit=2&cursor=${cursor}`)
    names.push(...json.keys.map(({ key }) => key))
    cursor = json.cursor
  }
  expect(names).toEqual([...range(9, (index) => `k,${8 - index}`), 'idle-a', 'idle-b', 'idle-c'])
  const find = async (filter) => (await client.operations.keys('hook', filter)).map(({ key }) => key)
  expect(await find({ state: 'paused' })).toEqual(['k,3', 'idle-a', 'idle-b'])
  expect(await find({ state: 'limited' })).toEqual(['idle-c'])
  const printed = await cliFor(
    deployment,
    server,
  )(['keys', 'hook', '--state', 'paused', '--prefix', 'k', '--json']).output()
  expect(JSON.parse(printed)).toMatchObject([{ key: 'k,3', waiting: 4 }])
  expect((await http(server, 'GET', '/types/hook/keys?state=stuck')).json.field).toBe('state')
  expect((await http(server, 'GET', '/types/hook/keys?cursor=YQ')).json.field).toBe('cursor')
})

deploymentTest(
  'the CLI moves the jobs of a mistyped type, and removes it until it is used again',
  async (deployment) => {
    const server = await deployment.server()
    const { client } = deployment
    const cli = cliFor(deployment, server)
    const typeNames = async () => (await client.operations.types()).map(({ type }) => type)
    await client.batch([
      { jobId: 'queued', type: 'emial', payload: { to: 'ann' } },
      { jobId: 'later', type: 'emial', delay: '1h' },
      { jobId: 'done', type: 'emial', delay: '1h' },
      { jobId: 'done', op: 'cancel' },
    ])
    const { nextRunAt } = await client.get('later')
    await deployment.seen({ jobId: 'queued', event: 'run.queued' })
    await client.operations.setNamespace({ paused: true })
    expect(await cli(['types']).output()).toMatch(/emial +namespace paused/)
    await client.operations.setNamespace({ paused: false })

    await deployment.worker({ email: ({ payload }) => payload.to })
    const printed = await cli(['types', 'emial', '--move-to', 'email', '--remove']).output()
    expect(printed).toBe('Moved 2 jobs to email.\nRemoved the type emial.\n')
    await deployment.seen({ jobId: 'queued', event: 'run.succeeded' })
    expect(await client.result('queued')).toBe('ann')
    expect(await client.get('later')).toMatchObject({ type: 'email', nextRunAt: expect.any(Date) })
    expect((await client.get('later')).nextRunAt).toEqual(nextRunAt)
    expect(await typeNames()).toEqual(['email'])

    await client.schedule({ jobId: 'again', type: 'emial' })
    await deployment.seen({ jobId: 'again', event: 'run.queued' })
    await client.cancel('again')
    await deployment.seen({ jobId: 'again', event: 'job.cancelled' })
    expect(await typeNames()).toEqual(['email', 'emial'])
  },
)

deploymentTest('jobs are moved only between types that the caller operates', async (deployment) => {
  const access = writeAccess(deployment, { billing: { role: 'operate', types: ['bill.*'] } })
  const billing = callerAt(await deployment.server('server', { access }), 'billing')
  await billing('POST', '/jobs', { job_id: 'job', type: 'bill.x', delay: '1h' })
  const move = (fields) => billing('POST', '/bulk', { op: 'move', type: 'bill.x', ...fields })
  expect((await move({ to_type: 'payroll' })).status).toBe(403)
  expect((await move({})).json.field).toBe('to_type')
  expect((await move({ to_type: 'bill.x' })).json.field).toBe('to_type')
  expect((await move({ op: 'pause', to_type: 'bill.y' })).json.field).toBe('to_type')
  const { id } = (await move({ to_type: 'bill.y' })).json
  await until(async () => (await billing('GET', `/bulk/${id}`)).json.done)
  expect((await billing('GET', `/bulk/${id}`)).json).toMatchObject({ op: 'move', to_type: 'bill.y', changed: 1 })
  expect((await billing('GET', '/jobs/job')).json.type).toBe('bill.y')
})
