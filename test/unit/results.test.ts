import { ResultDroppedError } from '../../src'
import { TestScheduler } from '../../src/testing'

const PART_IDS = Array.from({ length: 100 }, (_, index) => `part-${index}`)

async function merged(partLength, merge) {
  const scheduler = new TestScheduler({ handlers: { part: () => 'x'.repeat(partLength), merge } })
  await scheduler.scheduleMany([
    ...PART_IDS.map((jobId) => ({ jobId, type: 'part' })),
    { jobId: 'merge', type: 'merge', after: PART_IDS },
  ])
  await scheduler.advance()
  return scheduler.result('merge')
}
const countResults = ({ results }) => Object.values(results).length

test('a merge gets all of 100 results of 2,500 bytes', async () => {
  expect(await merged(2500, countResults)).toBe(100)
})

test('a merge that reads a result that did not fit fails for good', async () => {
  await expect(merged(4000, countResults)).rejects.toMatchObject({
    code: 'permanent_error',
    message: expect.stringMatching(/the result of the job "part-\d+" was left out/),
  })
})

test('a merge that reads only the results that fit succeeds', async () => {
  const merge = ({ results, resultsOmitted }) =>
    Object.keys(results).filter((jobId) => !resultsOmitted.includes(jobId) && results[jobId].length === 4000).length
  expect(await merged(4000, merge)).toBe(65)
})

test.each([
  ['too large', 'x'.repeat(20_000)],
  ['not JSON', () => 1],
])('a result that is %s is never read as null', async (_, result) => {
  const warn = jest.spyOn(console, 'warn').mockReturnValue()
  const scheduler = new TestScheduler({ handlers: { a: () => result, b: ({ results }) => results.a } })
  await scheduler.scheduleMany([
    { jobId: 'a', type: 'a' },
    { jobId: 'b', type: 'b', after: ['a'] },
  ])
  await scheduler.advance()

  expect(warn.mock.calls).toMatchObject([[expect.stringContaining('its result was dropped'), expect.any(String)]])
  warn.mockRestore()
  await expect(scheduler.result('a')).rejects.toThrow(ResultDroppedError)
  await expect(scheduler.result('b')).rejects.toThrow('the result of the job "a" was left out')
  expect(scheduler.events.filter(({ event }) => event === 'run.succeeded')).toMatchObject([{ resultDropped: true }])
})
