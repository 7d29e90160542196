import { FailureDetector } from '../../src/server/membership/failure-detector'
import { Shard } from '../../src/shard/shard'
import { Deployment, http } from '../support/deployment'
import { metricOf } from '../support/peers'
import { until } from '../support/until'

const readiness = (server) => http(server, 'GET', '/readyz?rollout=true')

let deployment, coldness, first
beforeEach(async () => {
  deployment = new Deployment()
  first = await deployment.server('first')
  expect((await readiness(first)).status).toBe(200)
  coldness = jest.spyOn(Shard.prototype, 'isWarm', 'get').mockReturnValue(false)
})
afterEach(async () => {
  jest.restoreAllMocks()
  await deployment.close()
})

test('a server that joins is not ready until every shard has a warm standby', async () => {
  const second = await deployment.server('second')
  await until(async () => (await metricOf(second, 'answering_peers')) === 1)
  expect((await readiness(second)).json.detail).toBe('not every shard has a warm standby yet')
  expect((await readiness(first)).status).toBe(200)
  coldness.mockRestore()
  await until(async () => (await readiness(second)).status === 200)
})

test('it waits too if its first pings fail', async () => {
  const pongs = jest.spyOn(FailureDetector.prototype, 'notePong').mockImplementation(function (url, _, nowMs) {
    this.noteFailure(url, 'no such name', nowMs)
  })
  const second = await deployment.server('second')
  await until(() => pongs.mock.calls.some(([url]) => url === first.url))
  expect((await readiness(second)).status).toBe(503)
})
