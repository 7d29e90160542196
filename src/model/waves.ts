// Commands that are sent together go to different partitions, and one of those can be slow. If a job's `after` reached
// its shard first, it would take an earlier run's outcome for that of a job that the same call schedules anew. So such
// commands go in waves, and each wave is sent once Kafka has the one before.
import type { LinkedJob } from './cycles'
import { homeNameOf } from './job-id'

interface Node<Command> {
  command: Command
  jobId: string
  /** The last commands of the jobs in its `after`. */
  awaited: Node<Command>[]
}

/**
 * Puts each command after those of the jobs in its `after`. `mayHaveRun` says which jobs that matters for. The commands of
 * a key keep their order, unless that contradicts `after`. Then a job moves behind those that it waits for, which is also
 * when it would run. The commands of one job always keep their order.
 */
export function wavesOf<Command extends { links?: Pick<LinkedJob, 'after'> | null }>(
  commands: readonly Command[],
  jobIdOf: (command: Command) => string,
  mayHaveRun: (jobId: string) => boolean = () => true,
): (readonly Command[])[] {
  if (!commands.some(({ links }) => links?.after)) return [commands]
  const nodes = commands.map((command): Node<Command> => ({ command, jobId: jobIdOf(command), awaited: [] }))
  const lastOfJob = new Map(nodes.map((node) => [node.jobId, node]))
  for (const node of nodes) {
    node.awaited = node.command.links?.after?.filter(mayHaveRun).flatMap((jobId) => lastOfJob.get(jobId) ?? []) ?? []
  }
  const byKey = sortAfterAwaited(nodes, homeNameOf)
  const byJob = sortAfterAwaited(byKey.stuck, (jobId) => jobId)
  return splitIntoWaves([...byKey.sorted, ...byJob.sorted, ...byJob.stuck])
}

/**
 * Moves each node back until it follows those that it awaits. Nodes for which `lineOf` gives the same name keep their
 * order. Those in a cycle, and all that must follow them, are `stuck`.
 */
function sortAfterAwaited<Command>(
  nodes: readonly Node<Command>[],
  lineOf: (jobId: string) => string,
): Record<'sorted' | 'stuck', Node<Command>[]> {
  const unsorted = new Map(nodes.map((node) => [node, { blockerCount: 0, followers: [] as Node<Command>[] }]))
  const lastInLine = new Map<string, Node<Command>>()
  const sorted: Node<Command>[] = []
  for (const [node, own] of unsorted) {
    const line = lineOf(node.jobId)
    for (const earlier of [lastInLine.get(line), ...node.awaited]) {
      if (earlier && unsorted.get(earlier)?.followers.push(node)) own.blockerCount++
    }
    lastInLine.set(line, node)
    const freed = own.blockerCount === 0 ? [node] : []
    for (const next of freed) {
      for (const follower of unsorted.get(next)!.followers) {
        if (--unsorted.get(follower)!.blockerCount === 0) freed.push(follower)
      }
      unsorted.delete(next)
      sorted.push(next)
    }
  }
  return { sorted, stuck: [...unsorted.keys()] }
}

/** The commands of one key share a partition, so for them the order within a wave is enough. */
function splitIntoWaves<Command>(sorted: readonly Node<Command>[]): Command[][] {
  const waves: Command[][] = []
  const waveOf = new Map<Node<Command>, number>()
  const latestWaveOfKey = new Map<string, number>()
  for (const node of sorted) {
    const key = homeNameOf(node.jobId)
    const ofOtherKeys = node.awaited.filter(({ jobId }) => homeNameOf(jobId) !== key)
    const wave = Math.max(latestWaveOfKey.get(key) ?? 0, ...ofOtherKeys.map((other) => (waveOf.get(other) ?? -1) + 1))
    waveOf.set(node, wave)
    latestWaveOfKey.set(key, wave)
    ;(waves[wave] ??= []).push(node.command)
  }
  return waves
}
