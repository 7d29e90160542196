import { setTimeout as sleep } from 'node:timers/promises'
import { count } from '../harness/progress'
import { Tally } from '../harness/tally'
import { dueTimeFor, fullPayload, load } from '../harness/work'
import { Duewheel } from '../systems/duewheel'
import { dispatchJobs, loadJobs } from './stages'

// prettier-ignore
const ZONES = [
  'UTC', 'Europe/London', 'Europe/Paris', 'Europe/Kyiv', 'Europe/Istanbul', 'Africa/Lagos', 'Africa/Nairobi',
  'Asia/Dubai', 'Asia/Kolkata', 'Asia/Kathmandu', 'Asia/Shanghai', 'Asia/Tokyo', 'Australia/Sydney', 'Pacific/Auckland',
  'Pacific/Honolulu', 'America/Los_Angeles', 'America/Chicago', 'America/New_York', 'America/St_Johns', 'America/Sao_Paulo',
]
const DAY_MS = 86_400_000
const CLOCK_CHANGE_MS = 3_600_000

/** Every day, at the time that the zone's clocks show at this instant. */
function dailyAt(instant, timezone) {
  const [hour, minute, second] = new Date(instant)
    .toLocaleTimeString('en-GB', { timeZone: timezone })
    .split(':')
    .map(Number)
  return { cron: `${second} ${minute} ${hour} * * *`, timezone }
}

/** Fails unless each job has its next occurrence in the changelog. Reading a job would plan it, and prove nothing. */
async function checkPlanned(system, jobs, dueAt, starts) {
  const tally = new Tally(jobs)
  const tomorrow = ZONES.map((zone) =>
    [-CLOCK_CHANGE_MS, 0, CLOCK_CHANGE_MS]
      .map((shiftMs) => dueAt + DAY_MS + shiftMs)
      .find((time) => dailyAt(time, zone).cron === dailyAt(dueAt, zone).cron),
  )
  await system.scanDueRows(starts, ({ scheduledTime, content }) => {
    const { index } = JSON.parse(content.payload)
    if (scheduledTime === tomorrow[index % ZONES.length]) tally.add(index, 0)
  })
  tally.check('planned')
}

async function oneOffRate(rig, options) {
  const system = await Duewheel.open(rig, options)
  const { rate } = await dispatchJobs(system, options.jobs, (await loadJobs(system, options)).dueAt)
  await system.close()
  return rate
}

export default {
  jobs: 1_000_000,
  title: (jobs) => `${count(jobs)} cron jobs of 1 KB in ${ZONES.length} time zones, due at one instant`,
  async run(rig, options, results) {
    const { jobs } = options
    const plainRate = await oneOffRate(rig, options)
    results.figure('dispatch of as many one-off jobs, jobs/s', plainRate)

    const system = await Duewheel.open(rig, options)
    const dueAt = Math.ceil(dueTimeFor(options) / 1000) * 1000
    const schedules = ZONES.map((zone) => dailyAt(dueAt, zone))
    const add = (payloads) => system.add(payloads, ({ index }) => schedules[index % ZONES.length])
    await load(system, jobs, (index) => fullPayload(index, dueAt), add)
    const starts = await system.observer.ends(system.names.state)
    const size = await system.observer.size(system.names.state)

    // Planning a job writes its head and a due row.
    const planned = sleep(dueAt - Date.now()).then(() => system.observer.settled(system.names.state, size + 2 * jobs))
    const { rate } = await dispatchJobs(system, jobs, dueAt, planned)
    results.figure('dispatch, jobs/s', rate)
    results.figure('share of the one-off rate', rate / plainRate)
    results.figure('until every next occurrence is planned, s', ((await planned) - dueAt) / 1000)
    await checkPlanned(system, jobs, dueAt, starts)
    await system.close()
  },
}
