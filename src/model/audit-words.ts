// The audit log's words. The dashboard uses them too, so nothing here needs Node.
import type { AuditEntry } from './audit'

export const AUDIT_ACTIONS = [
  'bulk.start',
  'bulk.stop',
  'redrive.start',
  'type.change',
  'type.remove',
  'key.change',
  'calendar.save',
  'calendar.delete',
  'namespace.change',
  'namespace.restore',
  'reshard.start',
  'reshard.stop',
] as const

/** What an entry is about and what it has changed, in one line. */
export function describeAuditEntry({ type, subject, changes = {}, details = {} }: Omit<AuditEntry, 'at'>): string {
  const textOf = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value))
  const changed = Object.entries(changes).map(([name, { from, to }]) => {
    if (!Array.isArray(from) || !Array.isArray(to)) return `${name}: ${textOf(from)} → ${textOf(to)}`
    return `${name}: ${[...to.map((item) => `+${textOf(item)}`), ...from.map((item) => `−${textOf(item)}`)].join(' ')}`
  })
  const given = Object.entries(details).flatMap(([name, value]) => (value == null ? [] : `${name}: ${textOf(value)}`))
  return [type ?? [], subject ?? [], changed, given].flat().join(', ')
}
