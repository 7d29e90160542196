import { Command } from 'commander'
import type { BackupOptions } from '../../backup/save/backup'
import { MINUTE_MS, parseDuration } from '../../model/time/duration'
import type { ListenOptions } from '../../access/listening'
import { InvalidValue } from '../../support/invalid-value'
import { type KafkaFlags, kafkaOf, withKafkaOptions } from '../kafka-options'
import { type LogFlags, loggerFor, withLogOptions } from '../logging'
import { examples, option, port, withListenOptions } from '../options'
import { print, sizeText } from '../output'
import { stopRequested, UsageError } from '../process'
import { Progress } from '../progress'

const DEFAULT_KEEP = '7d'

interface Flags extends KafkaFlags, Omit<ListenOptions, 'port'>, LogFlags {
  follow?: boolean
  keep?: string
  port?: number
}

export function backupCommand(): Command {
  const command = withKafkaOptions(new Command('backup'))
    .description('save the whole namespace in a directory, once or continuously')
    .argument('<dir>', "a directory for this namespace's backups alone")
    .addOption(option('--follow', 'keep running, and add a moment each second'))
    .addOption(
      option('--keep <duration>', `with --follow: how far back a restore can go (default: ${DEFAULT_KEEP})`, span),
    )
    .addOption(option('--schema-registry <url>', "overrides the servers' registry URL, for example to add a password"))
    .addOption(option('--port <n>', 'with --follow: serve /healthz, /readyz and /metrics there', port))
  return withLogOptions(withListenOptions(command))
    .addHelpText(
      'after',
      examples(
        'backup ./backup --brokers localhost:9092',
        'backup /mnt/backup --brokers localhost:9092 --follow --port 7430',
      ),
    )
    .action(backUp)
}

function span(text: string): string {
  if (parseDuration(text) >= MINUTE_MS) return text
  throw new InvalidValue('It must be at least 1m.')
}

async function backUp(directory: string, flags: Flags, command: Command): Promise<void> {
  const options = { ...kafkaOf(flags), namespace: flags.namespace, directory, logger: loggerFor(flags) }
  if (flags.follow) return follow(options, flags)
  const needless = ['keep', 'port'].find((name) => command.getOptionValueSource(name) === 'cli')
  if (needless) {
    throw new UsageError(`--${needless} goes with --follow: a single backup removes nothing, and serves nothing`)
  }

  // Loaded here, so that other commands start without the stored formats.
  const { backUp } = await import('../../backup/save/backup.js')
  const progress = new Progress()
  const { folder, at, bytes } = await backUp(options, (bytes) => progress.show(sizeText(bytes))).finally(() =>
    progress.clear(),
  )
  await print(
    `Saved the namespace ${flags.namespace} as of ${new Date(at).toISOString()}: ${sizeText(bytes)} in ${folder}`,
  )
}

async function follow(options: BackupOptions, flags: Flags): Promise<void> {
  const { logger } = options
  const stopping = new AbortController()
  void stopRequested().then(() => stopping.abort())
  const { FollowedBackup } = await import('../../backup/save/follow.js')
  const backup = new FollowedBackup({ ...options, keepMs: parseDuration(flags.keep ?? DEFAULT_KEEP) })
  if (flags.port !== undefined) {
    const probes = new (await import('../probes.js')).Probes('backup', { ...flags, port: flags.port }, logger)
    ;(await import('../../backup/save/metrics.js')).describeBackup(probes.registry, backup)
    const url = await probes.listen(() => backup.savedUpTo !== null)
    logger.info({ url }, `listening on ${url}`)
  }
  logger.info({ namespace: flags.namespace }, `backing up to ${options.directory}`)
  await backup.run(stopping.signal)
  logger.info({}, 'stopped')
}
