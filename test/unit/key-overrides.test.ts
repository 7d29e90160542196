import { KeyOverrides } from '../../src/model/key-overrides'
import { LIMITS } from '../../src/model/limits'

test('past the limit, only a key that would be new is refused', () => {
  const overrides = new KeyOverrides()
  for (let index = 0; index < LIMITS.keyOverrides; index++) {
    overrides.change(`type${index % 2}`, `key${index}`, { paused: true })
  }
  expect(() => overrides.refuseExtraKey('type0', 'new', { weight: 2 })).toThrow(/50000 keys .* --reset/)
  overrides.refuseExtraKey('type0', 'key0', { weight: 2 })
  overrides.refuseExtraKey('type0', 'new', { paused: false })
  overrides.change('type0', 'key0', { paused: false })
  overrides.refuseExtraKey('type0', 'new', { weight: 2 })
})

test('it says which keys have changed, or that there are too many to say', () => {
  const overrides = new KeyOverrides()
  for (let index = 0; index < 2000; index++) overrides.change('hook', `key${index}`, { weight: 2 })
  expect(overrides.changedSince(2000)).toEqual([])
  expect(overrides.changedSince(1999)).toEqual([{ type: 'hook', key: 'key1999' }])
  expect(overrides.changedSince(0)).toBeNull()
})
