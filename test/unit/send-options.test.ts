import { TestScheduler } from '../../src/testing'

const job = { jobId: 'a', type: 't', delay: '1h' }

test.each([
  ['schedule', (scheduler, options) => scheduler.schedule({ ...job, payload: 2 }, options)],
  ['update', (scheduler, options) => scheduler.update('a', { payload: 2 }, options)],
  ['debounce', (scheduler, options) => scheduler.debounce({ ...job, payload: 2 }, options)],
])('%s heeds the conditions in its options, and refuses other options', async (_, send) => {
  const scheduler = new TestScheduler({ handlers: { t() {} } })
  await scheduler.schedule({ ...job, payload: 1 }, { commandId: 'first' })
  await expect(send(scheduler, { wait: true, ifVersion: 9 })).rejects.toMatchObject({ code: 'conflict' })
  await expect(send(scheduler, { delay: '5s' })).rejects.toMatchObject({ code: 'unknown_field' })
  await send(scheduler, { wait: true, commandId: 'first' })
  expect((await scheduler.get('a')).payload).toBe(1)
  await send(scheduler, { wait: true, ifVersion: 1 })
  expect((await scheduler.get('a')).payload).toBe(2)
})
