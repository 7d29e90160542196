// The checker's rules for jobs that wait for jobs. They use these parts of a history:
//   graph        { jobId: { after, parent, children, if_failed } } for jobs that were never edited or triggered; a
//                parent's `children` is how many there are
//   followingUp  ids of jobs whose every success has a unique token as its result, and one follow-up with the
//                command id `follow-up-<token>`
//   clocksDiffer set if times from different shards cannot be compared
const FINAL_STATUSES = ['SUCCEEDED', 'FAILED', 'CANCELLED']

const childrenOf = (graph, parentId) => Object.keys(graph).filter((jobId) => graph[jobId].parent === parentId)
const awaitedBy = (graph, jobId) => [...(graph[jobId].after ?? []), ...childrenOf(graph, jobId)]
const successOf = (jobs, jobId) => jobs.get(jobId)?.find(({ event }) => event === 'run.succeeded')

export const DEPENDENCY_RULES = {
  *'a job never starts before what it waits for has ended'({ graph = {}, jobs, executions, clocksDiffer }) {
    for (const { job_id, timestamp, results } of executions.filter(({ job_id }) => graph[job_id])) {
      const { after = [], if_failed } = graph[job_id]
      const endings = if_failed === 'run' ? FINAL_STATUSES : ['SUCCEEDED']
      for (const awaited of awaitedBy(graph, job_id)) {
        const hasEnded = jobs
          .get(awaited)
          ?.some(({ status, at }) => endings.includes(status) && (clocksDiffer || at <= timestamp))
        // A job that is never created counts as failed.
        if (!hasEnded && (graph[awaited] || if_failed !== 'run')) yield `${job_id} started before ${awaited}`
      }
      for (const awaited of after.filter((jobId) => if_failed !== 'run' || results?.[jobId] !== undefined)) {
        if (results?.[awaited] !== (successOf(jobs, awaited)?.result ?? 'null')) {
          yield `${job_id} lacks the result of ${awaited}`
        }
      }
    }
  },

  *'a job starts once what it waits for has succeeded'({ graph = {}, jobs }) {
    for (const jobId of Object.keys(graph)) {
      // An operator's cancel keeps a job from coming back.
      const last = jobs.get(jobId)?.findLast(({ event }) => event.startsWith('run.') || event === 'job.cancelled')
      const isHeldBack = last === undefined || last.code === 'dependency_failed'
      const isFree = awaitedBy(graph, jobId).every((awaited) => successOf(jobs, awaited))
      if (isHeldBack && isFree) yield `${jobId} has not started`
    }
  },

  *'a parent counts each child once'({ graph = {}, jobs, executions }) {
    for (const { job_id, children } of executions.filter(({ job_id }) => graph[job_id]?.children)) {
      const successCount = childrenOf(graph, job_id).filter((child) => successOf(jobs, child)).length
      const total = children.succeeded + children.failed + children.cancelled
      if (total !== graph[job_id].children || children.succeeded > successCount) {
        yield `${job_id} got ${JSON.stringify(children)}`
      }
    }
  },

  *'each follow-up of a success that ends a run is applied once'({ followingUp = [], serverEvents }) {
    const expected = serverEvents
      .filter(({ event, job_id }) => event === 'run.succeeded' && followingUp.includes(job_id))
      .map(({ result }) => `follow-up-${JSON.parse(result)}`)
    const applied = serverEvents.flatMap(({ command_id }) => (command_id?.startsWith('follow-up-') ? command_id : []))
    for (const id of new Set([...expected, ...applied])) {
      const count = applied.filter((other) => other === id).length
      if (count !== Number(expected.includes(id))) yield `${id} was applied ${count} times`
    }
  },
}
