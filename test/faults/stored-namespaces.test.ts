import { LATEST_FORMAT } from '../../src/model/format'
import { finishFormat2Features } from '../compatibility/format-2-features'
import { finishFormat3Features } from '../compatibility/format-3-features'
import { OpenedNamespace } from '../compatibility/opened-namespace'
import { archiveOf, STORED_FORMATS } from '../compatibility/stored-namespace'
import { http } from '../support/deployment'

const CASES = STORED_FORMATS.flatMap((format) => [
  [format, 'with its data directory', 'data'],
  [format, 'without its data directory', 'lost'],
])

test.each(CASES)(
  'a namespace of format %i opens whole %s, and its jobs finish',
  async (format, _, dataDir) => {
    const opened = await OpenedNamespace.open(archiveOf(format))
    const { place, tools, client, answers } = opened
    const echo = ({ rawPayload, headers }) => ({ rawPayload, headers })
    try {
      const server = await opened.server(dataDir)
      await expectAsStored(server, answers)
      expect((await http(server, 'GET', '/cluster')).json.format).toBe(LATEST_FORMAT)
      if (format >= 3) await finishFormat3Features(client, place)
      await opened.worker({ work: echo, held: echo })
      await (format === 1 ? finishJobs(client) : finishFormat2Features(client, place, () => finishJobs(client)))
      expect((await tools.read('orders')).map(({ key, value }) => `${key} ${value}`)).toEqual(['k later'])
      opened.expectNoErrors()
    } finally {
      await opened.close()
    }
  },
  180_000,
)

async function expectAsStored(server, { '/jobs': page, '/types': { types }, ...answers }) {
  for (const job of page.jobs) {
    // What was under way moves on with the time that has passed, but keeps its definition.
    const { job_id, payload, version, scheduled_time } = job
    const expected = ['QUEUED', 'RUNNING'].includes(job.status)
      ? { job_id, payload, version, scheduled_time }
      : { ...job }
    // The stored answers do not say that this one waits for its type's pause.
    if (job_id === 'held') expected.waiting_for = { reason: 'pause', scope: 'type' }
    expect((await http(server, 'GET', `/jobs/${encodeURIComponent(job_id)}`)).json).toMatchObject(expected)
  }
  // This type has limits, which now make it paced.
  const held = { ...types.find(({ type }) => type === 'held'), paced: true }
  for (const [path, answer] of Object.entries(answers)) {
    if (path.startsWith('/types?')) answer.types.find(({ type }) => type === 'held').paced = true
    expect((await http(server, 'GET', path)).json).toMatchObject(answer)
  }
  expect((await http(server, 'GET', '/types')).json.types[0]).toMatchObject(held)
}

async function finishJobs(client) {
  const wait = { wait: true }
  await client.operations.setType('held', { paused: false })
  await client.resume('paused', wait)
  for (const id of ['pending', 'message', 'paused', 'retrying']) await client.trigger(id, wait)
  expect(await client.operations.redrive({})).toEqual({ matched: 1, retried: 1 })
  for (const id of ['queued', 'running', 'retrying', 'failed', 'unread']) {
    expect((await client.result(id)).rawPayload).toBe(`"${id}"`)
  }
  expect(await client.result('pending')).toEqual({
    rawPayload: '{"big":9007199254740993,"price":1.10}',
    headers: { tenant: 'é', traceparent: `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01` },
  })
  for (const id of ['message', 'paused', 'held']) await client.result(id)
  expect(await client.result('succeeded')).toEqual({ sent: 1 })
  for (const id of ['cron', 'every']) {
    const events = client.events({ jobId: id, from: 'start' })
    await client.trigger(id, wait)
    for await (const { event } of events) if (event === 'run.succeeded') break
  }
}
