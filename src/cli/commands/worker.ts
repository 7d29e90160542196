import { Command } from 'commander'
import type { KafkaOptions } from '../../kafka/connection/options'
import { LIMITS } from '../../model/limits'
import type { ListenOptions } from '../../access/listening'
import { isHttpUrl } from '../../support/http-call'
import type { Logger } from '../../support/logger'
import { stackText } from '../../worker/handlers/error-text'
import { execHandler } from '../../worker/handlers/exec'
import { catchStrayErrors } from '../../worker/handlers/stray-errors'
import { webhookHandler } from '../../worker/handlers/webhook'
import { Worker, WORKER_DEFAULTS, type WorkerOptions } from '../../worker/worker'
import { limitHeapGrowthForLargePayloads } from '../heap-growth'
import { compressionOption, type KafkaFlags, kafkaOf, withKafkaOptions } from '../kafka-options'
import { HandlersModule, loadHandlers } from '../load-handlers'
import { type LogFlags, loggerFor, withLogOptions } from '../logging'
import { duration, examples, joinRepeats, option, port, wholeNumber, withListenOptions } from '../options'
import { stopRequested, UsageError } from '../process'

interface Flags extends KafkaFlags, Omit<ListenOptions, 'port'>, LogFlags {
  port?: number
  url?: string
  serverToken?: string
  concurrency: number
  drainTimeout: string
  type?: string
  exec?: string
  webhook?: string
  webhookSecret?: string
  logErrors?: boolean
}

const EXAMPLES = examples(
  'worker --brokers localhost:9092 ./handlers.mjs',
  'worker --url http://localhost:7420 ./handlers.mjs',
  'worker --brokers localhost:9092 --type backup --exec ./backup.sh',
  'worker --brokers localhost:9092 --type email --webhook http://localhost:3000/jobs/email',
)

export function workerCommand(): Command {
  const command = withKafkaOptions(new Command('worker'))
    .description('run jobs with the handlers in a module, a shell command, or a webhook')
    .argument('[handlers]', 'a JavaScript or TypeScript module whose default export maps job types to handlers')
    .addOption(
      option(
        '--url <url,...>',
        'servers to take jobs from over HTTP, if there is no --brokers or --kafka-config',
        joinRepeats,
      ),
    )
    .addOption(option('--server-token <token>', "with --url: the servers' token, if it is not the first of --token"))
    .addOption(compressionOption())
    .addOption(option('--schema-registry <url>', "overrides the servers' registry URL, for example to add a password"))
    .addOption(option('--type <type>', 'the job type that --exec or --webhook runs'))
    .addOption(
      option('--exec <command>', 'a shell command, with the payload on stdin and JOB_ID and more in its environment'),
    )
    .addOption(option('--webhook <url>', 'where to POST each payload'))
    .addOption(
      option('--webhook-secret <secret>', 'signs each call, or a list of them; best given as DUEWHEEL_WEBHOOK_SECRET'),
    )
    .addOption(
      option('--concurrency <n>', 'attempts at once, for each type', wholeNumber(1, LIMITS.workerConcurrency)).default(
        WORKER_DEFAULTS.concurrency,
      ),
    )
    .addOption(
      option('--drain-timeout <duration>', 'how long running jobs may finish after SIGTERM', duration).default(
        WORKER_DEFAULTS.drainTimeout,
      ),
    )
    .addOption(option('--log-errors', "log each handler's error with its stack; an error can quote a payload"))
    .addOption(option('--port <n>', 'serve /healthz, /readyz and /metrics there', port))
  return withLogOptions(withListenOptions(command)).addHelpText('after', EXAMPLES).action(work)
}

async function work(file: string | undefined, flags: Flags): Promise<void> {
  limitHeapGrowthForLargePayloads()
  const logger = loggerFor(flags)
  let hasFailed = false
  // After an uncaught error, drain before exiting, so that the running attempts are not lost.
  const strayError = new Promise<void>((resolve) =>
    catchStrayErrors((error) => {
      logger.error({ stack: stackText(error) }, 'the worker is stopping, since nothing caught an error')
      hasFailed = true
      resolve()
    }),
  )
  const stop = Promise.race([stopRequested(), strayError])
  const module = await handlersFor(file, flags, logger)
  const { port } = flags
  // Loaded lazily, so that other commands do not load prom-client.
  const probes =
    port === undefined ? null : new (await import('../probes.js')).Probes('worker', { ...flags, port }, logger)
  const worker = new Worker({
    ...flags,
    token: undefined,
    ...sourceOf(flags),
    ...module,
    logger,
    metrics: probes?.registry,
  })
  const url = await probes?.listen(() => worker.isReady)
  if (url) logger.info({ url }, `listening on ${url}`)
  const types = Object.keys(module.handlers)
  const hasStarted = await Promise.race([stop.then(() => false), worker.start().then(() => true)])
  if (hasStarted) logger.info({ types }, `running jobs of type ${types.join(', ')}`)
  await stop
  await worker.stop()
  if (hasFailed) throw new Error('the worker has stopped, since nothing caught an error: its log has the stack')
  logger.info({}, 'stopped')
}

function sourceOf(flags: Flags): Pick<WorkerOptions, keyof KafkaOptions | 'url' | 'token'> {
  const { brokers, kafkaConfig, url, serverToken, token } = flags
  if (url === undefined || (brokers ?? kafkaConfig) !== undefined) return kafkaOf(flags)
  return { url, token: serverToken ?? token?.[0] }
}

async function handlersFor(file: string | undefined, flags: Flags, logger: Logger): Promise<HandlersModule> {
  const { type, exec, webhook, webhookSecret } = flags
  if ([file, exec, webhook].filter((source) => source !== undefined).length !== 1) {
    throw new UsageError('give one of a handlers file, --exec and --webhook')
  }
  if (file !== undefined) {
    if (type !== undefined) throw new UsageError('--type goes with --exec or --webhook: a handlers file names its own')
    return loadHandlers(file)
  }
  if (type === undefined) throw new UsageError('--type is required: it names the jobs that this worker runs')
  if (exec !== undefined) {
    if (exec.trim() === '') throw new UsageError('--exec is empty, so every job would succeed without being run')
    return { handlers: { [type]: execHandler(exec) } }
  }
  // Checked here, since commander's error message would print the URL, which may contain a secret.
  if (!webhook || !isHttpUrl(webhook)) {
    throw new UsageError('--webhook must be a URL that begins with http:// or https://')
  }
  if (!webhookSecret) logger.warn({}, 'calls to the webhook are not signed: set DUEWHEEL_WEBHOOK_SECRET')
  return { handlers: { [type]: webhookHandler(webhook, webhookSecret) } }
}
