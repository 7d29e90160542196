import { withWaitingRowsLast } from '../../src/cli/import/waiting-rows'

const row = (jobId, ...after) => ({ jobId, command: '{}', links: after.length > 0 ? { jobId, after } : null })

async function orderOf(rows, heldMax) {
  const order = []
  for await (const { jobId, problem } of withWaitingRowsLast(rows, heldMax)) order.push(jobId ?? problem)
  return order.join(' ')
}

test('rows that wait go last, each after those that it names, and their keys keep their order', async () => {
  const rows = [
    row('{k}first'),
    row('c', 'b'),
    row('{k}w', 'a'),
    row('b', 'a'),
    { problem: 'bad' },
    row('{k}last'),
    row('a'),
  ]
  expect(await orderOf(rows)).toBe('{k}first bad a {k}w b {k}last c')
})

test.each([
  { rows: 2, length: Infinity },
  { rows: Infinity, length: 4 },
])('no more is held than %j', async (heldMax) => {
  const rows = [row('{k}a', 'x'), row('b', 'x'), row('{k}c'), row('d', 'x'), row('e')]
  expect(await orderOf(rows, heldMax)).toBe('{k}a b {k}c e d')
})
