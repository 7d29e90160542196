import { TestScheduler } from '../../src/testing'

test("a job's own fields are read in camelCase and with Dates at any depth, and the user's data as it was", async () => {
  const data = { paid_at: '2027-01-01T00:00:00Z', line_items: [{ valid_until: 5 }] }
  const scheduler = new TestScheduler({ now: 1_800_000_000_000, handlers: { bill: () => data } })
  await scheduler.schedule({ jobId: 'a', type: 'bill', payload: data, headers: { sent_at: 'noon' } })
  await scheduler.schedule({ jobId: 'b', type: 'bill', after: ['a', 'missing'] })
  await scheduler.advance()

  expect(await scheduler.get('a')).toMatchObject({
    payload: data,
    headers: { sent_at: 'noon' },
    history: [{ finishedAt: scheduler.now, result: data }],
  })
  expect(await scheduler.get('b')).toMatchObject({
    waitingFor: { reason: 'jobs', since: scheduler.now },
    dependencies: [{ jobId: 'a' }, { jobId: 'missing' }],
  })
  expect(scheduler.events.find(({ event }) => event === 'run.succeeded')).toMatchObject({
    at: scheduler.now,
    result: data,
  })
})
