import { request } from 'node:http'
import { Client, PermanentError, Worker } from '../../src'
import { shardOf } from '../../src/protocol/partition'
import { CLI, cliFor } from '../support/cli-process'
import { expectNoStartFromLateAnswer } from '../support/conformance'
import { deploymentTest, http } from '../support/deployment'
import { until } from '../support/until'

const wait = { wait: true }
const claim = async (server, type, fields) =>
  (await http(server, 'POST', `/work/${type}/claim`, { worker: 'w', ...fields })).json.executions
const report = (server, type, ...reports) => http(server, 'POST', `/work/${type}/reports`, { reports })
const httpWorker = (deployment, { url }, handlers, options) =>
  deployment.worker(handlers, { brokers: undefined, url, ...options })
const namesOf = async (server, type) =>
  (await http(server, 'GET', '/workers')).json.types.find((view) => view.type === type)?.workers ?? []

/** Two servers, and the one of them that does not serve the type first. */
async function twoServers(deployment, type) {
  const servers = [await deployment.server('a'), await deployment.server('b')]
  const { shards } = await until(async () => {
    const views = await Promise.all(servers.map(async (server) => (await http(server, 'GET', '/cluster')).json))
    const isShared = ({ shards }) =>
      servers.every(({ url }) => shards.filter((s) => s.owner === url && s.serving).length === 2)
    return views.every(isShared) && views[0]
  })
  return servers[0].url === shards[shardOf(type, 4)].owner ? servers.reverse() : servers
}

deploymentTest('a claim starts an attempt, and reports renew, abort and end it', async (deployment) => {
  const [other, serving] = await twoServers(deployment, 't')
  const { client } = deployment
  await client.schedule({ jobId: 'a', type: 't', rawPayload: '{"n": 9007199254740993}', headers: { h: 'v' } })
  await client.schedule({ jobId: 'b', type: 't', after: ['a'] })
  const answer = await http(other, 'POST', '/work/t/claim', { worker: 'w', max: 5 })
  expect(answer.body).toContain('"payload":{"n": 9007199254740993}')
  const [first] = answer.json.executions
  expect(first).toMatchObject({ job_id: 'a', attempt: 1, headers: { h: 'v' }, lease_ms: 15_000 })
  const beat = await report(other, 't', { ...first, event: 'attempt.heartbeat', progress: 0.5, logs: 'hello' })
  expect(beat.json).toEqual({ abort: [] })
  await until(async () => (await client.get('a')).progress === 0.5)
  expect(await client.get('a')).toMatchObject({ status: 'RUNNING', owner: 'w' })
  await report(serving, 't', { ...first, event: 'attempt.succeeded', result: '123' })
  expect(await client.result('a')).toBe('123')

  const [second] = await claim(serving, 't')
  expect(second.results).toEqual({ a: '123' })
  await client.cancel('b', wait)
  await until(
    async () => (await report(other, 't', { ...second, event: 'attempt.heartbeat' })).json.abort[0] === second.token,
  )
})

deploymentTest('a worker starts no job that was cancelled while the worker was frozen', (deployment) => {
  const worker = [process.execPath, CLI, 'worker', require.resolve('../../examples/conformance.mjs')]
  return expectNoStartFromLateAnswer(deployment, ['sh', '-c', 'exec "$@" --url "$DUEWHEEL_URL"', 'sh', ...worker])
})

deploymentTest('a success with an invalid follow-up is a failure', async (deployment) => {
  const server = await deployment.server('server', { allowFollowUps: ['t'] })
  await deployment.client.schedule({ jobId: 'a', type: 't' })
  const follow_ups = [{ job_id: 'b', type: 't', dealy: '1s' }]
  await report(server, 't', { ...(await claim(server, 't'))[0], event: 'attempt.succeeded', follow_ups })
  const message = expect.stringContaining('did you mean "delay"')
  await expect(deployment.client.result('a')).rejects.toMatchObject({ code: 'invalid_follow_up', message })
})

