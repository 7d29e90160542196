import { Command } from 'commander'
import { join } from 'node:path'
import { Client } from '../../client/client'
import { SERVER_DEFAULTS } from '../../server/defaults'
import type { Logger } from '../../support/logger'
import { counted } from '../../support/plural'
import { Worker } from '../../worker/worker'
import { DEMO_HANDLERS, DEMO_JOBS, SAMPLE_PREFIX, sampleJobs } from '../dev/demo'
import { LocalKafka } from '../dev/local-kafka'
import { freePorts, isFree } from '../dev/ports'
import { eventLine } from '../event-line'
import { loadHandlers } from '../load-handlers'
import { examples, option, port } from '../options'
import { printToStderr } from '../output'
import { npmGone, stopRequested } from '../process'

interface Flags {
  port: number
  kafkaPort: number
  dataDir: string
  demo?: boolean
}

const logger: Logger = {
  info: () => undefined,
  warn: (details, message) => printToStderr(`warning: ${message} ${JSON.stringify(details)}`),
  error: (details, message) => printToStderr(`error: ${message} ${JSON.stringify(details)}`),
}

export function devCommand(): Command {
  return new Command('dev')
    .description('run a local Kafka, a server and a worker, and show events as they happen')
    .argument('[handlers]', 'a module whose default export maps job types to functions')
    .addOption(option('--port <n>', 'HTTP port', port).default(SERVER_DEFAULTS.port))
    .addOption(option('--kafka-port <n>', "the local Kafka's port", port).default(9092))
    .addOption(option('--data-dir <path>', 'where Kafka and the server keep their data').default('.duewheel'))
    .addOption(option('--demo', 'schedule and run a few example jobs'))
    .addHelpText('after', examples('dev ./handlers.mjs'))
    .action(runDev)
}

async function runDev(file: string | undefined, flags: Flags): Promise<void> {
  const stop = stopRequested()
  /** What has been started, to be stopped in the opposite order. */
  const stops: (() => Promise<void>)[] = []
  try {
    await Promise.race([stop, npmGone(), start(file, flags, stops)])
  } finally {
    for (const stopOne of stops.reverse()) await stopOne().catch(() => undefined)
  }
}

async function start(file: string | undefined, flags: Flags, stops: (() => Promise<void>)[]): Promise<void> {
  const handlers = { ...(flags.demo && DEMO_HANDLERS), ...(file !== undefined && (await loadHandlers(file))) }
  for (const [flag, number] of [
    ['--port', flags.port],
    ['--kafka-port', flags.kafkaPort],
  ] as const) {
    if (!(await isFree(number))) {
      throw new Error(`port ${number} is in use: stop what has it, or pick another with ${flag}`)
    }
  }
  if (flags.port !== 0 && flags.port === flags.kafkaPort) throw new Error('--port and --kafka-port must differ')

  const ports = flags.kafkaPort === 0 ? await freePorts(1) : [flags.kafkaPort]
  // The directory's lock stops a second `duewheel dev` before it can touch Kafka's files.
  const { DataDirectory } = await import('../../store/data-directory.js')
  const lock = await DataDirectory.open(join(flags.dataDir, 'kafka'))
  stops.push(() => lock.close())

  const kafka = await LocalKafka.start({
    directory: join(flags.dataDir, 'kafka'),
    ports,
    onStep: printToStderr,
  })
  stops.push(() => kafka.stop())
  const { brokers } = kafka

  const { Server } = await import('../../server/server.js')
  const server = new Server({
    brokers,
    port: flags.port,
    dataDir: join(flags.dataDir, 'dev-server'),
    allowTarget: ['*'],
    allowFollowUps: ['*'],
    standbys: 0,
    logger,
  })
  await server.start()
  stops.push(() => server.stop())
  await server.ready()

  const client = new Client({ brokers, url: server.url, logger })
  const events = client.events()
  stops.push(() => client.close())
  if (Object.keys(handlers).length > 0) {
    const worker = new Worker({ brokers, handlers, logger })
    stops.push(() => worker.stop())
    await worker.start()
  }

  greet(server.url, brokers, Object.keys(handlers))
  if (flags.demo) await scheduleDemo(client)
  const show = async (): Promise<void> => {
    for await (const event of events) {
      const isSample = flags.demo && event.jobId.startsWith(SAMPLE_PREFIX)
      if (event.eventId !== undefined && !isSample) console.log(eventLine(event))
    }
  }
  await Promise.race([show(), server.stopped])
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
  if (!(await client.get(samples.at(-1)!.jobId!))) await client.scheduleMany(samples)
  printToStderr(
    `The dashboard also has ${counted(samples.length, 'job')} named ${SAMPLE_PREFIX}…, which are not printed here.`,
  )
}
