import { once, setMaxListeners } from 'node:events'
import { connect } from 'node:net'
import { createInterface } from 'node:readline'
import { ROUTES } from '../../src/server/http/resources'
import { openHttp } from '../../src/support/http-call'
import { Child } from '../support/child'
import { Deployment, http } from '../support/deployment'
import { checkerOf } from '../support/schemas'
import { until } from '../support/until'

const deployment = new Deployment()
let first, second, openApi

/** Holds every answer against the OpenAPI document. */
async function call(server, method, path, body) {
  const answer = await http(server, method, path, body)
  const route = Object.keys(openApi.paths).find((route) =>
    new RegExp(`^${route.replace(/\{\w+\}/, '[^/]+')}(\\?|$)`).test(path),
  )
  const { content } = openApi.paths[route][method.toLowerCase()].responses[answer.status]
  const { schema } = content[answer.headers['content-type'].split(';')[0]]
  expect(checkerOf({ ...schema, components: openApi.components })(answer.json)).toEqual([])
  return answer
}

async function listAll(query) {
  const pages = []
  for (let cursor = ''; cursor !== null;) {
    const { json } = await call(pages.length % 2 ? first : second, 'GET', `/jobs?${query}&cursor=${cursor}`)
    pages.push(json.jobs.map(({ job_id }) => job_id))
    cursor = json.cursor
  }
  return pages
}

beforeAll(async () => {
  first = await deployment.server('first')
  second = await deployment.server('second')
  await until(() => deployment.logger.entries.filter(({ owned }) => owned?.length === 2).length >= 2)
  await Promise.all([first.ready(), second.ready()])
  openApi = (await http(first, 'GET', '/openapi.json')).json
})
afterAll(() => deployment.close())

test('the OpenAPI document is valid, and has every public route', async () => {
  const script = `import { Validator } from '@seriousme/openapi-schema-validator'
    console.log(JSON.stringify(await new Validator().validate(await (await fetch('${first.url}/openapi.json')).json())))`
  const verdict = await new Child(process.execPath, ['--input-type=module', '-e', script]).output()
  expect(JSON.parse(verdict)).toEqual({ valid: true })
  const undescribed = ROUTES.filter(({ method, path }) => !openApi.paths[path]?.[method.toLowerCase()])
  expect(undescribed.filter(({ path }) => !path.startsWith('/internal/'))).toEqual([])
})

test('the routes about health answer as it says', async () => {
  for (const path of ['/status', '/workers', '/access', '/dead/groups']) {
    expect((await call(first, 'GET', path)).status).toBe(200)
  }
})

test('a schedule is explained as a job would get it', async () => {
  const explain = async (query) => (await call(first, 'GET', `/next?after=2027-03-27T00:00:00Z&count=2&${query}`)).json
  expect(await explain('cron=30+2+*+*+*&timezone=Europe/Paris&dst_gap=skip')).toEqual({
    words: 'At 02:30 (Europe/Paris)',
    times: ['2027-03-27T01:30:00.000Z', '2027-03-29T00:30:00.000Z'],
    scheduled_times: ['2027-03-27T01:30:00.000Z', '2027-03-29T00:30:00.000Z'],
    warnings: [],
  })
  expect(await explain('every=1h&created_at=2027-01-01T00:10:00Z&end_at=2027-03-27T01:00:00Z')).toEqual({
    words: 'Every 1h',
    times: ['2027-03-27T00:10:00.000Z'],
    scheduled_times: ['2027-03-27T00:10:00.000Z'],
    warnings: [],
  })
  expect([await explain('cron=61+*+*+*+*'), await explain('')]).toMatchObject([{ field: 'cron' }, { field: 'cron' }])
})

test('a batch answers each command on its own, and keeps the order of one job’s', async () => {
  const payload = '{"big": 9007199254740993}'
  const lines = [
    `{"job_id":"b-1","type":"later","delay":"1h","payload":${payload}}`,
    '{"job_id":"b-1","op":"update","delay":"2h","if_version":1}',
    '{"job_id":"b-1","op":"update","delay":"3h","if_version":1}',
    '{"job_id":"b-2","type":"later","dealy":"1h"}',
    '{"type"',
    '',
    '{"op":"cancel"}',
    '{"job_id":"b-3","op":"cancel"}',
    '{"type":"later","delay":"1h"}',
  ]
  const { json } = await call(first, 'POST', '/batch', lines.join('\r\n'))
  expect(json.results.map(({ job_id, outcome, code, version }) => [job_id, outcome, code ?? version])).toEqual([
    ['b-1', 'created', 1],
    ['b-1', 'changed', 2],
    ['b-1', 'rejected', 'conflict'],
    ['b-2', 'rejected', 'unknown_field'],
    [null, 'rejected', 'invalid_json'],
    [null, 'rejected', 'invalid_field'],
    ['b-3', 'rejected', 'not_found'],
    [expect.stringMatching(/^[\da-f-]{36}$/), 'created', 1],
  ])
  expect((await call(second, 'GET', '/jobs/b-1')).body).toContain(`"payload":${payload}`)
})

