import { Command } from 'commander'
import { SERVER_DEFAULTS } from '../server/defaults'
import { brokersOption, duration, httpUrl, namespaceOption, option, port, wholeNumber } from './options'
import { jsonLogger, stopRequested } from './process'

interface Flags {
  brokers: string
  namespace: string
  partitions?: number
  dataDir: string
  host: string
  port: number
  advertise?: string
  standbys: number
  retention: string
}

export function serverCommand(): Command {
  return new Command('server')
    .description('own a share of the jobs, dispatch them when due, and serve HTTP')
    .addOption(brokersOption())
    .addOption(namespaceOption())
    .addOption(
      option(
        '--partitions <n>',
        `shards in a new namespace; fixed from then on (default: ${SERVER_DEFAULTS.partitions})`,
        wholeNumber(1, 1024),
      ),
    )
    .addOption(option('--data-dir <path>', 'where this server keeps its copy of the state').default('.duewheel/server'))
    .addOption(option('--host <address>', 'address to listen on').default(SERVER_DEFAULTS.host))
    .addOption(option('--port <n>', 'HTTP port', port).default(SERVER_DEFAULTS.port))
    .addOption(option('--advertise <url>', 'where other servers and clients reach this one', httpUrl))
    .addOption(
      option('--standbys <n>', 'warm copies of each shard on other servers', wholeNumber(0, 10)).default(
        SERVER_DEFAULTS.standbys,
      ),
    )
    .addOption(
      option(
        '--retention <duration>',
        'how long a finished job is kept; a failed one, at least 30 days',
        duration,
      ).default(SERVER_DEFAULTS.retention),
    )
    .addHelpText('after', '\nExample:\n  duewheel server --brokers localhost:9092 --data-dir /var/lib/duewheel')
    .action(serve)
}

async function serve(flags: Flags): Promise<void> {
  const stop = stopRequested()
  const logger = jsonLogger()
  // Loaded here, so that other commands need neither RocksDB nor the HTTP server.
  const { Server } = await import('../server/server.js')
  const server = new Server({ ...flags, logger })
  await server.start()
  logger.info({ url: server.url, namespace: flags.namespace }, `listening on ${server.url}`)
  await Promise.race([stop, server.stopped])
  await server.stop()
  logger.info({}, 'stopped')
}
