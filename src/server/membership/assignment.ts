/** What a server tells the group's leader about itself. */
export interface Candidate {
  url: string
  /** The format that the server writes. A migration waits for servers of an earlier one. Absent for format 1. */
  format?: number
  /** The group generation in which the server was given `owned`. A server that was frozen may report a stale list. */
  generation: number
  owned: number[]
  /** Shards that the server could take over at once. */
  warm: number[]
  /** Shards for which the server has a store, however far behind. */
  stored: number[]
  standbyCount: number
  /** Servers in one zone can fail together. */
  zone?: string
  /** Of the token with which it calls the others. */
  tokenHash: string
}

export interface Assignment {
  /** The URL of every shard's owner. */
  owners: string[]
  /** Every server's URL. */
  urls: string[]
  tokenHashes: string[]
  owned: number[]
  standby: number[]
  /** Standby shards that will move here once they are warm. */
  awaited: number[]
}

/** An assignment for each candidate, in order. */
export function assignShards(candidates: readonly Candidate[], shardCount: number): Assignment[] {
  const shards = Array.from({ length: shardCount }, (_, shard) => shard)
  const servers = shareShards(candidates, shards)
  const owners = shards.map((shard) => servers.find(({ owned }) => owned.includes(shard))!.candidate.url)
  const urls = candidates.map(({ url }) => url).sort()
  return servers.map(({ owned, standby, awaited }) => ({
    owners,
    urls,
    tokenHashes: candidates.map(({ tokenHash }) => tokenHash),
    owned,
    standby,
    awaited,
  }))
}

/**
 * Shares shards evenly and moves as few as it can. A shard with a live owner moves only to a server that is warm for
 * it, so rebalancing never makes a shard wait for a restore.
 */
function shareShards(candidates: readonly Candidate[], shards: number[]): Server[] {
  const servers = candidates.map((candidate): Server => ({
    candidate,
    owned: [],
    standby: [],
    awaited: [],
    willOwn: [],
  }))
  const give = (server: Server, shard: number): void => {
    server.owned.push(shard)
    server.willOwn.push(shard)
  }

  const orphans = shards.filter((shard) => {
    const lastOwner = best(
      servers.filter(({ candidate }) => candidate.owned.includes(shard)),
      ({ candidate }) => [candidate.generation],
    )
    if (lastOwner) give(lastOwner, shard)
    return !lastOwner
  })
  for (const shard of orphans) {
    const readiest = best(servers, (server) => [readiness(server, shard), -server.willOwn.length])!
    give(readiest, shard)
  }
  let hasMoved = true
  while (hasMoved) hasMoved = moveOne(servers)
  for (const shard of shards) addStandbys(servers, shard)
  return servers
}

interface Server extends Omit<Assignment, 'owners' | 'urls' | 'tokenHashes'> {
  candidate: Candidate
  /** The shards that the server will own once every awaited shard has moved. */
  willOwn: number[]
}

function readiness({ candidate }: Server, shard: number): number {
  return candidate.warm.includes(shard) ? 2 : Number(candidate.stored.includes(shard))
}

/** Moves a shard from the busiest server towards the idlest. Returns false once they are even. */
function moveOne(servers: Server[]): boolean {
  const from = best(servers, ({ willOwn }) => [willOwn.length])!
  const takers = servers.filter(({ willOwn }) => willOwn.length + 1 < from.willOwn.length)
  const moves = takers.flatMap((to) => from.willOwn.map((shard) => ({ to, shard })))
  const move = best(moves, ({ to, shard }) => [-to.willOwn.length, readiness(to, shard)])
  if (!move) return false

  const { to, shard } = move
  const without = (shards: number[]): number[] => shards.filter((other) => other !== shard)
  from.willOwn = without(from.willOwn)
  to.willOwn.push(shard)
  if (
    to.candidate.warm.includes(shard) ||
    (!from.candidate.owned.includes(shard) && readiness(to, shard) >= readiness(from, shard))
  ) {
    from.owned = without(from.owned)
    to.owned.push(shard)
  } else {
    to.standby.push(shard)
    to.awaited.push(shard)
  }
  return true
}

/** Each standby goes to a zone that has no copy of the shard yet, if there is one. */
function addStandbys(servers: Server[], shard: number): void {
  const wanted = Math.max(...servers.map(({ candidate }) => candidate.standbyCount))
  const isWarm = ({ candidate }: Server): boolean => candidate.warm.includes(shard)
  const freeServers = (): Server[] =>
    servers.filter(({ owned, standby }) => !owned.includes(shard) && !standby.includes(shard))
  const usedZones = servers.flatMap(({ owned, candidate }) => (owned.includes(shard) ? [candidate.zone] : []))
  for (let count = 0; count < wanted; count++) {
    const chosen = best(freeServers(), (server) => [
      Number(!usedZones.includes(server.candidate.zone)),
      readiness(server, shard),
      -server.standby.length,
    ])
    chosen?.standby.push(shard)
    usedZones.push(chosen?.candidate.zone)
  }
  // While a standby in a better zone warms up, the one that it replaces is still needed.
  const hasWarmStandby = servers.some((server) => server.standby.includes(shard) && isWarm(server))
  if (wanted > 0 && !hasWarmStandby) freeServers().find(isWarm)?.standby.push(shard)
}

/** The first item with the highest scores, compared in order. */
function best<Item>(items: readonly Item[], scoresOf: (item: Item) => number[]): Item | undefined {
  let leader: { item: Item; scores: number[] } | undefined
  for (const item of items) {
    const scores = scoresOf(item)
    const margin = scores
      .map((score, index) => score - (leader?.scores[index] ?? -Infinity))
      .find((difference) => difference !== 0)
    if ((margin ?? 0) > 0) leader = { item, scores }
  }
  return leader?.item
}
