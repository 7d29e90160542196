import { once } from 'node:events'
import { createServer } from 'node:http'
import { RegistryClient } from '../../src/protocol/encoding/registry-client'

/** Asks a stand-in that gives one answer to everything. */
async function fetchFrom(answer, ask = (client) => client.fetch(1)) {
  const server = createServer((request, response) => answer(response, request)).listen(0, '127.0.0.1')
  await once(server, 'listening')
  const client = new RegistryClient(`http://user:hidden@127.0.0.1:${server.address().port}`, 'witness')
  return ask(client).finally(() => (server.close(), server.closeAllConnections()))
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

test('a failed connection is not passed off as an answer', async () => {
  await expect(fetchFrom((response) => response.destroy())).rejects.toThrow(/the schema 1: socket hang up$/)
})

const SCHEMA = { type: 'record', name: 'A', fields: [] }
const registerAt = (answer, calls = []) =>
  fetchFrom(
    (response, { method, url }) => {
      calls.push(`${method} ${url}`)
      ;(url.endsWith('/versions') ? answer : json(404, { error_code: 40401, message: 'no subject' }))(response)
    },
    (client) => client.register('new', SCHEMA),
  )

test("registering leaves a subject's compatibility to the registry", async () => {
  const calls = []
  expect(await registerAt(json(200, { id: 7 }), calls)).toBe(7)
  expect(calls).toEqual(['POST /subjects/new', 'POST /subjects/new/versions'])
})

test.each([
  [401, 'RegistryRefusal', 'credentials'],
  [409, 'RegistryRefusal', 'compatibility'],
  [422, 'RegistryRefusal', 'takes no such schema'],
  [503, 'RegistryFailure', 'could not register'],
])('a %d to a registration is a %s', async (status, name, words) => {
  await expect(registerAt(json(status, { message: 'no' }))).rejects.toMatchObject({
    name,
    message: expect.stringContaining(words),
  })
})

test('a default that Java lets through is no obstacle', async () => {
  const schema = { type: 'record', name: 'A', fields: [{ name: 'type', type: ['null', 'string'], default: 'a' }] }
  expect(await fetchFrom(json(200, { schema: JSON.stringify(schema) }))).toMatchObject({ fields: [{ name: 'type' }] })
})

test('a fetched schema keeps the logical types of its times', async () => {
  const fields = [{ name: 'run_at', type: ['null', { type: 'long', logicalType: 'local-timestamp-millis' }] }]
  expect(await fetchFrom(json(200, { schema: JSON.stringify({ ...SCHEMA, fields }) }))).toMatchObject({ fields })
})
