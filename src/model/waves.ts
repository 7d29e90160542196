// Commands that are sent together go to different partitions, and one of those can be slow. If a job's `after` reached
// its shard first, it would take an earlier run's outcome for that of a job that the same call schedules anew. So such
// commands go in waves, and each wave is sent once Kafka has the one before.
import type { LinkedJob } from './cycles'
import { homeNameOf } from './job-id'

interface Node {
  wave: number
  /** How many of the commands that must come before this one have no wave yet. */
  unplacedCount: number
  /** A gap of 0 is for commands that share a partition, where their order is enough. */
  followers: { node: Node; gap: 0 | 1 }[]
}

/**
 * Puts each command in a later wave than those of the jobs in its `after`. `mayHaveRun` says which jobs that matters for.
 * The commands of one job, or of one key, keep their order. Where that order leaves no way, the rest are the last wave.
 */
export function wavesOf<Command extends { links: LinkedJob | null }>(
  commands: readonly Command[],
  jobIdOf: (command: Command) => string,
  mayHaveRun: (jobId: string) => boolean = () => true,
): (readonly Command[])[] {
  if (!commands.some(({ links }) => links?.after)) return [commands]
  const lastIndexOf = new Map(commands.map((command, index) => [jobIdOf(command), index]))
  const nodes = nodesOf(commands, jobIdOf, lastIndexOf)
  const lastOfKey = new Map<string, Node>()
  for (const [index, command] of commands.entries()) {
    const [node, key] = [nodes[index]!, homeNameOf(jobIdOf(command))]
    const follow = (earlier: Node | undefined, gap: 0 | 1): void => {
      if (earlier !== node && earlier?.followers.push({ node, gap })) node.unplacedCount++
    }
    follow(lastOfKey.get(key), 0)
    lastOfKey.set(key, node)
    for (const jobId of command.links?.after ?? []) {
      if (mayHaveRun(jobId)) follow(nodes[lastIndexOf.get(jobId) ?? -1], homeNameOf(jobId) === key ? 0 : 1)
    }
  }

  const placed = [...new Set(nodes)].filter(({ unplacedCount }) => unplacedCount === 0)
  for (const { wave, followers } of placed) {
    for (const { node, gap } of followers) {
      node.wave = Math.max(node.wave, wave + gap)
      if (--node.unplacedCount === 0) placed.push(node)
    }
  }
  const waves: Command[][] = []
  const rest: Command[] = []
  nodes.forEach(({ wave, unplacedCount }, index) =>
    (unplacedCount > 0 ? rest : (waves[wave] ??= [])).push(commands[index]!),
  )
  return rest.length > 0 ? [...waves, rest] : waves
}

/**
 * Each command's node. If a job is listed before one of its own key that it waits for, both must be in the same wave. So
 * they share a node, and so do the key's commands between them.
 */
function nodesOf<Command extends { links: LinkedJob | null }>(
  commands: readonly Command[],
  jobIdOf: (command: Command) => string,
  lastIndexOf: ReadonlyMap<string, number>,
): Node[] {
  const shared = new Map<string, { node: Node; untilIndex: number }>()
  return commands.map((command, index) => {
    const key = homeNameOf(jobIdOf(command))
    let span = shared.get(key)
    if (!span || span.untilIndex < index) {
      shared.set(key, (span = { node: { wave: 0, unplacedCount: 0, followers: [] }, untilIndex: index }))
    }
    for (const jobId of command.links?.after ?? []) {
      if (homeNameOf(jobId) === key) span.untilIndex = Math.max(span.untilIndex, lastIndexOf.get(jobId) ?? 0)
    }
    return span.node
  })
}
