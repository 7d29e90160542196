// What the simulator checks by looking inside, once all jobs have finished.
import { CHECKPOINT_KEY, FORMAT_KEY, jobIdOf, MARKER_KEY, outboxRange, TABLE } from '../../src/shard/format/keys'
import { findFailedRuns } from '../../src/shard/queries/failed-runs'
import { findJobIds } from '../../src/shard/queries/queries'
import { answered, askShards } from './settle'
import { DAY_MS } from './world'

const EVERY_JOB = { prefix: '', type: null, statuses: null, countMax: Infinity, bytesMax: Infinity }
const FORGETTING_ROUNDS_MAX = 120

/** The parts of a history that support/read-rules.ts needs. It adds a final read of each job to `users.reads`. */
export async function readEverything({ world, jobs, users, recorder }) {
  const listed = {
    jobs: await listAll(world, (state, after) => findJobIds(state, { ...EVERY_JOB, after })),
    'failed runs': (await listAll(world, (state, after) => findFailedRuns(state, {}, after)))?.map(
      ({ row }) => row.jobId,
    ),
  }
  const sentAt = world.now()
  const reads = await answered(world, Promise.all(jobs.ids.map((jobId) => users.read(jobId))))
  const unanswered = reads ? [] : jobs.ids.map((jobId) => ({ jobId, sentAt, outcome: null }))
  users.reads.push(...unanswered)
  for (const read of reads ?? unanswered) read.isFinal = true

  // The checkpoint has a bulk operation's place, and a row of the outbox is deleted a little after it has been sent.
  const passing = [TABLE.chore, TABLE.checkpoint, TABLE.outbox]
  const rows = recorder.rows
    .flatMap((ofShard) => [...ofShard])
    .filter(([key]) => !passing.includes(key[0]))
    .map(([key, value]) => ({ key, text: key + value.toString('latin1'), isLinks: key[0] === TABLE.links }))
  return { listed, rows, leasesOfDeleted: recorder.leasesOfDeleted }
}

async function listAll(world, findPage) {
  const lists = await askShards(world, async (state) => {
    const items = []
    for (let after = ''; after !== null;) {
      const page = await findPage(state, after)
      items.push(...page.items)
      after = page.through
    }
    return items
  })
  return lists?.flat()
}

export function* misplacedJobs({ world, recorder }) {
  for (const [shard, rows] of recorder.rows.entries()) {
    for (const key of rows.keys()) {
      if (key[0] === TABLE.job && world.shardOf(jobIdOf(key)) !== shard) {
        yield `a job is stored on its own shard: ${jobIdOf(key)} is on ${shard}`
      }
    }
  }
}

/** Once every retention has passed, a shard must have nothing left. */
export async function leakedRows({ world, recorder }) {
  const permanent = [CHECKPOINT_KEY, MARKER_KEY, FORMAT_KEY, ...world.owners.map((_, shard) => outboxRange(shard)[1])]
  const leaked = () => recorder.rows.flatMap((rows) => [...rows.keys()]).filter((key) => !permanent.includes(key))
  for (let round = 0; round < FORGETTING_ROUNDS_MAX && leaked().length > 0; round++) {
    // Forgetting one thing can start another's retention.
    if (round % 4 === 0) world.clockShiftMs += 40 * DAY_MS
    await world.time.run(500)
  }
  return leaked().map((key) => `no row is left behind: ${JSON.stringify(key)}`)
}
