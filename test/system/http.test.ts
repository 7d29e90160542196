import { Deployment, http } from '../support/deployment'
import { until } from '../support/until'

const deployment = new Deployment()
let first, second

beforeAll(async () => {
  first = await deployment.server('first')
  second = await deployment.server('second')
  await until(() => deployment.logger.entries.filter(({ owned }) => owned?.length === 2).length >= 2)
  await Promise.all([first.ready(), second.ready()])
})
afterAll(() => deployment.close())

test('any server answers for any job, and a read sees the write before it', async () => {
  for (const id of ['a', 'job-1', 'order-42', 'b', 'c', 'x/y@z %20é', '..', '?#']) {
    const path = `/jobs/${encodeURIComponent(id)}`
    const created = await http(first, 'POST', '/jobs', { job_id: id, type: 'email', delay: '1h' })
    expect(created).toMatchObject({ status: 201, headers: { location: path }, json: { job_id: id, status: 'PENDING' } })
    expect((await http(second, 'PATCH', path, { payload: 1 })).json).toMatchObject({
      version: 2,
      payload: 1,
      delay: '1h',
    })
    await deployment.client.cancel(id)
    for (const server of [first, second]) expect((await http(server, 'GET', path)).json.status).toBe('CANCELLED')
  }
})

test('POST creates once, PUT replaces, DELETE cancels', async () => {
  const job = { job_id: 'once', type: 'email', cron: '@daily' }
  const statuses = []
  for (const [method, path, body] of [
    ['POST', '/jobs', job],
    ['POST', '/jobs', job],
    ['POST', '/jobs', { ...job, cron: '@hourly' }],
    ['PUT', '/jobs/once', { ...job, cron: '@hourly' }],
    ['DELETE', '/jobs/once'],
    ['DELETE', '/jobs/once'],
    ['PATCH', '/jobs/unknown', {}],
    ['GET', '/jobs/unknown'],
  ]) {
    statuses.push((await http(first, method, path, body)).status)
  }
  expect(statuses).toEqual([201, 200, 409, 200, 200, 409, 404, 404])
})

test('a job with no id gets a UUIDv7, and its payload comes back as it was sent', async () => {
  const payload = '{"big": 9007199254740993, "price": 1.10}'
  const { json } = await http(second, 'POST', '/jobs', `{"type":"email","delay":"1h","payload":${payload}}`)
  expect(json.job_id).toMatch(/^[\da-f]{8}-[\da-f]{4}-7/)
  for (const server of [first, second]) {
    expect((await http(server, 'GET', `/jobs/${json.job_id}`)).body).toContain(`"payload":${payload}`)
  }
})

test.each([
  ['POST', '/jobs', { type: 'email', dealy: '1s' }, { status: 400, code: 'unknown_field', field: 'dealy' }],
  [
    'POST',
    '/jobs',
    { type: 'email', run_at: '2027-02-30T00:00:00Z' },
    { status: 400, code: 'invalid_field', field: 'run_at' },
  ],
  ['POST', '/jobs', { type: 'email', op: 'cancel' }, { status: 400, field: 'op' }],
  ['POST', '/jobs', '{"type"', { status: 400, code: 'invalid_json' }],
  ['POST', '/jobs', undefined, { status: 400, code: 'invalid_json' }],
  [
    'POST',
    '/jobs',
    { type: 'email', payload: 'x'.repeat(530_000) },
    { status: 413, code: 'too_large', field: 'payload' },
  ],
  ['POST', '/jobs', { type: 'email', payload: 'x'.repeat(800_000) }, { status: 413, code: 'too_large' }],
  ['PUT', '/jobs/a', { type: 'email', job_id: 'b' }, { status: 400, field: 'job_id' }],
  ['GET', `/jobs/${'x'.repeat(256)}`, undefined, { status: 400, field: 'job_id' }],
  ['DELETE', '/jobs/a?if_version=9', undefined, { status: 400, field: 'if_version' }],
  ['GET', '/jobs/%ff', undefined, { status: 400, code: 'bad_request' }],
  ['GET', '/nothing', undefined, { status: 404, code: 'no_such_route' }],
])('a bad %s, number %#, gets a problem document', async (method, path, body, problem) => {
  const { status, headers, json } = await http(first, method, path, body)
  expect(json).toMatchObject({ ...problem, status, detail: expect.any(String) })
  expect(json.status).toBe(problem.status)
  expect(headers['content-type']).toContain('application/problem+json')
})

test('the topics are made as topics/ defines them', async () => {
  const { admin } = deployment.tools
  const topic = `${deployment.namespace}.jobs`
  const configs = await Promise.all(
    ['cleanup.policy', 'min.compaction.lag.ms', 'min.insync.replicas'].map((name) => admin.topicConfig(topic, name)),
  )
  expect([await admin.partitionCount(topic), ...configs]).toEqual([4, 'compact,delete', '604800000', '1'])
})
