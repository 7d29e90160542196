import { once } from 'node:events'
import { createServer } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import { PermanentError, RetryAfterError, snooze } from '../../src'
import { CliProcess } from '../support/cli-process'
import { deploymentTest, http } from '../support/deployment'

const upTo = (count) => Array.from({ length: count }, (_, index) => index)

deploymentTest('an operator sees why a job waits, and controls its key', async (deployment) => {
  const server = await deployment.server()
  const { client } = deployment
  const cli = (...args) => new CliProcess([...args, '--url', server.url]).output()
  const key = 'a/b c'
  expect(await cli('types', 'hook', '--key-rate', '100/s')).toContain('each key: 100/s')
  expect(await cli('types', 'hook', '--ordered', 'strict')).toContain('each key: strictly ordered, 100/s')
  expect(await cli('keys', 'hook', key, '--pause')).toContain('is paused')
  await client.scheduleMany(upTo(3).map((index) => ({ type: 'hook', jobId: `{${key}}${index}`, payload: index })))
  expect((await client.get(`{${key}}1`)).waitingFor).toEqual({
    reason: 'key',
    key,
    held: 'paused',
    until: null,
    failedRun: null,
  })
  expect((await http(server, 'GET', '/types/hook/keys')).json.keys).toMatchObject([
    { key, waiting: 3, running: 0, held: 'paused', paused: true },
  ])
  expect((await http(server, 'GET', '/metrics')).body).toMatch(/duewheel_held_keys\{type="hook".*\} 1/)

  await deployment.worker({
    hook: ({ payload }) => (payload === 0 ? Promise.reject(new PermanentError('no')) : payload),
  })
  await client.operations.setKey('hook', key, { paused: false })
  await deployment.seen({ event: 'run.failed' })
  expect(await cli('keys', 'hook')).toContain(`{${key}}0 has failed, and must be retried or dismissed`)
  expect(await cli('get', `{${key}}2`)).toMatch(/Waits for +the key a\/b c: /)
  expect(await client.operations.key('hook', key)).toMatchObject({
    waiting: 2,
    failedRun: { jobId: `{${key}}0`, failedAt: expect.any(Date) },
  })
  await cli('dismiss', `{${key}}0`)
  expect(await client.result(`{${key}}2`)).toBe(2)
  expect((await http(server, 'GET', '/dead')).json.runs).toEqual([])
  expect(await client.operations.keys('hook')).toEqual([])
  expect(JSON.parse(await cli('types', 'hook', '--no-paced', '--json'))).toMatchObject({ paced: false, per_key: null })
  expect(await cli('types', 'hook', '--auto-paced')).toContain('paced automatically')
})

deploymentTest('bad settings and priorities are refused with what to do', async (deployment) => {
  const server = await deployment.server()
  await http(server, 'PATCH', '/types/ordered', { per_key: { ordered: true } })
  await http(server, 'PATCH', '/types/plain', { paced: false })
  const cases = [
    ['PUT', '/jobs/a', { type: 'plain', priority: 'high' }, 'not_paced', 'duewheel types plain --paced'],
    ['PUT', '/jobs/a', { type: 'ordered', priority: 'urgent' }, 'invalid_field', 'high'],
    ['PUT', '/jobs/a', { type: 'ordered', key: 'acme' }, 'invalid_field', '"{acme}a"'],
    ['PATCH', '/types/plain/keys/acme', { paused: true }, 'not_paced', 'duewheel types plain --paced'],
    ['PATCH', '/types/ordered/keys/acme', { concurrency: 2 }, 'invalid_field', 'ordered'],
    ['PATCH', '/types/ordered/keys/acme', { wieght: 2 }, 'unknown_field', 'weight'],
    ['PATCH', '/types/ordered/keys/acme', { rate: 'fast' }, 'invalid_field', '100/s'],
    ['PATCH', '/types/ordered', { paced: false }, 'invalid_field', 'per_key'],
    ['PATCH', '/types/plain', { per_key: { ordered: 'yes' } }, 'invalid_field', '"strict"'],
    ['PATCH', '/types/plain', { per_key: { ordered: true, concurrency: 5 } }, 'invalid_field', 'one job at a time'],
  ]
  for (const [method, path, body, code, advice] of cases) {
    expect((await http(server, method, path, body)).json).toMatchObject({
      code,
      detail: expect.stringContaining(advice),
    })
  }
  expect((await http(server, 'GET', '/types')).json.types).toMatchObject([
    { type: 'ordered', paced: true, per_key: { ordered: true } },
    { type: 'plain', paced: false, per_key: null },
  ])
})

