import { setMaxListeners } from 'node:events'
import { Rejection } from '../../model/rejection'
import { sleep, systemClock } from '../../support/clock'
import { type Logger, OutageLog } from '../../support/logger'
import { readPackageJson } from '../../support/package-files'
import type { Names } from '../names'
import { avroEncoder, avroReader, type AvroReader } from './avro'
import { type Encoder, encodeJson, type Encoding, type Fields, type RecordKind } from './encoding'
import { isAvro } from './framing'
import { RegistryClient } from './registry-client'

const RETRY_DELAY_MS = 1000
/** How long an unknown schema id is cached. It is short, since the registry may assign that id later. */
const UNKNOWN_FOR_MS = 1000
const UNREADABLE_MAX = 1000

/** Reads Avro, fetching each schema from the registry once. Writes Avro if that is the namespace's encoding. */
export class RegistryEncoding implements Encoding {
  private readonly client: RegistryClient
  private readonly outage: OutageLog
  private readonly encoders = new Map<string, Encoder>()
  private readonly readers = new Map<number, AvroReader>()
  private readonly unreadable = new Map<number, { rejection: Rejection; untilMs: number }>()
  private readonly fetching = new Map<number, Promise<void>>()
  private readonly closing = new AbortController()

  constructor(
    url: string,
    private readonly names: Names,
    private readonly writesAvro: boolean,
    logger: Logger,
  ) {
    this.client = new RegistryClient(url, subjectOf(names.jobs))
    this.outage = new OutageLog(logger, 'reading Avro')
    setMaxListeners(0, this.closing.signal)
  }

  async encoderFor(topic: string, kind: RecordKind): Promise<Encoder> {
    // The commands' schema is always registered, since any producer may write Avro.
    if (!this.writesAvro && topic !== this.names.jobs) return encodeJson
    let encoder = this.encoders.get(topic)
    if (!encoder) {
      const schema = readPackageJson(`schemas/${kind}.avsc`) as object
      const id = await this.client.register(subjectOf(topic), schema)
      encoder = avroEncoder(schema, id)
      this.encoders.set(topic, encoder)
      if (!this.readers.has(id)) this.readers.set(id, avroReader(schema, id))
    }
    return encoder
  }

  prepare(value: Buffer | null): Promise<void> | undefined {
    if (!isAvro(value)) return undefined
    const id = value.readInt32BE(1)
    if (this.readers.has(id) || (this.unreadable.get(id)?.untilMs ?? -1) > systemClock.uptimeMs()) return undefined
    if (!this.fetching.has(id)) this.fetching.set(id, this.fetch(id))
    return this.fetching.get(id)
  }

  read(value: Buffer): Fields {
    const id = value.readInt32BE(1)
    const reader = this.readers.get(id)
    if (reader) return reader(value)
    throw this.unreadable.get(id)?.rejection ?? unknownSchema(id)
  }

  close(): void {
    this.closing.abort()
  }

  private async fetch(id: number): Promise<void> {
    const { signal } = this.closing
    for (; !signal.aborted; await sleep(RETRY_DELAY_MS, signal)) {
      try {
        this.cacheSchema(id, await this.client.fetch(id))
        this.fetching.delete(id)
        return this.outage.clear()
      } catch (error) {
        this.outage.report(error)
      }
    }
    // After `close`, this promise never settles, so that no reader takes a record whose schema was not fetched.
    return new Promise(() => undefined)
  }

  private cacheSchema(id: number, schema: object | 'unknown' | 'not Avro'): void {
    try {
      if (typeof schema === 'object') {
        this.readers.set(id, avroReader(schema, id))
        return
      }
    } catch {
      // A schema that cannot be compiled is recorded as unreadable below.
    }
    if (this.unreadable.size >= UNREADABLE_MAX) this.unreadable.clear()
    const cause =
      schema === 'not Avro'
        ? 'is not Avro, and the value is not JSON: duewheel does not read Protobuf'
        : 'is not an Avro record, or is recursive'
    const rejection =
      schema === 'unknown' ? unknownSchema(id) : new Rejection('invalid_avro', `the schema ${id} ${cause}`)
    this.unreadable.set(id, { rejection, untilMs: systemClock.uptimeMs() + UNKNOWN_FOR_MS })
  }
}

function subjectOf(topic: string): string {
  return `${topic}-value`
}

function unknownSchema(id: number): Rejection {
  return new Rejection('unknown_schema', `the schema registry has no schema with the id ${id}`)
}
