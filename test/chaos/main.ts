import { setTimeout as sleep } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import { Client } from '../../src'
import { unfinishedOf } from '../../src/model/stats'
import { check } from '../support/checker'
import { http } from '../support/deployment'
import { readHistory } from '../support/history'
import { Random } from '../support/random'
import { describeEvictions } from './evictions'
import { FAULTS, stopKafka } from './faults'
import { SHARDS, Stage } from './stage'
import { Traffic } from './traffic'

const USAGE = 'usage: npm run chaos -- [--seed 1] [--seconds 120 | --faults 200] [--outage SECONDS]'
/** Of each type. */
const JOBS_PER_SECOND = 6
/** Each type's settings, and what the checker must know of them. */
const TYPES = {
  work: { hasGraphs: true },
  early: { settings: { lead: '1s' }, rules: { leadMs: 1000 } },
  quiet: { settings: { events: 'outcomes' }, rules: { outcomesOnly: true } },
  ordered: { settings: { perKey: { ordered: true } }, keyCount: 31, rules: { pacing: { ordered: { ordered: true } } } },
}
const SPLIT_TURNS_MAX = 1200
const SETTLE_MAX_MS = 180_000
const STANDSTILL_MAX_MS = 60_000

async function main() {
  const text = (value) => ({ type: 'string', default: value })
  const { values } = parseArgs({ options: { seed: text('1'), seconds: text(), faults: text(), outage: text('0') } })
  const [seed, seconds, faults, outage] = [
    values.seed,
    values.seconds ?? (values.faults ? Infinity : 120),
    values.faults ?? Infinity,
    values.outage,
  ].map(Number)
  if ([seed, seconds, faults, outage].some((number) => !(number >= 0))) throw new Error(USAGE)

  const stage = new Stage()
  let findings = ['the run did not finish']
  try {
    await stage.start({ brokerCount: 3, serverCount: 3, workerCount: 2, httpWorkerCount: 2 })
    const client = new Client(stage.clientOptions)
    for (const [type, { settings }] of Object.entries(TYPES)) {
      if (settings) await client.operations.setType(type, settings)
    }
    const seenAt = noteWhenEventsAreSeen(client)
    const traffic = Object.entries(TYPES).map(([type, { keyCount = 0, hasGraphs }], index) =>
      Object.assign(new Traffic(stage.clientOptions, type, new Random(seed * 100 + index), JOBS_PER_SECOND), {
        keyCount,
        hasGraphs,
        misplacedShare: 0.3,
      }),
    )
    const splitAfterMs = new Random(seed).between(0, Math.min(seconds, faults * 2) * 500)
    const [counts] = await Promise.all([wreak(stage, seed, seconds, faults), split(stage, splitAfterMs)])
    if (outage > 0) {
      console.log(`all brokers away for ${outage} s`)
      await stopKafka(stage, outage * 1000)
    }
    await stage.ready()
    await Promise.all(traffic.map((ofType) => ofType.stop()))
    await backlogEnded(stage)
    findings = await judge(stage, traffic, seenAt)
    await client.close()
    console.log(describeEvictions(stage.servers))
    console.log(`seed ${seed}, ${Object.values(counts).reduce((sum, count) => sum + count, 0)} faults:`, counts)
  } finally {
    await stage.close(findings.length > 0)
  }
  console.log(findings.length === 0 ? 'Every promise held.' : findings.slice(0, 30).join('\n'))
  return findings.length === 0 ? 0 : 1
}

/** The seed fixes each kind's faults. How they interleave is up to the machine. */
async function wreak(stage, seed, seconds, faultsMax) {
  const startedAt = Date.now()
  const counts = {}
  let total = 0
  const loops = Object.values(FAULTS).map(async (faults, index) => {
    const random = new Random(seed * 10 + index + 1)
    for (
      await sleep(3000);
      Date.now() - startedAt < seconds * 1000 && total++ < faultsMax;
      await sleep(random.between(3000, 9000))
    ) {
      const name = random.pick(Object.keys(faults))
      counts[name] = (counts[name] ?? 0) + 1
      console.log(`${new Date().toISOString()}  ${name}`)
      await faults[name](stage, random)
    }
  })
  await Promise.all(loops)
  return counts
}

