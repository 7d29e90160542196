// An operation on all the jobs that fit a filter.
import { quote } from '../support/invalid-value'
import { type AllowedTypes, allowsType, readAllowedTypes } from './access'
import { BARE_COMMANDS, type Command } from './command'
import { isFinished, JOB_STATUSES, type JobStatus } from './events'
import { readChoice, readFlag, readId, readString, readType, readTypeIn, refuseUnknown, suggest } from './field-readers'
import { LIMITS } from './limits'
import { invalidField, Rejection } from './rejection'

export const BULK_OPS = ['cancel', 'pause', 'resume', 'delete', 'move'] as const
/** What a bulk operation does to each job. `move` gives it another type. */
export type BulkOp = (typeof BULK_OPS)[number]

export interface JobFilter {
  /** Of the job's id. Empty for all. */
  prefix: string
  type: string | null
  statuses: JobStatus[] | null
  /** Those of the caller. */
  allowedTypes?: AllowedTypes
}

export interface Bulk {
  id: string
  /** The request's offset in the config topic. */
  offset: number
  op: BulkOp
  /** Its statuses are only those that the op can change. */
  filter: JobFilter
  /** For a resume: the id of the bulk pause whose jobs alone it resumes. */
  undoes: string | null
  /** Who began it. Its jobs' events say so. */
  actor?: string
  /** Set for a move. */
  toType?: string
  matched: number
  createdAt: number
  isStopped: boolean
}

/** A bulk operation, and how far it has come. */
export interface BulkView {
  id: string
  op: BulkOp
  prefix: string | null
  type: string | null
  /** The statuses that it changes. */
  status: JobStatus[]
  /** For a resume: the id of the bulk pause that it undoes. */
  undoes: string | null
  /** For a move: the type that the jobs get. */
  to_type: string | null
  /** How many jobs fitted when it began. */
  matched: number
  changed: number
  done: boolean
  /** Whether it was called off. */
  stopped: boolean
}

export function viewOfBulk(
  { id, op, filter, undoes, toType, matched, isStopped }: Omit<Bulk, 'offset'>,
  changed: number,
  done: boolean,
): BulkView {
  const { prefix, type, statuses } = filter
  return {
    id,
    op,
    prefix: prefix || null,
    type,
    status: statuses!,
    undoes,
    to_type: toType ?? null,
    matched,
    changed,
    done,
    stopped: isStopped,
  }
}

export type BulkRequest = Pick<Bulk, 'op' | 'filter' | 'undoes' | 'toType'> & { isDryRun: boolean }

export function readBulkRequest(values: Record<string, unknown>): BulkRequest {
  refuseUnknown(values, ['op', 'prefix', 'type', 'status', 'undoes', 'to_type', 'dry_run', 'request_id'])
  const op = readChoice('op', values.op, BULK_OPS)
  const filter = readJobFilter(values)
  const undoes = readUndoes(op, values.undoes)
  const toType = readToType(op, values.to_type)
  if (op === 'move' && filter.type === null) throw invalidField('type', 'is required, to say which type the jobs leave')
  if (toType === filter.type) throw invalidField('to_type', `is ${toType}, which the jobs have already`)
  if (filter.statuses?.length === 0) throw invalidField('status', 'is empty')
  if (filter.prefix === '' && (filter.type ?? filter.statuses ?? undoes) === null) {
    throw new Rejection('invalid_field', `give a prefix, a type or a status: this would ${op} every job`)
  }
  return { op, filter: narrowedTo(op, filter), undoes, toType, isDryRun: readFlag('dry_run', values.dry_run ?? false) }
}

export function readUndoes(op: BulkOp, value: unknown): string | null {
  if (value == null) return null
  if (op !== 'resume') throw invalidField('undoes', `goes only with resume, and not with ${op}`)
  return readId('undoes', value, LIMITS.jobIdBytes)
}

export function readToType(op: BulkOp, value: unknown): string | undefined {
  if (op === 'move' && value == null) throw invalidField('to_type', 'is required, to say which type the jobs get')
  if (op !== 'move' && value != null) throw invalidField('to_type', `goes only with move, and not with ${op}`)
  return value == null ? undefined : readTypeIn('to_type', value)
}

/** What each job gets. */
export function commandOfBulk({ op, toType }: Pick<Bulk, 'op' | 'toType'>): Command {
  if (op !== 'move') return BARE_COMMANDS[op]
  return { op: 'update', commandId: null, ifVersion: null, changes: { type: toType } }
}

export function refuseUndoingOf({ id, op }: Pick<Bulk, 'id' | 'op'>): void {
  if (op !== 'pause') {
    throw invalidField('undoes', `the bulk operation ${id} is a ${op}, and only a pause can be undone`)
  }
}

export function unknownPause(id: string): Rejection {
  return invalidField(
    'undoes',
    `no bulk pause ${quote(id)} is among the latest, and no job is paused by one`,
    'not_found',
  )
}

/** `status` is a list, or text with commas. */
export function readJobFilter({ prefix, type, status, allowed_types }: Record<string, unknown>): JobFilter {
  const names = (Array.isArray(status) ? status : [status ?? []].flat()).flatMap((text) =>
    readString('status', text).split(','),
  )
  return {
    prefix: prefix == null ? '' : readId('prefix', prefix, LIMITS.jobIdBytes),
    type: type == null ? null : readType(type),
    statuses: status == null ? null : names.map(readStatus),
    allowedTypes: readAllowedTypes(allowed_types),
  }
}

function readStatus(text: string): JobStatus {
  const status = JOB_STATUSES.find((status) => status === text.trim().toUpperCase())
  if (status) return status
  const names = JOB_STATUSES.map((name) => name.toLowerCase())
  throw invalidField('status', `${quote(text)} is unknown: ${suggest(text, names)}`)
}

const CHANGES_STATUS: Record<BulkOp, (status: JobStatus) => boolean> = {
  cancel: (status) => !isFinished(status),
  pause: (status) => !isFinished(status) && status !== 'PAUSED',
  resume: (status) => status === 'PAUSED',
  delete: () => true,
  move: (status) => !isFinished(status),
}

/** Leaves out the jobs that the op would not change, such as finished ones for `cancel`. */
export function narrowedTo(op: BulkOp, filter: JobFilter): JobFilter {
  return { ...filter, statuses: (filter.statuses ?? JOB_STATUSES).filter(CHANGES_STATUS[op]) }
}

export function fitsFilter(
  { type, statuses, allowedTypes }: JobFilter,
  job: { type: string; status: JobStatus },
): boolean {
  const fitsType = (type ?? job.type) === job.type && allowsType(allowedTypes, job.type)
  return fitsType && (statuses?.includes(job.status) ?? true)
}
