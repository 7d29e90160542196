// A backup is a list of entries. Those up to any `moment` make a whole namespace, as it stood at that moment.
// schemas/backup/entry.avsc has the same shapes in Avro, and says what each is for.
import { type Schema, Type, type types } from 'avsc'
import type { RestoredCommand, RestoredReport } from '../shard/format/outbox'
import { readPackageJson } from '../support/package-files'

export interface Row {
  key: Buffer
  value: Buffer | null
}

export interface ConfigRecord {
  offset: number
  key: string
  value: Buffer | null
}

/** Where an input lay. A later moment's checkpoints can show that it has been applied since. */
export interface InputPlace {
  partition: number
  offset: number
  jobId: string
}

export type SavedCommand = InputPlace & RestoredCommand
export type SavedReport = InputPlace & RestoredReport

/** For each topic: from where on its partitions have yet to be saved. */
export interface InputOffsets {
  config: number
  inbox: number[]
  status: number[]
  jobs: number[]
}

export interface Moment extends InputOffsets {
  /** Nothing that happened after this is in it. */
  at: number
  namespaceId: string
  /** Offsets mean nothing in a topic that has been made anew. */
  topicIds: string
  /** For each shard, the offset of its checkpoint. */
  state: number[]
}

export type Entry =
  | { kind: 'rows' | 'summary'; shard: number; rows: Row[] }
  | { kind: 'config'; records: ConfigRecord[] }
  | { kind: 'messages'; records: Row[] }
  | { kind: 'reports'; records: SavedReport[] }
  | { kind: 'commands'; records: SavedCommand[] }
  | { kind: 'split'; from: number; to: number }
  | ({ kind: 'moment' } & Moment)

/** It has encoded the entry by the time that it returns. */
export type EntrySink = (entry: Entry) => Promise<void>

/** Reads a backup from its start, and decodes only the entries of these kinds. */
export type EntrySource = (kinds: readonly Entry['kind'][]) => AsyncIterable<Entry>

/** About as much as one entry holds. */
export const ENTRY_BYTES = 1024 * 1024

const ENTRY = Type.forSchema(readPackageJson('schemas/backup/entry.avsc') as Schema) as types.WrappedUnionType
let scratch = Buffer.alloc(0)

/** The result lasts until the next call. */
export function encodeEntry(entry: Entry): Buffer {
  const end = ENTRY.encode({ [entry.kind]: entry }, scratch)
  if (end >= 0) return scratch.subarray(0, end)
  // A negative end is how many bytes were lacking.
  scratch = Buffer.allocUnsafe(2 * (scratch.length - end))
  return encodeEntry(entry)
}

/** Null if the entry is of another kind. */
export function decodeEntry(bytes: Buffer, kinds: readonly Entry['kind'][]): Entry | null {
  // A union begins with the number of its branch, doubled.
  const branch = ENTRY.types[bytes[0]! / 2]!
  const kind = branch.name as Entry['kind']
  return kinds.includes(kind) ? ({ ...(branch.fromBuffer(bytes.subarray(1)) as object), kind } as Entry) : null
}