/** Doubles the shards amid the faults. It is asked for until a server says that it is done. */
async function split(stage, afterMs) {
  await sleep(afterMs)
  const call = (server, method, body) => http(server, method, '/reshard', body, { token: stage.clientOptions.token })
  for (let [turn, shown] = [0, null]; shown !== 'done'; await sleep(500)) {
    const server = stage.servers[turn++ % stage.servers.length]
    const { phase } = (await call(server, 'GET').catch(() => null))?.json ?? {}
    if (phase === null) await call(server, 'POST', { partitions: 2 * SHARDS }).catch(() => null)
    if (phase && phase !== shown) console.log(`${new Date().toISOString()}  reshard: ${(shown = phase)}`)
    if (turn > SPLIT_TURNS_MAX) throw new Error(`the reshard does not end: it is ${shown}`)
  }
}

/** An event's own time is from before its commit, which a fault can hold up for long. */
function noteWhenEventsAreSeen(client) {
  const seenAt = new Map()
  void (async () => {
    for await (const { eventId } of client.events({ from: 'start' })) if (eventId) seenAt.set(eventId, Date.now())
  })()
  return seenAt
}

/**
 * Resolves once no run is left, or their number has stopped falling. The checker must not be asked sooner: it blocks
 * this process, whose proxies carry all traffic, and so would keep the cluster from catching up.
 */
async function backlogEnded({ servers, clientOptions: { token } }) {
  for (let [fewest, fellAt] = [Infinity, Date.now()]; fewest > 0 && Date.now() - fellAt < STANDSTILL_MAX_MS;) {
    const { counts } = (await http(servers[0], 'GET', '/stats', undefined, { token })).json
    if (counts && unfinishedOf(counts) < fewest) [fewest, fellAt] = [unfinishedOf(counts), Date.now()]
    await sleep(1000)
  }
}

async function judge(stage, traffic, seenAt) {
  const [commands, doubtful] = ['commands', 'doubtful'].map((name) => traffic.flatMap((ofType) => ofType[name]))
  for (const deadline = Date.now() + SETTLE_MAX_MS; ;) {
    await sleep(5000)
    const history = await readHistory(stage.tools, stage.namespace, Object.keys(TYPES))
    const handlerStarts = stage.workers.flatMap(({ log }) =>
      Array.from(log.matchAll(/^started (\{.*\})$/gm), ([, json]) => JSON.parse(json)),
    )
    const findings = traffic.flatMap((ofType) =>
      check({ ...ofType.ownHistory(history), ...TYPES[ofType.type].rules, handlerStarts, seenAt }),
    )
    if (findings.length > 0 && Date.now() < deadline) continue

    const count = (name) => history.events.filter(({ event, code }) => event === name || code === name).length
    const earlyCount = history.executions.filter(({ not_before }) => not_before !== undefined).length
    if (earlyCount === 0) findings.push('the lead was never used')
    if (handlerStarts.length === 0 || seenAt.size === 0) findings.push('no start was checked')
    console.log(`${commands.length} commands acknowledged and ${doubtful.length} in doubt`)
    console.log(`${history.executions.length} executions, ${earlyCount} of them published early`)
    console.log(
      ['run.succeeded', 'run.failed', 'run.cancelled', 'run.skipped', 'worker_lost', 'attempt.asked']
        .map((name) => `${count(name)} ${name}`)
        .join(', '),
    )
    const errors = [...stage.servers, ...stage.workers].flatMap(({ name, log }) =>
      (log.match(/^.*"level":"error".*$/gm) ?? []).map((line) => `${name} logged ${line}`),
    )
    return [...findings, ...stage.crashes, ...errors]
  }
}

main().then(process.exit, (error) => {
  console.error(error)
  process.exit(1)
})
