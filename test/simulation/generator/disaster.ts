import { TARGET } from './mix'

/**
 * Loses the cluster, and restores it from the backup. The servers die first, so that the history has no step which the
 * backup lacks. What they had not read is in the backup all the same, and so are their attempts.
 */
export async function loseAndRestore({ world, recorder, handlers, realWorker, backup }) {
  const { broker, names, random } = world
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
  await backup.restore(broker, world.namespaceId, moment.at)
  findOperationsAgain(world)
  recorder.followTopics()
  if (realWorker) realWorker.loseCluster()
  else handlers.consume()
  // Producers send again what the lost cluster has taken too late.
  for (const [partition, records] of unsaved.entries())
    broker.partition({ topic: names.jobs, partition }).append(records)

  world.config.pause = JSON.parse(configRecords(world).findLast(({ key }) => String(key) === 'paused').value)
  world.hasPausedTypes = true
  world.isLost = false
  for (const server of world.servers) server.start()
  await new Promise((resolve) => world.time.after(random.pick([0, 500, 2000]), resolve))
  world.pauseNamespace(false)
}

async function restoreHalfway({ broker, namespaceId, random }, backup, { at }) {
  let requestsLeft = random.between(1, 30)
  const interruption = new Error('the restore has been killed')
  const onRequest = () => {
    if (--requestsLeft < 0) throw interruption
  }
  await backup.restore(broker, namespaceId, at, onRequest).catch((error) => {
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
