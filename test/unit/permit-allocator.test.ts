import fc from 'fast-check'
import { PermitAllocator } from '../../src/claiming/permit-allocator'

const claim = (worker, slots, starts, more) => ({
  worker,
  slots,
  starts,
  isWaiting: false,
  version: 1,
  bookedUntil: 0,
  ...more,
})

test('however claims race, what is granted stays within the limit', () => {
  const steps = fc.array(fc.tuple(fc.constantFrom('a', 'b', 'c'), fc.nat(4), fc.nat(6)), { maxLength: 60 })
  const property = fc.property(steps, (steps) => {
    const book = new PermitAllocator({ concurrency: 5, intervalMs: 0, version: 1 })
    const running = { a: 0, b: 0, c: 0 }
    for (const [at, [worker, ended, starts]] of steps.entries()) {
      running[worker] = Math.max(running[worker] - ended, 0)
      running[worker] += book.add(claim(worker, running[worker] + starts, starts), at).count
      expect(running.a + running.b + running.c).toBeLessThanOrEqual(5)
    }
  })
  fc.assert(property)
})

test('a slot goes to whoever has waited longest, and a dead worker’s comes back', () => {
  const book = new PermitAllocator({ concurrency: 1, intervalMs: 0, version: 1 })
  book.add(claim('b', 0, 0, { isWaiting: true }), 0)
  book.add(claim('a', 0, 0, { isWaiting: true }), 1)
  expect([book.roomFor('a', 0), book.roomFor('b', 0)]).toEqual([0, 1])
  book.add(claim('b', 1, 1), 2)
  expect([book.add(claim('a', 1, 1), 15_000).count, book.add(claim('a', 1, 1), 15_003).count]).toEqual([0, 1])
})

test('starts are booked one after another, and a newcomer learns how far', () => {
  const limits = { concurrency: Infinity, intervalMs: 100, version: 1 }
  const book = new PermitAllocator(limits)
  expect([book.add(claim('a', 2, 2), 1000), book.add(claim('b', 1, 1), 1050)]).toEqual([
    { count: 2, delayMs: 0 },
    { count: 1, delayMs: 150 },
  ])
  expect(new PermitAllocator(limits).add(claim('a', 1, 1, { bookedUntil: book.bookedUntil }), 1100).delayMs).toBe(200)
})

test('a slow rate is not booked far ahead, so a worker that goes takes none of it along', () => {
  const book = new PermitAllocator({ concurrency: Infinity, intervalMs: 60_000, version: 1 })
  const counts = [0, 20_000, 40_000, 59_500].map((at) => book.add(claim(`worker at ${at}`, 1, 1), at).count)
  expect(counts).toEqual([1, 0, 0, 1])
})
