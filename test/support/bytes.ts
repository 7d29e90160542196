import { decodeExecution } from '../../src/protocol/records'

/** A record's key or value, as Kafka would store it. */
export function toBuffer(field) {
  if (!field?.writeTo) return field === null ? null : Buffer.from(field)
  const buffer = Buffer.allocUnsafe(field.bytesMax)
  return buffer.subarray(0, field.writeTo(buffer, 0))
}

/** With its payload as text. */
export function readExecution(value) {
  const execution = decodeExecution(value)
  return execution && { ...execution, payload: String(execution.payload) }
}
