import { Type } from 'avsc'
import { TABLE } from '../../src/shard/format/keys'
import { TYPES_BY_FORMAT } from '../../src/shard/format/values'
import released from './released-formats.json'

// A stored record has no schema id, so what a released format has stored can be read only by the very same schema.

/** A row has no names in it, so a field may be renamed. Its first alias is then the name that it was released under. */
function asReleased(type) {
  const withReleasedName = (_, value) => (value?.aliases?.length > 0 ? { ...value, name: value.aliases[0] } : value)
  return Type.forSchema(JSON.parse(JSON.stringify(type.schema({ exportAttrs: true }), withReleasedName)))
}

test.each(Object.entries(released.schemas))('the schemas of format %s are as they were released', (format, pinned) => {
  const types = TYPES_BY_FORMAT[format - 1]
  const fingerprintOf = (name) =>
    types[name] && asReleased(types[name]).fingerprint('sha256').toString('hex').slice(0, 16)
  expect(Object.fromEntries(Object.keys(pinned).map((name) => [name, fingerprintOf(name)]))).toEqual(pinned)
})

test('each released table keeps its letter, and no two tables share one', () => {
  expect(TABLE).toMatchObject(released.tables)
  expect(new Set(Object.values(TABLE)).size).toBe(Object.keys(TABLE).length)
})

test('failed runs are the last table, since their scan goes to the end of the store', () => {
  expect(Object.values(TABLE).sort().at(-1)).toBe(TABLE.failed)
})