deploymentTest('bad claims and reports are refused by name', async (deployment) => {
  const server = await deployment.server()
  const named = { job_id: 'a', scheduled_time: 1, token: 't' }
  for (const [path, body, field] of [
    ['t/claim', {}, 'worker'],
    ['t/claim', { worker: 'w', max: 1001 }, 'max'],
    ['t/claim', { worker: 'w', wait: '1m' }, 'wait'],
    ['t/claim', { worker: 'w', slots: 1 }, 'slots'],
    ['a%20b/claim', { worker: 'w' }, 'type'],
    ['t/reports', [], 'reports'],
    ['t/reports', { reports: [{ ...named, event: 'attempt.succeded' }] }, 'reports[0].event'],
    ['t/reports', { reports: [{ ...named, event: 'attempt.succeeded', reslt: 1 }] }, 'reports[0].reslt'],
    ['t/reports', { reports: [{ ...named, event: 'attempt.failed' }, { event: 'attempt.failed' }] }, 'reports[1]'],
  ]) {
    expect(await http(server, 'POST', `/work/${path}`, body)).toMatchObject({ status: 400, json: { field } })
  }
})

deploymentTest('a caller that has gone takes no job with it', async (deployment) => {
  const [other, serving] = await twoServers(deployment, 't')
  const { client } = deployment
  await client.schedule({ jobId: 'opener', type: 't' })
  await report(serving, 't', { ...(await claim(serving, 't'))[0], event: 'attempt.succeeded' })
  for (const [name, { url }] of Object.entries({ near: serving, far: other })) {
    const gone = request(`${url}/work/t/claim`, { method: 'POST' }).on('error', () => {})
    gone.end(JSON.stringify({ worker: name }))
    await until(async () => (await namesOf(serving, 't')).some(({ client_id }) => client_id === name))
    gone.destroy()
    await client.schedule({ jobId: name, type: 't' }, wait)
    await report(serving, 't', { ...(await claim(serving, 't'))[0], event: 'attempt.succeeded' })
    await client.result(name)
    expect((await client.get(name)).history.filter(({ handedBack }) => !handedBack)).toMatchObject([{ owner: 'w' }])
  }
})

deploymentTest(
  'more workers than partitions share a type, beside a Kafka worker, and are listed',
  async (deployment) => {
    const server = await deployment.server()
    const { client } = deployment
    const names = Array.from({ length: 10 }, (_, index) => `w${index}`)
    const claims = names.map(async (worker) => {
      for (;;) {
        const [execution] = await claim(server, 't', { worker })
        if (execution) return execution.job_id
      }
    })
    await client.scheduleMany(names.map((jobId) => ({ jobId, type: 't' })))
    expect((await Promise.all(claims)).sort()).toEqual(names)
    expect((await namesOf(server, 't')).map(({ client_id, via }) => [client_id, via]).sort()).toEqual(
      names.map((name) => [name, 'http']),
    )
    expect((await cliFor(deployment, server)(['status']).outcome()).stdout).toMatch(
      /Workers over HTTP for t: w\d, .* and 5 more/,
    )

    await httpWorker(deployment, server, { mixed: () => 'http' })
    await deployment.worker({ mixed: () => 'kafka' })
    const results = new Set()
    await until(
      async () => results.add(await client.result((await client.schedule({ type: 'mixed' })).jobId)).size === 2,
    )
  },
)

deploymentTest("a type's limits bind workers over HTTP, even with a backlog on its topic", async (deployment) => {
  const [other] = await twoServers(deployment, 'few')
  const { client } = deployment
  await client.scheduleMany(['few', 'slow'].flatMap((type) => Array.from({ length: 12 }, () => ({ type }))))
  await deployment.seen({ event: 'run.queued' }, 24)
  await client.operations.setType('few', { concurrency: 2 })
  await client.operations.setType('slow', { rate: '5/s' })
  let [running, runningMax] = [0, 0]
  const few = async () => {
    runningMax = Math.max(runningMax, ++running)
    await new Promise((resolve) => setTimeout(resolve, 300))
    running--
  }
  for (const name of ['x', 'y']) await httpWorker(deployment, other, { few, slow: () => {} }, { name })
  await deployment.seen({ event: 'run.succeeded' }, 24)
  expect(runningMax).toBe(2)
  const starts = (await deployment.seen({ event: 'attempt.started', type: 'slow' }, 12)).map(({ at }) => at.getTime())
  expect(Math.max(...starts) - Math.min(...starts)).toBeGreaterThan(1500)
})

