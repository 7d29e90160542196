/** What the audit log records. */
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
