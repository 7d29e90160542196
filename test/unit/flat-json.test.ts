import fc from 'fast-check'
import { encodeJson } from '../../src/protocol/encoding/encoding'
import { FlatJson } from '../../src/protocol/encoding/flat-json'
import { decodeExecution, encodeExecution } from '../../src/protocol/records'
import { toBuffer } from '../support/bytes'

const value = fc.oneof(
  fc.string({ unit: 'binary', maxLength: 150, size: 'max' }),
  fc.string({ maxLength: 150, size: 'max' }),
  fc.constantFrom('\ud83d', '\0'.repeat(500), 0, 9, 10, 1e9 - 1, 1e9, 1e9 + 1, 1e12, 2 ** 53 - 1, undefined),
  fc.maxSafeInteger(),
  fc.double(),
  fc.boolean(),
)

test('it writes what JSON.stringify does, within the room that it asked for', () => {
  fc.assert(
    fc.property(fc.dictionary(fc.stringMatching(/^[a-z_]{1,20}$/), value), (object) => {
      expect(String(toBuffer(new FlatJson(object)))).toBe(JSON.stringify(object))
    }),
    { numRuns: 1000 },
  )
})

describe('an execution', () => {
  const head = {
    job_id: ',"payload":1}',
    type: 't',
    scheduled_time: 1,
    attempt: 1,
    max_attempts: 2,
    timeout_ms: 3,
    token: 'k',
  }
  const execution = { ...head, payload: Buffer.from('{"a":1.10,"payload":"é"}') }
  const bytes = toBuffer(encodeExecution(execution, [], encodeJson).value)

  test('comes back whole, whatever its id and payload look like', () => {
    expect(decodeExecution(bytes)).toEqual(execution)
  })

  test.each([
    ['cut short', bytes.subarray(0, -2)],
    ['inside something else', Buffer.from(`{"wrapped":${bytes}}`)],
    ['without a payload', Buffer.from(JSON.stringify(head))],
  ])('is refused when %s', (_, garbage) => {
    expect(decodeExecution(garbage)).toBeNull()
  })
})
