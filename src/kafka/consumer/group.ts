import { setImmediate } from 'node:timers/promises'
import { sleep, systemClock } from '../../support/clock'
import { OutageLog } from '../../support/logger'
import { WakeSignal } from '../../support/wake-signal'
import { type Channel, REQUEST_TIMEOUT_MS, retryDelayMs } from '../connection/channel'
import { type Cluster, Coordinator } from '../connection/cluster'
import { hasCode, isRetriable, type Coded, succeeded } from '../errors'
import { type Api, HEARTBEAT, JOIN_GROUP, LEAVE_GROUP, SYNC_GROUP } from '../wire/apis'

export interface GroupOptions {
  groupId: string
  /** Makes the member static: if it restarts within the session timeout, it keeps its place. */
  instanceId: string | null
  sessionTimeoutMs: number
  rebalanceTimeoutMs: number
  heartbeatIntervalMs: number
  protocolType: string
  protocolName: string
  /** Added to the client id that the group shows for this member. */
  clientIdSuffix?: string
  /**
   * A channel for heartbeats, which many groups can share. A join cannot share a socket, because the broker answers
   * nothing else on that socket until the join ends. So the member opens its own socket, only while it joins.
   */
  sharedChannel?: Channel
}

export interface GroupHooks {
  /** Called before each join. Returns what this member tells the leader. */
  prepare(): Promise<Buffer> | Buffer
  /** Called on the leader only. Returns each member's assignment, in the same order. */
  assign(members: { memberId: string; metadata: Buffer }[]): Promise<Buffer[]> | Buffer[]
  onAssigned(assignment: Buffer, generation: number): Promise<void> | void
  /** The group has rebalanced without this member, so other members now have its assignment. */
  onEvicted(): void
  /** Another process has joined with this member's instance id, and this member has stopped. */
  onReplaced?(error: Error): void
}

export interface MemberIdentity {
  memberId: string
  instanceId: string | null
}

export interface Membership extends MemberIdentity {
  groupId: string
  generation: number
}

const LEAVE_TIMEOUT_MS = 2000
/** For requests about other members, whose answers are of use only while they are fresh. */
const EVICTION_TIMEOUT_MS = 2000
const UNLOGGED_FAILURES_MAX = 18
/** How long an abandoned join request may still take to reach the broker. */
const STRAY_JOIN_MS = 30_000
/** Session timeouts to try in order, if the broker's `group.min.session.timeout.ms` is above the requested timeout. */
const LONGER_SESSIONS_MS = [10_000, 15_000, 30_000, 45_000, 60_000, 120_000, 300_000]

/** One member of a Kafka group. It joins, heartbeats and rejoins by itself, through any outage. */
export class GroupMember {
  readonly membership: Membership
  /** The uptime at which the last heartbeat or sync that succeeded was sent. The session has run since then at most. */
  answeredAtMs = -Infinity
  private readonly channel: Channel
  private readonly coordinator: Coordinator
  private readonly outage: OutageLog
  private readonly wakeSignal = new WakeSignal()
  private sessionTimeoutMs: number
  private isAssigned = false
  private wantsRejoin = false
  /**
   * Join requests with this instance id that may still reach the broker and fence this member: those that this process
   * abandoned, plus one from the previous process.
   */
  private strayJoins = { count: 1, untilMs: 0 }
  private running: Promise<void> = Promise.resolve()

  constructor(
    private readonly cluster: Cluster,
    private readonly options: GroupOptions,
    private readonly hooks: GroupHooks,
  ) {
    const { groupId, instanceId } = options
    this.membership = { groupId, generation: -1, memberId: '', instanceId }
    this.sessionTimeoutMs = options.sessionTimeoutMs
    this.channel = cluster.channel(options.clientIdSuffix)
    this.coordinator = new Coordinator(cluster, groupId, 'group')
    this.outage = new OutageLog(cluster.logger, `membership of the group ${groupId}`)
  }

  start(): void {
    this.running = this.run()
  }

  /** Joins again. The group rebalances if what `prepare` returns has changed. */
  rejoin(): void {
    this.wantsRejoin = true
    this.wakeSignal.notify()
  }

  /** Has the group rebalance, unless this member is in a rebalance already. */
  startRebalance(): void {
    if (this.isAssigned) this.rejoin()
  }

  /** Whether the coordinator is waiting for members to join. Throws once the group has moved on to a new generation. */
  async isRebalancePending(channel: Channel): Promise<boolean> {
    try {
      await this.ask(channel, HEARTBEAT, this.membership, EVICTION_TIMEOUT_MS)
      return false
    } catch (error) {
      if (hasCode(error, 'REBALANCE_IN_PROGRESS')) return true
      throw error
    }
  }

  /** Removes another member from the group. Returns false if it had already gone, or been replaced by a restart. */
  async evict(channel: Channel, member: MemberIdentity): Promise<boolean> {
    const { groupId } = this.membership
    const { members } = await this.ask(channel, LEAVE_GROUP, { groupId, members: [member] }, EVICTION_TIMEOUT_MS)
    try {
      succeeded(members[0], `remove a member from the group ${groupId}`)
      return true
    } catch (error) {
      if (hasCode(error, 'UNKNOWN_MEMBER_ID', 'FENCED_INSTANCE_ID')) return false
      throw error
    }
  }

  /** Asks the coordinator whether the last assignment is still valid. */
  async confirm(): Promise<boolean> {
    // The caller may be inside `onAssigned`, so let that join finish first.
    await setImmediate()
    const membership = { ...this.membership }
    if (!this.isAssigned) return false
    const isCurrent = await this.ask(this.channel, HEARTBEAT, membership).then(
      () => true,
      () => false,
    )
    return isCurrent && this.isAssigned && membership.generation === this.membership.generation
  }

