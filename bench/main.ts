import { availableParallelism, cpus } from 'node:os'
import { parseArgs } from 'node:util'
import { HANDLERS } from './harness/handle'
import { progress } from './harness/progress'
import { Results } from './harness/results'
import { Rig } from './harness/rig'
import backlog from './scenarios/backlog'
import backup from './scenarios/backup'
import bulk from './scenarios/bulk'
import burst from './scenarios/burst'
import chain from './scenarios/chain'
import fairness from './scenarios/fairness'
import lone from './scenarios/lone'
import manyWorkers from './scenarios/many-workers'
import ordered from './scenarios/ordered'
import paced from './scenarios/paced'
import reshard from './scenarios/reshard'
import steady from './scenarios/steady'
import stored from './scenarios/stored'
import takeovers from './scenarios/takeovers'
import warmUp from './scenarios/warm-up'
import { SYSTEMS } from './systems'

const SCENARIOS = {
  burst,
  steady,
  lone,
  'many-workers': manyWorkers,
  backlog,
  stored,
  backup,
  reshard,
  takeovers,
  fairness,
  paced,
  ordered,
  bulk,
  chain,
}
const COUNTS = {
  jobs: undefined,
  shards: undefined,
  rounds: 1,
  concurrency: undefined,
  rate: 3000,
  'load-rate': 15_000,
  'warm-up': 60,
  brokers: 1,
  over: 0,
  seconds: 600,
}

const USAGE = `usage: npm run bench -- SCENARIO... [options]

Scenarios: ${Object.keys(SCENARIOS).join(', ')}

  --jobs N          how many; each scenario has its own default
  --rounds N        repeat, and print medians and ranges (1)
  --systems A,B     of ${Object.keys(SYSTEMS).join(', ')}; only burst, steady, lone and ordered run the peers (duewheel)
  --handlers A,B    for burst, steady and takeovers: real, which logs a line and waits for a second, or empty (real)
  --concurrency N   the slots that each system's workers have in all; the default suits the system and the handler
  --rate N          for steady: jobs due each second (${COUNTS.rate})
  --shards N        of duewheel's namespace (the server's default)
  --load-rate N     jobs are made due late enough for a load of this many a second (${COUNTS['load-rate']})
  --warm-up SECONDS of unmeasured load before each scenario, to warm the broker's JVM (${COUNTS['warm-up']})
  --brokers N       and as many replicas, up to three (1)
  --local-broker    set the broker up as "npm start" does, and not as in production
  --over MS         for backlog: spread the jobs over this time (0)
  --seconds N       for takeovers: how long the full load lasts (${COUNTS.seconds})
  --profile DIR     save CPU profiles of duewheel's server and worker`

function readOptions() {
  const names = [...Object.keys(COUNTS), 'systems', 'handlers', 'profile']
  const { positionals, values } = parseArgs({
    allowPositionals: true,
    options: {
      ...Object.fromEntries(names.map((name) => [name, { type: 'string' }])),
      'local-broker': { type: 'boolean' },
    },
  })
  const count = (name) => {
    if (values[name] === undefined) return COUNTS[name]
    if (/^\d+$/.test(values[name]) && (Number(values[name]) > 0 || ['warm-up', 'over'].includes(name))) {
      return Number(values[name])
    }
    throw new Error(`--${name} cannot be "${values[name]}"\n\n${USAGE}`)
  }
  const systems = (values.systems ?? 'duewheel').split(',')
  const handlers = (values.handlers ?? 'real').split(',')
  const unknownAmong = (names, known) => names.find((name) => !Object.hasOwn(known, name))
  const unknown =
    unknownAmong(positionals, SCENARIOS) ?? unknownAmong(systems, SYSTEMS) ?? unknownAmong(handlers, HANDLERS)
  if (unknown || positionals.length === 0) throw new Error(`${unknown ? `"${unknown}" is unknown\n\n` : ''}${USAGE}`)
  return {
    ...values,
    scenarios: positionals,
    systems,
    handlers,
    jobs: count('jobs'),
    shards: count('shards'),
    rounds: count('rounds'),
    concurrency: count('concurrency'),
    rate: count('rate'),
    loadRate: count('load-rate'),
    warmUp: count('warm-up'),
    seconds: count('seconds'),
    overMs: count('over'),
    brokerCount: count('brokers'),
    isLocalBroker: values['local-broker'],
  }
}

const isDuewheel = (system) => system.startsWith('duewheel')

/** The columns of a scenario's table: each a system and a handler. */
function columnsOf(scenario, options) {
  const { systems: standIns, hasPeers, hasVariants, slotsForRealHandlers } = scenario
  const chosen = standIns ? options.systems.flatMap((name) => standIns[name] ?? []) : options.systems
  const systems = hasPeers ? chosen : hasVariants ? options.systems.filter(isDuewheel) : ['duewheel']
  if (!slotsForRealHandlers) return systems.map((system) => ({ label: system, system }))
  return options.handlers.flatMap((handler) => {
    const concurrency = options.concurrency ?? (handler === 'real' ? slotsForRealHandlers(options) : undefined)
    return systems.map((system) => ({ label: `${system}, ${handler} handler`, system, handler, concurrency }))
  })
}

async function main() {
  const options = readOptions()
  console.log(`Node ${process.versions.node}, ${availableParallelism()} cores (${cpus()[0].model})`)
  const rig = await Rig.start(options)

  for (const name of options.scenarios) {
    const scenario = SCENARIOS[name]
    const jobs = options.jobs ?? scenario.jobs
    const results = new Results()
    const columns = columnsOf(scenario, options)
    if (options.warmUp > 0 && options.systems.some(isDuewheel)) {
      await warmUp(rig, options, scenario.isSteady ? options.rate : scenario.warmUpRate)
    }
    // Interleaved, and reversed in every other round, so that a slow spell of the machine falls on every system alike.
    for (let round = 1; round <= options.rounds; round++) {
      for (const { label, ...column } of round % 2 === 1 ? columns : columns.toReversed()) {
        progress(`${name}, round ${round} of ${options.rounds}: ${label}`)
        await scenario.run(rig, { ...options, ...column, jobs }, results.of(label))
      }
    }
    console.log(`\n${scenario.title(jobs, options)}\n\n${results.table()}`)
  }
  await rig.close()
}

main().catch((error) => {
  console.error(error.message)
  process.exit(1)
})
