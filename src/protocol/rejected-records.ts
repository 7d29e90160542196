// The records of NS.rejected.
import { isUtf8 } from 'node:buffer'
import { headerOf, type OutgoingRecord } from '../kafka/log-records'
import { sanitize } from '../model/field-readers'
import { LIMITS } from '../model/limits'
import type { CommandSource, Refusal, RejectedCommand } from '../model/rejected-command'
import { stringifyExact } from '../support/exact-json'
import { withRawMember } from '../support/raw-json'
import { documentOfAvro } from './encoding/avro-command'
import type { AvroSource, Encoder } from './encoding/encoding'
import { isAvro, unframedJson } from './encoding/framing'
import { readFields } from './records'

/** A producer puts any text of its own here, and finds it again in the refusals of its commands. */
export const SENDER_HEADER = 'duewheel-sender'

export function senderOf(source: Pick<CommandSource, 'headers'>): string | undefined {
  return headerOf(source, SENDER_HEADER)?.slice(0, LIMITS.senderLength)
}

export function rejectedCommandOf({ event, field, source, allowedTypes }: Refusal, avro: AvroSource): RejectedCommand {
  const sender = source && senderOf(source)
  return {
    event_id: event.event_id!,
    job_id: event.job_id,
    at: event.at!,
    code: event.code!,
    error: event.error!,
    field: field && sanitize(field),
    command_id: event.command_id,
    sent_by: event.sent_by,
    type: event.type,
    actor: event.actor,
    allowed_types: allowedTypes ?? undefined,
    sender: sender && sanitize(sender),
    ...(source?.value && keptCopyOf(source.value, avro)),
  }
}

export function encodeRejected(rejected: RejectedCommand, encode: Encoder): OutgoingRecord {
  return { key: rejected.job_id, value: encode(rejected) }
}

/** Null for a record that no shard has written. */
export function decodeRejected(value: Buffer | null, avro: AvroSource): RejectedCommand | null {
  const fields = readFields(value, avro)
  if (!fields || !Number.isFinite(new Date(fields.at as number).getTime())) return null
  if (['event_id', 'job_id', 'code', 'error'].some((name) => typeof fields[name] !== 'string')) return null
  // Avro has null for a field that JSON leaves out.
  return Object.fromEntries(
    Object.entries(fields).filter(([, member]) => member !== null),
  ) as unknown as RejectedCommand
}

function keptCopyOf(
  value: Buffer,
  avro: AvroSource,
): Pick<RejectedCommand, `command${'' | '_encoding' | '_truncated'}`> {
  const whole = isAvro(value) ? avroAsJson(value, avro) : unframedJson(value)
  const kept = whole.subarray(0, LIMITS.rejectedCommandBytes)
  const command_truncated = kept.length < whole.length || undefined
  // PostgreSQL refuses text that has a zero byte, which would stop a sink connector.
  if (!isUtf8(whole) || kept.includes(0)) {
    return { command: kept.toString('base64'), command_encoding: 'base64', command_truncated }
  }
  // As a stream, the decoder leaves out a character that the cut has split.
  return { command: new TextDecoder('utf-8', { ignoreBOM: true }).decode(kept, { stream: true }), command_truncated }
}

/** The same command in JSON, or the bytes themselves if they cannot be read as a command. */
export function avroAsJson(value: Buffer, avro: AvroSource): Buffer {
  if (value.length > LIMITS.commandBytes) return value
  try {
    const { values, payload } = documentOfAvro(avro.read(value))
    const json = stringifyExact(values)!
    return Buffer.from(payload === undefined ? json : withRawMember(json, 'payload', payload))
  } catch {
    return value
  }
}
