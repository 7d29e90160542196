import { TABLE } from '../../src/shard/format/keys'
import { TYPES_BY_FORMAT } from '../../src/shard/format/values'
import released from './released-formats.json'

// A stored record has no schema id, so what a released format has stored can be read only by the very same schema.

test.each(Object.entries(released.schemas))('the schemas of format %s are as they were released', (format, pinned) => {
  const types = TYPES_BY_FORMAT[format - 1]
  const fingerprintOf = (name) => types[name]?.fingerprint('sha256').toString('hex').slice(0, 16)
  expect(Object.fromEntries(Object.keys(pinned).map((name) => [name, fingerprintOf(name)]))).toEqual(pinned)
})

test('each released table keeps its letter, and no two tables share one', () => {
  expect(TABLE).toMatchObject(released.tables)
  expect(new Set(Object.values(TABLE)).size).toBe(Object.keys(TABLE).length)
})

test('failed runs are the last table, since their scan goes to the end of the store', () => {
  expect(Object.values(TABLE).sort().at(-1)).toBe(TABLE.failed)
})
