import { PermitLog } from '../claiming/permit-log'
import { Admin } from '../kafka/admin'
import type { Cluster } from '../kafka/connection/cluster'
import { INFLATED_BYTES_MAX } from '../kafka/wire/compression'
import { MINUTE_MS, parseDuration } from '../model/time/duration'
import { RejectedTopic } from '../namespace/rejected-topic'
import { ServerWindows } from '../shard/core/queue/keyed/server-windows'
import { CommitRounds } from '../shard/driver/commit-rounds'
import { HEAD_READS_BYTES } from '../shard/driver/head-reader'
import { layoutsFor } from '../shard/driver/misplaced/layouts'
import type { StepSummary } from '../shard/queries/activity'
import type { DataDirectory } from '../store/data-directory'
import { ByteBudget } from '../support/byte-budget'
import { cachedCall } from '../support/cached-call'
import { systemClock } from '../support/clock'
import { yieldIfBusy } from '../support/event-loop'
import { Semaphore } from '../support/semaphore'
import { watchAssignments } from './assignment-watch'
import type { ConnectedNamespace } from './connect-to-namespace'
import { SERVER_DEFAULTS } from './defaults'
import { ClockWatch } from './health/clock-watch'
import { ClusterInspector } from './health/cluster-inspector'
import type { ServerSetup } from './health/facts'
import { allForwarding } from './http/cluster/forwarding'
import { misplacedPeers } from './http/cluster/misplaced'
import { pingPeer } from './http/cluster/ping'
import { EventStreams } from './http/events/event-streams'
import type { ServerContext } from './http/route'
import { shardServing } from './http/work/serving'
import { allHttpWorkers } from './http/work/workers'
import { KafkaLog } from './kafka-log'
import { LimitKeeper } from './limit-keeper'
import { Ownership, type OwnershipOptions } from './membership/ownership'
import { keepWorkerOffsets } from './offset-keeper'
import { keepOperations } from './operation-keeper'
import { keepReshard } from './reshard/keeper'
import type { ServerOptions } from './server-options'
import { ClaimService } from './work/claim-service'
import { WorkerWatch } from './worker-watch'

/** Longer than a rolling restart takes to bring a shard back. */
const KEEP_STORE_MS = 15 * MINUTE_MS
/** Room for two decompressed batches of the maximum size. */
const INFLATED_BATCHES_BYTES = 2 * INFLATED_BYTES_MAX
/**
 * Limits how many shards work through a backlog at once. This many keep the process and a broker busy; more would only
 * delay other jobs that come due.
 */
const BACKLOG_SEMAPHORE = { count: 4, maxMs: 100 }

/** What the parts need of their server. */
export interface Host {
  options: ServerOptions & { stallMs: number }
  cluster: Cluster
  context: ServerContext
  directory: DataDirectory
  url: string
  /** Aborts when the server begins to stop. */
  signal: AbortSignal
  onCommit: (shard: number, summary: StepSummary, durationMs: number) => void
  describeSetup: () => ServerSetup
  onFatal: (error: Error) => void
}

/** Those that the server must stop itself. The others end with its signal. */
export interface Parts {
  ownership: Ownership
  limitKeeper: LimitKeeper
}

