import { once } from 'node:events'
import { get as httpGet } from 'node:http'
import { get as httpsGet } from 'node:https'
import { text } from 'node:stream/consumers'
import { until } from './until'

/** A session that no test outlasts, so that only an eviction can move a silent server's shards. */
export const LONG_SESSION = ['--session-timeout', '10m']

/** The sum of a server's series of that metric. `ca` is the certificate of a server that has one. */
export async function metricOf({ url, token, ca }, name) {
  const headers = token ? { authorization: `Bearer ${token}` } : {}
  const [response] = await once((ca ? httpsGet : httpGet)(`${url}/metrics`, { ca, headers }), 'response')
  const body = await text(response)
  const series = body.matchAll(new RegExp(`^duewheel_${name}\\{.*\\} (.+)$`, 'gm'))
  return Array.from(series, ([, value]) => Number(value)).reduce((sum, value) => sum + value, 0)
}

/** Waits until the servers own even shares of four shards, with warm standbys, and answer each other's pings. */
export function watchEachOther(servers) {
  const all = (name) => Promise.all(servers.map((server) => metricOf(server, name)))
  const total = (values) => values.reduce((sum, value) => sum + value)
  return until(async () => {
    const [serving, warm, peers] = await Promise.all(
      ['shard_serving', 'shard_standby_warm', 'answering_peers'].map(all),
    )
    const isEven = total(serving) === 4 && Math.max(...serving) - Math.min(...serving) <= 1
    return isEven && total(warm) === 4 && peers.every((count) => count === servers.length - 1)
  })
}
