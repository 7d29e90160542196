import { formatRecord, readRecord } from './surface/record'
import { schemaFacts } from './surface/schemas'
import { isInManual } from './surface/shown'
import { surface } from './surface/surface'

const promised = readRecord()

test("all that a release's manual has shown still holds", async () => {
  const present = await surface()
  expect(promised.length).toBeGreaterThan(1000)
  expect(promised.filter((fact) => !present.has(fact))).toEqual([])
})

test('the record loses no fact when it is written and read', () => {
  const facts = [
    'GET /a? -> b:"x:y"',
    'GET /a? -> b:string',
    'c -> (demands):',
    'd -> (demands):',
    'd -> e:',
    'd -> e:1',
  ]
  expect(readRecord(formatRecord(facts)).sort()).toEqual(facts)
})

test('a name is in the manual in either spelling, and an internal one is not', () => {
  expect(['--data-dir', 'max_attempts', 'maxAttempts', '--data', 'InputBarrier'].filter(isInManual)).toEqual([
    '--data-dir',
    'max_attempts',
    'maxAttempts',
  ])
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
  ['a field that the manual does not show is removed', false, { properties: { a: { type: 'string' } } }, false],
])('it can tell whether this breaks programs: %s', (_, isInput, change, breaks) => {
  const before = { type: 'object', properties: { a: { type: 'string' }, hidden: {} }, required: ['a'] }
  const old = [...schemaFacts('it', before, { isInput, isShown: (name) => name !== 'hidden' })]
  const changed = [...schemaFacts('it', { ...before, ...change }, { isInput, isShown: () => true })]
  expect(old.some((fact) => !changed.includes(fact))).toBe(breaks)
})
