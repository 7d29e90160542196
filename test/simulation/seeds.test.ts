import './no-stacks'
import { simulate } from './simulate'

// CI runs many more, with `npm run simulate`.
test.each([0, 1, 2, 3, 4, 5, 6, 7])('every promise holds in seed %d', async (seed) => {
  expect((await simulate(seed)).findings).toEqual([])
})

test('a seed replays exactly, and another differs', async () => {
  const [first, again, other] = [await simulate(7), await simulate(7), await simulate(8)].map(({ history }) =>
    JSON.stringify(history),
  )
  expect(again).toBe(first)
  expect(other).not.toBe(first)
})
