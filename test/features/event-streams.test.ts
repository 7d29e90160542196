import { createInterface } from 'node:readline'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { openHttp } from '../../src/support/http-call'
import { deploymentTest, http } from '../support/deployment'

/** Reads as a browser does, until `count` events have come. Returns their job ids, and the last id. */
async function read(server, path, count, lastId) {
  const done = new AbortController()
  const headers = lastId && { 'last-event-id': lastId }
  const response = await openHttp(server.url, { method: 'GET', path, headers }, done.signal)
  const jobIds = []
  let id
  for await (const line of createInterface(response.on('error', () => {})).on('error', () => {})) {
    if (line.startsWith('data: ')) jobIds.push(JSON.parse(line.slice(6)).job_id)
    if (line.startsWith('id: ')) id = line.slice(4)
    if (line === '' && jobIds.length === count) break
  }
  done.abort()
  return { jobIds, id }
}

deploymentTest('a stream resumes at its last id, on another server, with no gap and no repeat', async (deployment) => {
  const { client } = deployment
  const first = await deployment.server('first')
  await client.schedule({ jobId: 'earlier', type: 'a', delay: '1h' }, { wait: true })
  const opened = await read(first, '/events?type=a', 0)
  const jobIds = Array.from({ length: 20 }, (_, index) => `job-${index}`)
  await client.scheduleMany(jobIds.map((jobId) => ({ jobId, type: 'a', delay: '1h' })))
  await client.schedule({ type: 'other', delay: '1h' })

  const some = await read(first, '/events?type=a', 7, opened.id)
  await first.stop()
  const second = await deployment.server('second')
  const rest = await read(second, '/events?type=a&from=start', 13, some.id)
  expect([...some.jobIds, ...rest.jobIds].sort()).toEqual(jobIds.toSorted())
  await client.schedule({ jobId: 'last', type: 'a', delay: '1h' })
  expect((await read(second, '/events?type=a', 1, rest.id)).jobIds).toEqual(['last'])

  for (const id of ['1.2', 'no such id']) {
    const { json } = await http(second, 'GET', '/events', undefined, { headers: { 'last-event-id': id } })
    expect(json).toMatchObject({ status: 400, field: 'Last-Event-ID' })
  }
})

deploymentTest("a caller's timeout ends events() and result(), whatever is garbage collected", async (deployment) => {
  const { client } = deployment
  await deployment.server()
  await client.schedule({ jobId: 'a', type: 'a', delay: '1h' }, { wait: true })
  setFlagsFromString('--expose-gc')
  const collecting = setInterval(runInNewContext('gc'), 300)
  const outcomes = await Promise.all([
    client.events({ jobId: 'none', signal: AbortSignal.timeout(1000) }).next(),
    client.result('a', { signal: AbortSignal.timeout(1000) }).catch(({ name }) => name),
  ]).finally(() => clearInterval(collecting))
  expect(outcomes).toEqual([{ done: true, value: undefined }, 'TimeoutError'])
})
