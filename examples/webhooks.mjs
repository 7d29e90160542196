// Delivers tenants' events to their endpoints: in order, at a rate that each can take, and with no tenant starving another.
// Each line of the input is an event, such as {"tenant":"acme","url":"http://localhost:8080/hook","body":{"order":1}}.
import { createInterface } from 'node:readline'
import { Client, PermanentError, RetryAfterError, Worker } from 'duewheel'

const place = { brokers: process.env.DUEWHEEL_BROKERS ?? 'localhost:9092', namespace: process.env.DUEWHEEL_NAMESPACE }

async function webhook({ payload: { url, body }, runKey, signal }) {
  const headers = { 'content-type': 'application/json', 'idempotency-key': encodeURIComponent(runKey) }
  const response = await fetch(url, { method: 'POST', headers, body: JSON.stringify(body), signal })
  await response.body?.cancel()
  const message = `the endpoint answered ${response.status}`
  if (response.status === 429) {
    throw new RetryAfterError(message, `${Number(response.headers.get('retry-after')) || 5}s`)
  }
  if (response.status === 410) throw new PermanentError(message)
  if (!response.ok) throw new Error(message)
}

const client = new Client(place)
await client.operations.setType('webhook', { perKey: { ordered: true, rate: '10/s' } })
await new Worker({ ...place, handlers: { webhook }, concurrency: 50 }).start()
console.log('ready')

for await (const line of createInterface(process.stdin)) {
  const { tenant, url, body } = JSON.parse(line)
  await client.schedule({
    type: 'webhook',
    key: tenant,
    payload: { url, body },
    timeout: '10s',
    backoff: { initial: '1s' },
  })
}
