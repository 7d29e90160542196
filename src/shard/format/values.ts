// A stored value is a format byte, an Avro record (schemas/state/), any payload, and a CRC-32C seeded by the key.
// Later formats must keep that frame for the stamp: it is how this release tells a newer store from a damaged one.
// The checksum is ours because this RocksDB does not verify its own in a scan, and a scan is how jobs are dispatched.
import { crc32c } from '@node-rs/crc32'
import { type Resolver, type Schema, Type } from 'avsc'
import type { Content } from '../../model/definition'
import { LATEST_FORMAT } from '../../model/format'
import { DamagedStore, type RowWrite } from '../../store/store'
import { readPackageJson } from '../../support/package-files'
import type { Receipt } from '../core/job/context'
import type { ChildRecord, Links, WaiterPage } from '../core/job/links/types'
import type { Checkpoint } from '../core/persist/checkpoint'
import type { CalendarCount, StoredFailedRun, StoredHead, StoredRun, Success, TypeCounts } from '../core/persist/stored'
import type { InFlightRow, KeyRecord, KeyWakeup, QueueRow } from '../core/queue/keyed/state'
import type { Chore, DueRow, LaneRecord, LeaseRow, RowPosition } from '../core/queue/rows'
import { FORMAT_KEY } from './keys'

const CHECKSUM_BYTES = 4
/** The CRC-32C of anything that ends with its own CRC-32C. */
const CHECKSUM_RESIDUE = 0x48674bc7

/** Written by a later release. It must be left alone: this one can neither read it nor make it again. */
export class NewerFormat extends Error {
  override readonly name = 'NewerFormat'
}

export function refuseNewerFormat(format: number | undefined, place: string): void {
  if (format === undefined || format <= LATEST_FORMAT) return
  throw new NewerFormat(
    `${place} has format ${format}, and this release reads up to ${LATEST_FORMAT}: upgrade duewheel`,
  )
}

/** For a row whose key says it all. It is the same in every format. */
export const NO_VALUE = Buffer.from([1])

/** Stops a server of an earlier release at once, even on a shard that has no other row of this format yet. */
export const FORMAT_ROW: RowWrite = { key: FORMAT_KEY, value: Buffer.from([LATEST_FORMAT]) }

/** The stored records' types by their names, for each format from 1 on. */
export const TYPES_BY_FORMAT = Array.from({ length: LATEST_FORMAT }, (): Record<string, Type> => ({}))

/**
 * Returns the type in each format from 1 on. What has `"since": 2` is not in format 1: a field, which needs a default, or
 * a branch of a union. An enum names its later symbols in `symbolsSince`.
 */
function loadTypes(name: string): Type[] {
  const json = JSON.stringify(readPackageJson(`schemas/state/${name}.avsc`))
  return TYPES_BY_FORMAT.map((registry, index) => {
    function withoutLaterParts(this: { symbolsSince?: Record<string, number> }, _: string, value: unknown): unknown {
      const sinceOf = (part: string | { since?: number }): number =>
        (typeof part === 'string' ? this.symbolsSince?.[part] : part.since) ?? 1
      return Array.isArray(value) ? value.filter((part: string) => sinceOf(part) <= index + 1) : value
    }
    return Type.forSchema(JSON.parse(json, withoutLaterParts) as Schema, { registry })
  })
}

const SLAB_BYTES = 256 * 1024
/** Values are encoded one after another into a shared buffer, which spares each an allocation and a copy. */
let slab = Buffer.allocUnsafe(SLAB_BYTES)
let slabUsed = 0

function seedOf(key: string): number {
  let seed = 0
  for (let at = 0; at < key.length; at++) seed = (Math.imul(seed, 31) + key.charCodeAt(at)) | 0
  return seed >>> 1
}

export class ValueCodec<Value> {
  private readonly latestType: Type
  /** For each format whose schema differs from the latest. */
  private readonly resolvers: (Resolver | undefined)[]

  /** The payload of `contentOf(value)` follows the Avro record, so that it can be read without being copied. */
  constructor(
    name: string,
    private readonly contentOf?: (value: Value) => Content,
  ) {
    const types = loadTypes(name)
    const latest = (this.latestType = types.at(-1)!)
    this.resolvers = types.map((type) => (type.equals(latest) ? undefined : latest.createResolver(type)))
  }

