import { CommitRounds } from '../../src/shard/driver/commit-rounds'

/** One shard that always has work. Returns the pacer, and the time between its last two rounds. */
function underLoad(costMs) {
  const pacer = new CommitRounds()
  const rounds = [-Infinity]
  for (let now = 0; rounds.length < 50;) {
    rounds.push(pacer.nextRound(now, rounds.at(-1)))
    now = Math.max(now, rounds.at(-1)) + costMs
    pacer.noteCommit(rounds.at(-1), now)
  }
  return { pacer, lastAt: rounds.at(-1), intervalMs: rounds.at(-1) - rounds.at(-2) }
}

test('rounds are spaced by their cost, up to a bound, and slow commits are not put off at all', () => {
  expect([2, 10, 40, 200].map((costMs) => underLoad(costMs).intervalMs)).toEqual([8, 40, 70, 200])
})

test('shards that have work at different moments share a round', () => {
  const { pacer, lastAt } = underLoad(10)
  expect([11, 25, 42].map((ms) => pacer.nextRound(lastAt + ms, lastAt) - lastAt)).toEqual([40, 40, 40])
})

test('a lone job goes at once, however costly the last rounds were', () => {
  const { pacer, lastAt } = underLoad(40)
  expect(pacer.nextRound(lastAt + 1000, lastAt)).toBe(lastAt + 1000)
})
