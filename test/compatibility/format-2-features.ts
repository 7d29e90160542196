import { PermanentError, Worker } from '../../src'
import { until } from '../support/until'

// What a stored namespace of format 2 has beside format 1's jobs, and how a later release shows that it all still works.

const FAR = '2200-01-01T00:00:00Z'
const wait = { wait: true }

export const FORMAT_2_PATHS = ['/calendars', '/types/tenant/key-settings', '/types?counts=false']

/** It expects the jobs `pending` and `failed`. */
export async function storeFormat2Features(client, place) {
  const { operations } = client
  await operations.setType('tenant', { perKey: { ordered: 'strict', rate: '100/s' } })
  await operations.setKey('tenant', 'globex', { paused: true, weight: 3 })
  await operations.setType('step', { lead: '1s', events: 'outcomes' })
  await operations.setCalendar('closed', { hours: '09:00-17:00', timezone: 'UTC', except: ['2020-01-01..2119-12-31'] })

  const step = { type: 'step' }
  await client.scheduleMany([
    { jobId: '{acme}1', type: 'tenant' },
    { jobId: '{acme}2', type: 'tenant' },
    { jobId: '{globex}1', type: 'tenant', priority: 'high' },
    { ...step, jobId: 'monthly', every: '1 month', startAt: FAR, calendar: { days: 'MON-FRI', ifClosed: 'skip' } },
    { ...step, jobId: 'at-opening', calendar: 'closed' },
    { ...step, jobId: 'expiring', runAt: FAR, expireAfter: '1d', backoff: { delays: ['1d', '3d'] } },
    { ...step, jobId: 'expired', runAt: '2020-01-01T00:00:00Z', expireAfter: '1d' },
    { ...step, jobId: 'sender', parent: 'open-parent' },
    { ...step, jobId: 'early-child', parent: 'late-parent' },
    { ...step, jobId: 'open-parent', children: 'open', ifFailed: 'run' },
    { ...step, jobId: 'merge', after: ['sender', 'pending'] },
    { ...step, jobId: 'downstream', after: ['failed'] },
    ...['bulk-1', 'bulk-2', 'deleted'].map((jobId) => ({ ...step, jobId, runAt: FAR })),
  ])
  await client.debounce({ ...step, jobId: 'debounced', payload: 1, delay: '36000d', maxWait: '36500d' })
  await client.delete('deleted', wait)
  await operations.bulk('pause', { prefix: 'bulk-' })

  const handlers = {
    tenant({ log }) {
      log('calling acme')
      // A real stack would name the machine that it was made on.
      throw Object.assign(new PermanentError('refused'), { stack: 'PermanentError: refused\n    at tenant' })
    },
    step: ({ jobId, followUp }) => jobId === 'sender' && followUp({ ...step, jobId: 'follow-up', runAt: FAR }),
  }
  const worker = new Worker({ ...place, handlers, name: 'worker-2' })
  await worker.start()
  await client.result('early-child')
  await until(async () => (await client.get('{acme}2')).waitingFor?.held === 'failed_run')
  await until(async () => (await client.get('merge')).waitingFor.jobs.length === 1 && client.get('follow-up'))
  await until(async () => (await client.get('open-parent')).childCounts.succeeded === 1)
  await worker.stop()
}

/** `finishOthers` runs the jobs of format 1, some of which these wait for. */
export async function finishFormat2Features(client, place, finishOthers) {
  const { operations } = client
  const order = []
  const handlers = {
    tenant: ({ jobId }) => order.push(jobId),
    step: ({ payload, results, children }) => ({ payload, results, children }),
  }
  const worker = new Worker({ ...place, handlers })
  await worker.start()
  try {
    await client.retry('{acme}1', wait)
    await client.result('{acme}2')
    await operations.setKey('tenant', 'globex', { paused: false })
    await client.result('{globex}1')
    expect(order).toEqual(['{acme}1', '{acme}2', '{globex}1'])

    await operations.setCalendar('closed', {})
    await client.result('at-opening')
    await client.debounce({ type: 'step', jobId: 'debounced', payload: 2, delay: '0s' }, wait)
    expect(await client.result('debounced')).toMatchObject({ payload: 2 })
    await client.update('open-parent', { children: 1 }, wait)
    await client.schedule({ type: 'step', jobId: 'late-parent', children: 1 })
    for (const jobId of ['open-parent', 'late-parent']) {
      expect(await client.result(jobId)).toMatchObject({ children: { succeeded: 1 } })
    }
    expect(await operations.bulk('resume', { prefix: 'bulk-' })).toMatchObject({ changed: 2 })
    expect(await client.get('deleted')).toBeNull()

    await finishOthers()
    expect(await client.result('merge')).toMatchObject({ results: { sender: 'follow-up', pending: {} } })
    await until(async () => (await client.get('downstream')).status === 'SUCCEEDED')
  } finally {
    await worker.stop()
  }
}
