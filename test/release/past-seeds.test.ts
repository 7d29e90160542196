import '../simulation/no-stacks'
import { simulate } from '../simulation/simulate'

async function holds(seed) {
  expect((await simulate(seed)).findings).toEqual([])
}

test.each([1272, 5477, 12749, 15081, 48309, 92183])('seed %d, which once found a fault, holds', holds)

test.each([914, 3821, 14573, 28003, 37733])('seed %d, whose sound history is easy to misjudge, holds', holds)
