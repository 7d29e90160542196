// The memory for requests is taken only as it is used, and is always given back.
import { once } from 'node:events'
import { request } from 'node:http'
import { connect } from 'node:net'
import { json } from 'node:stream/consumers'
import { deploymentTest, http } from '../support/deployment'
import { until } from '../support/until'

/** Sends a body in chunks, and holds its end back until `finish` is called. */
function beginBatch(server, body) {
  const call = request(`${server.url}/batch`, { method: 'POST', agent: false })
  const answer = once(call, 'response').then(async ([response]) => ({
    status: response.statusCode,
    json: await json(response),
  }))
  const sent = new Promise((resolve) => call.write(body, resolve))
  return { sent, finish: () => (call.end(), answer) }
}

const padded = (jobId, bytes) => JSON.stringify({ job_id: jobId, type: 'email', delay: '1h' }).padEnd(bytes)
const finishAll = async (calls) => {
  await Promise.all(calls.map(({ sent }) => sent))
  return Promise.all(calls.map(({ finish }) => finish()))
}

deploymentTest('bodies that come in chunks are charged for what they hold', async (deployment) => {
  const server = await deployment.server()
  const begin = (count, bytes) =>
    Array.from({ length: count }, (_, index) => beginBatch(server, `${padded(`job-${index}`, bytes)}\n`))
  expect((await finishAll(begin(20, 100))).map(({ status }) => status)).toEqual(Array(20).fill(200))

  const large = await finishAll(begin(10, 15_000_000))
  expect(new Set(large.map(({ status, json }) => json.code ?? status))).toEqual(new Set([200, 'overloaded']))
  expect(await finishAll(begin(1, 20_000_000))).toMatchObject([{ status: 413, json: { code: 'too_large' } }])
})

deploymentTest('a client that pipelines requests and goes away leaves nothing taken', async (deployment) => {
  const server = await deployment.server()
  const payload = 'x'.repeat(500_000)
  await deployment.client.schedule({ jobId: 'large', type: 'email', delay: '1h', payload }, { wait: true })
  const sockets = []
  const statusOfLargeBatch = async () => (await http(server, 'POST', '/batch', padded('other', 15_000_000))).status
  // A hundred at a time, since a read that queues for five seconds gets a small refusal, which takes no memory.
  await until(async () => {
    sockets.push(connect(new URL(server.url).port, '127.0.0.1').pause())
    sockets.at(-1).write('GET /jobs/large HTTP/1.1\r\nHost: localhost\r\n\r\n'.repeat(100))
    return (await statusOfLargeBatch()) === 503
  })
  for (const socket of sockets) socket.destroy()
  await until(async () => (await statusOfLargeBatch()) === 200)
  expect((await http(server, 'GET', '/jobs/large')).json.payload).toBe(payload)
})

deploymentTest('a server with no memory left for requests still answers pings', async (deployment) => {
  const server = await deployment.server()
  // Each of these is charged exactly 1 MiB for a body that never comes.
  const head = `POST /batch HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: ${248 * 1024}\r\n\r\n`
  const sockets = []
  const statusOf = async (path) => (await http(server, 'GET', path)).status
  try {
    await until(async () => {
      sockets.push(...Array.from({ length: 40 }, () => connect(new URL(server.url).port, '127.0.0.1')))
      for (const socket of sockets.slice(-40)) socket.write(head)
      // Each is told to continue once it has been read. More before that could overflow the listener's backlog.
      await Promise.all(sockets.slice(-40).map((socket) => once(socket, 'data')))
      return (await statusOf('/internal/forwarding')) === 503
    })
    expect(await statusOf('/internal/ping')).toBe(200)
  } finally {
    for (const socket of sockets) socket.destroy()
  }
})