  /** Stops, and tells the group, so that the group need not wait for the session to time out. */
  async leave(): Promise<void> {
    this.channel.close()
    this.wakeSignal.notify()
    await this.running
    const { groupId, memberId, instanceId } = this.membership
    if (memberId === '') return
    // Use a new socket, since the member's own socket may have been blocked by a join.
    const channel = this.cluster.channel()
    const timer = setTimeout(() => channel.close(), LEAVE_TIMEOUT_MS)
    await Promise.allSettled([
      channel.retrying(LEAVE_TIMEOUT_MS, () =>
        this.ask(channel, LEAVE_GROUP, { groupId, members: [{ memberId, instanceId }] }),
      ),
    ])
    clearTimeout(timer)
    channel.close()
  }

  private async run(): Promise<void> {
    const { signal } = this.channel
    const { sharedChannel = this.channel, heartbeatIntervalMs } = this.options
    for (let failures = 0; !signal.aborted;) {
      try {
        if (!this.isAssigned || this.wantsRejoin) await this.join()
        else await this.ask(sharedChannel, HEARTBEAT, this.membership, this.sessionTimeoutMs / 2)
        failures = 0
        this.outage.clear()
        // All of a process's groups send their heartbeats at the same moment, which costs less than waking for each.
        await this.wakeSignal.wait(heartbeatIntervalMs - (systemClock.uptimeMs() % heartbeatIntervalMs))
      } catch (error) {
        if (hasCode(error, 'CLOSED') || this.handleGroupError(error)) continue
        if (++failures > UNLOGGED_FAILURES_MAX || !isRetriable(error)) this.outage.report(error)
        await sleep(retryDelayMs(failures), signal)
      }
    }
  }

  /** Handles the errors that are normal in a group, such as a rebalance. Returns false for any other error. */
  private handleGroupError(error: unknown): boolean {
    const { strayJoins } = this
    if (hasCode(error, 'FENCED_INSTANCE_ID') && strayJoins.count > 0 && systemClock.uptimeMs() < strayJoins.untilMs) {
      strayJoins.count--
      this.membership.memberId = ''
      this.hooks.onEvicted()
    } else if (hasCode(error, 'FENCED_INSTANCE_ID')) {
      this.membership.memberId = ''
      this.channel.close()
      this.hooks.onReplaced?.(error)
    } else if (hasCode(error, 'UNKNOWN_MEMBER_ID', 'ILLEGAL_GENERATION')) {
      if (error.code === 'UNKNOWN_MEMBER_ID') this.membership.memberId = ''
      this.hooks.onEvicted()
    } else if (hasCode(error, 'INVALID_SESSION_TIMEOUT')) {
      const longerMs = LONGER_SESSIONS_MS.find((sessionMs) => sessionMs > this.sessionTimeoutMs)
      const { groupId, sessionTimeoutMs } = this.options
      const message = `Kafka refuses a session of ${this.sessionTimeoutMs} ms, so ${longerMs} ms is tried`
      this.sessionTimeoutMs = longerMs ?? sessionTimeoutMs
      if (longerMs === undefined) return false
      if (this.outage.cause === null) this.cluster.logger.warn({ group: groupId }, message)
    } else if (!hasCode(error, 'REBALANCE_IN_PROGRESS', 'MEMBER_ID_REQUIRED')) {
      return false
    }
    this.isAssigned = false
    return true
  }

  private async join(): Promise<void> {
    const { options, membership, hooks, sessionTimeoutMs } = this
    const timeoutMs = options.rebalanceTimeoutMs + REQUEST_TIMEOUT_MS
    this.isAssigned = this.wantsRejoin = false
    const protocols = [{ name: options.protocolName, metadata: await hooks.prepare() }]
    const joined = await this.coordinator.ask(async (broker) => {
      const isFirst = membership.memberId === ''
      if (isFirst) this.strayJoins.count++
      const response = await this.channel
        .send(broker, JOIN_GROUP, { ...options, ...membership, sessionTimeoutMs, protocols }, timeoutMs)
        .finally(() => {
          if (isFirst) this.strayJoins.untilMs = systemClock.uptimeMs() + STRAY_JOIN_MS
        })
      if (isFirst) this.strayJoins.count--
      // A new member's id comes with the error that tells it to join again.
      membership.memberId = response.memberId || membership.memberId
      return succeeded(response, `join the group ${options.groupId}`)
    })
    membership.generation = joined.generation

    const plan = joined.leaderId === joined.memberId ? await hooks.assign(joined.members) : []
    const assignments = plan.map((assignment, index) => ({ memberId: joined.members[index]!.memberId, assignment }))
    const { assignment } = await this.ask(this.channel, SYNC_GROUP, { ...membership, assignments }, timeoutMs)
    if (options.sharedChannel) this.channel.disconnect()
    await hooks.onAssigned(assignment, joined.generation)
    this.isAssigned = true
  }

  private async ask<Request, Response extends Coded>(
    channel: Channel,
    api: Api<Request, Response>,
    request: Request,
    timeoutMs?: number,
  ): Promise<Response> {
    const sentAtMs = systemClock.uptimeMs()
    const response = await this.coordinator.ask(async (broker) =>
      succeeded(
        await channel.send(broker, api, request, timeoutMs),
        `answer ${api.name} for the group ${this.options.groupId}`,
      ),
    )
    this.answeredAtMs = sentAtMs
    return response
  }
}
