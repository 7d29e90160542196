import fc from 'fast-check'
import { TimeWheel } from '../../src/support/time-wheel'

const START = Date.UTC(2027, 0, 1)
const YEAR = 365 * 86_400_000

function advance(wheel, to) {
  const fired = []
  wheel.advance(to, (value) => fired.push(value))
  return fired
}

test('it fires what a sorted list would, and never oversleeps', () => {
  const span = fc.oneof(fc.nat(3), fc.nat(70), fc.nat(40_000), fc.integer({ min: 0, max: 30 * YEAR }))
  const action = fc.oneof(
    { arbitrary: fc.record({ add: span }), weight: 3 },
    fc.record({ cancel: fc.nat() }),
    fc.record({ advance: span }),
  )
  fc.assert(
    fc.property(fc.array(action, { maxLength: 200, size: 'max' }), (actions) => {
      const wheel = new TimeWheel(START)
      const timers = []
      let live = []
      for (const action of actions) {
        if ('add' in action) {
          timers.push(wheel.add(wheel.now + action.add, timers.length))
          live.push(timers.at(-1))
        } else if ('cancel' in action && timers.length > 0) {
          const timer = timers[action.cancel % timers.length]
          wheel.cancel(timer)
          live = live.filter((other) => other !== timer)
        } else if ('advance' in action) {
          const to = wheel.now + action.advance
          expect(advance(wheel, to)).toEqual(
            live
              .filter(({ at }) => at <= to)
              .sort((a, b) => a.at - b.at)
              .map(({ value }) => value),
          )
          live = live.filter(({ at }) => at > to)
        }
        const earliest = Math.min(...live.map(({ at }) => at))
        if (wheel.nextWakeAt > earliest || (live.length === 0) !== (wheel.nextWakeAt === Infinity)) {
          throw new Error(`it would wake at ${wheel.nextWakeAt}, for ${earliest}`)
        }
      }
    }),
  )
})

test('a timer that is years away costs a handful of wake-ups, and fires on its millisecond', () => {
  const wheel = new TimeWheel(START)
  wheel.add(START + 50 * YEAR + 1, 'far')
  let wakeUps = 1
  while (advance(wheel, wheel.nextWakeAt).length === 0) wakeUps++
  expect(wheel.now).toBe(START + 50 * YEAR + 1)
  expect(wakeUps).toBeLessThanOrEqual(10)
})

test('a million timers in one millisecond fire in the order that they were added', () => {
  const wheel = new TimeWheel(START)
  for (let index = 0; index < 1_000_000; index++) wheel.add(START + 1500, index)
  expect(advance(wheel, START + 1499)).toEqual([])
  const fired = advance(wheel, START + 1500)
  expect(fired).toHaveLength(1_000_000)
  expect(fired.every((value, index) => value === index)).toBe(true)
})

test('a timer in the past fires at the next advance, and the wheel never runs backwards', () => {
  const wheel = new TimeWheel(START)
  wheel.add(START - YEAR, 'late')
  expect(advance(wheel, START - 5)).toEqual(['late'])
  expect(wheel.now).toBe(START)
})
