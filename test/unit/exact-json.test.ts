import fc from 'fast-check'
import { parseExact, stringifyExact } from '../../src/support/exact-json'
import { TestScheduler } from '../../src/testing'

const ID = 1234567890123456789n

test.each([
  ['9007199254740991', 9007199254740991],
  ['9007199254740993', 9007199254740993n],
  ['[-9007199254740993, 1.10, 1e30]', [-9007199254740993n, 1.1, 1e30]],
  ['[0.12345678901234567, 1234567890123456.5]', [Number('0.12345678901234567'), 1234567890123456.5]],
  [`["${ID}", "id ${ID}", "\\u0031n", ${ID}]`, [`${ID}`, `id ${ID}`, '1n', ID]],
  [`{"id": 1, "id":\n${ID}}`, { id: ID }],
])('%s is read exactly', (json, value) => expect(parseExact(json)).toEqual(value))

test('a BigInt changes nothing about how the rest of a value is written and read', () => {
  const awkward = fc.constantFrom('x"12n', { ['__proto__']: { a: 1 } }, { isLosslessNumber: true }, new Date(0), [
    undefined,
  ])
  const hasLongInteger = (value) => /\d{16}/.test(JSON.stringify(value))
  const values = fc.oneof(awkward, fc.jsonValue({ stringUnit: 'binary' })).filter((value) => !hasLongInteger(value))
  fc.assert(
    fc.property(values, (value) => {
      const json = stringifyExact([value, ID])
      expect(json).toBe(`[${JSON.stringify(value)},${ID}]`)
      const [read, id] = parseExact(json)
      expect([JSON.stringify(read), id]).toEqual([JSON.stringify(value), ID])
    }),
  )
})

test('a large integer keeps its digits in payloads, results, follow-ups, reads and events', async () => {
  const scheduler = new TestScheduler({
    handlers: {
      first({ payload, followUp }) {
        followUp({ jobId: 'second', type: 'second', payload: payload.id + 1n, after: ['first'] })
        return { id: payload.id + 2n }
      },
      second: ({ payload, results }) => [payload, results.first.id],
    },
  })
  await scheduler.apply({ jobs: [{ jobId: 'first', type: 'first', payload: { id: ID, count: 2n } }] })
  await scheduler.advance()

  expect(await scheduler.result('second')).toEqual([ID + 1n, ID + 2n])
  expect(await scheduler.get('first')).toMatchObject({
    payload: { id: ID, count: 2 },
    rawPayload: `{"id":${ID},"count":2}`,
    history: [{ result: { id: ID + 2n } }],
  })
  expect(scheduler.events.find(({ event }) => event === 'run.succeeded').result).toEqual({ id: ID + 2n })
  await expect(scheduler.schedule({ type: 'first', headers: { id: ID } })).rejects.toMatchObject({
    code: 'invalid_field',
  })
})
