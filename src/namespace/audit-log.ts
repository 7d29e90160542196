import type { Cluster } from '../kafka/connection/cluster'
import { Producer } from '../kafka/producer/producer'
import type { AllowedTypes } from '../model/access'
import { type AuditEntry, type AuditFilter, fitsAuditFilter } from '../model/audit'
import { JSON_ONLY } from '../protocol/encoding/encoding'
import type { Names } from '../protocol/names'
import { readFields } from '../protocol/records'
import { messageOf } from '../support/logger'
import { NewestFirst, type NewestPage, type PageRequest } from './newest-first'

const TIMEOUT_MS = 5000

export class NotAudited extends Error {}

/** NS.audit. It is JSON in every namespace, so that no change depends on the schema registry. */
export class AuditLog {
  private readonly producer: Producer
  private readonly reader: NewestFirst

  constructor(
    cluster: Cluster,
    private readonly names: Names,
  ) {
    this.producer = new Producer(cluster, { timeoutMs: TIMEOUT_MS })
    this.reader = new NewestFirst(cluster, names.audit)
  }

  /** Call it once a change has passed its checks, and before it is made. It must not be made if this throws. */
  async record(entry: Omit<AuditEntry, 'at'>): Promise<void> {
    const { audit: topic } = this.names
    const record = { key: entry.action, value: JSON.stringify({ at: Date.now(), ...entry }) }
    await this.producer.send({ topic, partition: 0 }, [record]).catch((cause: unknown) => {
      throw new NotAudited(`nothing was changed, since ${topic} cannot be written: ${messageOf(cause)}`, { cause })
    })
  }

  readPage(
    filter: AuditFilter,
    allowedTypes: AllowedTypes,
    page: Pick<PageRequest, 'limit' | 'positions'>,
  ): Promise<NewestPage<AuditEntry>> {
    return this.reader.readPage({ ...page, partitionCount: 1, from: filter.from }, (value) => {
      const entry = decodeEntry(value)
      return entry && fitsAuditFilter(filter, entry, allowedTypes) ? entry : null
    })
  }
}

/** Null for a record that duewheel has not written. */
function decodeEntry(value: Buffer | null): AuditEntry | null {
  const fields = readFields(value, JSON_ONLY)
  if (!fields || typeof fields.at !== 'number' || Number.isNaN(new Date(fields.at).getTime())) return null
  return typeof fields.actor === 'string' && typeof fields.action === 'string'
    ? (fields as unknown as AuditEntry)
    : null
}
