import { readFileSync } from 'node:fs'
import { Type } from 'avsc'
import fc from 'fast-check'
import { Rejection } from '../../src'
import { decodeCommand } from '../../src/protocol/commands'
import { avroEncoder, avroReader } from '../../src/protocol/encoding/avro'
import { JSON_ONLY } from '../../src/protocol/encoding/encoding'
import { decodeEvent, encodeControlRecord, encodeEvent, readReport } from '../../src/protocol/records'
import { toBuffer } from '../support/bytes'

const schemaOf = (name) => JSON.parse(readFileSync(require.resolve(`../../schemas/${name}.avsc`)))
const COMMAND = schemaOf('command')
const HEADER = Buffer.from([0, 0, 0, 0, 7])

function decode(value, schema = COMMAND) {
  const bytes = Buffer.isBuffer(value) ? value : Type.forSchema(schema).toBuffer(value)
  return decodeCommand(
    { key: Buffer.from('a'), value: Buffer.concat([HEADER, bytes]) },
    { read: avroReader(schema, 7) },
  ).command
}
const withFields = (...names) => ({
  type: 'record',
  name: 'Mine',
  fields: names.map((name) => ({ name, type: 'string' })),
})

test('an Avro command means what its JSON does', () => {
  const shared = { op: 'update', run_at: 1798794000000, headers: { a: 'b' }, backoff: { factor: 2 }, if_version: 3 }
  const json = JSON.stringify({ ...shared, timeout: null, payload: [1] })
  const { command } = decodeCommand({ key: Buffer.from('a'), value: Buffer.from(json) }, JSON_ONLY)
  expect([command.changes.timeoutMs, decode({ ...shared, reset: ['timeout'], payload: '[1]' })]).toEqual([
    null,
    command,
  ])
})

test("the room for an execution counts its results, so that it cannot overrun a batch's buffer", () => {
  const names = { job_id: 'a', type: 't', token: '0.1', scheduled_time: 0, attempt: 1, max_attempts: 1, timeout_ms: 1 }
  const waits = { results: { b: `"${'€'.repeat(5000)}"` }, results_omitted: ['c'.repeat(255)] }
  const value = avroEncoder(schemaOf('execution'), 7)({ ...names, ...waits, payload: Buffer.from('1') })
  expect(value.writeTo(Buffer.alloc(100_000), 0)).toBeLessThanOrEqual(value.bytesMax)
})

const withStrings = (values) => decode({ type: 'a', ...values }, withFields('type', ...Object.keys(values)))

test.each([
  'run_id',
  'runner',
  'run_count',
  'scheduler',
  'schedule_id',
  'due_amount',
  'calendar_id',
  'parent_id',
  'comment_id',
  'version',
  'started_at',
  'top',
])('a writer’s own field %s is ignored', (name) => {
  expect(withStrings({ [name]: 'x' })).toEqual(withStrings({}))
})

test.each(['runAt', 'dealy', 'dlay', 'Cron', 'calender', 'priorty', 'scheduled_at', 'dueDate', 'interval_ms', 'when'])(
  'the misspelt field %s is refused',
  (name) => expect(withStrings({ [name]: '1h' })).toMatchObject({ code: 'unknown_field', field: name }),
)

test('a name near one of ours is the writer’s own if the schema has ours too', () => {
  expect(withStrings({ delay: '1h', relay: 'x', due_date: '2027-01-01' })).toEqual(withStrings({ delay: '1h' }))
})

test('one of our fields with another type is refused', () => {
  const schema = { ...withFields('type'), fields: [...withFields('type').fields, { name: 'priority', type: 'int' }] }
  expect(decode({ type: 'a', priority: 1 }, schema)).toMatchObject({ code: 'invalid_field', field: 'priority' })
})

test('a payload that is not JSON, a list of endless length and a missing registry are refused', () => {
  expect(decode({ type: 'a', payload: '{' })).toMatchObject({ field: 'payload' })
  const endless = Buffer.concat([Buffer.alloc(13), Buffer.from([2]), Type.forSchema('long').toBuffer(2 ** 50)])
  expect(decode(endless)).toMatchObject({ code: 'invalid_avro' })
  expect(decodeCommand({ key: Buffer.from('a'), value: HEADER }, JSON_ONLY).command.message).toContain(
    '--schema-registry',
  )
})

test('a schema that is recursive, or doubles at each level, is refused', () => {
  const record = (name, ...types) => ({
    type: 'record',
    name,
    fields: types.map((type, index) => ({ name: `f${index}`, type })),
  })
  let doubling = record('R0')
  for (let level = 1; level < 40; level++) doubling = record(`R${level}`, doubling, doubling.name)
  for (const schema of [record('Self', ['null', 'Self']), doubling]) {
    expect(() => avroReader(schema, 7)).toThrow('too large')
  }
  const resets = {
    type: 'record',
    name: 'R',
    fields: [{ name: 'reset', type: { type: 'array', items: { type: 'map', values: 'string' } } }],
  }
  expect(decode({ reset: [{ toString: 'x' }] }, resets)).toMatchObject({ field: 'reset' })
})

test('damaged bytes give a command or a rejection', () => {
  const whole = Type.forSchema(COMMAND).toBuffer({ type: 'a', payload: '1', headers: { a: 'b' }, reset: ['cron'] })
  const read = avroReader(COMMAND, 7)
  const property = fc.property(fc.nat(whole.length), fc.nat(5), fc.uint8Array({ maxLength: 8 }), (at, cut, bytes) => {
    const value = Buffer.concat([HEADER, whole.subarray(0, at), bytes, whole.subarray(at + cut)])
    const { command } = decodeCommand({ key: Buffer.from('a'), value }, { read })
    return command instanceof Rejection || typeof command.op === 'string'
  })
  fc.assert(property, { numRuns: 2000 })
})

test('any report that a shard accepts can be forwarded, and answered with an abort, in Avro', () => {
  const [events, aborts] = ['status-event', 'abort'].map((name) => avroEncoder(schemaOf(name), 7))
  const avro = { read: avroReader(schemaOf('status-event'), 7) }
  const odd = fc.oneof(
    fc.constantFrom(1.5, 2 ** 31, 2 ** 47, 2 ** 60, -1, 1),
    fc.string({ unit: 'grapheme' }),
    fc.jsonValue(),
  )
  const details = fc.dictionary(
    fc.constantFrom(
      ...schemaOf('status-event')
        .fields.slice(2)
        .map(({ name }) => name),
    ),
    odd,
  )
  const property = fc.property(details, (details) => {
    const json = JSON.stringify({ event: 'attempt.failed', job_id: 'a', scheduled_time: 1, token: 't', ...details })
    const report = readReport(decodeEvent(Buffer.from(json)))
    fc.pre(report !== null)
    expect(readReport(decodeEvent(toBuffer(encodeEvent(report, events).value), avro))).toEqual(report)
    expect(toBuffer(encodeControlRecord({ ...report, op: 'abort' }, aborts).value)[4]).toBe(7)
  })
  fc.assert(property, { numRuns: 500 })
})
