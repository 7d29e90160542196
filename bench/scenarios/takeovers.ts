import { createInterface } from 'node:readline'
import { setTimeout as sleep } from 'node:timers/promises'
import { count } from '../harness/progress'
import { until } from '../harness/rig'
import { Tally } from '../harness/tally'
import { fullPayload, rateOf } from '../harness/work'
import { Duewheel } from '../systems/duewheel'

const JOBS_PER_CALL = 1000
const RUN_RETENTION_MS = 3_600_000
/** More than the servers can take, so that the tally has room for every job. */
const JOBS_PER_SECOND_MAX = 50_000

export default {
  jobs: 100_000,
  slotsForRealHandlers: () => 24_000,
  title: (jobs, { seconds }) =>
    `Two servers for ${seconds} s under a standing backlog of ${count(jobs)} jobs of 1 KB, and then one of them frozen`,
  async run(rig, options, results) {
    const { jobs: backlog, seconds } = options
    const system = await Duewheel.open(rig, options)
    await system.startServer()
    const [survivor, victim] = system.servers
    await until('the shards are shared evenly', async () => Math.abs(survivor.ownedCount - victim.ownedCount) <= 1)
    const tally = new Tally(backlog + (seconds + 60) * JOBS_PER_SECOND_MAX)
    // A worker joins its group only once the topic exists.
    await system.createRunTopic(RUN_RETENTION_MS)
    await system.startWorkers(tally)
    const lines = []
    for (const { stderr } of system.servers) createInterface(stderr).on('line', (line) => lines.push(line))
    const countOf = (words) => lines.filter((line) => line.includes(words)).length

    const stopping = new AbortController()
    const [startedAt, sent] = [Date.now(), keepBusy(system, tally, backlog, stopping.signal)]
    await sleep(seconds * 1000)
    results.figure('handled, jobs/s', rateOf(tally.count, startedAt, Date.now()))
    results.figure('roll calls', countOf('has missed a ping'))
    results.figure('needless takeovers', countOf('was taken for dead'))

    // A count of zero means something only if the servers would have evicted one that did need it.
    const evictionsBefore = countOf('evicted the server')
    const frozenAt = Date.now()
    victim.kill('SIGSTOP')
    await until("the frozen server's shards have moved", async () => survivor.ownedCount === system.shards)
    results.figure('until its shards had moved, ms', Date.now() - frozenAt)
    results.figure('evictions of the frozen server', countOf('evicted the server') - evictionsBefore)
    victim.kill('SIGCONT')
    stopping.abort()
    await tally.reach(await sent)
    if (tally.repeats > 0) throw new Error(`${tally.repeats} jobs were handled more than once`)
    await system.close()
  },
}

/** Sends jobs that are due at once, so that `backlog` of them are always waiting. Returns how many it sent. */
async function keepBusy(system, tally, backlog, signal) {
  let sent = 0
  while (!signal.aborted) {
    if (sent - tally.count >= backlog) await sleep(10)
    else await system.add(Array.from({ length: JOBS_PER_CALL }, () => fullPayload(sent++, Date.now())))
  }
  return sent
}
