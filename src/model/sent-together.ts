// Commands that are sent together go to different partitions, where any of them can be slow, lost or refused. If a waiter
// asked first, it would take an earlier run's outcome for that of a job that the same call schedules anew. So the waiter
// names that job's command in `after_commands`, and the job counts as missing until the command has been applied.
// A parent names its children's, or their earlier runs could complete its count.
import { groupBy } from '../support/group-by'
import { rawMember, withRawMemberReplaced } from '../support/raw-json'
import type { LinkedJob } from './cycles'
import { isObject } from './field-readers'
import { LIMITS } from './limits'

export interface CommandText {
  /** Null if it is not known. */
  jobId: string | null
  /** It has been applied before any other is sent, so no waiter needs to name it. */
  goesFirst?: boolean
  /** JSON text. */
  text: string
  links?: Omit<LinkedJob, 'jobId'> | null
}

/** These replace a job's outcome. The others, such as `create`, are often sent in the knowledge that they may be refused. */
const REPLACING_OPS: unknown[] = ['upsert', 'update', 'debounce', 'delete']

/** Stands for a command that was refused before it was sent. Its waiters go on only once the job has been sent again. */
export function refusedCommandOf(jobId: string | null): CommandText {
  return { jobId, text: '{}' }
}

/** Returns each command's text, with `after_commands` for those that wait, and a `command_id` for those that they name. */
export function tieCommands(commands: readonly CommandText[], newCommandId: () => string): string[] {
  const texts = commands.map(({ text }) => text)
  const childrenOf = groupBy(
    commands.filter(({ goesFirst, links }) => !goesFirst && links?.parent != null),
    ({ links }): string | null => links!.parent!,
  )
  const awaitedIds = commands.map(({ jobId, links }) => {
    // A partition keeps its order, so the last few children stand for the rest.
    const children = links?.children ? childrenOf.get(jobId)?.slice(-LIMITS.afterJobs) : undefined
    return children ? [...(links!.after ?? []), ...children.map((child) => child.jobId!)] : links?.after
  })
  const namedIds = new Set<string | null>(awaitedIds.flatMap((jobIds) => jobIds ?? []))
  const lastIndexOf = new Map<string | null, number>()
  for (const [index, { jobId, text, goesFirst }] of commands.entries()) {
    if (namedIds.has(jobId) && !goesFirst && replacesOutcome(text)) lastIndexOf.set(jobId, index)
  }

  const commandIdOf = new Map<string | null, unknown>()
  for (const [jobId, index] of lastIndexOf) {
    const given = memberOf(texts[index]!, 'command_id')
    commandIdOf.set(jobId, given ?? newCommandId())
    if (given === null) texts[index] = withMember(texts[index]!, 'command_id', commandIdOf.get(jobId))
  }
  for (const [index, jobIds] of awaitedIds.entries()) {
    const ties = jobIds?.flatMap((jobId) => (commandIdOf.has(jobId) ? [[jobId, commandIdOf.get(jobId)] as const] : []))
    if (!ties?.length) continue
    const given = memberOf(texts[index]!, 'after_commands') ?? {}
    if (!isObject(given)) continue
    // Whoever has named children before has seen more of the call, and more of them could exceed the limit.
    const isInAfter = (jobId: string): boolean => !!commands[index]!.links!.after?.includes(jobId)
    const added = Object.keys(given).every(isInAfter) ? ties : ties.filter(([jobId]) => isInAfter(jobId))
    texts[index] = withMember(texts[index]!, 'after_commands', { ...Object.fromEntries(added), ...given })
  }
  return texts
}

export function replacesOutcome(text: string): boolean {
  return REPLACING_OPS.includes(memberOf(text, 'op') ?? 'upsert') && memberOf(text, 'if_version') !== 0
}

function memberOf(text: string, name: string): unknown {
  return JSON.parse(rawMember(text, name) ?? 'null')
}

function withMember(text: string, name: string, value: unknown): string {
  return withRawMemberReplaced(text, name, JSON.stringify(value))
}
