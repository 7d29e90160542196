import { Admin } from '../../kafka/admin'
import type { Cluster } from '../../kafka/connection/cluster'
import type { WorkersView } from '../../model/overview'
import { readBackupNote } from '../../namespace/backup-note'
import { inspectTopics, type TopicState } from '../../namespace/drift'
import type { RejectedPage } from '../../namespace/rejected-topic'
import { declares, HOLDS_DECLARATION, HTTP_DECLARATION, withoutDeclarations } from '../../namespace/worker-declarations'
import type { Names } from '../../protocol/names'
import { cachedCall } from '../../support/cached-call'
import { LastKnown } from './last-known'

const TIMEOUT_MS = 2000
/** However many dashboards and probes ask, Kafka is asked no more often than this. */
const FRESH_MS = { workers: 4000, topics: 10_000, backup: 1000 }
/** How many of a type's partitions are read to find its oldest waiting execution. Each read can fetch a megabyte. */
const PARTITIONS_READ_MAX = 12

export interface TopicInspection {
  topics: TopicState[]
  brokerCount: number
  /** The jobs topic's `min.compaction.lag.ms`: how long a command is safe from compaction. */
  compactionLagMs: number
}

export interface HttpWorker {
  type: string
  name: string
  host: string
}

/** What only Kafka knows about a namespace. */
export class ClusterInspector {
  /** The workers and lag of each type that has an execution topic. */
  readonly workers = cachedCall(FRESH_MS.workers, () => this.inspectWorkers())
  readonly topics = cachedCall(FRESH_MS.topics, () => this.inspectAllTopics())
  readonly backup = cachedCall(FRESH_MS.backup, () => readBackupNote(this.admin, this.names))
  readonly lastKnown = {
    workers: new LastKnown<WorkersView[]>(),
    topics: new LastKnown<TopicInspection>(),
    refusals: new LastKnown<RejectedPage>(),
  }
  private lastViews = new Map<string, WorkersView>()
  private readonly admin: Admin

  constructor(
    cluster: Cluster,
    private readonly names: Names,
    private readonly config: { readonly shardCount: number },
    private readonly findHttpWorkers: () => Promise<HttpWorker[]>,
  ) {
    this.admin = new Admin(cluster, TIMEOUT_MS)
  }

  /** When the type's oldest execution that no worker has taken was dispatched. */
  async waitingSince(type: string): Promise<number | null> {
    return (await this.inspectLag(type, (await this.admin.partitionCount(this.names.run(type))) ?? 0)).since
  }

  private async inspectWorkers(): Promise<WorkersView[]> {
    const { admin, names } = this
    const [topics, httpWorkers] = await Promise.all([admin.topics(), this.findHttpWorkers()])
    const runTopics = topics.filter(({ topic }) => topic.startsWith(names.run('')))
    const views = runTopics.map(({ topic, partitionCount }) =>
      this.inspectType(topic.slice(names.run('').length), partitionCount, httpWorkers),
    )
    // Fail only if every type fails, so that an error for one type does not hide the other types.
    // That type keeps its last view.
    if (views.length > 0) await Promise.any(views).catch(() => views[0])
    const known = (await Promise.allSettled(views)).flatMap((view, index) =>
      view.status === 'fulfilled' ? view.value : (this.lastViews.get(runTopics[index]!.topic) ?? []),
    )
    this.lastViews = new Map(known.map((view) => [names.run(view.type), view]))
    return known.sort((left, right) => (left.type < right.type ? -1 : 1))
  }

  private async inspectType(type: string, partitionCount: number, httpWorkers: HttpWorker[]): Promise<WorkersView> {
    const { admin, names } = this
    const [topic, group] = [names.run(type), names.workerGroup(type)]
    const [members, { lags, since }] = await Promise.all([
      admin.groupMembers(group),
      this.inspectLag(type, partitionCount),
    ])
    const offsets = members.length > 0 ? [] : await admin.groupOffsets(group, topic, partitionCount)
    const overKafka = members
      .filter((member) => !declares(member, HTTP_DECLARATION))
      .map((member) => ({
        client_id: withoutDeclarations(member.clientId),
        host: member.host.replace(/^\//, ''),
        holds: declares(member, HOLDS_DECLARATION),
        via: 'kafka' as const,
      }))
    const overHttp = httpWorkers
      .filter((worker) => worker.type === type)
      .map(({ name, host }) => ({ client_id: name, host, holds: true, via: 'http' as const }))
    return {
      type,
      workers: [...overKafka, ...overHttp],
      has_had_workers: members.length + overHttp.length > 0 || offsets.some(({ offset }) => offset >= 0),
      lag: lags.reduce((sum, lag) => sum + lag, 0),
      waiting_since: since === null ? null : new Date(since).toISOString(),
    }
  }

  private async inspectLag(type: string, partitionCount: number): Promise<{ lags: number[]; since: number | null }> {
    const { admin, names } = this
    const topic = names.run(type)
    const { positions, lags } = await admin.groupLag(names.workerGroup(type), topic, partitionCount)
    // A lag of 1 is only a transaction's commit marker, not a record.
    const lagging = lags.flatMap((lag, partition) => (lag > 1 ? partition : [])).slice(0, PARTITIONS_READ_MAX)
    const times = await Promise.all(
      lagging.map((partition) => admin.timestampAt({ topic, partition }, positions[partition]!).catch(() => null)),
    )
    const since = Math.min(...times.filter((time) => time !== null))
    return { lags, since: since < Infinity ? since : null }
  }

  private async inspectAllTopics(): Promise<TopicInspection> {
    const { admin, names, config } = this
    const topics = await inspectTopics(admin, names, config.shardCount, [])
    const hasJobsTopic = topics.some(({ topic, exists }) => topic === names.jobs && exists)
    const compactionLagMs = hasJobsTopic ? Number(await admin.topicConfig(names.jobs, 'min.compaction.lag.ms')) : 0
    return { topics, brokerCount: await admin.brokerCount(), compactionLagMs }
  }
}
