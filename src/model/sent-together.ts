// Commands that are sent together go to different partitions, where any of them can be slow, lost or refused. If a waiter
// asked first, it would take an earlier run's outcome for that of a job that the same call schedules anew. So the waiter
// names that job's command in `after_commands`, and the job counts as missing until the command has been applied.
import { rawMember, withRawMemberReplaced } from '../support/raw-json'
import { isObject } from './field-readers'

export interface CommandText {
  /** Null if no waiter is to wait for this command. */
  jobId: string | null
  /** JSON text. */
  text: string
  after?: readonly string[] | null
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
  const namedIds = new Set<string | null>(commands.flatMap(({ after }) => after ?? []))
  const lastIndexOf = new Map<string | null, number>()
  for (const [index, { jobId, text }] of commands.entries()) {
    if (namedIds.has(jobId) && replacesOutcome(text)) lastIndexOf.set(jobId, index)
  }

  const commandIdOf = new Map<string | null, unknown>()
  for (const [jobId, index] of lastIndexOf) {
    const given = memberOf(texts[index]!, 'command_id')
    commandIdOf.set(jobId, given ?? newCommandId())
    if (given === null) texts[index] = withMember(texts[index]!, 'command_id', commandIdOf.get(jobId))
  }
  for (const [index, { after }] of commands.entries()) {
    const ties = after?.flatMap((jobId) => (commandIdOf.has(jobId) ? [[jobId, commandIdOf.get(jobId)] as const] : []))
    if (!ties?.length) continue
    const given = memberOf(texts[index]!, 'after_commands') ?? {}
    if (isObject(given)) {
      texts[index] = withMember(texts[index]!, 'after_commands', { ...Object.fromEntries(ties), ...given })
    }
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
