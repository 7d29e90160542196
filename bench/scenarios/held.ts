import { count } from '../harness/progress'
import { Tally } from '../harness/tally'
import { approach, dueTimeFor, fullPayload, load, rateOf } from '../harness/work'
import { Duewheel } from '../systems/duewheel'

const JOBS_PER_HELD_KEY = 3
const CALLS_UNDER_WAY = 20

/** Half of the keys are paused. The others may start one job a day, and have had it. */
async function holdKeys(system, keyCount) {
  let next = 0
  const caller = async () => {
    for (let index; (index = next++) < keyCount;) {
      await system.client.operations.setKey(
        system.type,
        `held-${index}`,
        index % 2 ? { paused: true } : { rate: '1/d' },
      )
    }
  }
  await Promise.all(Array.from({ length: CALLS_UNDER_WAY }, caller))
}

async function rateOfFreeKey(rig, options, keyCount) {
  const { jobs } = options
  const system = await Duewheel.open(rig, { ...options, settings: { paced: true } })
  const heldJobs = keyCount * JOBS_PER_HELD_KEY
  const tally = new Tally(jobs + heldJobs)
  await holdKeys(system, keyCount)
  await load(system, heldJobs, (index) => ({
    ...fullPayload(jobs + index, Date.now()),
    key: `held-${index % keyCount}`,
  }))

  const dueAt = dueTimeFor({ ...options, jobs: jobs + heldJobs })
  await load(system, jobs, (index) => ({ ...fullPayload(index, dueAt), key: 'free' }))
  await system.startWorkers(tally)
  await tally.reach(keyCount / 2)
  await approach(dueAt)
  await tally.reach(keyCount / 2 + jobs)
  const rate = rateOf(jobs, dueAt, Date.now())
  if (tally.lateness.subarray(0, jobs).some(Number.isNaN)) throw new Error('a job of a held key has run')
  await system.close()
  return rate
}

export default {
  jobs: 100_000,
  title: (jobs) => `${count(jobs)} jobs of one free key, alone and beside ${count(jobs / 10)} held keys`,
  async run(rig, options, results) {
    results.figure('alone, jobs/s', await rateOfFreeKey(rig, options, 0))
    results.figure('beside the held keys, jobs/s', await rateOfFreeKey(rig, options, 2 * Math.ceil(options.jobs / 20)))
  },
}
