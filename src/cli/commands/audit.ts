import type { Command } from 'commander'
import type { AuditEntry, AuditFilter } from '../../client/operation-types'
import { AUDIT_ACTIONS } from '../../model/audit-actions'
import { describeAuditEntry } from '../../model/audit-words'
import { type Flags, jsonOf, operationsAt, withoutEnvironment } from '../operations-api'
import { apiCommand, option, wholeNumber } from '../options'
import { print, printToStderr, table } from '../output'

const WHAT_SHOWN_MAX = 200

export function auditCommand(): Command {
  const options = withoutEnvironment([
    option('--actor <name>', 'only what this caller has done'),
    option('--action <action>', `only one of ${AUDIT_ACTIONS.join(', ')}`),
    option('--type <type>', 'only what was about this type'),
    option('--from <time>', 'only what was done at or after this'),
    option('--limit <n>', 'how many to show', wholeNumber(1, 100_000)).default(30),
  ])
  const description = 'list who has changed a setting or started an operation, newest first'
  return apiCommand('audit', description, options, 'audit', 'audit --action bulk.start --json').action(listEntries)
}

async function listEntries({
  url,
  token,
  json,
  limit,
  ...filter
}: Flags & AuditFilter & { limit: number }): Promise<void> {
  const found = []
  for await (const entry of operationsAt({ url, token }).audit(filter)) if (found.push(entry) > limit) break
  const shown = found.slice(0, limit)
  const rows = shown.map((entry) => [entry.at.toISOString(), entry.actor, entry.action, whatOf(entry)])
  if (json) await print(jsonOf(shown))
  else if (rows.length > 0) await print(table(rows, ['AT', 'ACTOR', 'ACTION', 'WHAT']))
  else printToStderr('No entries match.')
  if (found.length > limit) printToStderr(`Only the latest ${limit}: raise --limit for more.`)
}

function whatOf(entry: AuditEntry): string {
  const text = describeAuditEntry(entry)
  return text.length > WHAT_SHOWN_MAX ? `${text.slice(0, WHAT_SHOWN_MAX).toWellFormed()}…` : text
}