/** Makes all that a server runs once it has reached its namespace, and gives the routes their backend. */
export function startParts(namespace: ConnectedNamespace, host: Host): Parts {
  const { settings, encoding, encoders, config, audit } = namespace
  const { options, cluster, context, directory, url, signal } = host
  const { names, guard } = context
  const { logger, stallMs, standbys = SERVER_DEFAULTS.standbys, createTopics: mayCreate = true } = options
  const log = new KafkaLog(cluster, names, { config, mayCreate, encoding })
  const workerWatch = new WorkerWatch(cluster, names, config)
  const { workersKeepLimits } = workerWatch
  const environment = environmentOfShards(namespace, host, log, workerWatch)
  const { layout } = environment
  const ownership = new Ownership({
    cluster,
    directory,
    environment,
    url,
    tokens: guard.serverTokens,
    standbyCount: standbys,
    // An empty one comes from a template whose variable is not set.
    zone: options.zone || undefined,
    sessionTimeoutMs: parseDuration(options.sessionTimeout ?? SERVER_DEFAULTS.sessionTimeout),
    keepStoreMs: options.keepStoreMs ?? KEEP_STORE_MS,
    ping: (peerUrl) => pingPeer(context.backend!, peerUrl),
    onEviction: () => context.metrics.recordEviction(),
    onFatal: host.onFatal,
  })
  const streams = new EventStreams({ cluster, names, config, avro: encoding, stallMs, stopping: signal })
  const health = {
    clockWatch: new ClockWatch(cluster, names),
    inspector: new ClusterInspector(cluster, names, config, () => allHttpWorkers(context.backend!)),
  }
  const [permits, statusEncoder] = [new PermitLog(cluster, names.permits), encoders.status]
  const serves = (type: string): boolean => ownership.shards[shardServing(ownership, type)]!.role === 'owner'
  const claims = new ClaimService({ cluster, names, config, avro: encoding, statusEncoder, permits, url, serves })
  const limitKeeper = new LimitKeeper({ config, permits, windows: environment.windows, workersKeepLimits, logger })
  const admin = new Admin(cluster)
  const { allowsTarget } = environment
  context.backend = {
    ownership,
    layout,
    dataDir: directory.path,
    mayCreateTopics: mayCreate,
    log,
    admin,
    names,
    settings,
    config,
    allowsTarget,
    rejectedTopic: new RejectedTopic(cluster, names, config, encoding),
    audit,
    streams,
    claims,
    statusEncoder,
    stopping: signal,
    token: guard.serverTokens.own,
    setup: host.describeSetup,
    ...health,
  }
  config.onChange = () => {
    ownership.applyConfig()
    claims.applyConfig()
    limitKeeper.refresh()
  }
  ownership.start()
  limitKeeper.refresh()
  void workerWatch.run(signal, config.onChange)
  void watchAssignments(cluster, names, environment.windows, signal)
  void keepOperations(context.backend, logger, signal)
  void keepReshard(context.backend, logger, signal)
  void keepWorkerOffsets(cluster, names, () => ownership.shards[0]?.role === 'owner', signal)
  return { ownership, limitKeeper }
}

function environmentOfShards(
  { settings, encoding, encoders, config, tombstoneRetentionMs }: ConnectedNamespace,
  { options: { logger }, context, onCommit }: Host,
  log: KafkaLog,
  { workersHold, workersKeepLimits }: WorkerWatch,
): OwnershipOptions['environment'] {
  const { names } = context
  const shared = { names, log, yieldIfBusy, clock: systemClock, logger }
  const layout = layoutsFor(
    shared,
    config,
    misplacedPeers(() => context.backend!),
  )
  return {
    ...shared,
    layout,
    namespaceId: settings.id,
    retentionMs: () => config.serverSettings.retentionMs,
    tombstoneRetentionMs,
    config,
    workersHold,
    workersKeepLimits,
    commitRounds: new CommitRounds(),
    windows: new ServerWindows(),
    allowsTarget: (topic: string) => !names.isReserved(topic) && config.serverSettings.allowTarget.allows(topic),
    allowsFollowUps: (type: string) => config.serverSettings.allowFollowUps.allows(type),
    avro: encoding,
    encoders,
    backlogSemaphore: new Semaphore(BACKLOG_SEMAPHORE.count, BACKLOG_SEMAPHORE.maxMs, systemClock),
    budgets: { headReads: new ByteBudget(HEAD_READS_BYTES), inflatedBatches: new ByteBudget(INFLATED_BATCHES_BYTES) },
    forwardingProgress: cachedCall(0, () => allForwarding(context.backend!)),
    onCommit: onCommit,
  }
}
