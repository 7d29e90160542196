import { keyOfJobId } from '../../src/model/job-id'
import { TestScheduler } from '../../src/testing'

/** Schedules jobs of the key `acme`, each of which takes a minute, and returns how many start within ten seconds. */
async function startsUnder(change) {
  const handle = jest.fn(() => scheduler.sleep('1m'))
  const scheduler = new TestScheduler({ handlers: { hook: handle } })
  await change(scheduler)
  await scheduler.scheduleMany([1, 2, 3].map(() => ({ type: 'hook', key: 'acme' })))
  await scheduler.advance('10s')
  return handle.mock.calls.length
}

test.each([
  ['a new rate keeps the order', (scheduler) => scheduler.setType('hook', { perKey: { rate: '9/s' } }), 1],
  ['null clears the order', (scheduler) => scheduler.setType('hook', { perKey: { ordered: null } }), 3],
  [
    'apply clears what it leaves out',
    (scheduler) => scheduler.apply({ types: { hook: { perKey: { concurrency: 2 } } } }),
    2,
  ],
])('on an ordered type, %s', async (_, change, count) => {
  const changeOrdered = (scheduler) =>
    scheduler.setType('hook', { perKey: { ordered: true } }).then(() => change(scheduler))
  expect(await startsUnder(changeOrdered)).toBe(count)
})

test('a member is checked against those that stay', async () => {
  const scheduler = new TestScheduler()
  await scheduler.setType('hook', { perKey: { ordered: true } })
  await expect(scheduler.setType('hook', { perKey: { concurrency: 2 } })).rejects.toThrow('one job at a time')
})

test('a key can be paused before its type has had a job', async () => {
  expect(await startsUnder((scheduler) => scheduler.setKey('hook', 'acme', { paused: true }))).toBe(0)
})

test('a limit for each key takes an opt-out of pacing back', async () => {
  const scheduler = new TestScheduler()
  const scheduleHigh = () => scheduler.schedule({ type: 'hook', priority: 'high' })
  await scheduler.setType('hook', { paced: false })
  await expect(scheduleHigh()).rejects.toMatchObject({ code: 'not_paced' })
  await scheduler.setType('hook', { perKey: { rate: '9/s' } })
  await scheduler.setType('hook', { perKey: null })
  await expect(scheduleHigh()).resolves.toBeDefined()
})

test.each([
  [{}, ['acme', 'globex', 'acme', 'acme']],
  [{ lead: '1s' }, ['acme', 'acme', 'acme', 'globex']],
])('keys take turns unless the type has a lead: %j', async (settings, expected) => {
  const keys = []
  const scheduler = new TestScheduler({ handlers: { hook: ({ jobId }) => void keys.push(keyOfJobId(jobId)) } })
  await scheduler.setType('hook', settings)
  await scheduler.scheduleMany(['acme', 'acme', 'acme', 'globex'].map((key) => ({ type: 'hook', key, delay: '1m' })))
  await scheduler.advance('2m')
  expect(keys).toEqual(expected)
})

describe('while a key is paused', () => {
  const startsAfter = (change) =>
    startsUnder(async (scheduler) => {
      await scheduler.setType('hook', { perKey: { rate: '9/s' } })
      await scheduler.setKey('hook', 'acme', { paused: true })
      await change(scheduler)
    })

  test.each([[{ perKey: { rate: null } }], [{ perKey: null }], [{ perKey: null, paced: true, lead: '1s' }]])(
    '%j keeps it paused',
    async (changes) => {
      expect(await startsAfter((scheduler) => scheduler.setType('hook', changes))).toBe(0)
    },
  )

  test.each([[{ perKey: null, lead: '1s' }], [{ perKey: { rate: null }, paced: false }]])(
    '%j is a conflict',
    async (changes) => {
      const conflict = { code: 'conflict', message: expect.stringContaining('1 paused key, such as "acme"') }
      const change = (scheduler) => expect(scheduler.setType('hook', changes)).rejects.toMatchObject(conflict)
      expect(await startsAfter(change)).toBe(0)
    },
  )

  test('apply refuses to end the pacing, before it changes anything', async () => {
    const change = async (scheduler) => {
      await expect(scheduler.apply({ types: { hook: { paced: false } } }, { dryRun: true })).rejects.toThrow(
        '1 paused key',
      )
    }
    expect(await startsAfter(change)).toBe(0)
  })
})
