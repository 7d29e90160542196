// Brings a namespace of an earlier format to this release's, when the first new server starts. No job is rewritten: a
// row of an earlier format is read as it is, and takes the new format when it is next written.
import type { Admin } from '../../kafka/admin'
import type { Cluster } from '../../kafka/connection/cluster'
import type { TopicPartition } from '../../kafka/log-records'
import { TransactionalWriter } from '../../kafka/producer/transactional-writer'
import { LATEST_FORMAT } from '../../model/format'
import type { ConfigTopic } from '../../namespace/config-topic'
import { applyTopic, inspectTopics } from '../../namespace/drift'
import { isMovedByKey } from '../../protocol/partition'
import type { Names } from '../../protocol/names'
import { CHECKPOINT_KEY, jobIdOf, jobKey } from '../../shard/format/keys'
import { CHECKPOINT, FORMAT_ROW, refuseNewerFormat } from '../../shard/format/values'
import { sleep } from '../../support/clock'
import { messageOf } from '../../support/logger'
import type { Candidate } from '../membership/assignment'
import { copiedOffsets, copiesSentTo, misplacedPositions, readCheckpoint } from './command-positions'
import { readRecords } from './read-records'

const NAMED_JOBS_MAX = 20
const CONTENTION_PAUSE_MAX_MS = 5000

interface Migration {
  cluster: Cluster
  admin: Admin
  names: Names
  config: ConfigTopic
}

/** The namespace cannot be migrated just now. Trying again later will do. */
export class MigrationPostponed extends Error {
  override readonly name = 'MigrationPostponed'
}

/** Several servers may do this at once, and one that is killed halfway leaves nothing that the next cannot finish. */
export async function migrateNamespace(migration: Migration): Promise<void> {
  const { cluster, names, config } = migration
  const from = config.format
  refuseNewerFormat(from, `the namespace ${names.namespace}`)
  if (from === LATEST_FORMAT) return

  const length = config.settings!.shardCount
  const changelog = Array.from({ length }, (_, partition) => ({ topic: names.state, partition }))
  await postponeForOlderServers(migration)
  if (from === 1) {
    await refuseJobsThatKeysMove(migration, changelog)
    // That reads the whole changelog, and an older server may have started meanwhile.
    await postponeForOlderServers(migration)
  }
  await migrateShards(migration, changelog)
  await updateTopicSettings(migration, length)
  await config.recordFormat(LATEST_FORMAT)
  cluster.logger.info({}, `migrated the namespace ${names.namespace} from format ${from} to format ${LATEST_FORMAT}`)
}

async function postponeForOlderServers({ admin, names }: Migration): Promise<void> {
  const members = await admin.groupMembers(names.serverGroup)
  // Kafka does not show what the members have declared while their group rebalances.
  if (members.some(({ metadata }) => metadata.length === 0)) {
    throw new MigrationPostponed(`the migration waits for the group ${names.serverGroup} to end its rebalance`)
  }
  const servers = members.map(({ metadata }) => JSON.parse(String(metadata)) as Candidate)
  const urls = servers.flatMap(({ url, format = 1 }) => (format < LATEST_FORMAT ? url : []))
  if (urls.length === 0) return
  throw new MigrationPostponed(
    `the migration to format ${LATEST_FORMAT} waits until the servers of an earlier release have stopped: ${urls.sort().join(', ')}`,
  )
}

/** Format 1 puts an id such as `{acme}invoice-42` on the shard of the whole id, and later formats on that of its key. */
async function refuseJobsThatKeysMove({ cluster, admin }: Migration, changelog: TopicPartition[]): Promise<void> {
  const jobIds = new Set<string>()
  const prefix = jobKey('{')
  for (const partition of changelog) {
    const [start, end] = await Promise.all([admin.offset(partition, 'start'), admin.offset(partition, 'end')])
    await readRecords(cluster, partition, start, end, ({ key, value }) => {
      if (key?.toString('latin1', 0, prefix.length) !== prefix) return
      const jobId = jobIdOf(key.toString())
      if (value === null) jobIds.delete(jobId)
      else if (isMovedByKey(jobId, changelog.length)) jobIds.add(jobId)
    })
  }
  if (jobIds.size === 0) return
  const named = [...jobIds].sort().slice(0, NAMED_JOBS_MAX)
  const list = named.map((jobId) => JSON.stringify(jobId)).join(', ') + (jobIds.size > named.length ? ', and more' : '')
  throw new Error(
    `the namespace has format 1 and was not migrated, because these jobs have ids that begin with {key} and are not on their keys' shards: ${list}. With the servers that you had, schedule them under other ids, cancel these, and wait until --retention has removed them`,
  )
}

/** Takes each shard over, as a server does, and gives its checkpoint what this format needs. */
async function migrateShards({ cluster, admin, names, config }: Migration, changelog: TopicPartition[]): Promise<void> {
  const { format, settings } = config
  const writers = changelog.map(({ partition }) => new TransactionalWriter(cluster, names.transactionalId(partition)))
  try {
    const stored = await Promise.all(
      writers.map(async (writer, shard) => {
        // The fence stops an older server that is frozen in a step, and the row stops one that starts later.
        await writer.fence()
        await writer.commit([{ ...changelog[shard]!, records: [FORMAT_ROW] }])
        return readCheckpoint(cluster, admin, changelog[shard]!)
      }),
    )
    const copied = copiedOffsets(stored.map(({ checkpoint }) => checkpoint))
    const generations = Object.fromEntries(stored.flatMap(({ checkpoint }) => Object.entries(checkpoint.generations)))
    for (const [shard, { checkpoint, isMigrated }] of stored.entries()) {
      if (isMigrated) continue
      const commands = { topic: names.jobs, partition: shard }
      // Format 1 took ids such as `{acme}job` for its own, so its copies can lie beyond a command that is misplaced now.
      const copies = format === 1 ? new Map() : await copiesSentTo(cluster, admin, commands, checkpoint, settings!.id)
      Object.assign(checkpoint.positions, misplacedPositions(copied, copies, generations))
      await writers[shard]!.commit([{ ...changelog[shard]!, records: [CHECKPOINT.row(CHECKPOINT_KEY, checkpoint)] }])
    }
  } catch (error) {
    // Most likely another server is migrating too, and has fenced this one. The pause lets one of them finish.
    await sleep(Math.random() * CONTENTION_PAUSE_MAX_MS)
    throw new MigrationPostponed(`the migration was interrupted, and will be tried again: ${messageOf(error)}`)
  } finally {
    for (const writer of writers) writer.close()
  }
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
