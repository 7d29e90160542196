import { CHECKPOINT_KEY } from '../../../src/shard/format/keys'
import { CHECKPOINT } from '../../../src/shard/format/values'
import { TARGET } from './mix'

/**
 * Loses the cluster, and restores it from the backup. The servers die first, so that the history has no step which the
 * backup lacks. What they had not read is in the backup all the same, and so are their attempts.
 */
export async function loseAndRestore({ world, recorder, handlers, realWorker, backup, reshards }) {
  const { broker, names, random } = world
  // A backup stays at the seal until every child has begun, and so lacks the steps of those that have.
  while (
    world.owners.some((_, shard) => shard < world.shardCount && shardCountOf(world, recorder, shard) < world.shardCount)
  ) {
    await new Promise((resolve) => world.time.after(20, resolve))
  }
  world.isLost = true
  for (const server of world.servers) server.crash()
  for (const shard of world.owners.keys()) broker.fence(names.transactionalId(shard))
  await backup.stop()

  const moment = backup.moments.at(-1)
  const unsaved = broker.topics.get(names.jobs).map((log, partition) => log.committed(moment.jobs[partition]))
  handlers.loseReportsSince(moment.startedAt)
  for (const [topic, partitions] of [...broker.topics].filter(([topic]) => topic !== TARGET)) {
    world.lostTopics.set(topic, partitions)
    broker.topics.delete(topic)
    broker.createTopic(topic, partitions.length)
  }
  world.namespaceId = 'restored'

  if (random.chance(0.5)) await restoreHalfway(world, backup, random.pick(backup.moments))
  await backup.restore(broker, world.namespaceId, moment)
  reshards.readAgain(configRecords(world))
  findOperationsAgain(world)
  recorder.followTopics()
  recorder.noteRestore()
  if (realWorker) realWorker.loseCluster()
  else handlers.consume()
  // Producers send again what the lost cluster has taken too late.
  for (const [partition, records] of unsaved.entries()) {
    broker.partition({ topic: names.jobs, partition }).append(records)
  }

  world.config.pause = JSON.parse(configRecords(world).findLast(({ key }) => String(key) === 'paused').value)
  world.hasPausedTypes = true
  world.isLost = false
  for (const server of world.servers) server.start()
  await new Promise((resolve) => world.time.after(random.pick([0, 500, 2000]), resolve))
  world.pauseNamespace(false)
}

function shardCountOf({ firstShardCount }, { rows }, shard) {
  const value = rows[shard].get(CHECKPOINT_KEY)
  return (value && CHECKPOINT.decode(CHECKPOINT_KEY, value).splits.at(-1)?.to) || firstShardCount
}

async function restoreHalfway({ broker, namespaceId, random }, backup, moment) {
  let requestsLeft = random.between(1, 30)
  const interruption = new Error('the restore has been killed')
  const onRequest = () => {
    if (--requestsLeft < 0) throw interruption
  }
  await backup.restore(broker, namespaceId, moment, onRequest).catch((error) => {
    if (error !== interruption) throw error
  })
}

function configRecords({ broker, names }) {
  return broker.partition({ topic: names.config, partition: 0 }).committed()
}

/** An operator asks again for any that the backup lacks. */
function findOperationsAgain(world) {
  const records = configRecords(world)
  for (const kind of ['bulk', 'redrive']) {
    for (const operation of world.config[`${kind}s`]) {
      const key = `${kind}/${operation.id}`
      const record = records.findLast((other) => String(other.key) === key)
      operation.offset = record?.value ? record.offset : world.writeConfig(key)
    }
  }
}
