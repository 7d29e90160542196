import { check } from '../support/checker'
import { leakedRows, misplacedJobs, readEverything } from './audit'
import { SimulatedBackup } from './generator/backup'
import { loseAndRestore } from './generator/disaster'
import { injectFault, leaveHoles } from './generator/faults'
import { Handlers } from './generator/handlers'
import { Jobs } from './generator/jobs'
import { hasRealWorker, Mix, TARGET, TYPES } from './generator/mix'
import { Operator } from './generator/operator'
import { RealWorker } from './generator/real-worker'
import { Reshards } from './generator/reshards'
import { SteadyJob } from './generator/steady-job'
import { Users } from './generator/users'
import { MomentAudit } from './moments'
import { Recorder } from './recorder'
import { settle, until } from './settle'
import { World } from './world'

export { hasRealWorker }

const STORM_MS = 9000
/** The storm begins at 09:00:55, so that a calendar can open or close in it. */
const STORM_OFFSET_MS = 55_000
const COUNTS = {
  userActions: 50,
  operatorActions: 8,
  faultsMax: 5,
  workerFaults: 6,
  stalls: 2,
  watermarks: 2,
  reshards: 2,
}
/** A namespace that has this many gets no more. */
const SHARD_COUNT_MAX = 6

/** Runs one seed, and returns its history and a line for each broken promise. */
export async function simulate(seed) {
  const cast = setUp(seed)
  // What happened until then is the best clue to an error.
  return play(seed, cast).catch((error) => ({ history: historyOf(cast), findings: [`nothing throws: ${error.stack}`] }))
}

async function play(seed, cast) {
  const { world, operator, handlers, steadyJob } = cast
  const troubleUntilMs = await storm(seed, cast)
  world.odds = { crash: 0, timeout: 0 }
  if (cast.disaster) await until(world, cast.disaster)
  if (cast.mix.hasReshards) await until(world, cast.reshards.ended())
  if (cast.backup) await until(world, cast.backup.stop())
  operator.calmDown()
  handlers.calmDown()
  await settle(cast, troubleUntilMs)

  const history = historyOf(cast, await readEverything(cast))
  const findings = [...check(history), ...steadyJob.earlyWatermarks(history), ...misplacedJobs(cast)]
  if (cast.backup) findings.push(...(await cast.momentAudit.findings(cast.backup, cast.users.commands)))
  // A job that has not finished keeps its rows, which is no news.
  if (findings.length === 0) findings.push(...(await leakedRows(cast)))
  for (const { level, message, stack } of world.logged) {
    if (level === 'error') findings.push(`no error is logged: ${stack ?? message}`)
  }
  return { history, findings }
}

function setUp(seed) {
  const mix = new Mix(seed)
  const world = new World({
    seed,
    shardCount: 2,
    serverCount: 2,
    ...(mix.forgets && { retentionMs: 4000 }),
    ...(mix.runsAgeOut && { runRetentionMs: 4000 }),
  })
  world.clockShiftMs = STORM_OFFSET_MS
  world.odds = { crash: mix.dice.pick([0, 0.001, 0.005]), timeout: mix.dice.pick([0, 0.002, 0.02]) }
  const scannedJobsMax = mix.dice.pick([Infinity, 2, 5])
  for (const disk of world.servers.flatMap(({ disks }) => disks)) disk.scannedJobsMax = scannedJobsMax

  const jobs = new Jobs(world, mix)
  const operator = new Operator(world, mix, jobs)
  const recorder = new Recorder(world)
  const users = new Users(world, mix, jobs, recorder)
  const handlers = new Handlers(world, mix, users, operator)
  const realWorker = hasRealWorker(seed) ? new RealWorker(world, TYPES, (execution) => handlers.work(execution)) : null
  if (!realWorker) {
    handlers.consume()
    world.growthListeners.push(() => handlers.consume())
  }
  if (mix.dice.chance(0.5)) handlers.rebalance()
  const steadyJob = new SteadyJob(world, users, world.random.pick(TYPES))
  const backups = mix.hasBackup && { momentAudit: new MomentAudit(world), backup: new SimulatedBackup(world) }
  return {
    mix,
    world,
    jobs,
    operator,
    recorder,
    users,
    handlers,
    realWorker,
    steadyJob,
    reshards: new Reshards(world),
    ...backups,
  }
}

