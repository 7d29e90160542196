import fc from 'fast-check'
import { parseCommandDocument } from '../../src/model/command-document'
import { Rejection } from '../../src/model/rejection'
import { decodeCommand, encodeCommand } from '../../src/protocol/commands'
import { JSON_ONLY } from '../../src/protocol/encoding/encoding'

const decode = (value, key = 'job') =>
  decodeCommand({ key: Buffer.from(key), value: value && Buffer.from(value) }, JSON_ONLY).command

test('a payload is cut out as it was written', () => {
  const payload = '{ "big": 9007199254740993, "price": 1.10, "text": "\\u00e9 }" }'
  expect(decode(`\ufeff{"type":"t", "pay\\u006coad" : ${payload} }`).changes.payload).toBe(payload)
})

test('a retry may give a payload, and a null leaves the payload alone', () => {
  expect(decode('{"op":"retry","payload":{"card": 1.10}}').changes).toEqual({ payload: '{"card": 1.10}' })
  expect(decode('{"op":"retry","payload":null,"headers":null,"cron":null}').changes).toEqual({})
  expect(decode('{"op":"dismiss","payload":1}').message).toContain('has no meaning with the op "dismiss"')
})

test('a tombstone is a cancel', () => {
  expect(decode(null).op).toBe('cancel')
})

test.each([
  ['not JSON', '{"type":', 'invalid_json', 'not valid JSON'],
  ['not an object', '[]', 'invalid_json', 'must be a JSON object'],
  ['not UTF-8', [0x7b, 0xff, 0x7d], 'invalid_json', 'not UTF-8'],
  ['a field twice', '{"type":"a","type":"b"}', 'invalid_json', 'a field twice'],
  ['a misspelt field', '{"type":"t","runAt":1}', 'unknown_field', 'did you mean "run_at"'],
  ['a misspelt inner field', '{"backoff":{"inital":"1s"}}', 'unknown_field', 'did you mean "initial"'],
  ['a shortened field', '{"id":"a"}', 'unknown_field', 'did you mean "job_id"'],
  ['being empty', [], 'invalid_json', 'to cancel, send a null value'],
  ['an unknown op', '{"op":"cancle"}', 'invalid_field', 'did you mean "cancel"'],
  ['another id than its key', '{"job_id":"other"}', 'invalid_field', 'was sent for "job"'],
  ['a type with a space', '{"type":"a b"}', 'invalid_field', 'A-Z a-z 0-9'],
  ['a bare number for a delay', '{"delay":60}', 'invalid_field', 'delay: 60 has no unit'],
  ['no attempts', '{"max_attempts":0}', 'invalid_field', 'from 1 to'],
  ['a header that is no string', '{"headers":{"a":1}}', 'invalid_field', 'expected a string'],
  ['a cancel with a delay', '{"op":"cancel","delay":"1s"}', 'invalid_field', 'no meaning with the op "cancel"'],
  ['a payload one byte too large', `{"payload":"${'x'.repeat(512 * 1024 - 1)}"}`, 'too_large', 'the limit is 524288'],
  ['a command far too large', `{"payload":"${'x'.repeat(900_000)}"}`, 'too_large', 'the command is 900014 bytes'],
  [
    'a payload nested too deeply',
    `{"payload":${'['.repeat(101)}${']'.repeat(101)}}`,
    'too_large',
    'more than 100 levels',
  ],
  [
    'a field nested past any stack',
    `{"type":${'['.repeat(200_000)}${']'.repeat(200_000)}}`,
    'too_large',
    'more than 100 levels',
  ],
])('a command is refused for %s', (_, value, code, cause) => {
  expect(decode(value)).toMatchObject({ code, message: expect.stringContaining(cause) })
})

test.each([
  ['', 'is empty'],
  ['a\nb', 'control character'],
  ['é'.repeat(128), 'longer than 255 bytes'],
  [[0xff], 'not UTF-8'],
])('the key %j is refused', (key, cause) => {
  expect(decode('{"type":"t"}', key).message).toContain(cause)
})

test('a refusal never quotes the payload', () => {
  expect(decode('{"payload":{"card":"4111 1111" oops}}').message).not.toContain('4111')
})

test.each([
  ['{}', 'type: is required'],
  ['{"type":"t","delay":"1s","cron":"@daily"}', 'only one of'],
  [
    '{"type":"t","run_at":"2027-02-30T00:00:00Z"}',
    'run_at: "2027-02-30T00:00:00Z" is a date or time that does not exist',
  ],
  ['{"type":"t","timezone":"Mars/Olympus"}', 'timezone: "Mars/Olympus" is not a known time zone'],
])('%s is refused before it is sent', (json, cause) => {
  expect(() => encodeCommand('job', parseCommandDocument(json))).toThrow(cause)
})

test('any values in any fields are accepted or refused, and nothing else', () => {
  const name = fc.constantFrom(
    'op',
    'type',
    'payload',
    'run_at',
    'delay',
    'cron',
    'timezone',
    'max_attempts',
    'backoff',
    'timeout',
    'headers',
    'if_version',
    'command_id',
    '__proto__',
  )
  fc.assert(
    fc.property(fc.dictionary(name, fc.jsonValue(), { maxKeys: 2 }), (fields) => {
      try {
        return !(
          decode(encodeCommand('job', parseCommandDocument(JSON.stringify({ type: 't', ...fields })))) instanceof
          Rejection
        )
      } catch (error) {
        return error instanceof Rejection
      }
    }),
    { numRuns: 3000 },
  )
})
