import type { ServerTokens } from '../../access/server-tokens'
import type { Cluster } from '../../kafka/connection/cluster'
import { GroupMember } from '../../kafka/consumer/group'
import { LATEST_FORMAT } from '../../model/format'
import { capacityOf } from '../../model/reshard'
import type { ShardEnvironment } from '../../shard/driver/environment'
import type { Role } from '../../shard/health'
import { Shard } from '../../shard/shard'
import type { DataDirectory } from '../../store/data-directory'
import { systemClock } from '../../support/clock'
import { purgeStores } from '../store-purger'
import { type Assignment, assignShards, type Candidate } from './assignment'
import { Departures } from './departures'
import { FailureDetector, type Pong } from './failure-detector'
import { type PeerWatchOptions, watchPeers } from './peer-watch'

/** Heartbeats are how a server hears of a rebalance. */
const GROUP_TIMING = { rebalanceTimeoutMs: 10_000, heartbeatIntervalMs: 250 }

export interface OwnershipOptions extends Pick<PeerWatchOptions, 'ping' | 'onEviction'> {
  cluster: Cluster
  directory: DataDirectory
  environment: Omit<ShardEnvironment, 'shard' | 'storeLocation' | 'confirmOwnership' | 'ownedShardCount'>
  url: string
  tokens: ServerTokens
  standbyCount: number
  zone: string | undefined
  sessionTimeoutMs: number
  /** How long the store of a shard that has left is kept, in case the shard comes back. */
  keepStoreMs: number
  onFatal: (error: Error) => void
}

/** This server's membership of the group, and the shards assigned to it. Shards keep working during a rebalance. */
export class Ownership {
  readonly departures = new Departures()
  /** Those that have jobs. */
  shards: readonly Shard[] = []
  /** Those, and any children of a reshard. */
  readonly allShards: Shard[] = []
  /** How many of `allShards` the group shares out. */
  private capacity = 0
  private readonly member: GroupMember
  private readonly detector: FailureDetector
  private readonly stopping = new AbortController()
  private assignment: Assignment | null = null
  private generation = -1
  private joinCount = 0
  private hasSettled = false
  /** For each shard whose store is due to be deleted, a function that cancels the deletion. */
  private readonly discards = new Map<number, () => void>()

  constructor(private readonly options: OwnershipOptions) {
    const { cluster, directory, environment, onFatal } = options
    this.detector = new FailureDetector(options.url, () => this.warmShards())
    this.addShards()
    this.member = new GroupMember(
      cluster,
      {
        groupId: environment.names.serverGroup,
        instanceId: directory.instanceId,
        protocolType: 'duewheel',
        protocolName: 'shards-1',
        sessionTimeoutMs: options.sessionTimeoutMs,
        ...GROUP_TIMING,
      },
      {
        // The count makes every join differ from the last, which is what makes the broker rebalance.
        prepare: () => toJson({ ...this.candidate(), joinCount: ++this.joinCount }),
        assign: (members) =>
          assignShards(
            members.map(({ metadata }) => JSON.parse(String(metadata)) as Candidate),
            this.capacity,
          ).map(toJson),
        onAssigned: (assignment, generation) => this.adopt(JSON.parse(String(assignment)) as Assignment, generation),
        onEvicted: () => this.demoteToStandby(),
        onReplaced: () =>
          onFatal(
            new Error(
              `another server is running from a copy of ${directory.path}: give each server its own --data-dir`,
            ),
          ),
      },
    )
  }

  /** True once this server is in the group, and every shard that it owns has been restored. */
  get isReady(): boolean {
    return this.assignment?.owned.every((shard) => this.shards[shard]?.isServing ?? true) ?? false
  }

  /**
   * Whether a rollout may stop the next server: this one is ready, and since its start every shard has had a warm standby.
   * The first server to be ready does not wait for that, so that a standby which never warms up cannot keep all of them
   * out of a load balancer.
   */
  get isSettled(): boolean {
    if (!this.isReady) return false
    const { detector, standbyCount } = this
    this.hasSettled ||= standbyCount === 0 || detector.hasAllStandbys
    return (this.hasSettled ||= !detector.mayHaveSettledPeer(systemClock.uptimeMs()))
  }

  get standbyCount(): number {
    return this.options.standbyCount
  }

  get url(): string {
    return this.options.url
  }

  /** Every server in the group, as of the last rebalance. */
  get urls(): string[] {
    return this.assignment?.urls ?? [this.url]
  }

  /** How many of the other servers answer this one's pings. */
  get answeringPeerCount(): number {
    return this.detector.answeringCount
  }

  pong(): Pong {
    const { memberId, instanceId } = this.member.membership
    return { url: this.url, member: { memberId, instanceId }, warm: this.warmShards(), isSettled: this.isSettled }
  }

  ownerUrl(shard: number): string | undefined {
    return this.assignment?.owners[shard]
  }

  start(): void {
    const { cluster, directory, environment, ping, onEviction } = this.options
    const { detector, member } = this
    const { logger } = environment
    member.start()
    void watchPeers({ detector, member, channel: cluster.channel(), logger, ping, onEviction }, this.stopping.signal)
    void purgeStores(cluster, environment.names, this.capacity, directory, this.stopping.signal)
  }

