import { recorded, schemaFacts, surface } from './surface'

const promised = recorded()
let present
beforeAll(async () => {
  present = await surface()
})

const lacking = (facts, from) => facts.filter((fact) => !from.includes(fact))

test('every flag, route, record, metric and export that was released is still as it was', () => {
  expect(promised.length).toBeGreaterThan(1000)
  expect(lacking(promised, present)).toEqual([])
})

test('whatever is new has been recorded, with "npm run surface"', () => {
  expect(lacking(present, promised)).toEqual([])
})

test.each([
  ['an input gains an optional field', true, { properties: { a: { type: 'string' }, b: {} } }, false],
  ['an input comes to take null', true, { properties: { a: { type: ['string', 'null'] } } }, false],
  [
    'an input demands another field',
    true,
    { properties: { a: { type: 'string' }, b: {} }, required: ['a', 'b'] },
    true,
  ],
  ['an output gains a field', false, { properties: { a: { type: 'string' }, b: {} }, required: ['a', 'b'] }, false],
  ['an output may come to be null', false, { properties: { a: { type: ['string', 'null'] } } }, true],
  ['an output may lack a field', false, { required: [] }, true],
  ['a field is renamed', false, { properties: { b: { type: 'string' } }, required: ['b'] }, true],
])('it can tell whether this breaks programs: %s', (_, isInput, change, breaks) => {
  const before = { type: 'object', properties: { a: { type: 'string' } }, required: ['a'] }
  const [old, changed] = [before, { ...before, ...change }].map((schema) => [...schemaFacts('it', schema, isInput)])
  expect(lacking(old, changed).length > 0).toBe(breaks)
})
