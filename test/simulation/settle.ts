// After the storm, an operator ends what is meant to go on: schedules, pauses, and jobs that are months away. Beyond that,
// the operator only follows the advice of findings. So a wait that no finding names must end by itself.
import { stuckDependencies } from '../../src/server/health/dependency-checks'
import { stuckKeys, unusableCalendars } from '../../src/server/health/job-checks'
import { findHeldBackJobs } from '../../src/shard/queries/held-back-jobs'
import { defines, groupBy, isFinished, recurs, replayJobs } from '../support/job-lives'
import { keysQuery } from './key-search'
import { DAY_MS } from './world'

const ROUND_MS = 400
const ROUNDS_MAX = 400
const ANSWER_MS = 5000
const UNTIL_MAX_MS = 120_000
/** Longer than a missing job is waited for. It also takes the clock past the minute in which a calendar is closed. */
const LEAP_MS = 3_600_000 + 120_000
/** All leaps together stay within a finished job's retention. */
const LEAPS_MAX = 30
const FAR_AWAY_MS = 20 * DAY_MS

/** Lets time pass until a question has been answered. Null if it is not. */
export async function answered(world, promise) {
  let isSettled = false
  const answer = promise.finally(() => (isSettled = true))
  // A question that is put to a server which is down gets no answer, not even null.
  for (let waitedMs = 0; !isSettled && waitedMs <= 2 * ANSWER_MS; waitedMs += 50) await world.time.run(50)
  return isSettled ? answer : null
}

/** Lets time pass until the promise has settled. It throws if that takes minutes. */
export async function until(world, promise) {
  let isSettled = false
  const result = promise.finally(() => (isSettled = true))
  result.catch(() => {})
  for (let waitedMs = 0; !isSettled; waitedMs += 50) {
    if (waitedMs > UNTIL_MAX_MS) throw new Error('a backup, a restore or a split never ends')
    await world.time.run(50)
  }
  return result
}

/** Each shard's answer, or null if one has none. */
export async function askShards(world, question) {
  const shards = world.owners.map((owner, shard) => owner.shards?.[shard])
  const answers = await answered(world, Promise.all(shards.map((shard) => shard?.query(question, ANSWER_MS))))
  return answers?.every(Boolean) ? answers : null
}

/** Returns once all jobs have finished, or once there is no hope of that. */
export async function settle(cast, troubleUntilMs) {
  const { world, users, operator, recorder } = cast
  let endedAtCount = 0
  let leapCount = 0
  let hasLooked = false
  for (let round = 0; round < ROUNDS_MAX; round++) {
    const unfinished = [...recorder.latestOfJob.values()].filter(({ status }) => !isFinished(status))
    const isAnswered = areAnswered(users.commands, recorder)
    const isIdle = isAnswered && world.time.elapsedMs > Math.max(recorder.activeAtMs + ROUND_MS, troubleUntilMs)
    if (isAnswered && endedAtCount !== recorder.events.length) {
      endedAtCount = recorder.events.length
      endWhatGoesOn(cast, unfinished)
    } else if (isIdle && recorder.isQuiet) {
      const isOver = unfinished.length === 0 && (await areOperationsDone(world))
      if (isOver && endedAtCount === recorder.events.length && world.time.elapsedMs > users.busyUntilMs) return
      if (!hasLooked) await answered(world, Promise.all(unfinished.map(({ job_id }) => users.read(job_id))))
      hasLooked = true
      // A lost execution is sent again by a timer, which is a day away if a clock ran a day fast at its dispatch.
      const working = world.hasSkewedClocks && round > ROUNDS_MAX / 2 ? ['RUNNING'] : ['RUNNING', 'QUEUED']
      const isWorking = unfinished.some(({ status }) => working.includes(status))
      if (!(await followAdvice(world, users, operator)) && !isWorking && leapCount < LEAPS_MAX) {
        // A retry that was planned while a clock ran a day fast is a day away.
        world.clockShiftMs += ++leapCount % 10 === 5 ? DAY_MS : LEAP_MS
        await world.time.run(1000)
      }
    }
    await world.time.run(ROUND_MS)
  }
}

function areAnswered(commands, { events }) {
  const answeredIds = new Set(events.map(({ command_id }) => command_id))
  return commands.every(({ commandId }) => answeredIds.has(commandId))
}

async function areOperationsDone(world) {
  const { bulks, redrives } = world.config
  const isDone = ({ core: { checkpoint } }) =>
    bulks.every(({ offset }) => offset < checkpoint.bulkOffset) &&
    redrives.every(({ offset }) => offset < checkpoint.redriveOffset) &&
    [...checkpoint.bulks, ...checkpoint.redrives].every(({ isDone }) => isDone)
  return (await askShards(world, isDone)) !== null
}

function endWhatGoesOn({ world, users, recorder }, unfinished) {
  const jobs = groupBy(replayJobs({ ...users, events: recorder.events, executions: [] }), ({ job_id }) => job_id)
  for (const { job_id, status, next_run_at } of unfinished) {
    const last = jobs.get(job_id).findLast((event) => defines(event) || event.event === 'job.cancelled')
    const goesOn = defines(last) && recurs(last.job.definition)
    if (goesOn || next_run_at > world.now() + FAR_AWAY_MS) users.send(job_id, { op: 'cancel' })
    else if (status === 'PAUSED') users.send(job_id, { op: 'resume' })
  }
}

/** Returns whether any finding had advice. */
async function followAdvice(world, users, operator) {
  const heldBack = await askShards(world, findHeldBackJobs)
  if (!heldBack) return false
  const report = { heldBack, shards: world.owners.map((owner, shard) => owner.shards[shard].health()) }
  const facts = {
    now: world.now(),
    servers: [{ url: 'all', report }],
    owners: world.owners.map(() => 'all'),
    calendars: world.config.calendars.byName,
  }
  const findings = [stuckDependencies, stuckKeys, unusableCalendars].flatMap((findingsOf) => [...findingsOf(facts)])
  for (const { code, type, message } of findings) {
    if (code === 'calendar_unusable') operator.setOffice({})
    else if (code === 'key_held') await dismissFailedRuns(world, users, type)
    else users.send(JSON.parse(/".*?"/.exec(message)[0]), { op: 'cancel' })
  }
  return findings.length > 0
}

async function dismissFailedRuns(world, users, type) {
  for (const { hold } of (await askShards(world, keysQuery(type)))?.flatMap(({ keys }) => keys) ?? []) {
    if (!hold?.failed_run) continue
    const { job_id, scheduled_time } = hold.failed_run
    users.send(job_id, { op: 'dismiss', fields: { scheduled_time } })
  }
}
