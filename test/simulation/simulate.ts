import { CHECKPOINT_KEY, FORMAT_KEY, jobIdOf, MARKER_KEY, outboxRange, TABLE } from '../../src/shard/format/keys'
import { check } from '../support/checker'
import { Random } from '../support/random'
import { BusinessWorkload } from './business-workload'
import { GraphWorkload } from './graph-workload'
import { changePacing, KeyedWorkload } from './keyed-workload'
import { WorkerWorkload } from './worker-workload'
import { RepeatWorkload } from './repeat-workload'
import { LEAD_MS, Workload, STEADY, TARGET, TYPES } from './workload'
import { DAY_MS, World } from './world'

const STORM_MS = 12_000
const ACTIONS = 45
const KEYED_JOBS = 3
const PACING_CHANGES = 6
const FAULTS_MAX = 6
const WORKER_FAULTS = 8
const SETTLE_MS = 10_000
const SETTLE_ROUNDS_MAX = 40

/** A power cut in which later writes have reached the disk, and earlier ones have not. */
function leaveHoles(world, server) {
  const { random } = world
  world.crashAndRestart(server)
  for (const disk of server.disks) disk.loseLatestWrites(random.between(1, 5), random.between(1, 5))
}

/** Each fault starts at once, and ends by itself. */
function faultsOf(world, { jumpsClocks }) {
  const { random, time, broker, names } = world
  const server = random.pick(world.servers)
  const disk = random.pick(server.disks)
  const shard = random.between(0, world.shardCount - 1)
  const failOver = () =>
    world.assign(
      shard,
      world.servers.find((other) => other !== server),
    )
  const forAWhile = (set) => [set(true), time.after(random.between(100, 8000), () => set(false))]
  const type = random.pick(TYPES)
  const input = broker.partition({ topic: names[random.pick(['jobs', 'jobs', 'status', 'inbox'])], partition: shard })
  const runTopic = random.pick([names.run(type), names.run(type), TARGET])
  return [
    () => world.crashAndRestart(server),
    () => [world.crashAndRestart(server, 8000), failOver()],
    () => [world.crashAndRestart(server), disk.loseLatestWrites(random.between(1, 5))],
    () => leaveHoles(world, server),
    () => [world.crashAndRestart(server), disk.wipe()],
    () => disk.damage(random),
    () => forAWhile((isOn) => (disk.isFull = isOn)),
    () => [(server.frozenUntilMs = time.elapsedMs + random.between(100, 5000)), failOver()],
    () => failOver(),
    () => forAWhile((isOn) => (broker.isAway = isOn)),
    () => forAWhile((isOn) => broker.forbidden[isOn ? 'add' : 'delete'](runTopic)),
    () => forAWhile((isOn) => world.pauseType(type, isOn)),
    () => forAWhile((isOn) => (world.workersHold = !isOn)),
    () => forAWhile((isOn) => (input.isSlow = isOn)),
    () => forAWhile((isOn) => (input.isLeaderless = isOn)),
    () => broker.partition({ topic: names.state, partition: shard }).compact(world.now() - world.tombstoneRetentionMs),
    () => broker.createTopic(names.status, world.shardCount + 1),
    () => [
      broker.createTopic(names.jobs, world.shardCount + 1),
      time.after(1000, () => (world.producersPartitionCount = world.shardCount + 1)),
    ],
    () =>
      (world.hasSkewedClocks = jumpsClocks) &&
      forAWhile((isOn) => (server.clockSkewMs = isOn ? random.pick([-1, 1]) * random.pick([300, 5000, DAY_MS]) : 0)),
  ]
}

/** In these seeds the product's own worker code reads the executions. The others have workers of any quality. */
export const hasRealWorker = (seed) => seed % 3 === 0

