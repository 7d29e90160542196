import { createHmac } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { TestScheduler } from '../../src/testing'
import { webhookHandler } from '../../src/worker/handlers/webhook'

/** Runs one job against an endpoint that gives these statuses in turn, and then 200. */
async function deliver(secrets, statuses = []) {
  const calls = []
  const endpoint = createServer((request, response) => {
    response.writeHead(statuses[calls.push(request.headers) - 1] ?? 200, { connection: 'close' }).end()
  })
  await once(endpoint.listen(0, '127.0.0.1'), 'listening')
  const hook = webhookHandler(`http://127.0.0.1:${endpoint.address().port}`, secrets)
  const scheduler = new TestScheduler({ handlers: { hook } })
  await scheduler.schedule({ jobId: 'a', type: 'hook', payload: 1, maxAttempts: 10 })
  await scheduler.advance('1d')
  endpoint.close()
  return { calls, status: (await scheduler.get('a')).status }
}

const secretOf = (key) => `whsec_${btoa(key)}`

test.each([
  [`${secretOf('new')},${secretOf('old')}`, ['new', 'old']],
  [`${secretOf('new')} ${secretOf('old')}`, ['new', 'old']],
  [`plain, with a comma, ${secretOf('new')}`, ['plain, with a comma', 'new']],
])('each of the secrets %s signs a call', async (secrets, keys) => {
  const [headers] = (await deliver(secrets)).calls
  const content = `${headers['webhook-id']}.${headers['webhook-timestamp']}.1`
  expect(headers['webhook-signature'].split(' ')).toEqual(
    keys.map((key) => `v1,${createHmac('sha256', key).update(content).digest('base64')}`),
  )
})

test('only a 410 ends the attempts', async () => {
  expect(await deliver('secret', [400, 401, 403, 404, 422])).toMatchObject({
    calls: { length: 6 },
    status: 'SUCCEEDED',
  })
  expect(await deliver('secret', [410])).toMatchObject({ calls: { length: 1 }, status: 'FAILED' })
})
