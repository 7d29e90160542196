import fc from 'fast-check'
import { isSameJson, rawMembers } from '../../src/support/raw-json'

const depthOf = (value) =>
  typeof value === 'object' && value !== null ? 1 + Math.max(0, ...Object.values(value).map(depthOf)) : 0
const awkward = fc.string({ unit: fc.constantFrom(...'"\\{}[],: aé\n') })
const value = fc.oneof(fc.jsonValue(), awkward, fc.dictionary(awkward, awkward))

test('it finds the members that JSON.parse finds, however they are spaced', () => {
  fc.assert(
    fc.property(
      fc.oneof(fc.dictionary(awkward, value), fc.array(value)),
      fc.constantFrom(0, 2, '\t'),
      (container, indent) => {
        const members = rawMembers(` ${JSON.stringify(container, null, indent)}\n`)
        expect(members.map(({ name, text, depth }) => [name, JSON.stringify(JSON.parse(text)), depth])).toEqual(
          Object.entries(container).map(([name, value]) => [
            Array.isArray(container) ? '' : name,
            JSON.stringify(value),
            depthOf(value),
          ]),
        )
      },
    ),
  )
})

test('on text that is not JSON it still returns, or throws a SyntaxError', () => {
  fc.assert(
    fc.property(awkward, (text) => {
      try {
        return rawMembers(text).length <= text.length
      } catch (error) {
        return error.name === 'SyntaxError'
      }
    }),
    { numRuns: 5000 },
  )
})

test.each([
  ['{"a":1,"b":[2,{"c":3,"d":4}]}', '{ "b": [2, {"d":4,"c":3}], "a": 1 }', true],
  ['"é"', '"\\u00e9"', true],
  ['{"a":1.10}', '{"a":1.1}', false],
  ['9007199254740993', '9007199254740992', false],
  ['[1,2]', '[2,1]', false],
  ['[]', '{}', false],
  ['[[1],2]', '[[1,2]]', false],
])('%s and %s are the same: %s', (left, right, expected) => expect(isSameJson(left, right)).toBe(expected))

test('comparing payloads reads each of them once, however deep they are', () => {
  const nested = (depth, space) => `${'['.repeat(depth)}${`"ab",${space}`.repeat(2000)}1${']'.repeat(depth)}`
  const readsAt = (depth) => {
    const spy = jest.spyOn(String.prototype, 'indexOf')
    const isSame = isSameJson(nested(depth, ''), nested(depth, ' '))
    const { length } = spy.mock.calls
    spy.mockRestore()
    return { isSame, length }
  }
  expect(readsAt(99)).toEqual({ isSame: true, length: readsAt(1).length })
})