/** Runs one seed, and returns its history and a line for each broken promise. */
export async function simulate(seed) {
  const dice = new Random(-seed - 1)
  // A job that has been forgotten may use a run key again, so the two are tried apart.
  const forgets = dice.chance(0.3)
  const world = new World({
    seed,
    shardCount: 2,
    serverCount: 2,
    ...(forgets && { retentionMs: 6000 }),
    ...(dice.chance(0.3) && { runRetentionMs: 5000 }),
  })
  const { random, time } = world
  const workload = new Workload(world, { reusesTimes: !forgets, hasOwnWorkers: !hasRealWorker(seed) })
  const workers = hasRealWorker(seed) ? new WorkerWorkload(world, TYPES, (execution) => workload.work(execution)) : null
  for (let count = workers ? WORKER_FAULTS : 0; count > 0; count--) {
    time.after(random.between(0, STORM_MS), () => workers.act())
  }

  world.leadMs = dice.pick([0, 0, LEAD_MS])
  for (const type of world.leadMs > 0 ? TYPES : []) {
    time.after(dice.pick([0, 5000]), () => world.setType(type, { leadMs: dice.pick([200, LEAD_MS]) }))
  }

  // Half of the seeds pace the usual types now and then. Half of those have tenants too.
  const keyed = seed % 4 === 3 ? new KeyedWorkload(world) : null
  for (let count = seed % 4 >= 2 || seed % 8 === 1 ? PACING_CHANGES : 0; count > 0; count--) {
    time.after(random.pick([0, random.between(0, STORM_MS)]), () => changePacing(world))
  }
  for (let count = keyed ? ACTIONS : 0; count > 0; count--) time.after(random.between(0, STORM_MS), () => keyed.act())

  // A quarter of the seeds have calendars, deadlines and debounces, and are sometimes paced too.
  const business = seed % 4 === 1 ? new BusinessWorkload(world, workload, TYPES) : null
  for (let count = business ? ACTIONS : 0; count > 0; count--) {
    time.after(random.between(0, STORM_MS), () => business.act())
  }
  const graph = [1, 7].includes(seed % 8) && !forgets ? new GraphWorkload(world, workload, TYPES, STORM_MS - 1) : null
  const repeats = seed % 3 === 0 ? new RepeatWorkload(world, workload, TYPES) : null
  for (let count = repeats ? ACTIONS : 0; count > 0; count--) {
    time.after(random.between(0, STORM_MS), () => repeats.act())
  }
  if (seed % 6 === 1) time.after(random.between(0, STORM_MS), () => leaveHoles(world, random.pick(world.servers)))
  world.odds = { crash: dice.pick([0, 0.001, 0.005]), timeout: dice.pick([0, 0.002, 0.02]) }
  for (let count = 0; count < ACTIONS; count++) time.after(random.between(0, STORM_MS), () => workload.act())
  for (let count = dice.between(0, FAULTS_MAX); count > 0; count--) {
    time.after(random.between(0, STORM_MS), () => random.pick(faultsOf(world, { jumpsClocks: !forgets }))())
  }
  for (let count = seed % 2 === 0 ? KEYED_JOBS : 0; count > 0; count--) {
    time.after(random.between(0, STORM_MS), () => workload.sendKeyed())
  }
  await time.run(STORM_MS)

  world.odds = { crash: 0, timeout: 0 }
  workload.calmDown()
  graph?.calmDown()
  const history = await settle(world, workload, keyed, business, graph, workers)
  const findings = [
    ...check(history),
    ...staleReads(workload, history, forgets),
    ...earlyWatermarks(world, workload, history),
    ...misplacedJobs(world),
    ...(forgets ? [] : await wrongFinalViews(world, history)),
    ...(await leakedRows(world)),
  ]
  findings.push(
    ...world.logged
      .filter(({ level }) => level === 'error')
      .map(({ message, stack }) => `no error is logged: ${stack ?? message}`),
  )
  return { history, findings }
}

async function settle(world, workload, keyed, business, graph, workers) {
  const { reports, periods, exclusive } = workload
  for (let round = 1; ; round++) {
    keyed?.calmDown()
    business?.calmDown(round)
    await world.time.run(SETTLE_MS)
    const commands = [...workload.commands, ...(keyed?.commands ?? [])]
    const history = {
      // A clock that is wrong puts a run on the wrong side of a command.
      commands: world.hasSkewedClocks ? commands.map((command) => ({ ...command, committedAt: undefined })) : commands,
      reports: world.hasSkewedClocks ? [] : reports,
      periods,
      exclusive,
      ...business?.facts,
      ...graph?.facts,
      ...(world.hasSkewedClocks && { closedSpans: {}, clocksDiffer: true }),
      handlerStarts: workers?.handlerStarts,
      seenAt: workers && commitTimesOfEvents(world),
      pacing: keyed?.pacing,
      starts: world.hasSkewedClocks ? [] : keyed?.startsNotAborted(),
      shardOf: (jobId) => world.shardOf(jobId),
      messages: world.broker.topics
        .get(TARGET)
        .flatMap((partition) =>
          partition.committed().map(({ key, value }) => ({ job_id: String(key), payload: String(value) })),
        ),
      leadMs: world.leadMs,
      retentionMs: world.retentionMs,
      events: world.records('status'),
      executions: world.executions(),
      deadLetters: world.records('dead'),
      rejected: world.records('rejected'),
    }
    if (round === SETTLE_ROUNDS_MAX || check(history).length === 0) return history
    // A retry that was planned while a clock ran a day fast is a day away.
    if (round % 10 === 0) world.clockShiftMs += DAY_MS
  }
}

