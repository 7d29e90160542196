import { once } from 'node:events'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { json } from 'node:stream/consumers'
import { deploymentTest } from '../support/deployment'
import { until } from '../support/until'

const TENANTS = Array.from({ length: 200 }, (_, index) => `tenant-${index}`)
const [FLOOD, DOWN, BUSY] = TENANTS
const [FLOOD_EVENTS, EVENTS_EACH] = [2000, 3]
const upTo = (count) => Array.from({ length: count }, (_, index) => index)

deploymentTest('the webhook example serves 200 tenants through a flood and an outage', async (deployment) => {
  const calls = new Map(TENANTS.map((tenant) => [tenant, []]))
  const delivered = (tenant) => calls.get(tenant).flatMap(({ status, number }) => (status === 200 ? number : []))
  let isDown = true
  const endpoints = createServer(async (request, response) => {
    const tenant = request.url.slice(1)
    const isBusy = tenant === BUSY && calls.get(BUSY).length === 0
    const status = tenant === DOWN && isDown ? 503 : isBusy ? 429 : 200
    calls.get(tenant).push({ at: Date.now(), status, ...(await json(request)) })
    response.writeHead(status, { 'retry-after': '2' }).end()
  })
  await once(endpoints.listen(0, '127.0.0.1'), 'listening')
  deployment.adopt({ kill: () => endpoints.close().closeAllConnections() })

  await deployment.server()
  const lineOf = (tenant, number) =>
    JSON.stringify({ tenant, url: `http://127.0.0.1:${endpoints.address().port}/${tenant}`, body: { number } })
  const others = TENANTS.slice(1)
  const lines = [
    ...upTo(FLOOD_EVENTS).map((number) => lineOf(FLOOD, number)),
    ...upTo(EVENTS_EACH).flatMap((number) => others.map((tenant) => lineOf(tenant, number))),
  ]
  deployment.program(process.execPath, [join(__dirname, '../../examples/webhooks.mjs')], { input: lines.join('\n') })

  await until(() => others.every((tenant) => tenant === DOWN || delivered(tenant).length === EVENTS_EACH))
  const { operations } = deployment.client
  expect((await operations.keys('webhook')).map(({ key }) => key).slice(0, 2)).toEqual([FLOOD, DOWN])
  expect(calls.get(DOWN).filter(({ number }) => number > 0)).toEqual([])
  isDown = false
  await until(() => delivered(DOWN).length === EVENTS_EACH && delivered(FLOOD).length > 30)

  for (const tenant of others) expect(delivered(tenant)).toEqual(upTo(EVENTS_EACH))
  expect(calls.get(BUSY)[1].at - calls.get(BUSY)[0].at).toBeGreaterThanOrEqual(2000)
  const flood = [...calls.get(FLOOD)]
  expect(flood.length).toBeLessThan(FLOOD_EVENTS)
  expect(flood.map(({ number }) => number)).toEqual(upTo(flood.length))
  // A call comes a moment after its attempt's start, and before the next attempt's.
  expect(Math.min(...flood.slice(11).map(({ at }, index) => at - flood[index].at))).toBeGreaterThanOrEqual(1000)
})
