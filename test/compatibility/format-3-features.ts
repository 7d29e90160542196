import { snooze, waitForCallback, Worker } from '../../src'
import { TYPES_HEADER } from '../../src/protocol/commands'
import { shardOf } from '../../src/protocol/partition'
import { until } from '../support/until'

// What a stored namespace of format 3 has beside format 2's jobs, and how a later release shows that it all still works.
// Nothing here may change as years pass. So `/bulk`, whose finished operations are forgotten after a day, is no path.

const FAR = '2200-01-01T00:00:00Z'
const wait = { wait: true }
const HELD = { jobId: 'held-by-call', type: 'long', after: ['changed-by-call'], children: 1, runAt: FAR }

export const FORMAT_3_PATHS = ['/rejected', '/audit', '/namespace']

/** The namespace has two shards. */
export async function storeFormat3Features(client, place, tools) {
  const long = { type: 'long' }
  await client.scheduleMany([
    { ...long, jobId: 'rule', rrule: 'FREQ=WEEKLY;INTERVAL=2;BYDAY=TU;BYHOUR=9', startAt: FAR, alertAfter: '4h' },
    { ...long, jobId: 'zoned', every: '1 day', startAt: '2200-01-01T09:00+09:00' },
    { ...long, jobId: 'called-back', alertAfter: '1s' },
    { ...long, jobId: 'called-early', commandId: 'first' },
    { ...long, jobId: 'erased', runAt: FAR, commandId: 'once' },
    { jobId: '{acme}auto', type: 'self-paced', runAt: FAR },
  ])
  await client.delete('erased', wait)
  await client.cancel('nothing', wait).catch(() => undefined)

  // One call has lost its child's command, and another its own.
  await client.schedule(HELD, wait)
  await client.schedule({ ...HELD, sentWith: { call: 'first', children: ['lost-child'] } }, wait)
  const sentWith = { call: 'second', waiters: [HELD.jobId] }
  await client.schedule({ ...long, jobId: 'changed-by-call', runAt: FAR, sentWith })
  await until(async () => (await client.get(HELD.jobId)).waitingFor.ownCommand)

  // On another shard's partition, and from a caller who may not know of the job that it waits for.
  const value = JSON.stringify({ ...long, after: ['pending'], if_failed: 'run', run_at: FAR })
  const headers = [{ name: TYPES_HEADER, value: Buffer.from('long') }]
  const partition = 1 - shardOf('forbidden', 2)
  await tools.producer.send({ topic: `${place.namespace}.jobs`, partition }, [{ key: 'forbidden', value, headers }])

  const handlers = {
    async long({ jobId, step }) {
      await step('ask', () => `asked for ${jobId}`)
      if (jobId === 'called-early') await client.callback(jobId, 'early', wait)
      return jobId === 'called-early' ? snooze('36000d') : waitForCallback('36000d')
    },
  }
  const worker = new Worker({ ...place, handlers, name: 'worker-3' })
  await worker.start()
  for await (const { event } of client.events({ jobId: 'called-back', from: 'start' })) {
    if (event === 'run.overdue') break
  }
  await until(async () => (await client.get('called-back')).waitingFor?.reason === 'callback')
  await until(async () => (await client.get('called-early')).history[0]?.outcome === 'snoozed')
  await until(async () => (await client.get('forbidden')).dependencies[0].state === 'forbidden')
  await worker.stop()
}

export async function finishFormat3Features(client, place) {
  const { findings } = await client.operations.status()
  expect(findings.filter(({ code }) => code === 'run_overdue')).toMatchObject([
    { message: expect.stringContaining('called-back') },
  ])
  const handlers = {
    async long({ jobId, step, callback, failedDependencies }) {
      if (jobId === 'forbidden') return failedDependencies
      const asked = await step('ask', () => 'asked again')
      return callback ? [asked, callback] : waitForCallback('1h')
    },
  }
  const worker = new Worker({ ...place, handlers })
  await worker.start()
  try {
    await client.callback('called-back', 'paid', wait)
    expect(await client.result('called-back')).toEqual(['asked for called-back', 'paid'])
    for (const jobId of ['called-early', 'forbidden']) await client.trigger(jobId, wait)
    expect(await client.result('called-early')).toEqual(['asked for called-early', 'early'])
    expect(await client.result('forbidden')).toEqual(['pending'])
    await client.schedule(HELD, wait)
    expect((await client.get(HELD.jobId)).waitingFor).toMatchObject({ ownCommand: false, childCommands: 1 })
    const sentWith = { call: 'first', parent: true }
    await client.schedule({ jobId: 'lost-child', type: 'long', parent: HELD.jobId, runAt: FAR, sentWith })
    await until(async () => (await client.get(HELD.jobId)).waitingFor.reason === 'jobs')
    const repeat = { jobId: 'called-early', type: 'long', payload: 'other', commandId: 'first' }
    expect(await client.schedule(repeat, wait)).toMatchObject({ outcome: 'unchanged' })
  } finally {
    await worker.stop()
  }
}
