const { once } = require('node:events')
const { createServer } = require('node:http')
const { RegistryClient } = require('../../dist/registry/registry-client')

/** Asks a stand-in that gives one answer to everything. */
async function fetchFrom(answer) {
  const server = createServer((_, response) => answer(response)).listen(0, '127.0.0.1')
  await once(server, 'listening')
  const client = new RegistryClient(`http://user:hidden@127.0.0.1:${server.address().port}`, 'witness')
  return client.fetch(1).finally(() => (server.close(), server.closeAllConnections()))
}
const json = (status, body) => (response) =>
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body))

test.concurrent.each([
  ['a page of HTML', (response) => response.end('<html>')],
  ['an empty object', json(200, {})],
  ['a redirect', (response) => response.writeHead(302, { location: '/login' }).end()],
  ['404 for everything', json(404, { error_code: 40403, message: 'not found' })],
  ['a refused password', json(401, { message: 'no' })],
  ['a reset connection', (response) => response.destroy()],
  [
    'half an answer',
    (response) => response.writeHead(200, { 'content-length': 99 }).write('{', () => response.destroy()),
  ],
])('%s is an outage, and no verdict on a record', async (_, answer) => {
  await expect(fetchFrom(answer)).rejects.toMatchObject({
    name: 'RegistryFailure',
    message: expect.not.stringContaining('hidden'),
  })
})

test('a default that Java lets through is no obstacle', async () => {
  const schema = { type: 'record', name: 'A', fields: [{ name: 'type', type: ['null', 'string'], default: 'a' }] }
  expect(await fetchFrom(json(200, { schema: JSON.stringify(schema) }))).toMatchObject({ fields: [{ name: 'type' }] })
})
