import { AFTER_KIND, CHILDREN_KIND } from './dependencies'
import { invalidField, Rejection } from './rejection'

// Finds jobs that wait for each other, and so would wait for ever.
const NAMED_JOBS_MAX = 6

/** A job, and its fields that make one job wait for another. */
export interface LinkedJob {
  jobId: string
  after?: readonly string[] | null
  parent?: string | null
  children?: number | 'open' | null
}

/** Each cycle lists jobs that wait for the next, and the last for the first. Without them all, no cycle is left. */
export function findCycles(jobs: Iterable<LinkedJob>): string[][] {
  const unvisited = waitGraphOf(jobs)
  const cycles: string[][] = []
  for (const start of unvisited.keys()) {
    // A depth-first search with a stack of its own, since a chain can be longer than the call stack allows.
    const path: { jobId: string; edges: string[] }[] = []
    const depths = new Map<string, number>()
    const enter = (jobId: string): void => {
      depths.set(jobId, path.push({ jobId, edges: unvisited.get(jobId)! }) - 1)
      unvisited.delete(jobId)
    }
    const leaveFrom = (depth: number): string[] => {
      const jobIds = path.splice(depth).map(({ jobId }) => jobId)
      for (const jobId of jobIds) depths.delete(jobId)
      return jobIds
    }

    for (enter(start); path.length > 0;) {
      const next = path.at(-1)!.edges.pop()
      if (next === undefined) leaveFrom(path.length - 1)
      else if (depths.has(next)) cycles.push(leaveFrom(depths.get(next)!))
      else if (unvisited.has(next)) enter(next)
    }
  }
  return cycles
}

/** For each job, the jobs that it waits for. If an id comes twice, the last counts. */
function waitGraphOf(jobs: Iterable<LinkedJob>): Map<string, string[]> {
  const byId = new Map(Array.from(jobs, (job) => [job.jobId, job]))
  const graph = new Map(Array.from(byId.values(), ({ jobId, after }) => [jobId, [...(after ?? [])]]))
  for (const { jobId, parent } of byId.values()) {
    if (parent != null && byId.get(parent)?.children) graph.get(parent)!.push(jobId)
  }
  return graph
}

export function cycleText(cycle: readonly string[]): string {
  const names = cycle.slice(0, NAMED_JOBS_MAX).map((jobId) => JSON.stringify(jobId))
  const rest = cycle.length > NAMED_JOBS_MAX ? [`${cycle.length - NAMED_JOBS_MAX} more`] : []
  return [...names, ...rest, names[0]].join(' -> ')
}

export function cycleRejection(cycle: readonly string[]): Rejection {
  return invalidField('after', `these jobs would wait for each other: ${cycleText(cycle)}`)
}

/** Null if the command links no jobs. Its fields must have been checked. */
export function linksOfCommand(jobId: string, { after, parent, children }: Record<string, unknown>): LinkedJob | null {
  if (after == null && parent == null && children == null) return null
  return {
    jobId,
    after: after == null ? null : AFTER_KIND.read('after', after),
    parent: parent as string | undefined,
    children: children == null ? null : CHILDREN_KIND.read('children', children),
  }
}

/** The same for a command that has not been checked, or has been refused. Null if its links cannot be read. */
export function validLinksOf(jobId: string, values: Record<string, unknown>): LinkedJob | null {
  try {
    return linksOfCommand(jobId, values)
  } catch (error) {
    if (error instanceof Rejection) return null
    throw error
  }
}
