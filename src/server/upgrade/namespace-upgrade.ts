import { randomUUID } from 'node:crypto'
import type { Admin } from '../../kafka/admin'
import type { Cluster } from '../../kafka/connection/cluster'
import type { TopicPartition } from '../../kafka/log-records'
import { LATEST_FORMAT } from '../../model/format'
import { formatDuration } from '../../model/time/duration'
import { ConfigTopic } from '../../namespace/config-topic'
import { ensureTopic } from '../../namespace/topics'
import { upgradeDecision, upgradeRequest } from '../../namespace/upgrade-records'
import type { Names } from '../../protocol/names'
import { sleep, systemClock } from '../../support/clock'
import { messageOf } from '../../support/logger'
import { type Candidate, formatOf } from '../membership/assignment'
import { findMovingJobsInChangelog, writeFormatRows } from './changelog'
import { NAMED_JOBS_MAX } from './upgrade-checker'

const POLL_MS = 50

export interface UpgradeOptions {
  cluster: Cluster
  admin: Admin
  names: Names
  shardCount: number
  /** How long the servers get to check their shards. */
  timeoutMs: number
}

/** One run of `duewheel upgrade`. namespace/upgrade-records.ts explains its three parts. */
export class NamespaceUpgrade {
  private readonly id = randomUUID().slice(-12)
  private readonly config: ConfigTopic
  private readonly changelog: TopicPartition[]

  constructor(private readonly options: UpgradeOptions) {
    const { cluster, names, shardCount } = options
    this.config = new ConfigTopic(cluster, names)
    this.changelog = Array.from({ length: shardCount }, (_, partition) => ({ topic: names.state, partition }))
  }

  /** Resolves to the format before and after. If it throws, it is safe to run again. */
  async run(): Promise<{ from: number; to: number }> {
    const { config } = this
    try {
      await config.catchUp()
      const from = config.format
      if (from < LATEST_FORMAT) await this.changeFormat()
      // A running server writes these rows itself.
      if ((await this.servers()).length === 0) {
        await writeFormatRows(this.options.cluster, this.changelog, config.format)
      }
      return { from, to: config.format }
    } finally {
      config.close()
    }
  }

  private async changeFormat(): Promise<void> {
    const { config, id } = this
    refuseOldServers(await this.servers())
    await this.ensureInbox()
    await config.write([upgradeRequest(id, LATEST_FORMAT, this.options.timeoutMs)])
    try {
      refuseMovingJobs(await this.findMovingJobs())
      // An old server may have joined during the check.
      refuseOldServers(await this.servers())
    } catch (error) {
      // If this fails too, the servers cancel the request once its time is up.
      await Promise.allSettled([config.write([upgradeDecision(id, null)])])
      throw error
    }
    await config.write([upgradeDecision(id, LATEST_FORMAT)])
    if (config.format < LATEST_FORMAT) throw new Error('the upgrade was cancelled before it was done: run it again')
  }

  private async ensureInbox(): Promise<void> {
    const { admin, shardCount, names, cluster } = this.options
    try {
      await ensureTopic({ admin, shardCount, mayCreate: true, logger: cluster.logger }, 'inbox', names.inbox)
    } catch (error) {
      const advice = 'Run "duewheel topics apply", and grant the ACLs that "duewheel topics plan" lists'
      throw new Error(`format 2 needs the topic ${names.inbox}: ${messageOf(error)}. ${advice}`, { cause: error })
    }
  }

  private async findMovingJobs(): Promise<string[]> {
    const { cluster, admin } = this.options
    if ((await this.servers()).length > 0) return this.waitForAnswers()
    const jobIds = await findMovingJobsInChangelog(cluster, admin, this.changelog)
    // A server that has started meanwhile may have stored more.
    return (await this.servers()).length > 0 ? this.waitForAnswers() : jobIds
  }

  private async waitForAnswers(): Promise<string[]> {
    const { config, id } = this
    const { timeoutMs } = this.options
    const deadlineMs = systemClock.uptimeMs() + timeoutMs
    let silentShards = this.changelog.map(({ partition }) => partition)
    while (config.pendingUpgrade?.id === id && systemClock.uptimeMs() < deadlineMs) {
      const { movingJobIds } = config.pendingUpgrade
      silentShards = silentShards.filter((shard) => !movingJobIds.has(shard))
      if (silentShards.length === 0) return [...movingJobIds.values()].flat()
      await sleep(POLL_MS)
    }
    if (config.format >= LATEST_FORMAT) return []
    if (config.pendingUpgrade && config.pendingUpgrade.id !== id) {
      throw new Error('another "duewheel upgrade" has started, and takes the place of this one')
    }
    throw new Error(
      `no server has checked shard ${silentShards.join(', ')} within ${formatDuration(timeoutMs)}, so nothing has changed: see "duewheel status", or raise --check-timeout`,
    )
  }

  /** While the group rebalances, Kafka does not show what its members have declared. So this waits for that to end. */
  private async servers(): Promise<Candidate[]> {
    const { admin, names, timeoutMs } = this.options
    const deadlineMs = systemClock.uptimeMs() + timeoutMs
    while (systemClock.uptimeMs() < deadlineMs) {
      const members = await admin.groupMembers(names.serverGroup)
      if (members.every(({ metadata }) => metadata.length > 0)) {
        return members.map(({ metadata }) => JSON.parse(String(metadata)) as Candidate)
      }
      await sleep(POLL_MS)
    }
    throw new Error(`the group ${names.serverGroup} keeps rebalancing: see "duewheel status", and try again`)
  }
}

function refuseOldServers(servers: Candidate[]): void {
  const urls = servers.filter((server) => formatOf(server) < LATEST_FORMAT).map(({ url }) => url)
  if (urls.length === 0) return
  throw new Error(
    `these servers run release 1, and cannot read format ${LATEST_FORMAT}: ${urls.sort().join(', ')}. Replace them first. A server that was killed stays in the group until its session times out`,
  )
}

function refuseMovingJobs(jobIds: string[]): void {
  if (jobIds.length === 0) return
  const named = jobIds.sort().slice(0, NAMED_JOBS_MAX)
  const more = named.length === NAMED_JOBS_MAX ? ` (there may be more: see "duewheel list --prefix '{'")` : ''
  throw new Error(
    `format ${LATEST_FORMAT} keeps an id that begins with {key} on its key's shard, and these jobs are on other shards: ${named.map((jobId) => JSON.stringify(jobId)).join(', ')}${more}. Schedule them under other ids and cancel these, then upgrade once the servers' --retention has removed them`,
  )
}
