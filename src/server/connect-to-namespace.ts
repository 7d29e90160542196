import { hostname } from 'node:os'
import { Admin } from '../kafka/admin'
import type { Cluster } from '../kafka/connection/cluster'
import { DEFAULT_SERVER_SETTINGS, type ServerSettingFlags, type ServerSettings } from '../model/server-settings'
import { formatDuration, parseDuration } from '../model/time/duration'
import { AuditLog, NotAudited } from '../namespace/audit-log'
import { ConfigTopic, type NamespaceSettings } from '../namespace/config-topic'
import { NamespaceNotReady, setUpNamespace, type SetUpOptions } from '../namespace/set-up'
import { encodingOf, isTransient } from '../namespace/settings'
import { readTombstoneRetentionMs } from '../namespace/topics'
import type { Encoding } from '../protocol/encoding/encoding'
import type { Names } from '../protocol/names'
import type { Environment } from '../shard/driver/environment'
import { sleep } from '../support/clock'
import { OutageLog } from '../support/logger'
import { migrateNamespace } from './migration/migrate'
import { changesOf } from './setting-changes'

const TRY_TIMEOUT_MS = 2500
const RETRY_DELAY_MS = 250

export interface ConnectedNamespace extends Pick<Environment, 'tombstoneRetentionMs' | 'encoders'> {
  settings: NamespaceSettings
  encoding: Encoding
  config: ConfigTopic
  audit: AuditLog
}

/**
 * Sets the namespace up or migrates it, retrying until Kafka and the schema registry are available, any older servers
 * have stopped, and any restore has finished. Null if the signal aborts first.
 */
export async function connectToNamespace(
  cluster: Cluster,
  names: Names,
  options: SetUpOptions & ServerSettingFlags & { dataDir: string },
  signal: AbortSignal,
  onDelay: (error: Error) => void,
): Promise<ConnectedNamespace | null> {
  const admin = new Admin(cluster, TRY_TIMEOUT_MS)
  const audit = new AuditLog(cluster, names)
  const outage = new OutageLog(cluster.logger, `setting up the namespace ${names.namespace}`)
  let config: ConfigTopic | undefined
  let postponedFor: string | undefined
  for (; !signal.aborted; await sleep(RETRY_DELAY_MS, signal)) {
    try {
      const reached = await tryToConnect(cluster, admin, names, options)
      // Read the config topic before starting, or jobs of a paused type could be dispatched.
      config ??= new ConfigTopic(cluster, names, cluster.logger, true)
      await config.catchUp()
      await migrateNamespace({ cluster, admin, names, config, dataDir: options.dataDir })
      const before = config.serverSettings
      await auditFlags(audit, before, options)
      await config.recordServerSettings(options)
      outage.clear()
      const warnings = [
        ...warningsOf(reached.settings, options),
        ...flagWarnings(before, config.serverSettings, options),
      ]
      for (const warning of warnings) cluster.logger.warn({}, warning)
      admin.close()
      return { ...reached, config, audit }
    } catch (error) {
      if (error instanceof NamespaceNotReady) {
        if (error.message !== postponedFor) cluster.logger.warn({}, error.message)
        postponedFor = error.message
      } else if (isTransient(error instanceof NotAudited ? error.cause : error)) outage.report(error)
      else throw error
      onDelay(error as Error)
    }
  }
  return null
}

async function tryToConnect(
  cluster: Cluster,
  admin: Admin,
  names: Names,
  options: SetUpOptions,
): Promise<Omit<ConnectedNamespace, 'config' | 'audit'>> {
  const settings = await setUpNamespace(cluster, admin, names, options)
  const encoding = encodingOf(settings, names, options.schemaRegistry, cluster.logger)
  await encoding.encoderFor(names.jobs, 'command')
  return {
    settings,
    encoding,
    encoders: {
      status: await encoding.encoderFor(names.status, 'status-event'),
      dead: await encoding.encoderFor(names.dead, 'dead-letter'),
      rejected: await encoding.encoderFor(names.rejected, 'rejected-command'),
      control: await encoding.encoderFor(names.control, 'abort'),
    },
    tombstoneRetentionMs: await readTombstoneRetentionMs(admin, names),
  }
}

async function auditFlags(audit: AuditLog, before: ServerSettings, flags: ServerSettingFlags): Promise<void> {
  const { allowTarget, allowFollowUps, retentionMs } = before
  const changes = changesOf(
    {
      allow_target: allowTarget.patterns,
      allow_follow_ups: allowFollowUps.patterns,
      retention: formatDuration(retentionMs),
    },
    {
      allow_target: flags.allowTarget,
      allow_follow_ups: flags.allowFollowUps,
      retention: flags.retention && formatDuration(parseDuration(flags.retention)),
    },
  )
  if (Object.keys(changes).length === 0) return
  await audit.record({ actor: `server:${hostname()}`, action: 'namespace.change', changes })
}

function* warningsOf(
  { shardCount, encoding }: NamespaceSettings,
  { partitions, schemaRegistry }: SetUpOptions,
): Generator<string> {
  if ((partitions ?? shardCount) !== shardCount) {
    yield `--partitions is ignored: the namespace has ${shardCount} shards, and only "duewheel reshard" adds more`
  }
  if (schemaRegistry && encoding === 'json') {
    yield 'the namespace was made without a schema registry, so Avro is read but JSON is written'
  }
}

/** A flag counts for every server and outlives this one, so its operator must hear what has changed, and what has not. */
function* flagWarnings(before: ServerSettings, after: ServerSettings, flags: ServerSettingFlags): Generator<string> {
  const textsOf = ({ allowTarget, allowFollowUps, retentionMs }: ServerSettings): Record<string, string> => ({
    '--allow-target': allowTarget.patterns.join() || 'none',
    '--allow-follow-ups': allowFollowUps.patterns.join() || 'none',
    '--retention': formatDuration(retentionMs),
  })
  const [old, defaults] = [textsOf(before), textsOf(DEFAULT_SERVER_SETTINGS)]
  const given: Record<string, unknown> = {
    '--allow-target': flags.allowTarget,
    '--allow-follow-ups': flags.allowFollowUps,
    '--retention': flags.retention,
  }
  for (const [flag, text] of Object.entries(textsOf(after))) {
    if (before.isRecorded && text !== old[flag]) yield `${flag} was ${old[flag]}, and is now ${text} for all servers`
    else if (given[flag] === undefined && text !== defaults[flag]) {
      yield `${flag} stays ${text}, as an earlier server recorded it: to undo that, give ${flag} ${defaults[flag]}`
    }
  }
}