deploymentTest('a change to per_key keeps the members that it leaves out', async (deployment) => {
  const { url } = await deployment.server()
  const { operations } = deployment.client
  await Promise.all(
    [{ ordered: true }, { rate: '5/s' }, { concurrency: 1 }].map((perKey) => operations.setType('hook', { perKey })),
  )
  const changed = await new CliProcess(['types', 'hook', '--key-concurrency', 'none', '--json', '--url', url]).output()
  expect(JSON.parse(changed).per_key).toEqual({ ordered: true, rate: '5/s', concurrency: null })
  await operations.apply({ types: { hook: { perKey: { concurrency: 2 } } } })
  expect(await operations.types()).toMatchObject([{ perKey: { ordered: false, rate: null, concurrency: 2 } }])
})

deploymentTest('a snooze, an error and a 429 can each hold a whole key', async (deployment) => {
  await deployment.server()
  const { client } = deployment
  const endpoint = createServer((_, response) => response.writeHead(429, { 'retry-after': '3600' }).end())
  await once(endpoint.listen(0, '127.0.0.1'), 'listening')
  deployment.adopt({ kill: () => endpoint.close().closeAllConnections() })
  deployment.process('worker', ['--type', 'posted', '--webhook', `http://127.0.0.1:${endpoint.address().port}`])
  await deployment.worker({
    snoozed: () => snooze('1h', { holdKey: true }),
    thrown: () => Promise.reject(new RetryAfterError('slow down', '1h')),
  })
  for (const type of ['snoozed', 'thrown', 'posted']) {
    await client.operations.setType(type, { paced: true })
    await client.schedule({ type, key: 'acme' })
    const [{ nextRunAt }] = await deployment.seen({ type, event: 'run.retrying' })
    const { jobId } = await client.schedule({ type, key: 'acme' })
    expect((await client.get(jobId)).waitingFor).toMatchObject({ held: 'hold_key', until: nextRunAt })
  }
})

deploymentTest(
  "a type's own concurrency holds beside its keys' limits, and a held backlog can be let go",
  async (deployment) => {
    await deployment.server()
    const { client } = deployment
    await client.operations.setType('hook', { concurrency: 3, perKey: { concurrency: 2 } })
    await client.operations.setKey('hook', 'held', { paused: true })
    const [running, most] = [{}, {}]
    const count = (names, change) => {
      for (const name of names) {
        running[name] = (running[name] ?? 0) + change
        most[name] = Math.max(most[name] ?? 0, running[name])
      }
    }
    await deployment.worker({
      async hook({ payload: key }) {
        count(['all', key], 1)
        await sleep(50)
        count(['all', key], -1)
      },
    })
    const keys = ['acme', 'globex', 'held']
    await client.scheduleMany(upTo(20).flatMap(() => keys.map((key) => ({ type: 'hook', key, payload: key }))))
    await deployment.seen({ event: 'run.succeeded' }, 40)
    expect(most.held).toBeUndefined()
    expect(Math.max(most.acme, most.globex)).toBeLessThanOrEqual(2)

    await expect(client.operations.setType('hook', { paced: false, perKey: null })).rejects.toMatchObject({
      code: 'conflict',
    })
    await expect(client.operations.apply({ types: { hook: { paced: false } } }, { dryRun: true })).rejects.toThrow(
      '1 paused key',
    )
    await client.operations.setKey('hook', 'held', { paused: false })
    await client.operations.setType('hook', { paced: false, perKey: null })
    await deployment.seen({ event: 'run.succeeded' }, 60)
    expect(most.all).toBe(3)
  },
)
