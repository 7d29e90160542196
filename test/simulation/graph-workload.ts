const NODES = 14

/** A random graph of jobs that wait for jobs, sent in any order, with operators who interfere. `workload` has the workers. */
export class GraphWorkload {
  /** What the checker needs: see support/dependency-rules.ts. */
  facts = { graph: {}, followingUp: [], doubtful: [] }
  #pausedIds = new Set()

  constructor(world, workload, types, durationMs) {
    this.workload = workload
    const { random, time } = world
    const { graph, followingUp } = this.facts
    const ids = Array.from({ length: NODES }, (_, index) => `node-${index}`)
    for (const jobId of ids) graph[jobId] = { if_failed: random.pick(['cancel', 'cancel', 'run']) }

    // A job waits only for earlier ones, so there is no cycle.
    for (const [index, jobId] of ids.entries()) {
      const [earlier, later] = [ids.slice(0, index), ids.slice(index + 1)]
      graph[jobId].after = [
        ...earlier.filter(() => random.chance(1.2 / index)),
        ...(random.chance(0.005) ? ['absent'] : []),
      ]
      if (later.length > 0 && random.chance(0.4)) {
        const parent = (graph[jobId].parent = random.pick(later.slice(-2)))
        graph[parent].children = (graph[parent].children ?? 0) + 1
      }
      if (random.chance(0.3)) followingUp.push(jobId)
    }

    const atSomeTime = (act) => time.after(random.between(0, durationMs), act)
    for (const jobId of ids) {
      const job = { type: random.pick(types), max_attempts: 2, timeout: '4s', backoff: { initial: '300ms' } }
      time.after(random.between(0, Math.floor(durationMs / 3)), () => workload.send(jobId, { ...job, ...graph[jobId] }))
      for (const op of ['retry', 'retry', random.pick(['cancel', 'pause', 'retry', 'retry'])]) {
        atSomeTime(() => this.#interfere(jobId, op))
      }
    }

    workload.detailsOfSuccess = ({ job_id, type, token }) => {
      const followUp = {
        job_id: `follow-up-${token}`,
        command_id: `follow-up-${token}`,
        type,
        max_attempts: 1,
        timeout: '4s',
      }
      this.facts.doubtful.push({ jobId: followUp.job_id, payload: 'null' })
      return (
        graph[job_id] && { result: JSON.stringify(token), follow_ups: followingUp.includes(job_id) ? [followUp] : [] }
      )
    }
  }

  calmDown() {
    for (const jobId of this.#pausedIds) this.workload.send(jobId, { op: 'resume' })
    this.#pausedIds.clear()
  }

  #interfere(jobId, op) {
    if (op === 'pause') this.#pausedIds.add(jobId)
    this.workload.send(jobId, { op })
  }
}
