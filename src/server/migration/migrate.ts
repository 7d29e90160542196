// Brings a namespace of an earlier format to this release's, when the first new server starts. A row of an earlier
// format is read as it is, and takes the new format when it is next written. Only jobs that change shards are rewritten.
import { rm } from 'node:fs/promises'
import { join } from 'node:path'
import type { Admin } from '../../kafka/admin'
import type { Cluster } from '../../kafka/connection/cluster'
import type { TopicPartition } from '../../kafka/log-records'
import { TransactionalWriter } from '../../kafka/producer/transactional-writer'
import { LATEST_FORMAT } from '../../model/format'
import type { ConfigTopic } from '../../namespace/config-topic'
import { applyTopic, inspectTopics } from '../../namespace/drift'
import { NamespaceNotReady } from '../../namespace/set-up'
import type { Names } from '../../protocol/names'
import { movedSequence, SEQUENCE_SPAN } from '../../shard/driver/moved-tokens'
import { CHECKPOINT_KEY } from '../../shard/format/keys'
import { CHECKPOINT, FORMAT_ROW, refuseNewerFormat } from '../../shard/format/values'
import { sleep, systemClock } from '../../support/clock'
import { messageOf } from '../../support/logger'
import type { Candidate } from '../membership/assignment'
import {
  copiedOffsets,
  copiesSentTo,
  misplacedPositions,
  readCheckpoint,
  type StoredCheckpoint,
} from './command-positions'
import { KeyedJobMover } from './keyed-job-mover'

/** A server that has written nothing for so long is not migrating. The range keeps two from trying again together. */
const QUIET_MS = { min: 3000, max: 6000 }
const CHECK_INTERVAL_MS = 250

export class OlderServersRunning extends NamespaceNotReady {}

interface Migration {
  cluster: Cluster
  admin: Admin
  names: Names
  config: ConfigTopic
  dataDir: string
}

/** Several servers may do this at once, and one that is killed halfway leaves nothing that the next cannot finish. */
export async function migrateNamespace(migration: Migration): Promise<void> {
  const { cluster, names, config } = migration
  const from = config.format
  refuseNewerFormat(from, `the namespace ${names.namespace}`)
  await removeScratch(migration)
  if (from === LATEST_FORMAT) return

  const length = config.settings!.shardCount
  const changelog = Array.from({ length }, (_, partition) => ({ topic: names.state, partition }))
  await postponeForOlderServers(migration)
  await migrateShards(migration, changelog)
  await updateTopicSettings(migration, length)
  await config.amendSettings({ storageFormat: LATEST_FORMAT })
  cluster.logger.info({}, `migrated the namespace ${names.namespace} from format ${from} to format ${LATEST_FORMAT}`)
}

async function postponeForOlderServers({ admin, names }: Migration): Promise<void> {
  const members = await admin.groupMembers(names.serverGroup)
  // Kafka does not show what the members have declared while their group rebalances.
  if (members.some(({ metadata }) => metadata.length === 0)) {
    throw new OlderServersRunning(`the migration waits for the group ${names.serverGroup} to end its rebalance`)
  }
  const servers = members.map(({ metadata }) => JSON.parse(String(metadata)) as Candidate)
  const urls = servers.flatMap(({ url, format = 1 }) => (format < LATEST_FORMAT ? url : []))
  if (urls.length === 0) return
  throw new OlderServersRunning(
    `the migration to format ${LATEST_FORMAT} waits until the servers of an earlier release have stopped: ${urls.sort().join(', ')}`,
  )
}

