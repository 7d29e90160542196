import { type AuditEntryView, readAuditFilter } from '../../../model/audit'
import { AUDIT_ACTIONS } from '../../../model/audit-actions'
import type { HttpAnswer } from '../../../support/http-call'
import { described, type JsonSchema, listOf, objectOf, oneOf, text, time } from '../../../support/json-schema'
import { readPackageJson } from '../../../support/package-files'
import { ok } from '../answers'
import type { Backend } from '../backend'
import { cursorOf, limitOf, NEXT_CURSOR, PAGE_QUERY, readPositions } from '../pages'
import { reading, ref, type Request, type Resource, withBackend } from '../route'

async function listEntries({ audit }: Backend, { query, allowedTypes }: Request): Promise<HttpAnswer> {
  const { limit, cursor, ...filter } = query
  const page = { limit: limitOf({ limit }), positions: readPositions({ cursor }, [1]) }
  const { items, positions } = await audit.readPage(readAuditFilter(filter), allowedTypes, page)
  const entries = items.map((entry): AuditEntryView => ({ ...entry, at: new Date(entry.at).toISOString() }))
  return ok({ entries, cursor: cursorOf(positions) })
}

function entrySchema(): JsonSchema {
  const { type, required, properties } = readPackageJson('schemas/audit-entry.schema.json') as JsonSchema
  return { type, required, properties: { ...(properties as object), at: time } }
}

export const AUDIT: Resource = {
  routes: [
    {
      method: 'GET',
      path: '/audit',
      role: 'read',
      takesSomeTypes: true,
      query: { actor: text, action: oneOf(AUDIT_ACTIONS), type: text, from: described('A time.', text), ...PAGE_QUERY },
      operation: reading(
        'listAuditEntries',
        'Who has changed a setting or started an operation in the last year, newest first',
        objectOf({ entries: listOf(ref('AuditEntry')), cursor: NEXT_CURSOR }),
        [400, 503],
      ),
      hasLargeAnswer: true,
      answer: withBackend(listEntries),
    },
  ],
  schemas: { AuditEntry: entrySchema() },
}