function commitTimesOfEvents({ broker, names }) {
  const entries = broker.topics.get(names.status).flatMap((partition) => partition.committed())
  return new Map(
    entries.flatMap((entry) =>
      entry.transaction ? [[(entry.parsed ??= JSON.parse(entry.value)).event_id, entry.transaction.endedAt]] : [],
    ),
  )
}

/** A read must see every change that Kafka had when it was asked for. */
function* staleReads({ reads, commands }, { events }, forgets) {
  const changes = new Set(
    events
      .filter(({ event }) => event === 'job.scheduled' || event === 'job.updated')
      .map(({ command_id }) => command_id),
  )
  for (const { jobId, sentBefore, outcome } of reads) {
    const expected = commands
      .slice(0, sentBefore)
      .findLastIndex((command) => command.jobId === jobId && command.payload && changes.has(command.commandId))
    const seen = outcome.job ? JSON.parse(outcome.job.payload).number : forgets ? Infinity : -1
    // Two commands of the same millisecond have no order if they are on different partitions.
    const [shown, last] = [commands[seen], commands[expected]]
    if (shown && last && shown.committedAt === last.committedAt && (shown.isMisplaced || last.isMisplaced)) continue
    if (seen < expected) yield `no read is stale: ${jobId} showed command ${seen} after command ${expected}`
  }
}

/** However its success was stored, a one-off job must read back as its last event says. */
async function wrongFinalViews(world, { events }) {
  const endings = events.filter(({ event, job_id }) => event === 'run.succeeded' && job_id.startsWith('once-'))
  const findings = []
  for (const { job_id, attempt, result = null } of endings) {
    void world.read(job_id).then((outcome) => {
      // A clock that was moved on may have ended its retention.
      if (!outcome?.job && (world.hasSkewedClocks || world.clockShiftMs > 0)) return
      const { status, history = [] } = outcome?.job ?? {}
      const last = history.at(-1)
      if (
        status === 'SUCCEEDED' &&
        last.outcome === 'succeeded' &&
        last.attempt === attempt &&
        last.result === result
      ) {
        return
      }
      findings.push(`a job reads back as it ended: ${job_id} is ${JSON.stringify(outcome)}`)
    })
  }
  await world.time.run(200)
  return findings
}

/** A pause, pacing or a wrong clock puts runs before the watermark, so this holds only of seeds that have none. */
function* earlyWatermarks({ hasPausedTypes, hasPacedTypes, hasSkewedClocks }, { watermarks }, { executions }) {
  if (hasPausedTypes || hasPacedTypes || hasSkewedClocks) return
  for (const { watermark, times, from } of watermarks) {
    for (const { job_id, scheduled_time } of executions) {
      if (
        job_id === STEADY.jobId &&
        scheduled_time > from &&
        scheduled_time < watermark &&
        !times.includes(scheduled_time)
      ) {
        yield `the watermark is never early: it passed ${scheduled_time} before that was dispatched`
      }
    }
  }
}

function* misplacedJobs(world) {
  for (const [shard, partition] of world.broker.topics.get(world.names.state).entries()) {
    for (const key of world.storedKeys([partition]).filter((key) => key.startsWith(TABLE.job))) {
      if (world.shardOf(jobIdOf(key)) !== shard) {
        yield `a job is stored on its own shard: ${jobIdOf(key)} is on ${shard}`
      }
    }
  }
}

/** Once every retention has passed, a shard must have nothing left. */
async function leakedRows(world) {
  const permanent = [CHECKPOINT_KEY, MARKER_KEY, FORMAT_KEY, ...world.owners.map((_, shard) => outboxRange(shard)[1])]
  const leaked = () => world.storedKeys().filter((key) => !permanent.includes(key))
  for (let round = 0; round < SETTLE_ROUNDS_MAX && leaked().length > 0; round++) {
    // Ending a wait for a job that never came starts one more retention.
    if (round % (SETTLE_ROUNDS_MAX / 2) === 0) world.clockShiftMs += 40 * DAY_MS
    await world.time.run(1500)
  }
  return leaked().map((key) => `no row is left behind: ${key}`)
}