deploymentTest('keys, pauses, leads and follow-ups apply to a worker over HTTP', async (deployment) => {
  const server = await deployment.server('server', { allowFollowUps: ['*'] })
  const { client } = deployment
  const order = []
  await client.operations.setType('keyed', { perKey: { ordered: true }, paused: true })
  await client.operations.setType('early', { lead: '2s' })
  await httpWorker(deployment, server, {
    keyed: ({ payload }) => void order.push(payload),
    early: ({ scheduledTime }) => Date.now() - scheduledTime,
    parent: ({ followUp }) => void followUp({ jobId: 'child', type: 'early' }),
  })
  await client.scheduleMany([0, 1, 2, 3].map((payload) => ({ key: 'acme', type: 'keyed', payload })))
  await client.result((await client.schedule({ type: 'parent' })).jobId)
  await deployment.seen({ jobId: 'child', event: 'run.succeeded' })
  await deployment.untilLeadIsUsed('early')
  for (const { result } of await deployment.seen({ type: 'early', event: 'run.succeeded' })) {
    expect(result).toBeGreaterThanOrEqual(0)
  }
  expect(order).toEqual([])
  await client.operations.setType('keyed', { paused: false })
  await deployment.seen({ type: 'keyed', event: 'run.succeeded' }, 4)
  expect(order).toEqual([0, 1, 2, 3])
})

deploymentTest('the death of the server that gave an attempt out does not interrupt it', async (deployment) => {
  const first = await deployment.serverProcess('a')
  const second = await deployment.serverProcess('b')
  let finish
  const finished = new Promise((resolve) => (finish = resolve))
  await httpWorker(
    deployment,
    { url: [first.url, second.url] },
    { t: ({ signal }) => finished.then(() => signal.aborted) },
  )
  await deployment.client.schedule({ jobId: 'long', type: 't' })
  await deployment.seen({ event: 'attempt.started' })
  const { owner } = (await http(first, 'GET', '/cluster')).json.shards[shardOf('t', 4)]
  await (owner === first.url ? first : second).kill()
  await deployment.client.schedule({ jobId: 'next', type: 't' })
  await deployment.seen({ jobId: 'next', event: 'attempt.started' })
  finish()
  expect(await deployment.client.result('long')).toBe(false)
  expect((await deployment.client.get('long')).history).toMatchObject([{ outcome: 'succeeded' }])
})

deploymentTest('a client and a worker need only a URL and a token', async (deployment) => {
  const { url } = await deployment.server('server', { token: ['secret'] })
  const client = new Client({ url, token: 'secret' })
  await expect(new Worker({ url, handlers: { t() {} } }).start()).rejects.toThrow(/401/)
  const handlers = {
    t: ({ payload, attempt }) => (payload === 'bad' ? new PermanentError('no') : [payload, attempt]),
  }
  await httpWorker(deployment, { url }, handlers, { token: 'secret' })
  try {
    const events = client.events({ jobId: '..', from: 'start' })
    const job = { jobId: '..', type: 't', payload: 2n ** 63n }
    expect(await client.schedule(job, wait)).toMatchObject({ jobId: '..', outcome: 'created' })
    expect(await client.result('..')).toEqual([2n ** 63n, 1])
    expect(await client.schedule(job, wait)).toEqual({ jobId: '..', outcome: 'unchanged', status: 'SUCCEEDED' })
    expect((await events.next()).value).toMatchObject({ event: 'job.scheduled', at: expect.any(Date) })
    await events.return()

    await client.scheduleMany([
      { jobId: 'bad', type: 't', payload: 'bad' },
      { jobId: 'often', type: 't', every: '1s' },
    ])
    await expect(client.result('bad')).rejects.toMatchObject({ code: 'permanent_error' })
    expect(await client.result('often')).toEqual([null, 1])
    await expect(client.cancel('nobody')).rejects.toMatchObject({ code: 'not_found' })
    await expect(client.scheduleMany([{ type: 't' }, { type: 't', calendar: 'none' }])).rejects.toThrow(/index 1/)
    expect(() => client.events({ group: 'g' })).toThrow(/needs brokers/)
  } finally {
    await client.close()
  }
})
