import { LIMITS } from '../../src/model/limits'

const JOB_IDS = ['again-a', 'again-b']

/** Users who delete and remake jobs, and producers that send any earlier command again, however long after. */
export class RepeatWorkload {
  constructor(world, workload, types) {
    Object.assign(this, { world, workload, types, random: world.random })
  }

  act() {
    const { random, workload } = this
    const jobId = random.pick(JOB_IDS)
    const job = { type: random.pick(this.types), max_attempts: 1, timeout: '4s', delay: `${random.between(0, 3000)}ms` }
    random.pick([
      () => workload.send(jobId, job),
      () => workload.send(jobId, { op: 'delete' }),
      // More than a job's head remembers.
      () =>
        Array.from({ length: random.pick([1, 1, LIMITS.remembered]) }, () => workload.send(jobId, { op: 'update' })),
      () => this.#repeat(({ key }) => String(key) === jobId),
      () => this.#repeat(({ key }) => String(key) === jobId),
      () => this.#repeat(() => true),
    ])()
  }

  #repeat(isWanted) {
    const { world } = this
    const sent = world.broker.topics.get(world.names.jobs).flatMap((partition, index) =>
      partition
        .committed()
        // Only a shard's copy of a misplaced command has headers.
        .filter((record) => !record.headers?.length && isWanted(record))
        .map((record) => ({ record, index })),
    )
    if (sent.length === 0) return
    const { record, index } = this.random.pick(sent)
    world.produce('jobs', String(record.key), String(record.value), index)
  }
}