test('a full batch is applied, and listed back in order, each job once', async () => {
  const ids = Array.from({ length: 10_000 }, (_, index) => `many-${['é', '😀', '\uffee'][index % 3]}${index}`)
  const commands = ids.map((job_id, index) => ({ job_id, type: index % 1000 ? 'common' : 'rare', delay: '1h' }))
  const { json } = await call(second, 'POST', '/batch', commands)
  expect(json.results.filter(({ outcome }) => outcome !== 'created' && outcome !== 'accepted')).toEqual([])
  expect(json.results.map(({ job_id }) => job_id)).toEqual(ids)

  const sorted = (ids) => ids.toSorted((left, right) => Buffer.compare(Buffer.from(left), Buffer.from(right)))
  await Promise.all(ids.slice(-50).map((id) => deployment.client.get(id)))
  const pages = await listAll('prefix=many-&limit=1000')
  expect([pages.flat(), Math.max(...pages.map(({ length }) => length))]).toEqual([sorted(ids), 1000])
  expect((await listAll('type=rare&limit=3')).flat()).toEqual(sorted(ids.filter((_, index) => index % 1000 === 0)))
})

test('lists and counts follow jobs through every status', async () => {
  const { client } = deployment
  await deployment.worker({
    mixed: ({ jobId, signal }) =>
      jobId === 's-running' ? once(signal, 'abort') : jobId === 's-failed' && Promise.reject(new Error('no')),
  })
  await client.scheduleMany([
    ...['running', 'succeeded', 'failed'].map((name) => ({ jobId: `s-${name}`, type: 'mixed', maxAttempts: 1 })),
    ...['pending', 'cancelled'].map((name) => ({ jobId: `s-${name}`, type: 'mixed', delay: '1h' })),
    { jobId: 's-queued', type: 'unworked' },
  ])
  await client.cancel('s-cancelled', { wait: true })
  const statuses = ['pending', 'queued', 'running', 'succeeded', 'failed', 'cancelled']
  await deployment.seen({ event: 'run.queued', jobId: 's-queued' })
  for (const status of statuses.filter((status) => status !== 'queued')) {
    await until(async () => (await client.get(`s-${status}`)).status === status.toUpperCase())
  }
  for (const status of statuses) expect((await listAll(`prefix=s-&status=${status}`)).flat()).toEqual([`s-${status}`])
  expect((await listAll('prefix=s-&status=FAILED,queued')).flat()).toEqual(['s-failed', 's-queued'])

  const { json } = await call(first, 'GET', '/stats')
  expect(json.types.filter(({ type }) => type === 'mixed' || type === 'unworked')).toMatchObject([
    { type: 'mixed', jobs: 5, pending: 1, queued: 0, running: 1, succeeded: 1, failed: 1, cancelled: 1, paused: 0 },
    { type: 'unworked', jobs: 1, pending: 0, queued: 1, running: 0, succeeded: 0, failed: 0, cancelled: 0, paused: 0 },
  ])
  expect([json.counts.jobs, json.lateness.dispatched]).toEqual([(await listAll('limit=1000')).flat().length, 4])
})

test('the cluster shows each shard’s owner and standby', async () => {
  const { json } = await call(second, 'GET', '/cluster')
  const urls = [first.url, second.url].sort()
  expect(json.servers).toMatchObject(urls.map((url) => ({ url, reachable: true })))
  expect(json.shards.map(({ owner, serving, standbys }) => [serving, [owner, standbys[0].url].sort()])).toEqual(
    Array(4).fill([true, urls]),
  )
})

test('any server pauses, triggers, backfills and retries any job, and answers for types, failures and the future', async () => {
  await deployment.worker({ controlled: () => Promise.reject(new Error('Out of stock')) })
  const job = { type: 'controlled', every: '1h', start_at: '2100-01-01T00:30:00Z', max_attempts: 1, spread: '1m' }
  const ids = ['c-1', 'c-2', 'c-3']
  for (const [index, id] of ids.entries()) {
    const server = [first, second][index % 2]
    const statusAfter = async (op, body) => (await call(server, 'POST', `/jobs/${id}/${op}`, body)).json.status
    await call(server, 'PUT', `/jobs/${id}`, job)
    expect([await statusAfter('retry'), await statusAfter('pause'), await statusAfter('resume')]).toEqual([
      409,
      'PAUSED',
      'PENDING',
    ])
    await statusAfter('trigger')
    await statusAfter('backfill', { from: '2026-01-01T00:00:00Z', to: '2026-01-01T01:00:00Z' })
  }
  await deployment.seen({ event: 'run.failed', type: 'controlled' }, 6)
  const page = (await call(first, 'GET', '/dead?error=STOCK&limit=4')).json
  const rest = (await call(second, 'GET', `/dead?error=STOCK&cursor=${page.cursor}`)).json
  expect([...page.runs, ...rest.runs].map(({ job_id }) => job_id)).toEqual(ids.flatMap((id) => [id, id]))
  expect((await call(first, 'POST', '/dead/retry?type=controlled', { dry_run: true })).json).toEqual({
    matched: 6,
    exact: true,
  })

  expect((await call(first, 'PATCH', '/types/controlled', { paused: true, rate: '5/s' })).json.rate).toBe('5/s')
  const { headers } = await call(second, 'POST', '/dead/retry', { type: 'controlled' })
  expect(
    await until(async () =>
      ((answer) => answer.done && answer.retried)((await call(first, 'GET', headers.location)).json),
    ),
  ).toBe(6)
  expect((await call(second, 'GET', '/types')).json.types.find(({ type }) => type === 'controlled')).toMatchObject({
    paused: true,
    counts: { jobs: 3, pending: 9, queued: 0 },
  })
  const { intervals } = (await call(first, 'GET', '/forecast?from=2100-01-01T00:00Z&to=2100-01-01T01:00Z&step=30m'))
    .json
  expect(intervals.map(({ runs, types }) => [runs, types])).toEqual([
    [0, {}],
    [3, { controlled: 3 }],
  ])
})