  /** Call this whenever the config topic has changed. */
  applyConfig(): void {
    const { capacity } = this
    this.addShards()
    if (this.capacity !== capacity && !this.stopping.signal.aborted) {
      // The leader may have heard of it first, or may be yet to hear.
      if (this.assignment) this.playRoles()
      this.member.rejoin()
    }
    for (const shard of this.allShards) shard.wake()
  }

  async stop(): Promise<void> {
    this.stopping.abort()
    // Leaving first lets the others start their rebalance while these shards still work.
    await this.member.leave()
    this.assignment = null
    for (const cancel of this.discards.values()) cancel()
    await Promise.all(this.allShards.map((shard) => shard.setRole('none')))
  }

  private addShards(): void {
    const { directory, environment, onFatal } = this.options
    const { allShards } = this
    const storeCount = (): number => allShards.filter(({ role }) => role !== 'none').length
    const ownedShardCount = (): number => Math.max(this.shards.filter(({ role }) => role === 'owner').length, 1)
    this.capacity = capacityOf(environment.config)
    for (let shard = allShards.length; shard < this.capacity; shard++) {
      const confirmOwnership = async (): Promise<boolean> =>
        (await this.member.confirm()) && this.roleOf(shard) === 'owner'
      const own = { shard, storeLocation: directory.locationOf(shard, storeCount), confirmOwnership, ownedShardCount }
      allShards.push(new Shard({ ...environment, ...own }, { onWarm: () => this.rejoinIfWarm(), onFatal }))
    }
    this.shards = allShards.slice(0, environment.config.shardCount)
  }

  private candidate(): Candidate {
    const { url, standbyCount, zone, directory, tokens } = this.options
    return {
      url,
      format: LATEST_FORMAT,
      generation: this.generation,
      owned: this.assignment?.owned ?? [],
      warm: this.warmShards(),
      stored: this.allShards.flatMap((_, index) => (directory.hasStore(index) ? index : [])),
      standbyCount,
      zone,
      tokenHash: tokens.ownHash,
    }
  }

  private warmShards(): number[] {
    return this.allShards.flatMap(({ isWarm }, index) => (isWarm ? index : []))
  }

  private adopt(assignment: Assignment, generation: number): void {
    const { tokens, environment } = this.options
    const { owned, standby, owners } = assignment
    const hasChanged = String([owned, '/', standby]) !== String([this.assignment?.owned, '/', this.assignment?.standby])
    if (hasChanged) {
      environment.logger.info({ owned, standby }, `this server owns ${owned.length} of ${owners.length} shards`)
    }
    this.departures.note(this.assignment?.urls ?? [], assignment.urls, Date.now())
    this.detector.noteAssignment(assignment.urls, owners)
    this.assignment = assignment
    this.generation = generation
    tokens.hashes = assignment.tokenHashes
    this.playRoles()
    // A restart gets its old assignment back with no rebalance, so the others do not know its new token, address or zone.
    const isStale = !tokens.hashes.includes(tokens.ownHash)
    // The same goes for shards that a reshard has added meanwhile.
    if (isStale || owners.length < this.capacity) this.member.rejoin()
    else this.rejoinIfWarm()
  }

  private playRoles(): void {
    this.allShards.forEach((shard, index) => void shard.setRole(this.roleOf(index)))
    this.planDiscards()
  }

  private planDiscards(): void {
    const { directory, keepStoreMs, environment } = this.options
    for (const [index, shard] of this.allShards.entries()) {
      if (shard.role !== 'none') {
        this.discards.get(index)?.()
        this.discards.delete(index)
      } else if (!this.discards.has(index) && directory.hasStore(index)) {
        const discard = (): void => {
          environment.logger.info({ shard: index }, `deleting the store of shard ${index}, which has left this server`)
          void shard.discardStore()
        }
        this.discards.set(index, systemClock.after(keepStoreMs, discard))
      }
    }
  }

  private rejoinIfWarm(): void {
    const awaited = this.assignment?.awaited ?? []
    if (awaited.length > 0 && awaited.every((shard) => this.allShards[shard]?.isWarm)) this.member.rejoin()
  }

  /** Turns owned shards into standbys. Their stores stay open, since the shards are likely to come back. */
  private demoteToStandby(): void {
    const { logger } = this.options.environment
    if (this.assignment) logger.warn({}, 'this server was taken for dead and has lost its shards, so it joins again')
    this.assignment = null
    this.detector.noteAssignment([], [])
    for (const shard of this.allShards) if (shard.role === 'owner') void shard.setRole('standby')
  }

  private roleOf(shard: number): Role {
    if (shard >= this.capacity) return 'none'
    if (this.assignment?.owned.includes(shard)) return 'owner'
    return this.assignment?.standby.includes(shard) ? 'standby' : 'none'
  }
}

function toJson(value: object): Buffer {
  return Buffer.from(JSON.stringify(value))
}
