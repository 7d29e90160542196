import { TestScheduler } from '../../src/testing'

test('a TestScheduler lists refused commands and follow-ups, newest first', async () => {
  const scheduler = new TestScheduler({
    handlers: { plan: (job) => job.followUp({ jobId: 'bill', type: 'bill', calendar: 'workdys' }) },
  })
  await expect(scheduler.cancel('gone', { wait: true })).rejects.toThrow('there is no job')
  await scheduler.schedule({ jobId: 'plan', type: 'plan' })
  await scheduler.advance('1s')
  const listed = async (filter) => {
    const found = []
    for await (const rejected of scheduler.rejected(filter)) found.push(rejected)
    return found
  }
  expect(await listed()).toMatchObject([
    { jobId: 'bill', code: 'unknown_calendar', sentBy: 'plan' },
    { jobId: 'gone', code: 'not_found', command: '{"op":"cancel"}' },
  ])
  expect(await listed({ jobId: 'gone' })).toHaveLength(1)
})
