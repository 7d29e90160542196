import './no-stacks'
import { simulate } from './simulate'

async function firstFindings(from, count) {
  for (let seed = from; seed < from + count; seed++) {
    const { findings } = await simulate(seed)
    if (findings.length > 0) return { seed, findings }
  }
  return null
}

// The workloads take turns in eights. CI runs hundreds more, with `npm run simulate`.
test('every promise holds in the first 8 seeds', async () => {
  expect(await firstFindings(0, 8)).toBeNull()
})

test.each([1272, 5477, 12749, 15081, 48309, 92183])('seed %d, which once found a fault, holds', async (seed) => {
  expect(await firstFindings(seed, 1)).toBeNull()
})

test.each([14573, 28003, 37733])('seed %d, whose sound history is easy to misjudge, holds', async (seed) => {
  expect(await firstFindings(seed, 1)).toBeNull()
})

test('a seed replays exactly, and another differs', async () => {
  const [first, again, other] = [await simulate(7), await simulate(7), await simulate(8)].map(({ history }) =>
    JSON.stringify(history),
  )
  expect(again).toBe(first)
  expect(other).not.toBe(first)
})
