import fc from 'fast-check'
import { shardOf } from '../../src/protocol/partition'
import { assignShards } from '../../src/server/membership/assignment'

const SHARDS = Array.from({ length: 12 }, (_, shard) => shard)
const candidate = (url, details) => ({
  url,
  generation: 1,
  owned: [],
  warm: [],
  stored: [],
  standbyCount: 1,
  ...details,
})

/** The servers once each has played its part and warmed its standbys. */
function afterRound(candidates) {
  return assignShards(candidates, SHARDS.length).map(({ owned, standby }, index) => {
    const held = [...owned, ...standby]
    return candidate(candidates[index].url, {
      owned,
      warm: held,
      stored: held,
      standbyCount: candidates[index].standbyCount,
      zone: candidates[index].zone,
    })
  })
}

test("job ids go to the partitions that Java's producer picks", () => {
  expect(['a', 'job-1', 'order-42'].map((id) => shardOf(id, 12))).toEqual([4, 8, 0])
})

test('a joining server warms up before any shard moves to it', () => {
  const servers = [candidate('old', { owned: SHARDS, warm: SHARDS }), candidate('new')]
  const [old, joining] = assignShards(servers, 12)
  expect(old.owned).toEqual(SHARDS)
  expect(joining.awaited).toHaveLength(6)
  expect(afterRound(afterRound(servers)).map(({ owned }) => owned.length)).toEqual([6, 6])
})

test('once servers name their zones, each shard has a copy in two, and never lacks a warm standby', () => {
  fc.assert(
    fc.property(fc.array(fc.constantFrom('a', 'b', 'c'), { maxLength: 5 }), (more) => {
      const zones = ['a', 'b', ...more]
      const before = afterRound(afterRound(zones.map((_, index) => candidate(String(index)))))
      const zoned = before.map((server, index) => ({ ...server, zone: zones[index] }))
      const [meanwhile, settled] = [assignShards(zoned, 12), afterRound(afterRound(zoned))]
      for (const shard of SHARDS) {
        const hasWarm = ({ standby }, index) => standby.includes(shard) && before[index].warm.includes(shard)
        expect(meanwhile.some(hasWarm)).toBe(true)
        const copies = settled.filter(({ warm }) => warm.includes(shard))
        expect([copies.length, new Set(copies.map(({ zone }) => zone)).size]).toEqual([2, 2])
      }
    }),
    { seed: 1 },
  )
})

test("a dead server's shards go to their standbys, and no other moves", () => {
  const settled = afterRound(afterRound(['a', 'b', 'c'].map((url) => candidate(url))))
  const survivors = settled.slice(1)
  assignShards(survivors, 12).forEach(({ owned }, index) => {
    expect(owned).toEqual(expect.arrayContaining(survivors[index].owned))
    expect(survivors[index].warm).toEqual(expect.arrayContaining(owned))
  })
})

test('a claim from an older generation loses', () => {
  const [thawed, current] = assignShards(
    [candidate('thawed', { owned: [0] }), candidate('current', { owned: [0], generation: 2 })],
    1,
  )
  expect([thawed.owned, current.owned]).toEqual([[], [0]])
})

test('from any start, each shard has one owner, and the servers end up even and stay so', () => {
  const some = fc.subarray(SHARDS)
  const servers = fc.array(fc.record({ owned: some, warm: some, stored: some, standbyCount: fc.nat(2) }), {
    minLength: 1,
    maxLength: 15,
    size: 'max',
  })
  fc.assert(
    fc.property(servers, (details) => {
      const candidates = details.map((details, index) => candidate(`server-${index}`, details))
      const assignments = assignShards(candidates, 12)
      expect(assignments.flatMap(({ owned }) => owned).sort((a, b) => a - b)).toEqual(SHARDS)
      for (const { owned, standby } of assignments) {
        expect(new Set([...owned, ...standby]).size).toBe(owned.length + standby.length)
      }

      const settled = afterRound(afterRound(afterRound(candidates)))
      const loads = settled.map(({ owned }) => owned.length)
      expect(Math.max(...loads) - Math.min(...loads)).toBeLessThanOrEqual(1)
      expect(afterRound(settled).map(({ owned }) => new Set(owned))).toEqual(settled.map(({ owned }) => new Set(owned)))
    }),
  )
})
