// Decides which server to evict from the group, with no I/O and no clock.
//
// A failed ping proves little: the fault may be in the network between two servers, or in the server that sent it. So
// it only starts a roll call, which is a rebalance of the group. Kafka ends a rebalance once every member has joined
// again, so one that stays pending shows that a member is gone. A server that can still talk to Kafka ends the roll
// call by joining, whoever can or cannot reach it.

import type { MemberIdentity } from '../../kafka/consumer/group'

export const PING_INTERVAL_MS = 200
/** Twice the second within which a server answers its probes under the worst load. */
export const PING_TIMEOUT_MS = 2000
/** How long a suspect has to hear of the roll call. A live server does so by its next heartbeat, within 250 ms. */
const ROLL_CALL_MS = 600
/** A suspect also has time for this many requests, at the pace at which Kafka answers this server. */
const ROLL_CALL_REQUESTS = 3
/**
 * A longer gap between two checks of a roll call, or since a server's last answer, means that something has stalled.
 * It is shorter than a roll call, so that a stall is noticed before the verdict.
 */
const STALL_MS = 400
/** The least time between two roll calls for one server, so that a flaky link cannot keep the group rebalancing. */
const ROLL_CALL_GAP_MS = 5000
/** A shorter silence is not worth a warning: a server that has stopped is still pinged until the rebalance ends. */
const WARN_AFTER_MS = 2000
/** A new pod's first pings can fail while the cluster's DNS and network policies catch up with it. */
const SETTLED_SILENCE_MS = 10_000

/** A server's answer to a ping. */
export interface Pong {
  url: string
  /** Its member id changes when it restarts, so an eviction cannot hit the process that has replaced a dead one. */
  member: MemberIdentity
  /** Shards that the server could take over at once. */
  warm: number[]
  /** See `Ownership.isSettled`. */
  isSettled: boolean
}

export interface Suspect {
  url: string
  member: MemberIdentity
  /** Why its last ping failed. */
  cause: string
}

/** A server that does not answer pings, and that cannot be evicted. */
export interface Unevictable {
  url: string
  cause: string
  obstacle: string
}

export type Verdict = 'wait' | 'evict' | 'spare'

interface Peer {
  url: string
  /** Its last answer. Null if it has never answered, or if a rebalance has since shown it to be alive but out of reach. */
  pong: Pong | null
  answeredAtMs: number
  /** Null unless its last ping failed. */
  silence: { cause: string; sinceMs: number; isReported: boolean } | null
  suspectedAtMs: number
}

/** An unbroken series of checks that have all found the rebalance pending. */
interface PendingChecks {
  firstAtMs: number
  lastAtMs: number
  longestGapMs: number
}

export class FailureDetector {
  private peers: Peer[] = []
  private owners: readonly string[] = []
  private sharedUrls: readonly string[] = []
  private pending: PendingChecks | null = null

  /** `ownWarmShards` gives the shards that this server could take over at once. */
  constructor(
    private readonly ownUrl: string,
    private readonly ownWarmShards: () => number[],
  ) {}

  get peerUrls(): string[] {
    return this.peers.map(({ url }) => url)
  }

  get answeringCount(): number {
    return this.peers.filter(isAnswering).length
  }

  /** Whether each shard is warm on a server that answers, beside its owner. */
  get hasAllStandbys(): boolean {
    const own = { url: this.ownUrl, warm: this.ownWarmShards() }
    const servers = [own, ...this.peers.filter(isAnswering).map(({ pong }) => pong!)]
    return this.owners.every((owner, shard) => servers.some(({ url, warm }) => url !== owner && warm.includes(shard)))
  }

  /** A server that has yet to answer may be settled, until it has been silent for long. */
  mayHaveSettledPeer(nowMs: number): boolean {
    return this.peers.some(
      ({ pong, silence }) => nowMs - (silence?.sinceMs ?? nowMs) < SETTLED_SILENCE_MS && (pong?.isSettled ?? true),
    )
  }

  /** A rebalance has ended, with these servers in the group. `owners` has the URL of each shard's owner. */
  noteAssignment(urls: readonly string[], owners: readonly string[]): void {
    this.owners = owners
    this.sharedUrls = urls.filter((url, index) => urls.indexOf(url) !== index)
    const peerUrls = new Set([...urls.filter((url) => url !== this.ownUrl), ...this.sharedUrls])
    this.peers = Array.from(peerUrls, (url) => {
      const known = this.peerAt(url)
      if (!known) return { url, pong: null, answeredAtMs: -Infinity, silence: null, suspectedAtMs: -Infinity }
      return isAnswering(known) && !this.sharedUrls.includes(url) ? known : { ...known, pong: null }
    })
  }

