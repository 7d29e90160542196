import { snooze } from '../../src'
import { TestScheduler } from '../../src/testing'

test('thousands of jobs come due at once', async () => {
  let count = 0
  const scheduler = new TestScheduler({ handlers: { many: () => count++ } })
  await scheduler.scheduleMany(
    Array.from({ length: 5000 }, () => ({ type: 'many', delay: '1d', payload: 'x'.repeat(1000) })),
  )
  await scheduler.advance('1d')
  expect(count).toBe(5000)
})

test('a job that never lets the clock move is an error', async () => {
  const scheduler = new TestScheduler({ handlers: { stuck: () => snooze('0s') } })
  await scheduler.schedule({ type: 'stuck' })
  await expect(scheduler.advance()).rejects.toThrow('keep coming due')
})
