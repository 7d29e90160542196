import { isIP } from 'node:net'
import { Command } from 'commander'
import { DEFAULT_RETENTION, type ServerSettingFlags } from '../../model/server-settings'
import { SERVER_DEFAULTS } from '../../server/defaults'
import type { ListenOptions } from '../../access/listening'
import { compressionOption, type KafkaFlags, kafkaOf, withKafkaOptions } from '../kafka-options'
import { type LogFlags, loggerFor, withLogOptions } from '../logging'
import {
  duration,
  examples,
  httpUrl,
  list,
  option,
  partitionsOption,
  port,
  wholeNumber,
  withListenOptions,
} from '../options'
import { stopRequested } from '../process'

interface Flags extends KafkaFlags, ListenOptions, LogFlags, ServerSettingFlags {
  createTopics: boolean
  partitions?: number
  dataDir: string
  standbys: number
  zone?: string
  sessionTimeout: string
}

export function serverCommand(): Command {
  const command = withKafkaOptions(new Command('server'))
    .description('own a share of the jobs, dispatch them when due, and serve HTTP')
    .addOption(partitionsOption())
    .addOption(compressionOption())
    .addOption(option('--schema-registry <url>', 'lets the server read Avro; a new namespace then writes Avro too'))
    .addOption(
      option(
        '--no-create-topics',
        'leave topic creation to "duewheel topics apply", and reject types that have no topic',
      ),
    )
    .addOption(
      option('--allow-target <glob,...>', 'topics that delayed messages may go to, or none; can be repeated', patterns),
    )
    .addOption(
      option(
        '--allow-follow-ups <glob,...>',
        'types whose workers may send follow-ups, or none; can be repeated',
        patterns,
      ),
    )
    .addOption(option('--data-dir <path>', 'where this server keeps its copy of the state').default('.duewheel/server'))
    .addOption(option('--port <n>', 'HTTP port', port).default(SERVER_DEFAULTS.port))
    .addOption(
      option('--advertise <url>', 'where other servers and clients reach this one: a URL, or an IP address', (text) =>
        isIP(text) ? text : httpUrl(text),
      ),
    )
    .addOption(
      option('--standbys <n>', 'warm copies of each shard on other servers', wholeNumber(0, 10)).default(
        SERVER_DEFAULTS.standbys,
      ),
    )
    .addOption(option('--zone <name>', "its availability zone, so that a shard's standby is kept in another"))
    .addOption(
      option(
        '--retention <duration>',
        `how long a finished job is kept, at first ${DEFAULT_RETENTION}; a failed job is kept for at least 30 days`,
        duration,
      ),
    )
    .addOption(
      option(
        '--session-timeout <duration>',
        'how long a silent server keeps its shards, unless evicted',
        duration,
      ).default(SERVER_DEFAULTS.sessionTimeout),
    )
  return withLogOptions(withListenOptions(command))
    .addHelpText(
      'after',
      '\n--allow-target, --allow-follow-ups and --retention are recorded in the namespace, for all servers. One that is left out stays as it was.',
    )
    .addHelpText(
      'after',
      examples(
        'server --brokers localhost:9092 --data-dir /var/lib/duewheel',
        'server --kafka-config client.properties --no-create-topics',
      ),
    )
    .action(serve)
}

function patterns(text: string, previous: unknown): string[] {
  return text === 'none' ? [] : list(text, previous)
}

async function serve(flags: Flags): Promise<void> {
  const stop = stopRequested()
  const logger = loggerFor(flags)
  // Loaded here, so that other commands need neither RocksDB nor the HTTP server.
  const { Server } = await import('../../server/server.js')
  const server = new Server({ ...flags, ...kafkaOf(flags), logger })
  await server.start()
  logger.info({ url: server.url, namespace: flags.namespace }, `listening on ${server.url}`)
  await Promise.race([stop, server.stopped])
  await server.stop()
  logger.info({}, 'stopped')
}
