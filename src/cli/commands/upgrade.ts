import { Command } from 'commander'
import { Admin } from '../../kafka/admin'
import { Cluster } from '../../kafka/connection/cluster'
import { parseDuration } from '../../model/time/duration'
import { readSettings } from '../../namespace/settings'
import { planTopic } from '../../namespace/topics'
import { Names } from '../../protocol/names'
import { messageOf, SILENT_LOGGER } from '../../support/logger'
import { type KafkaFlags, kafkaOf, withKafkaOptions } from '../kafka-options'
import { duration, examples, jsonOption, option } from '../options'
import { print, printToStderr } from '../output'
import { UsageError } from '../process'

const KAFKA_TIMEOUT_MS = 8000

interface Flags extends KafkaFlags {
  checkTimeout: string
  json?: boolean
}

export function upgradeCommand(): Command {
  const description = 'move a namespace to the latest format, once all its servers have this release; cannot be undone'
  return withKafkaOptions(new Command('upgrade').description(description))
    .addOption(
      option('--check-timeout <duration>', 'how long the servers get to check their shards', duration).default('1m'),
    )
    .addOption(jsonOption())
    .addHelpText('after', examples('upgrade --brokers kafka:9092 --namespace billing'))
    .action(upgrade)
}

/** A namespace of format 1 lacks this setting, which bounds how long a deleted job stays in the changelog. */
async function applyCompactionLag(admin: Admin, { state }: Names): Promise<void> {
  const name = 'max.compaction.lag.ms'
  const wanted = planTopic('state', state, 1, 1).configs[name]!
  try {
    if (Number(await admin.topicConfig(state, name)) > Number(wanted)) {
      await admin.configureTopic(state, { [name]: wanted })
    }
  } catch (error) {
    printToStderr(`Warning: ${name} of ${state} could not be set: ${messageOf(error)}. Run "duewheel topics apply".`)
  }
}

async function upgrade(flags: Flags): Promise<void> {
  const timeoutMs = parseDuration(flags.checkTimeout)
  if (timeoutMs === 0) throw new UsageError('--check-timeout must be more than 0')
  // Loaded here, so that other commands start without the stored format's schemas.
  const { NamespaceUpgrade } = await import('../../server/upgrade/namespace-upgrade.js')
  const names = new Names(flags.namespace)
  const { namespace } = names
  const cluster = new Cluster(kafkaOf(flags), SILENT_LOGGER)
  try {
    const admin = new Admin(cluster, KAFKA_TIMEOUT_MS)
    const settings = await readSettings(cluster, admin, names)
    if (!settings) throw new Error(`there is no namespace ${namespace}: check --namespace and --brokers`)
    const { from, to } = await new NamespaceUpgrade({
      cluster,
      admin,
      names,
      shardCount: settings.shardCount,
      timeoutMs,
    }).run()
    await applyCompactionLag(admin, names)
    if (flags.json) await print(JSON.stringify({ namespace, format: to, previous_format: from }))
    else await print(`The namespace ${namespace} ${from === to ? 'already has' : 'now has'} format ${to}.`)
  } finally {
    cluster.close()
  }
}
