import type { Encodable } from '../../kafka/log-records'
import type { StatusEvent, WaitFields } from '../../model/events'
import { Rejection } from '../../model/rejection'
import { FlatJson } from './flat-json'

/** Named as in schemas/. */
export type RecordKind = 'command' | 'execution' | 'dead-letter' | 'status-event' | 'abort' | 'rejected-command'

/** Writes the values of one topic. */
export type Encoder = (value: object) => Encodable

export type Fields = Record<string, unknown>

/** Reads values that are Avro. */
export interface AvroSource {
  /**
   * Returns a promise if the value's schema must be fetched first. In an outage the promise waits; it never rejects.
   */
  prepare(value: Buffer | null): Promise<void> | undefined
  /**
   * Decodes with the writer's schema, leaving any `payload` as bytes. Throws a Rejection if the value is unreadable.
   */
  read(value: Buffer): Fields
}

/** How a namespace's records are written and read. */
export interface Encoding extends AvroSource {
  /** May have to register a schema, and rejects if that fails. */
  encoderFor(topic: string, kind: RecordKind): Promise<Encoder>
  close(): void
}

export const encodeJson: Encoder = (value) => new FlatJson(withNestedAsBytes(value))

/** The few records that have members with nesting get those as JSON text, which `FlatJson` copies. */
function withNestedAsBytes(record: WaitFields & Pick<StatusEvent, 'follow_ups'>): object {
  if (record.follow_ups !== undefined) return { ...record, follow_ups: Buffer.from(record.follow_ups) }
  if (record.results === undefined && record.children === undefined) return record
  // Workers take the first `,"payload":` for the start of the payload, so a job of that name is spelled with an escape.
  const bytesOf = (value: object): Buffer =>
    Buffer.from(JSON.stringify(value).replace(',"payload":', ',"\\u0070ayload":'))
  return Object.fromEntries(
    Object.entries(record).map(([name, value]: [string, unknown]) => [
      name,
      typeof value === 'object' && value !== null && name !== 'payload' ? bytesOf(value) : value,
    ]),
  )
}

/** For a namespace that has no schema registry. */
export const JSON_ONLY: Encoding = {
  encoderFor: () => Promise.resolve(encodeJson),
  prepare: () => undefined,
  read() {
    throw new Rejection('unknown_schema', 'the record seems to be Avro, but the servers have no --schema-registry')
  },
  close: () => undefined,
}
