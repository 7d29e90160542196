import { Command } from 'commander'
import { Worker, WORKER_DEFAULTS } from '../worker/worker'
import { loadHandlers } from './load-handlers'
import { brokersOption, duration, namespaceOption, option, wholeNumber } from './options'
import { jsonLogger, stopRequested } from './process'

interface Flags {
  brokers: string
  namespace: string
  concurrency: number
  drainTimeout: string
}

export function workerCommand(): Command {
  return new Command('worker')
    .description('run jobs with the handlers in a module')
    .argument('<handlers>', 'a module whose default export maps job types to functions')
    .addOption(brokersOption())
    .addOption(namespaceOption())
    .addOption(
      option('--concurrency <n>', 'attempts at once, for each type', wholeNumber(1, 100_000)).default(
        WORKER_DEFAULTS.concurrency,
      ),
    )
    .addOption(
      option('--drain-timeout <duration>', 'how long running jobs may finish after SIGTERM', duration).default(
        WORKER_DEFAULTS.drainTimeout,
      ),
    )
    .addHelpText('after', '\nExample:\n  duewheel worker --brokers localhost:9092 ./handlers.mjs')
    .action(work)
}

async function work(file: string, flags: Flags): Promise<void> {
  const stop = stopRequested()
  const logger = jsonLogger()
  const handlers = await loadHandlers(file)
  const worker = new Worker({ ...flags, handlers, logger })
  const types = Object.keys(handlers)
  const hasStarted = await Promise.race([stop.then(() => false), worker.start().then(() => true)])
  if (hasStarted) logger.info({ types, namespace: flags.namespace }, `running jobs of type ${types.join(', ')}`)
  await stop
  await worker.stop()
  logger.info({}, 'stopped')
}
