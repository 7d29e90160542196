import type { AuditEntry } from './audit'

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