  /** Null deletes the row. */
  row(key: string, value: Value | null): RowWrite {
    if (value === null) return { key, value: null }
    const payload = this.contentOf?.(value).payload
    const tailBytes = (payload?.length ?? 0) + CHECKSUM_BYTES
    const type = this.latestType
    let end = type.encode(value, slab, slabUsed + 1)
    if (end < 0 || end + tailBytes > slab.length) {
      // A negative end is how many bytes were lacking.
      slab = Buffer.allocUnsafe(SLAB_BYTES + (end < 0 ? slab.length - end : end) - slabUsed + tailBytes)
      slabUsed = 0
      end = type.encode(value, slab, 1)
    }
    slab[slabUsed] = LATEST_FORMAT
    if (payload) slab.set(payload, end)
    end += tailBytes - CHECKSUM_BYTES
    slab.writeUInt32LE(crc32c(slab.subarray(slabUsed, end), seedOf(key)), end)
    return { key, value: slab.subarray(slabUsed, (slabUsed = end + CHECKSUM_BYTES)) }
  }

  decode(key: string, bytes: Buffer): Value {
    if (bytes.length <= CHECKSUM_BYTES || crc32c(bytes, seedOf(key)) !== CHECKSUM_RESIDUE) {
      throw new DamagedStore('a row fails its checksum')
    }
    refuseNewerFormat(bytes[0], 'the data directory')
    const decoded = this.latestType.decode(bytes, 1, this.resolvers[bytes[0]! - 1])
    const value = decoded.value as Value
    if (this.contentOf) this.contentOf(value).payload = bytes.subarray(decoded.offset, bytes.length - CHECKSUM_BYTES)
    return value
  }
}

/** Which changelog a store mirrors, how far, and when it was last known to be up to date. */
export interface Stamp {
  identity: string
  offset: number
  syncedAt: number
}

/** Avro writes a branch of a union as an object whose one member is named for the branch. */
export interface StoredEnvelope {
  jobIds: string[]
  message: Record<string, object>
}

export interface OutboxRow {
  /** The sending shard's `idPrefix`. */
  source: string
  /** That of its first message to its first job. Each further job has the next number. */
  sequence: number
  envelopes: StoredEnvelope[]
}

/** A shard's receipts are listed in numbered pages, oldest first, and are deleted in that order. */
export interface ReceiptQueue {
  count: number
  firstPage: number
  nextPage: number
  /** When the first page is to be deleted. */
  pruneAt: number
}

// A schema comes after those that it refers to.
loadTypes('position')
loadTypes('place')
loadTypes('saved')
loadTypes('target')
loadTypes('definition')
loadTypes('row-calendar')
loadTypes('child-counts')
loadTypes('expected-call')
loadTypes('call-change')
loadTypes('dependency')
export const COUNTS = new ValueCodec<TypeCounts>('type-counts')
export const CALENDAR_COUNT = new ValueCodec<CalendarCount>('calendar-count')
loadTypes('tally')
export const LINKS = new ValueCodec<Links>('links')
export const CHILD_RECORD = new ValueCodec<ChildRecord>('child-record')
export const WAITER_PAGE = new ValueCodec<WaiterPage>('waiter-page')
export const OUTBOX_ROW = new ValueCodec<OutboxRow>('outbox-row')
export const CONTENT = new ValueCodec<Content>('content', (content) => content)
export const DUE_ROW = new ValueCodec<DueRow>('due-row', ({ content }) => content)
export const FAILED_RUN = new ValueCodec<StoredFailedRun>('failed-run', ({ row }) => row.content)
export const FORECAST_PAGE = new ValueCodec<{ counts: Buffer; differences: number[] }>('forecast-page')
export const CHORE = new ValueCodec<Chore>('chore')
export const JOB = new ValueCodec<StoredHead>('job')
export const RUN_PAGE = new ValueCodec<{ runs: StoredRun[] }>('run-page')
export const SUCCESS = new ValueCodec<Success>('success')
export const LANE = new ValueCodec<LaneRecord>('lane')
/** Before format 3. The rest of such an attempt is in its job's head. */
export const LEASE = new ValueCodec<Pick<LeaseRow, 'sequence' | 'jobId' | 'leaseMs' | 'timeoutAt'>>('lease')
export const LEASE_PAGE = new ValueCodec<{ leases: LeaseRow[] }>('lease-page')
export const ATTEMPT_LOGS = new ValueCodec<{ logs: string }>('attempt-logs')
export const KEY_RECORD = new ValueCodec<KeyRecord>('key')
export const QUEUE_ROW = new ValueCodec<QueueRow & Omit<RowPosition, 'place'> & { bytes: number; notBefore: number }>(
  'queue-row',
)
export const KEY_WAKEUP = new ValueCodec<KeyWakeup>('turn')
export const IN_FLIGHT = new ValueCodec<InFlightRow>('in-flight')
export const RECEIPT = new ValueCodec<Receipt>('receipt')
export const RECEIPT_PAGE = new ValueCodec<{ keys: string[]; expiresAt: number }>('receipt-page')
export const RECEIPT_QUEUE = new ValueCodec<ReceiptQueue>('receipt-queue')
export const CHECKPOINT = new ValueCodec<Checkpoint>('checkpoint')
export const STAMP = new ValueCodec<Stamp>('stamp')
