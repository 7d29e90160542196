import { Command } from 'commander'
import { Client } from '../../client/client'
import { isFree } from '../../local-kafka/ports'
import { SERVER_DEFAULTS } from '../../server/defaults'
import { counted } from '../../support/plural'
import { StopStack } from '../../support/stop-stack'
import { Worker } from '../../worker/worker'
import { DEMO_HANDLERS, DEMO_JOBS, DEMO_SETTINGS, SAMPLE_PREFIX, sampleJobs } from '../dev/demo'
import { EventPrinter } from '../dev/event-printer'
import { DEV_LOGGER } from '../dev/logger'
import { ReloadingWorker } from '../dev/reloading-worker'
import { examples, option, port } from '../options'
import { printToStderr } from '../output'
import { npmGone, stopRequested } from '../process'

interface Flags {
  port: number
  kafkaPort: number
  dataDir: string
  demo?: boolean
}

export function devCommand(): Command {
  return new Command('dev')
    .description('run a local Kafka, a server and a worker, and show events as they happen')
    .argument('[handlers]', 'a JavaScript or TypeScript module of handlers; it is reloaded when it changes')
    .addOption(option('--port <n>', 'HTTP port', port).default(SERVER_DEFAULTS.port))
    .addOption(option('--kafka-port <n>', "the local Kafka's port", port).default(9092))
    .addOption(option('--data-dir <path>', 'where Kafka and the server keep their data').default('.duewheel'))
    .addOption(option('--demo', 'schedule and run a few example jobs'))
    .addHelpText('after', examples('dev ./handlers.mjs'))
    .action(runDev)
}

async function runDev(file: string | undefined, flags: Flags): Promise<void> {
  const stopping = new AbortController()
  const stop = Promise.race([stopRequested(), npmGone()]).then(() => stopping.abort())
  const stops = new StopStack()
  // The handlers' worker is not in `stops`, because it must stop before the server does.
  const reloading = file === undefined ? null : new ReloadingWorker(file)
  try {
    // A Kafka that is still being fetched or started is not waited for. It dies with this process.
    await Promise.race([stop, run(reloading, flags, stops, stopping.signal)])
  } finally {
    await reloading?.stop()
    await stops.stopAll()
  }
}

async function run(
  reloading: ReloadingWorker | null,
  flags: Flags,
  stops: StopStack,
  signal: AbortSignal,
): Promise<void> {
  await reloading?.loadAndWatch()
  await refuseBusyPorts(flags)
  // Loaded here, so that other commands need neither RocksDB nor the HTTP server.
  const { startServer } = await import('../../server/start-server.js')
  const { url, brokers, stop, stopped } = await startServer({
    localKafka: { port: flags.kafkaPort },
    port: flags.port,
    dataDir: flags.dataDir,
    allowTarget: ['*'],
    allowFollowUps: ['*'],
    logger: DEV_LOGGER,
    signal,
  })
  const client = new Client({ brokers, url, logger: DEV_LOGGER })
  const events = client.events({ signal })
  const printer = new EventPrinter(console.log)
  stops.push(
    stop,
    () => client.close(),
    () => printer.close(),
  )

  const ownTypes = reloading?.types ?? []
  const demoHandlers = Object.entries(flags.demo ? DEMO_HANDLERS : {}).filter(([type]) => !ownTypes.includes(type))
  if (demoHandlers.length > 0) {
    const worker = new Worker({ brokers, handlers: Object.fromEntries(demoHandlers), logger: DEV_LOGGER })
    stops.push(() => worker.stop())
    await worker.start()
  }
  await reloading?.start(brokers)
  greet(url, brokers, [...demoHandlers.map(([type]) => type), ...ownTypes])
  if (flags.demo) await scheduleDemo(client)

  const show = async (): Promise<void> => {
    for await (const event of events) {
      const isSample = flags.demo && event.jobId.includes(SAMPLE_PREFIX)
      if (event.eventId !== undefined && !isSample) printer.add(event)
    }
  }
  await Promise.race([show(), stopped])
}

async function refuseBusyPorts({ port, kafkaPort }: Flags): Promise<void> {
  for (const [flag, number] of Object.entries({ '--port': port, '--kafka-port': kafkaPort })) {
    if (!(await isFree(number))) {
      throw new Error(`port ${number} is in use: stop what has it, or pick another with ${flag}`)
    }
  }
  if (port !== 0 && port === kafkaPort) throw new Error('--port and --kafka-port must differ')
}

function greet(url: string, brokers: string, types: string[]): void {
  const job = JSON.stringify({ type: types[0] ?? 'hello', payload: { name: 'you' }, delay: '5s' })
  printToStderr(
    `\nduewheel is running. Ctrl-C stops it.\n\n  Dashboard  ${url}\n  Kafka      ${brokers}\n  Worker     ${types.join(', ') || 'none: name a handlers module to run jobs here'}`,
  )
  printToStderr(`\nTry:\n\n  curl ${url}/jobs -H 'content-type: application/json' -d '${job}'\n`)
}

async function scheduleDemo(client: Client): Promise<void> {
  for (const job of DEMO_JOBS) {
    const known = await client.get(job.jobId!)
    if (known) printToStderr(`Found ${known.jobId} from an earlier start: ${known.status}`)
    else await client.schedule(job)
  }
  const samples = sampleJobs(Date.now())
  if (!(await client.get(samples.at(-1)!.jobId!))) {
    await client.operations.apply(DEMO_SETTINGS)
    await client.scheduleMany(samples)
  }
  printToStderr(
    `The dashboard also has ${counted(samples.length, 'job')} named ${SAMPLE_PREFIX}…, which are not printed here.`,
  )
}
