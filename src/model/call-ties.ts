// The commands of one call go to different partitions, where any of them can be slow, lost or refused. If ids are used
// again, a job could then run on the outcome of another round's job. So each command is tied to those of its linked jobs,
// with `sent_with`.
import { rawMember, withRawMemberReplaced } from '../support/raw-json'
import { givesWholeJob, takesField, type Op, OPS } from './command'
import type { LinkedJob } from './cycles'
import { LIMITS } from './limits'
import { linkName, toggleNames, waiterNamesOf } from './link-name'
import type { SentWithFields } from './sent-with'

export interface CommandText {
  /** Null if it is not known. */
  jobId: string | null
  /** It is applied before any other is sent, so no job needs to wait for it. */
  goesFirst?: boolean
  /** JSON text. */
  text: string
  links?: Omit<LinkedJob, 'jobId'> | null
}

/** Stands for a command that was refused before it was sent. The jobs that are linked to it wait until it is sent again. */
export function refusedCommandOf(jobId: string | null, links: CommandText['links']): CommandText {
  return { jobId, text: '{}', links }
}

/** Returns each command's text, with `sent_with` where it needs one. */
export function tieCommands(commands: readonly CommandText[], makeCallId: () => string): string[] {
  const ties = new CallTies(makeCallId)
  for (const command of commands) ties.noteLinks(command)
  for (const [index, command] of commands.entries()) ties.noteCommand(command, index)
  return commands.map((command, index) => ties.tiedText(command, index))
}

interface Family {
  count: number
  /** Null once there are too many to list. */
  childIds: string[] | null
  checksum: number
}

/** Takes a call's commands three times over, so that they need not be in memory: `noteLinks`, `noteCommand`, `tiedText`. */
export class CallTies {
  private callId?: string
  /** By the job that they wait for. */
  private readonly waiters = new Map<string | null, string[]>()
  private readonly parentIds = new Set<string | null | undefined>()
  /** The last command of each job that others in the call wait for. */
  private readonly awaited = new Map<string | null, { index: number; parent: string | null }>()
  private families?: Map<string | null, Family>

  constructor(private readonly makeCallId: () => string) {}

  /** About how many jobs it holds. If it is 0 after `noteLinks`, nothing needs to be tied. */
  get size(): number {
    return Math.max(this.waiters.size + this.parentIds.size, this.awaited.size)
  }

  noteLinks({ jobId, text, links }: CommandText): void {
    if (jobId === null || !(links?.after ?? links?.children) || !needsTies(text)) return
    if (links.children) this.parentIds.add(jobId)
    for (const awaitedId of links.after ?? []) {
      const ids = this.waiters.get(awaitedId)
      if (!ids) this.waiters.set(awaitedId, [jobId])
      else if (ids.length <= LIMITS.callWaiters) ids.push(jobId)
    }
  }

  noteCommand({ jobId, text, links, goesFirst }: CommandText, index: number): void {
    const [earlier, isChild] = [this.awaited.get(jobId), this.parentIds.has(links?.parent)]
    if (jobId === null || goesFirst || !(earlier ?? (isChild || this.waiters.has(jobId))) || !needsTies(text)) return
    const keepsParent = earlier && !givesWholeJob(opOf(text)) && rawMember(text, 'parent') === undefined
    this.awaited.set(jobId, { index, parent: isChild ? links!.parent! : keepsParent ? earlier.parent : null })
  }

  tiedText({ jobId, text, links }: CommandText, index: number): string {
    const awaited = this.awaited.get(jobId)
    const after = links?.after?.filter((awaitedId) => this.awaited.has(awaitedId)) ?? []
    const family = links?.children ? (this.families ??= this.findFamilies()).get(jobId) : undefined
    if (!(awaited ?? family ?? after[0]) || !needsTies(text)) return text
    const isLast = awaited?.index === index
    const sentWith: SentWithFields = {
      call: (this.callId ??= this.makeCallId()),
      ...(after.length > 0 && { after }),
      ...(family &&
        (family.childIds ? { children: family.childIds } : { children: family.count, checksum: family.checksum })),
      ...((family ?? after[0]) && { stand_ins: true }),
      ...(isLast && this.waiterFieldsOf(jobId!)),
      ...(isLast && awaited.parent !== null && { parent: true }),
    }
    return withRawMemberReplaced(text, 'sent_with', JSON.stringify(sentWith))
  }

  private waiterFieldsOf(jobId: string): Pick<SentWithFields, 'waiters' | 'names'> {
    const ids = this.waiters.get(jobId)
    if (!ids || ids.length <= LIMITS.afterJobs) return { waiters: ids }
    return { waiters: 'all', names: ids.length > LIMITS.callWaiters ? undefined : waiterNamesOf(ids, jobId) }
  }

  private findFamilies(): Map<string | null, Family> {
    const families = new Map<string | null, Family>()
    for (const [childId, { parent }] of this.awaited) {
      if (parent === null) continue
      const family = families.get(parent) ?? { count: 0, childIds: [], checksum: 0 }
      families.set(parent, family)
      if (++family.count > LIMITS.afterJobs) family.childIds = null
      family.childIds?.push(childId!)
      family.checksum = toggleNames(family.checksum, [linkName(parent, childId!)])
    }
    return families
  }
}

/** A command that has been tied already belongs to a larger call, whose sender has seen more of it. */
function needsTies(text: string): boolean {
  const op = opOf(text)
  return (
    takesField(OPS.includes(op) ? op : 'upsert', 'sent_with') && (rawMember(text, 'sent_with') ?? 'null') === 'null'
  )
}

/** A follow-up's has not been checked yet. */
function opOf(text: string): Op {
  return (JSON.parse(rawMember(text, 'op') ?? 'null') as Op | null) ?? 'upsert'
}