/** Returns when the last fault will have ended. */
async function storm(seed, cast) {
  const { mix, world, jobs, operator, recorder, users, handlers, realWorker, steadyJob } = cast
  const { random, time } = world
  const atRandomTimes = (count, act) => {
    for (; count > 0; count--) time.after(random.between(0, STORM_MS - 10), act)
  }
  let troubleUntilMs = STORM_MS
  atRandomTimes(COUNTS.userActions, () => users.act())
  atRandomTimes(COUNTS.operatorActions, () => operator.act())
  atRandomTimes(COUNTS.stalls, () => handlers.stall(random.between(100, 1500)))
  atRandomTimes(COUNTS.watermarks, () => steadyJob.askWatermark(recorder))
  atRandomTimes(realWorker ? COUNTS.workerFaults : 0, () => realWorker.act())
  atRandomTimes(Number(mix.hasFlood), () => users.flood(jobs.busyType))
  atRandomTimes(Number(seed % 6 === 1), () => leaveHoles(world, random.pick(world.servers)))
  atRandomTimes(mix.dice.between(0, COUNTS.faultsMax), () => {
    // A clock that leaps would have jobs forgotten at any time.
    troubleUntilMs = Math.max(troubleUntilMs, time.elapsedMs + injectFault(world, { jumpsClocks: !mix.forgets }))
  })
  atRandomTimes(Number(mix.losesCluster), () => (cast.disaster = loseAndRestore(cast)))
  atRandomTimes(Number(mix.hasBackup && !mix.losesCluster), () => {
    const durationMs = random.between(100, 3000)
    world.pauseNamespace(true)
    time.after(durationMs, () => world.pauseNamespace(false))
    troubleUntilMs = Math.max(troubleUntilMs, time.elapsedMs + durationMs)
  })
  atRandomTimes(mix.hasReshards ? COUNTS.reshards : 0, () => {
    if (world.shardCount < SHARD_COUNT_MAX) cast.reshards.start(world.shardCount > 2 ? 2 : random.pick([2, 2, 3]))
    if (random.chance(0.2)) time.after(random.between(0, 400), () => cast.reshards.callOff())
  })
  await time.run(STORM_MS)
  return troubleUntilMs
}

/** See support/checker.ts. */
function historyOf({ mix, world, operator, recorder, users, handlers, realWorker, steadyJob }, lastLook) {
  const { commands, followUps, reads } = users
  const { events, executions, quietTimes } = recorder
  const { pacing, pausedKeys, closedSpans } = operator
  const clocksDiffer = world.hasSkewedClocks === true
  return {
    ...lastLook,
    commands,
    followUps,
    reads,
    events: [...events],
    executions,
    quietTimes: [...quietTimes, ...(recorder.isQuiet ? [world.now()] : [])],
    pacing,
    pausedKeys,
    clocksDiffer,
    // A clock that is wrong puts a run on the wrong side of any true time.
    ...(!clocksDiffer && { reports: handlers.reports, starts: handlers.startsNotAborted(), closedSpans }),
    handlerStarts: realWorker?.handlerStarts,
    seenAt: new Map(events.map(({ event_id, committedAt }) => [event_id, committedAt])),
    periods: steadyJob.periods,
    leadMs: mix.leadMs,
    retentionMs: world.retentionMs,
    hasBrokenTargets: world.hasBrokenTargets,
    shardOf: (jobId) => world.shardOf(jobId),
    messages: world.broker.topics
      .get(TARGET)
      .flatMap((partition) => partition.committed())
      .map(({ key, value }) => ({ job_id: String(key), payload: String(value) })),
    deadLetters: world.records('dead'),
    rejected: world.records('rejected'),
    bulks: world.config.bulks,
    redrives: world.config.redrives,
  }
}
