import { fitsFormat2Patterns } from '../../src/model/error-patterns/format-2'
import { encodeRedrive, readRedrive } from '../../src/namespace/config-records'

test.each([
  ['{"filter":{"type":"t"}', { type: 't' }],
  ['{"filter":{"pattern":" "},"fullFilter":{"job_id":"a"}', { job_id: 'a' }],
  ['{"filter":{"pattern":" "},"fullFilter":{"skip_superseded":true}', { skip_superseded: true }],
])('a redrive that release 2 stored keeps its filter, and gets no default: %s', (start, filter) => {
  expect(readRedrive(`${start},"spreadMs":0,"createdAt":1}`).filter).toEqual(filter)
})

const ERRORS = ['order 7 for "Ada"', 'order 42017 for "Bob"\nit is locked', 'order 404 for "Cy"']

test.each([
  ['"filter":{"pattern":" "},"fullFilter":{"group":"order … for \\"…\\""}', [true, true, false]],
  ['"filter":{"pattern":"order 404 for \\"…\\""}', [false, false, true]],
  ['"filter":{"pattern":"order 7 for \\"Ada\\""}', [true, false, false]],
  ['"filter":{"pattern":" "},"fullFilter":{"group":"order 7 for \\"Ada\\""}', [false, false, false]],
])('a pattern that release 2 stored selects the runs that it did then: %s', (members, fits) => {
  const { format2, ...rest } = readRedrive(`{${members},"spreadMs":0,"createdAt":1}`).filter
  expect([rest, ERRORS.map((error) => fitsFormat2Patterns(format2, error))]).toEqual([{}, fits])
})

test('a pattern that is stored now is read as it was written', () => {
  const redrive = { filter: { pattern: 'no tenant ‹…›' }, spreadMs: 0, createdAt: 1, matched: 2, exact: true }
  expect(readRedrive(encodeRedrive(redrive))).toEqual(redrive)
})
