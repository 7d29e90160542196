import { DEFAULT_TYPE_CONFIG } from '../../src/model/live-config'
import { isPaced, readTypeChanges } from '../../src/model/type-settings'
import { readTypeSetting, typeRecordsOf } from '../../src/namespace/config-records'

const replay = (records) =>
  records.reduce(
    (config, [name, value], offset) => ({ ...config, ...readTypeSetting(name, JSON.stringify(value), offset, config) }),
    DEFAULT_TYPE_CONFIG,
  )
const recordsFor = (request, before = []) => typeRecordsOf(replay(before), readTypeChanges(request, replay(before)))
const compacted = (records) =>
  records.filter(([name], index) => records.findLastIndex(([other]) => other === name) === index)
const HAS_KEYS = typeRecordsOf(DEFAULT_TYPE_CONFIG, { hasKeys: true })

test("format 2's paced: false is no opt-out, and its paced: true still holds", () => {
  expect(isPaced(replay([['paced', false], ...HAS_KEYS]))).toBe(true)
  expect(replay([['paced', true]]).paced).toBe(true)
})

test("a shard's record does not undo an opt-out that was written just before it", () => {
  expect(isPaced(replay([...recordsFor({ paced: false }), ...HAS_KEYS]))).toBe(false)
})

test('two changes to per_key that were made from the same settings are both kept', () => {
  const before = [['per_key', { concurrency: 1, rate: null, ordered: false }]]
  const changes = [{ rate: '5/s' }, { ordered: true }].flatMap((per_key) => recordsFor({ per_key }, before))
  expect(replay([...before, ...changes]).per_key).toEqual({ concurrency: 1, rate: '5/s', ordered: true })
})

test('compaction brings back no limit that was cleared', () => {
  const log = []
  for (const per_key of [{ rate: '5/s' }, null, {}, { concurrency: 2 }]) log.push(...recordsFor({ per_key }, log))
  expect(replay(compacted(log)).per_key).toEqual({ concurrency: 2, rate: null, ordered: false })
})
