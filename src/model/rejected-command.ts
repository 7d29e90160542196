// A command that a shard has refused, as the topic NS.rejected keeps it. schemas/rejected-command.* define it.
import { type AllowedTypes, allowsOperation, allowsType } from './access'
import type { StatusEvent } from './events'
import { readJobId, readChoice, readTime, refuseUnknown } from './field-readers'
import { REJECTION_CODES } from './rejection'

/** A command as it arrived. */
export interface CommandSource {
  value: Buffer | null
  headers: readonly { name: string; value: Buffer | null }[]
}

/** What a shard knows when it refuses a command. */
export interface Refusal {
  event: StatusEvent
  field: string | undefined
  source: CommandSource | undefined
  /** The sender's. */
  allowedTypes: AllowedTypes
}

/** A record on the topic. Its time is in epoch milliseconds. */
export interface RejectedCommand {
  /** That of the `command.rejected` event. */
  event_id: string
  job_id: string
  at: number
  code: string
  error: string
  field?: string
  command_id?: string
  /** For a follow-up: the job that sent it. */
  sent_by?: string
  /** That of the job, if it existed and the sender could use it. */
  type?: string
  /** Who sent the command over HTTP. */
  actor?: string
  /** The patterns, with commas between, if the sender may use only some types. */
  allowed_types?: string
  /** The command's `duewheel-sender` header. */
  sender?: string
  /** Absent for a record that had no value, and where a parent has refused children. */
  command?: string
  /** Set if the command's bytes were not text. */
  command_encoding?: 'base64'
  command_truncated?: boolean
}

/** As `GET /rejected` shows it. */
export type RejectedCommandView = Omit<RejectedCommand, 'at'> & { at: string }

export interface RejectedFilter {
  job_id?: string
  code?: string
  /** Refused at or after this. */
  from?: number
  /** Set for a caller that may read only some types. */
  reader?: { actor: string; allowedTypes: string }
}

export function readerOf({
  actor,
  allowedTypes,
}: {
  actor: string
  allowedTypes: AllowedTypes
}): RejectedFilter['reader'] {
  return allowedTypes === null ? undefined : { actor, allowedTypes }
}

export function readRejectedFilter(values: Record<string, unknown>): RejectedFilter {
  refuseUnknown(values, ['job_id', 'code', 'from'])
  const { job_id, code, from } = values
  return {
    job_id: job_id === undefined ? undefined : readJobId(job_id),
    code: code === undefined ? undefined : readChoice('code', code, REJECTION_CODES),
    from: from === undefined ? undefined : readTime('from', from),
  }
}

export function fitsRejectedFilter(filter: RejectedFilter, rejected: RejectedCommand): boolean {
  const { job_id, code, at } = rejected
  if (filter.reader && !mayRead(filter.reader, rejected)) return false
  return (filter.job_id ?? job_id) === job_id && (filter.code ?? code) === code && at >= (filter.from ?? 0)
}

/** Another sender's command can be about one type's job and carry another type's payload, so both must be the reader's. */
function mayRead({ actor, allowedTypes }: NonNullable<RejectedFilter['reader']>, rejected: RejectedCommand): boolean {
  if (rejected.actor === actor) return true
  // A follow-up has no actor, so this is how a team finds those of its workers.
  if (rejected.allowed_types && allowsOperation(allowedTypes, null, rejected.allowed_types)) return true
  // Its payload is the sender's, whatever type it names.
  if (rejected.code === 'forbidden' && rejected.command !== undefined) return false
  try {
    const { type: named } = JSON.parse(rejected.command ?? '{}') as { type?: string }
    const types = [rejected.type ?? named, named ?? rejected.type]
    return types.every((type) => typeof type === 'string' && allowsType(allowedTypes, type))
  } catch {
    return false
  }
}

/** A parent's refusal of children has the parent's type, which the children's team may not know. */
export function viewOfRejected(rejected: RejectedCommand, readerTypes: AllowedTypes): RejectedCommandView {
  const type = allowsType(readerTypes, rejected.type) ? rejected.type : undefined
  return { ...rejected, type, at: new Date(rejected.at).toISOString() }
}
