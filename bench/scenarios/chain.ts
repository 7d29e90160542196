import { count } from '../harness/progress'
import { Tally } from '../harness/tally'
import { approach, dueTimeFor, fullPayload, load } from '../harness/work'
import { Duewheel } from '../systems/duewheel'

export default {
  jobs: 1000,
  warmUpRate: 1000,
  title: (jobs) => `A chain of ${count(jobs)} jobs, each after the one before`,
  async run(rig, options, results) {
    const { jobs } = options
    const system = await Duewheel.open(rig, options)
    const dueAt = dueTimeFor(options)
    const fieldsOf = ({ index }) => ({
      jobId: `step-${index}`,
      runAt: dueAt,
      after: index > 0 ? [`step-${index - 1}`] : [],
    })
    await load(
      system,
      jobs,
      (index) => fullPayload(index, dueAt),
      (payloads) => system.add(payloads, fieldsOf),
    )
    const tally = new Tally(jobs)
    await system.startWorkers(tally)
    await approach(dueAt)
    await tally.reach()

    const starts = tally.check('handled')
    const stepsMs = starts.subarray(1).map((startMs, index) => startMs - starts[index])
    if (stepsMs.some((stepMs) => stepMs < 0)) throw new Error('a job ran before the one that it waits for')
    results.figure('a step, mean, ms', (starts[jobs - 1] - starts[0]) / (jobs - 1))
    results.percentiles('a step', stepsMs)
    await system.close()
  },
}