/** Takes each shard over, as a server does, and gives it what this format needs. */
async function migrateShards(migration: Migration, changelog: TopicPartition[]): Promise<void> {
  const { cluster, admin, names, config } = migration
  const { format, settings } = config
  const writers = changelog.map(({ partition }) => new TransactionalWriter(cluster, names.transactionalId(partition)))
  try {
    await Promise.all(
      writers.map(async (writer, shard) => {
        // The fence stops an older server that is frozen in a step, and the row stops one that starts later.
        await writer.fence()
        await writer.commit([{ ...changelog[shard]!, records: [FORMAT_ROW] }])
      }),
    )
    const stored = await Promise.all(changelog.map((partition) => readCheckpoint(admin, partition)))
    const checkpoints = stored.map(({ checkpoint }) => checkpoint)
    const copied = copiedOffsets(checkpoints)
    const generations = Object.fromEntries(checkpoints.flatMap(({ generations }) => Object.entries(generations)))
    if (format === 1) prepareForMovedJobs(stored)
    for (const [shard, { checkpoint, isMigrated }] of stored.entries()) {
      if (isMigrated) continue
      const commands = { topic: names.jobs, partition: shard }
      // Format 1 took ids such as `{acme}job` for its own, so its copies can lie beyond a command that is misplaced now.
      const copies = format === 1 ? new Map() : await copiesSentTo(admin, commands, checkpoint, settings!.id)
      Object.assign(checkpoint.positions, misplacedPositions(copied, copies, generations))
      await writers[shard]!.commit([{ ...changelog[shard]!, records: [CHECKPOINT.row(CHECKPOINT_KEY, checkpoint)] }])
    }
    if (format !== 1) return
    cluster.logger.info(
      {},
      "reading the whole changelog, to move jobs with ids such as {key}name to their keys' shards",
    )
    const scratchDir = scratchDirOf(migration)
    await new KeyedJobMover({
      admin,
      namespaceId: settings!.id,
      changelog,
      checkpoints,
      writer: writers[0]!,
      scratchDir,
    }).run()
  } catch (error) {
    // Most likely another server is migrating too, and has fenced this one.
    await waitWhileOthersMigrate(migration, changelog[0]!)
    throw new NamespaceNotReady(`the migration was interrupted, and will be tried again: ${messageOf(error)}`)
  } finally {
    for (const writer of writers) writer.close()
    await removeScratch(migration)
  }
}

/** Keeps the sequence numbers that moved rows get from being given to any others. */
function prepareForMovedJobs(stored: readonly StoredCheckpoint[]): void {
  // An earlier try may have come to only some of the shards.
  const span =
    stored.find(({ isMigrated }) => isMigrated)?.checkpoint.positions[SEQUENCE_SPAN] ??
    Math.max(...stored.map(({ checkpoint }) => checkpoint.sequence)) + 1
  // Any shard may get the runs of the one that was furthest behind.
  const watermark = Math.min(...stored.map(({ checkpoint }) => checkpoint.watermark))
  for (const { checkpoint } of stored.filter(({ isMigrated }) => !isMigrated)) {
    checkpoint.positions[SEQUENCE_SPAN] = span
    Object.assign(checkpoint, { sequence: movedSequence(span, stored.length, 0), watermark })
  }
}

/** Two servers that kept fencing each other would each begin to read the changelog again, and neither would finish. */
async function waitWhileOthersMigrate({ admin, config }: Migration, heartbeats: TopicPartition): Promise<void> {
  const quietMs = QUIET_MS.min + Math.random() * (QUIET_MS.max - QUIET_MS.min)
  let latest = { end: -1, seenAtMs: systemClock.uptimeMs() }
  while (config.format < LATEST_FORMAT && systemClock.uptimeMs() - latest.seenAtMs < quietMs) {
    await sleep(CHECK_INTERVAL_MS)
    const end = await admin.offset(heartbeats, 'end')
    if (end !== latest.end) latest = { end, seenAtMs: systemClock.uptimeMs() }
  }
}

const scratchDirOf = ({ dataDir }: Migration): string => join(dataDir, 'migration')

/** A server that was killed halfway has left copies of jobs there, even if another one has finished since. */
function removeScratch(migration: Migration): Promise<void> {
  return rm(scratchDirOf(migration), { recursive: true, force: true })
}

/** A server may lack the right to do this. It then still starts, and `duewheel status` goes on naming the settings. */
async function updateTopicSettings({ cluster, admin, names }: Migration, shardCount: number): Promise<void> {
  try {
    for (const topic of await inspectTopics(admin, names, shardCount, [])) {
      if (topic.exists) await applyTopic(admin, topic, cluster.logger)
    }
  } catch (error) {
    cluster.logger.warn({}, `the topics' settings were not updated: ${messageOf(error)}. Run "duewheel topics apply"`)
  }
}
