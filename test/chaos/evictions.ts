/** A killed server's place in the group stays empty until its successor has started. */
const RECOVERY_MS = 5000

/** Counts the evictions in the servers' logs. One is needless if its server had not been killed or frozen. */
export function describeEvictions(servers) {
  const evictions = servers.flatMap(({ name, log }) =>
    (log.match(/^\{.*"evicted the server at .*\}$/gm) ?? []).map((line) => {
      const { time, peer, cause } = JSON.parse(line)
      return { by: name, at: new Date(time), cause, server: servers.find(({ url }) => url === peer) }
    }),
  )
  const needless = evictions.filter(
    ({ at, server }) => !server.outages.some(({ from, to }) => at >= from && at <= to + RECOVERY_MS),
  )
  const missedCount = servers.flatMap(({ log }) => log.match(/has missed a ping/g) ?? []).length
  return [
    `${missedCount} roll calls, ${evictions.length} evictions, ${needless.length} needless takeovers`,
    ...needless.map(({ by, at, cause, server }) => `  ${at.toISOString()}  ${by} evicted ${server.name}: ${cause}`),
  ].join('\n')
}
