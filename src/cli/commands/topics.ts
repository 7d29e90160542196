import { Command } from 'commander'
import { Admin } from '../../kafka/admin'
import { Cluster } from '../../kafka/connection/cluster'
import { readType } from '../../model/field-readers'
import { capacityOf } from '../../model/reshard'
import { type Acl, leastAcls } from '../../namespace/acls'
import { applyTopic, type Drift, inspectTopics, type TopicState } from '../../namespace/drift'
import { wantedShardCount } from '../../namespace/set-up'
import { followConfig } from '../../namespace/settings'
import { Names } from '../../protocol/names'
import { SILENT_LOGGER } from '../../support/logger'
import { type KafkaFlags, kafkaOf, withKafkaOptions } from '../kafka-options'
import { examples, jsonOption, list, option, partitionsOption } from '../options'
import { type Cell, print, printToStderr, table } from '../output'
import { UsageError } from '../process'

const TIMEOUT_MS = 8000

interface Flags extends KafkaFlags {
  partitions?: number
  type?: string[]
  createTopics?: boolean
  json?: boolean
}

export function topicsCommand(): Command {
  const subcommand = (name: string, description: string): Command =>
    withKafkaOptions(new Command(name).description(description))
      .addOption(partitionsOption())
      .addOption(option('--type <type,...>', 'job types that need a topic; can be repeated', list))
      .addOption(jsonOption())
      .addHelpText('after', examples(`topics ${name} --kafka-config admin.properties --type email,report`))
  return new Command('topics')
    .description("see or make a namespace's topics")
    .addCommand(
      subcommand('plan', 'print the topics, their settings, any drift from them, and the least ACLs')
        .addOption(option('--no-create-topics', 'list the ACLs of servers that may not create topics'))
        .action((flags: Flags) => withTopics(flags, (topics, names) => plan(topics, names, flags))),
    )
    .addCommand(
      subcommand('apply', 'create the topics that are missing, and fix any drift').action((flags: Flags) =>
        withTopics(flags, (topics, _, admin) => apply(topics, admin, flags)),
      ),
    )
}

async function withTopics(
  flags: Flags,
  use: (topics: TopicState[], names: Names, admin: Admin) => Promise<void>,
): Promise<void> {
  const names = new Names(flags.namespace)
  const types = (flags.type ?? []).map(readType)
  const cluster = new Cluster(kafkaOf(flags), SILENT_LOGGER)
  try {
    const admin = new Admin(cluster, TIMEOUT_MS)
    const config = await followConfig(cluster, admin, names)
    const { partitions = config ? capacityOf(config) : undefined } = flags
    // More partitions than shards are for a reshard to come.
    if (config && partitions! % config.shardCount !== 0) {
      throw new UsageError(
        `--partitions must be the namespace's ${config.shardCount} shards, or a multiple to reshard to`,
      )
    }
    const shardCount = await wantedShardCount(admin, names, partitions)
    await use(await inspectTopics(admin, names, shardCount, types), names, admin)
  } finally {
    cluster.close()
  }
}

async function plan(topics: TopicState[], names: Names, { json, createTopics = true }: Flags): Promise<void> {
  const acls = leastAcls(names, createTopics)
  if (json) return print(JSON.stringify({ topics: topics.map(jsonOf), acls }))
  const topicRows = topics.flatMap(({ topic, partitionCount, replicationFactor, configs, exists, drift }): Cell[][] => {
    const state: Cell = !exists || drift.length > 0 ? { text: exists ? 'drifted' : 'missing', style: 'yellow' } : 'ok'
    const start = [topic, state, String(partitionCount), String(replicationFactor)]
    return Object.entries(configs).map((config, index) => [
      ...(index === 0 ? start : ['', '', '', '']),
      config.join('='),
    ])
  })
  const driftRows = topics.flatMap(({ topic, drift }) =>
    drift.map(({ name, actual, wanted }) => [topic, name, actual ?? '', wanted]),
  )
  const aclRow = (role: string, { resource, name, pattern, operations }: Acl): string[] => [
    role,
    resource,
    name,
    pattern,
    operations.join(', '),
  ]
  const aclRows = Object.entries(acls).flatMap(([role, list]) => list.map((acl) => aclRow(role, acl)))
  await print(
    [
      table(topicRows, ['TOPIC', 'STATE', 'PARTITIONS', 'REPLICAS', 'SETTINGS']),
      ...(driftRows.length > 0 ? [table(driftRows, ['DRIFTED TOPIC', 'SETTING', 'IS', 'SHOULD BE'])] : []),
      table(aclRows, ['ROLE', 'RESOURCE', 'NAME', 'PATTERN', 'OPERATIONS']),
    ].join('\n\n'),
  )
}

async function apply(topics: TopicState[], admin: Admin, { json }: Flags): Promise<void> {
  const done: { topic: string; action: string; mended: Drift[]; left: Drift[] }[] = []
  for (const state of topics) {
    const left = await applyTopic(admin, state, { ...SILENT_LOGGER, warn: (_, message) => printToStderr(message) })
    const mended = state.drift.filter((drift) => !left.includes(drift))
    done.push({
      topic: state.topic,
      action: !state.exists ? 'created' : mended.length > 0 ? 'mended' : 'unchanged',
      mended,
      left,
    })
  }
  const changes = (drift: Drift[]): string =>
    drift.map(({ name, actual, wanted }) => `${name}: ${actual} → ${wanted}`).join(', ')
  await print(
    json ? JSON.stringify(done) : table(done.map(({ topic, action, mended }) => [topic, action, changes(mended)])),
  )
  const short = done.filter(({ left }) => left.length > 0).map(({ topic }) => topic)
  if (short.length > 0) {
    throw new Error(`${short.join(', ')} should have more replicas: add them with kafka-reassign-partitions`)
  }
}

function jsonOf({ topic, partitionCount, replicationFactor, configs, exists, drift }: TopicState): object {
  return { topic, partitions: partitionCount, replicas: replicationFactor, configs, exists, drift }
}
