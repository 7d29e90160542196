// A record of who has changed what, as NS.audit keeps it. schemas/audit-entry.schema.json defines it.
import { type AllowedTypes, allowsOperation } from './access'
import { AUDIT_ACTIONS } from './audit-actions'
import { readChoice, readId, readTime, readType, refuseUnknown } from './field-readers'
import { LIMITS } from './limits'

/** For a list, `from` has only the items that were removed, and `to` only those that were added. */
export type SettingChanges = Record<string, { from: unknown; to: unknown }>

/** Its time is in epoch milliseconds. */
export interface AuditEntry {
  at: number
  actor: string
  action: (typeof AUDIT_ACTIONS)[number]
  type?: string
  /** The key, the calendar's name, or the operation's id. */
  subject?: string
  changes?: SettingChanges
  /** What an operation was asked to do. */
  details?: Record<string, unknown> & { allowed_types?: string }
}

/** As `GET /audit` shows it. */
export type AuditEntryView = Omit<AuditEntry, 'at'> & { at: string }

export interface AuditFilter {
  actor?: string
  action?: string
  type?: string
  from?: number
}

export function readAuditFilter(values: Record<string, unknown>): AuditFilter {
  refuseUnknown(values, ['actor', 'action', 'type', 'from'])
  const { actor, action, type, from } = values
  return {
    actor: actor === undefined ? undefined : readId('actor', actor, 4 * LIMITS.actorLength),
    action: action === undefined ? undefined : readChoice('action', action, AUDIT_ACTIONS),
    type: type === undefined ? undefined : readType(type),
    from: from === undefined ? undefined : readTime('from', from),
  }
}

export function fitsAuditFilter(filter: AuditFilter, entry: AuditEntry, allowed: AllowedTypes): boolean {
  const { actor, action, type, at, details } = entry
  if (!allowsOperation(allowed, type, details?.allowed_types)) return false
  const fitsNames = (filter.actor ?? actor) === actor && (filter.action ?? action) === action
  return fitsNames && (filter.type ?? type) === type && at >= (filter.from ?? 0)
}