  notePong(url: string, pong: Pong, nowMs: number): void {
    if (this.sharedUrls.includes(url)) return this.noteFailure(url, 'several servers advertise this URL', nowMs)
    if (pong.url !== url) return this.noteFailure(url, 'another server answers at this URL', nowMs)
    const peer = this.peerAt(url)
    if (peer) Object.assign(peer, { pong, answeredAtMs: nowMs, silence: null })
  }

  noteFailure(url: string, cause: string, nowMs: number): void {
    const peer = this.peerAt(url)
    if (peer) peer.silence = { sinceMs: nowMs, isReported: false, ...peer.silence, cause }
  }

  /** Whether or not the eviction worked, the server is neither suspected nor reported until it has answered again. */
  noteEvictionTried(url: string): void {
    const peer = this.peerAt(url)
    if (!peer?.silence) return
    peer.pong = null
    peer.silence.isReported = true
  }

  /** Returns each server once for each time that it falls silent and cannot be evicted. */
  takeUnevictable(nowMs: number): Unevictable[] {
    return this.peers.flatMap((peer) => {
      const { url, silence } = peer
      if (!silence || silence.isReported || nowMs - silence.sinceMs < WARN_AFTER_MS) return []
      const obstacle = this.obstacleToEvicting(peer)
      if (obstacle === null) return []
      silence.isReported = true
      return { url, cause: silence.cause, obstacle }
    })
  }

  /** Returns the server for which a roll call must now be held, if there is one. */
  beginRollCall(nowMs: number): Suspect | null {
    const peer = this.findSuspect()
    if (!peer || nowMs - peer.suspectedAtMs < ROLL_CALL_GAP_MS) return null
    peer.suspectedAtMs = nowMs
    this.pending = null
    return { url: peer.url, member: peer.pong!.member, cause: peer.silence!.cause }
  }

  /** Call it each time that Kafka has said whether the roll call's rebalance is still pending. */
  judge(suspect: Suspect, isPending: boolean, nowMs: number): Verdict {
    if (this.findSuspect()?.pong!.member.memberId !== suspect.member.memberId) return 'spare'
    // While this server, Kafka or a third server is stalled, a pending rebalance says nothing about the suspect.
    const isAnotherStalled = this.peers.some((peer) => isAnswering(peer) && nowMs - peer.answeredAtMs > STALL_MS)
    const gapMs = nowMs - (this.pending?.lastAtMs ?? nowMs)
    if (!isPending || isAnotherStalled || gapMs > STALL_MS) {
      this.pending = null
      return 'wait'
    }
    const { firstAtMs = nowMs, longestGapMs = 0 } = this.pending ?? {}
    this.pending = { firstAtMs, lastAtMs: nowMs, longestGapMs: Math.max(longestGapMs, gapMs) }
    return nowMs - firstAtMs >= ROLL_CALL_MS + ROLL_CALL_REQUESTS * this.pending.longestGapMs ? 'evict' : 'wait'
  }

  private findSuspect(): Peer | undefined {
    return this.peers.find((peer) => peer.silence && this.obstacleToEvicting(peer) === null)
  }

  private obstacleToEvicting(silent: Peer): string | null {
    if (!silent.pong) return 'it has not answered since it last joined the group'
    const others = this.peers.filter((peer) => peer !== silent)
    // Kafka does not say whom a rebalance waits for, so a roll call cannot tell two silent servers apart.
    if (!others.every(isAnswering)) return 'another server is silent too'
    const warm = [...this.ownWarmShards(), ...others.flatMap(({ pong }) => pong!.warm)]
    // A restore can take much longer than a restart, so a shard with no warm standby waits out its owner's session.
    const coldShard = this.owners.findIndex((owner, shard) => owner === silent.url && !warm.includes(shard))
    return coldShard < 0 ? null : `its shard ${coldShard} has no warm standby`
  }

  private peerAt(url: string): Peer | undefined {
    return this.peers.find((peer) => peer.url === url)
  }
}

function isAnswering({ pong, silence }: Peer): boolean {
  return pong !== null && silence === null
}
