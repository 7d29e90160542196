// Values as Confluent's serializers write them, with the types that other people's schemas have.
import { Type } from 'avsc'
import { defineJob } from '../../src/model/definition'
import { decodeCommand } from '../../src/protocol/commands'
import { avroReader } from '../../src/protocol/encoding/avro'
import { JSON_ONLY } from '../../src/protocol/encoding/encoding'
import { decodeEvent, schemaFaultOf } from '../../src/protocol/records'

const BY_ID = Buffer.from([0, 0, 0, 0, 7])
const BY_GUID = Buffer.alloc(17, 1)
const NONE = Buffer.alloc(0)
const IN_HEADER = [{ name: '__value_schema_id', value: BY_GUID }]
const recordOf = (prefix, body, headers = []) => ({
  key: Buffer.from('a'),
  value: Buffer.concat([prefix, Buffer.from(body)]),
  headers,
})

function longBytes(value) {
  const bytes = []
  let rest = (value << 1n) ^ (value >> 63n)
  for (; rest > 127n; rest >>= 7n) bytes.push(Number(rest & 127n) | 128)
  return Buffer.from([...bytes, Number(rest)])
}

/** A record and its reader, from `[name, type, value]`s. A BigInt goes in a union with null. */
function avroOf(...fields) {
  const schema = {
    type: 'record',
    name: 'Mine',
    fields: fields.map(([name, type, value]) => ({ name, type: typeof value === 'bigint' ? ['null', type] : type })),
  }
  const parts = fields.flatMap(([, type, value]) =>
    typeof value === 'bigint' ? [longBytes(1n), longBytes(value)] : Type.forSchema(type).toBuffer(value),
  )
  return [recordOf(BY_ID, Buffer.concat(parts)), { read: avroReader(schema, 7) }]
}
const TYPE = ['type', 'string', 'a']
const long = (logicalType) => ({ type: 'long', logicalType })

test.each([
  ['an id', BY_ID, []],
  ['a GUID', BY_GUID, []],
  ['a header', NONE, IN_HEADER],
])('JSON whose schema is named by %s is read, with no registry', (_, prefix, headers) => {
  const json = '{"type":"a","payload":1.10}'
  expect(decodeCommand(recordOf(prefix, json, headers), JSON_ONLY).command.changes).toEqual({
    type: 'a',
    payload: '1.10',
  })
  const { value } = recordOf(prefix, '{"event":"attempt.succeeded","job_id":"a","result":{"n":1.10}}')
  expect(decodeEvent(value, JSON_ONLY)).toEqual({ event: 'attempt.succeeded', job_id: 'a', result: '{"n":1.10}' })
})

test('Avro that begins and ends with a brace by chance is still Avro', () => {
  const [record, avro] = avroOf(['mine', 'int', -62], TYPE, ['payload', 'string', '{}'])
  expect(record.value.toString('utf8', 5)).toMatch(/^\{.*\}$/s)
  expect(decodeCommand(record, avro).command.changes).toEqual({ type: 'a', payload: '{}' })
})

test('Avro whose schema is named by a header or a GUID is refused by name, in a command and in a report', () => {
  // With the header, these are fields that happen to look like an id.
  const [{ value }, avro] = avroOf(TYPE)
  for (const [record, cause] of [
    [recordOf(NONE, value, IN_HEADER), 'the header __value_schema_id'],
    [recordOf(BY_GUID, value.subarray(5)), 'a GUID'],
  ]) {
    const message = expect.stringContaining(cause)
    expect(decodeCommand(record, avro).command).toMatchObject({ code: 'unknown_schema', message })
    expect(schemaFaultOf(record, avro)).toEqual(message)
  }
})

const NINE = BigInt(Date.UTC(2027, 0, 4, 9))

test.each([
  [long('timestamp-millis'), NINE, '2027-01-04T09:00:00.000Z'],
  [long('timestamp-micros'), NINE * 1000n + 1n, '2027-01-04T09:00:00.001Z'],
  [long('timestamp-nanos'), NINE * 1_000_000n, '2027-01-04T09:00:00.000Z'],
  [long('local-timestamp-millis'), NINE, '2027-01-04T14:00:00.000Z'],
  [long('local-timestamp-micros'), NINE * 1000n, '2027-01-04T14:00:00.000Z'],
  [long('local-timestamp-nanos'), NINE * 1_000_000n, '2027-01-04T14:00:00.000Z'],
  [{ type: 'int', logicalType: 'date' }, NINE / 86_400_000n, '2027-01-04T05:00:00.000Z'],
])('a run_at of the type %j is placed in time', (type, value, expected) => {
  const { command } = decodeCommand(
    ...avroOf(TYPE, ['run_at', type, value], ['timezone', 'string', 'America/New_York']),
  )
  expect(new Date(defineJob('a', command.changes).runAt).toISOString()).toBe(expected)
})

test('a local time with no timezone is refused', () => {
  const { command } = decodeCommand(...avroOf(TYPE, ['run_at', long('local-timestamp-millis'), NINE]))
  expect(() => defineJob('a', command.changes)).toThrow('give a timezone')
})

test('a long over 2^53 is ignored in a writer’s own field, refused in ours, and exact in a result', () => {
  const large = 1234567890123456789n
  for (const type of ['long', { type: 'long' }, long('local-timestamp-millis'), long('mine')]) {
    expect(decodeCommand(...avroOf(['order', type, -large], TYPE)).command.changes).toEqual({ type: 'a' })
  }
  expect(decodeCommand(...avroOf(TYPE, ['max_attempts', 'long', large])).command).toMatchObject({
    field: 'max_attempts',
    message: expect.stringContaining(String(large)),
  })
  const [{ value }, avro] = avroOf(['event', 'string', 'e'], ['job_id', 'string', 'a'], ['result', 'long', large])
  expect(decodeEvent(value, avro).result).toBe(String(large))
})
