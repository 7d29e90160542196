import { writeFileSync } from 'node:fs'
import { availableParallelism, cpus } from 'node:os'
import { parseArgs } from 'node:util'
import { plotLateness } from './harness/plot'
import { progress } from './harness/progress'
import { Results } from './harness/results'
import { Rig } from './harness/rig'
import backlog from './scenarios/backlog'
import batches from './scenarios/batches'
import bulk from './scenarios/bulk'
import burst from './scenarios/burst'
import calendar from './scenarios/calendar'
import chain from './scenarios/chain'
import debounce from './scenarios/debounce'
import downstream from './scenarios/downstream'
import fanIn from './scenarios/fan-in'
import flow from './scenarios/flow'
import cron from './scenarios/cron'
import deploy from './scenarios/deploy'
import expiry from './scenarios/expiry'
import failover from './scenarios/failover'
import fairness from './scenarios/fairness'
import held from './scenarios/held'
import keys from './scenarios/keys'
import limits from './scenarios/limits'
import lone from './scenarios/lone'
import memory from './scenarios/memory'
import ordered from './scenarios/ordered'
import paced from './scenarios/paced'
import rebuild from './scenarios/rebuild'
import redrive from './scenarios/redrive'
import steady from './scenarios/steady'
import stored from './scenarios/stored'
import warmUp from './scenarios/warm-up'
import { SYSTEMS } from './systems'

const SCENARIOS = {
  burst,
  steady,
  lone,
  backlog,
  expiry,
  cron,
  stored,
  rebuild,
  failover,
  memory,
  limits,
  redrive,
  deploy,
  fairness,
  keys,
  held,
  paced,
  ordered,
  bulk,
  debounce,
  calendar,
  'fan-in': fanIn,
  flow,
  chain,
  downstream,
  batches,
}
const COUNTS = {
  jobs: undefined,
  shards: undefined,
  rounds: 1,
  concurrency: 4000,
  'load-rate': 15_000,
  'warm-up': 60,
  brokers: 1,
  over: 0,
}

const USAGE = `usage: npm run bench -- SCENARIO... [options]

Scenarios: ${Object.keys(SCENARIOS).join(', ')}

  --jobs N          how many; each scenario has its own default
  --rounds N        repeat, and print medians and ranges (1)
  --systems A,B     of ${Object.keys(SYSTEMS).join(', ')}; only burst, steady, lone, ordered and flow run the peers (duewheel)
  --concurrency N   of duewheel's worker (${COUNTS.concurrency})
  --shards N        of duewheel's namespace (the server's default)
  --load-rate N     jobs are made due late enough for a load of this many a second (${COUNTS['load-rate']})
  --warm-up SECONDS of unmeasured load before each scenario, to warm the broker's JVM (${COUNTS['warm-up']})
  --brokers N       and as many replicas, up to three (1)
  --local-broker    set the broker up as "npm start" does, and not as in production
  --over MS         for backlog: spread the jobs over this time (0)
  --plot FILE       draw the last scenario's lateness as SVG
  --profile DIR     save CPU profiles of duewheel's server and worker`

function readOptions() {
  const names = [...Object.keys(COUNTS), 'systems', 'plot', 'profile']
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
  const unknown =
    positionals.find((name) => !Object.hasOwn(SCENARIOS, name)) ?? systems.find((name) => !Object.hasOwn(SYSTEMS, name))
  if (unknown || positionals.length === 0) throw new Error(`${unknown ? `"${unknown}" is unknown\n\n` : ''}${USAGE}`)
  return {
    ...values,
    scenarios: positionals,
    systems,
    jobs: count('jobs'),
    shards: count('shards'),
    rounds: count('rounds'),
    concurrency: count('concurrency'),
    loadRate: count('load-rate'),
    warmUp: count('warm-up'),
    overMs: count('over'),
    brokerCount: count('brokers'),
    isLocalBroker: values['local-broker'],
  }
}

async function main() {
  const options = readOptions()
  console.log(`Node ${process.versions.node}, ${availableParallelism()} cores (${cpus()[0].model})`)
  const rig = await Rig.start(options)
  const variants = options.systems.filter((name) => name.startsWith('duewheel'))

  for (const name of options.scenarios) {
    const scenario = SCENARIOS[name]
    const jobs = options.jobs ?? scenario.jobs
    const results = new Results()
    const chosen = scenario.systems ? options.systems.flatMap((name) => scenario.systems[name] ?? []) : options.systems
    const systems = scenario.hasPeers ? chosen : scenario.hasVariants ? variants : ['duewheel']
    if (options.warmUp > 0 && variants.length > 0) await warmUp(rig, options, scenario.warmUpRate)
    // Interleaved, and reversed in every other round, so that a slow spell of the machine falls on every system alike.
    for (let round = 1; round <= options.rounds; round++) {
      for (const system of round % 2 === 1 ? systems : systems.toReversed()) {
        progress(`${name}, round ${round} of ${options.rounds}: ${system}`)
        await scenario.run(rig, { ...options, system, jobs }, results.of(system))
      }
    }
    console.log(`\n${scenario.title(jobs)}\n\n${results.table()}`)
    if (options.plot) writeFileSync(options.plot, plotLateness(scenario.title(jobs), results.lateness))
  }
  await rig.close()
}

main().catch((error) => {
  console.error(error.message)
  process.exit(1)
})