test('events are streamed, filtered, with ISO times', async () => {
  const done = new AbortController()
  const response = await openHttp(first.url, { method: 'GET', path: '/events?job_id=seen' }, done.signal)
  const events = []
  createInterface(response)
    .on('line', (line) => line.startsWith('data: ') && events.push(JSON.parse(line.slice(6))))
    .on('error', () => {})
  await deployment.worker({ streamed: () => 1 })
  await deployment.client.scheduleMany(['unseen', 'seen'].map((jobId) => ({ jobId, type: 'streamed' })))
  await until(() => events.at(-1)?.event === 'run.succeeded')
  done.abort()
  expect(events.map(({ event, job_id }) => `${job_id} ${event}`)).toEqual(
    ['job.scheduled', 'run.queued', 'attempt.started', 'attempt.succeeded', 'run.succeeded'].map(
      (event) => `seen ${event}`,
    ),
  )
  expect(events.flatMap(checkerOf(openApi.components.schemas.Event))).toEqual([])
})

test.each([
  ['GET', '/jobs?status=faild', undefined, [400, 'did you mean "failed"']],
  ['GET', '/jobs?limit=1001', undefined, [400, 'from 1 to 1000']],
  ['GET', '/jobs?cursor=%25', undefined, [400, 'cursor of an earlier page']],
  ['GET', '/jobs?typ=a', undefined, [400, 'did you mean "type"']],
  ['GET', '/jobs?type=a&type=b', undefined, [400, 'more than once']],
  ['GET', '/events?from=yesterday', undefined, [400, 'is not a time']],
  ['GET', '/forecast?step=90s', undefined, [400, 'whole number of minutes']],
  ['PATCH', '/types/a', { rate: 100 }, [400, 'expected a string']],
  ['PATCH', '/types/a', { rate: '0/s' }, [400, 'must look like']],
  ['POST', '/dead/retry', { dryrun: true }, [400, 'did you mean "dry_run"']],
  ['GET', '/dead/retry/none', undefined, [404, 'no redrive']],
  ['POST', '/batch', '[{"type":"a"}', [400, 'the batch is not valid JSON']],
  ['POST', '/batch', '{}\n'.repeat(10_001), [413, 'the limit is 10000']],
])('%s %s, number %#, is refused with its cause', async (method, path, body, [status, cause]) => {
  expect((await call(first, method, path, body)).json).toMatchObject({ status, detail: expect.stringContaining(cause) })
})

test('a body that is too large is refused before it is sent', async () => {
  const socket = connect(new URL(first.url).port, '127.0.0.1')
  socket.write('POST /batch HTTP/1.1\r\nHost: localhost\r\nContent-Length: 17000000\r\n\r\n')
  expect(String(await once(socket, 'data').finally(() => socket.destroy()))).toMatch(/^HTTP\/1.1 413 .*16777216 bytes/s)
})

// In turn and on an idle server, since work that holds this process up would stall the sound streams too.
test('streams are limited in number, and one whose reader has stopped is closed', async () => {
  const own = new Deployment()
  await testStreams(own).finally(() => own.close())
})

async function testStreams(own) {
  const server = await own.server('server', { stallMs: 5000 })
  await own.client.scheduleMany(
    Array.from({ length: 20_000 }, (_, index) => ({ jobId: `${index}`.padEnd(255, '.'), type: 'a' })),
  )
  await own.seen({ event: 'run.queued' }, 20_000)
  const done = new AbortController()
  setMaxListeners(0, done.signal)
  const open = async (query) =>
    (await openHttp(server.url, { method: 'GET', path: `/events?${query}` }, done.signal)).on('error', () => {})
  const quiet = await Promise.all(Array.from({ length: 99 }, async () => (await open('job_id=none')).resume()))
  const stalled = await open('from=start')
  expect([stalled.statusCode, (await http(server, 'GET', '/events')).json.code]).toEqual([200, 'too_many_streams'])

  await until(async () => (await open('job_id=none')).resume().statusCode === 200)
  expect(quiet.map(({ statusCode, destroyed }) => [statusCode, destroyed])).toEqual(Array(99).fill([200, false]))
  await server.stop()
  done.abort()
}
