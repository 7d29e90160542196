import { freePorts } from '../../src/local-kafka/ports'
import { deploymentTest, http } from '../support/deployment'
import { PeerProxy } from '../support/peer-proxy'
import { LONG_SESSION, metricOf, watchEachOther } from '../support/peers'
import { until } from '../support/until'

const ROLL_CALL = /has missed a ping/
const serves = (server, count) => until(async () => (await metricOf(server, 'shard_serving')) === count)
const sharesOf = ({ stderr }) => stderr.match(/owns \d of 4/g)

/** A server that listens on `port`, and that the others call at `url`. */
function startBehind(deployment, name, port, url, more = []) {
  const flags = ['--port', port, '--advertise', url, '--token', 'test', '--partitions', 4, ...more]
  const server = deployment.process('server', [...flags, '--data-dir', deployment.dataDir(name)])
  return Object.assign(server, { url, token: 'test' })
}

deploymentTest(
  'one of three servers is killed and evicted once, and gets shards when it is back',
  async (deployment) => {
    const start = (name) => deployment.serverProcess(name, LONG_SESSION)
    const [victim, ...others] = [await start('a'), await start('b'), await start('c')]
    await watchEachOther([victim, ...others])
    await victim.kill()
    await Promise.all(others.map((server) => serves(server, 2)))
    await watchEachOther([await start('a'), ...others])
    expect((await Promise.all(others.map((server) => metricOf(server, 'evictions_total')))).sort()).toEqual([0, 1])
  },
)

deploymentTest('servers that stop reaching each other, but not Kafka, keep their shards', async (deployment) => {
  const { tools, namespace } = deployment
  const ports = await freePorts(2)
  const proxies = await Promise.all(ports.map((port) => new PeerProxy().listen(port)))
  /** Changes with each rebalance, and is empty during one. */
  const groupState = async () => String(await tools.admin.groupMetadata(`${namespace}.servers`))
  try {
    const servers = ['a', 'b'].map((name, at) =>
      startBehind(deployment, name, ports[at], proxies[at].url, LONG_SESSION),
    )
    await Promise.all(servers.map((server) => server.says(/owns/)))
    await watchEachOther(servers)
    const shares = servers.map(sharesOf)

    const [a, b] = servers
    for (const [caller, proxy, how] of [
      [a, proxies[1], 'refuse'],
      [b, proxies[0], 'drop'],
    ]) {
      const before = await until(groupState)
      proxy.cuts.set(caller.url, how)
      await caller.says(ROLL_CALL)
      await until(async () => !['', before].includes(await groupState()))
    }
    for (const { cuts } of proxies) cuts.clear()
    await watchEachOther(servers)
    expect(servers.map(sharesOf)).toEqual(shares)
    expect(a.stderr + b.stderr).not.toMatch(/evicted the server|taken for dead/)
  } finally {
    for (const proxy of proxies) proxy.close()
  }
})

deploymentTest('a killed server whose shards have no standby finds them waiting for it', async (deployment) => {
  const start = (name) => deployment.serverProcess(name, ['--standbys', 0, ...LONG_SESSION])
  const victim = await start('a')
  const other = await start('b')
  await Promise.all([serves(victim, 2), serves(other, 2)])
  await until(async () => (await metricOf(other, 'answering_peers')) === 1)
  const shares = sharesOf(other)
  await victim.kill()
  await other.says(/cannot be evicted since its shard \d has no warm standby/)
  await serves(await start('a'), 2)
  expect(sharesOf(other)).toEqual(shares)
  expect(other.stderr).not.toMatch(ROLL_CALL)
})

deploymentTest(
  'a server that was never reached is not suspected, and fails over by the session',
  async (deployment) => {
    const [port, unused] = await freePorts(2)
    const victim = startBehind(deployment, 'a', port, `http://127.0.0.1:${unused}`)
    await victim.says(/owns/)
    const other = await deployment.serverProcess('b')
    await serves(other, 2)
    expect(await metricOf(other, 'answering_peers')).toBe(0)
    await other.says(/does not answer pings .*ECONNREFUSED/)
    await victim.kill()
    await serves(other, 4)
    expect(other.stderr.match(/does not answer pings/g)).toHaveLength(1)
    expect(victim.stderr + other.stderr).not.toMatch(ROLL_CALL)
  },
)

deploymentTest('a new server is not ready until it has seen a warm standby of every shard', async (deployment) => {
  const ports = await freePorts(3)
  const proxy = await new PeerProxy().listen(ports[0])
  const urls = [proxy.url, ...ports.slice(1).map((port) => `http://127.0.0.1:${port}`)]
  const start = (at) =>
    startBehind(deployment, `server-${at}`, ports[at], urls[at], ['--zone', at === 0 ? 'a' : 'b', ...LONG_SESSION])
  try {
    const old = [start(0), start(1)]
    await Promise.all(old.map((server) => server.says(/owns/)))
    await watchEachOther(old)
    // The standbys of the second zone are all on the first server, which the newcomer cannot ask.
    proxy.cuts.set(urls[2], 'refuse')
    const newcomer = start(2)
    await newcomer.says(/owns [1-9]/)
    const readiness = (server) => http(server, 'GET', '/readyz')
    await until(async () => (await readiness(newcomer)).json.detail === 'not every shard has a warm standby yet')
    await until(async () => (await readiness(old[1])).status === 200)
    proxy.cuts.clear()
    await until(async () => (await readiness(newcomer)).status === 200)
  } finally {
    proxy.close()
  }
})
