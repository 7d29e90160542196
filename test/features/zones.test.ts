import { deploymentTest, http } from '../support/deployment'
import { until } from '../support/until'

deploymentTest('each shard gets a warm standby in another zone than its owner', async (deployment) => {
  const zones = new Map()
  for (const name of ['east-1', 'east-2', 'west-1']) {
    const { url } = await deployment.server(name, { zone: name.slice(0, 4) })
    zones.set(url, name.slice(0, 4))
  }
  const [url] = zones.keys()
  const shards = await until(async () => {
    const { shards } = (await http({ url }, 'GET', '/cluster')).json
    const isSettled = ({ standbys }) => standbys.length > 0 && standbys.every(({ warm }) => warm)
    return new Set(shards.map(({ owner }) => owner)).size === 3 && shards.every(isSettled) && shards
  })
  const zonesOf = ({ owner, standbys }) =>
    new Set([owner, ...standbys.map(({ url }) => url)].map((url) => zones.get(url)))
  expect(shards.map((shard) => zonesOf(shard).size)).toEqual([2, 2, 2, 2])
})
