import { TestScheduler } from '../../src/testing'

/** The result or the error of each of two jobs. */
async function outcomesWith(handler, more) {
  const scheduler = new TestScheduler({ handlers: { t: handler }, ...more })
  await scheduler.scheduleMany(['a', 'b'].map((jobId) => ({ jobId, type: 't', maxAttempts: 1 })))
  await scheduler.advance()
  const jobs = await Promise.all([scheduler.get('a'), scheduler.get('b')])
  return jobs.map(({ status, history: [{ result, error }] }) => (status === 'SUCCEEDED' ? { result } : error))
}

const OUTSIDE = 'the batch handler returned a failure outside an array of outcomes: no'
const LOOKALIKE = { status: 'rejected', reason: 'fraud' }
const DECISION = { ...LOOKALIKE, orderId: 7 }

test.each([
  ['one Error', () => new Error('no'), ['no', 'no']],
  ['a rejected Error', () => Promise.allSettled([7, Promise.reject(new Error('no'))]), [{ result: 7 }, 'no']],
  ['a rejected string', () => Promise.allSettled([7, Promise.reject('no')]), [{ result: 7 }, 'no']],
  ['a rejected object', () => Promise.allSettled([Promise.reject({ code: 5 }), 7]), ['{"code":5}', { result: 7 }]],
  ['a rejection with no reason', () => Promise.allSettled([7, Promise.reject()]), [{ result: 7 }, 'undefined']],
  ['only rejections', (jobs) => Promise.allSettled(jobs.map(() => Promise.reject('no'))), ['no', 'no']],
  ['a fulfilled Error', () => Promise.allSettled([7, new Error('no')]), [{ result: 7 }, 'no']],
  [
    'a result beside a settled promise',
    async () => [7, ...(await Promise.allSettled([Promise.reject(new Error('no'))]))],
    [{ result: 7 }, 'no'],
  ],
  [
    'a rejection with more members',
    () => [7, { status: 'rejected', reason: new Error('no'), id: 'b' }],
    [{ result: 7 }, 'no'],
  ],
  ['promises', () => [Promise.resolve(new Error('no')), Promise.reject('never')], ['no', 'never']],
  ['one rejection for all', async () => (await Promise.allSettled([Promise.reject('no')]))[0], ['no', 'no']],
  ['a Map with an Error', () => new Map([['b', new Error('no')]]), [OUTSIDE, OUTSIDE]],
  ['an object with an Error', () => ({ data: null, error: new Error('no') }), [OUTSIDE, OUTSIDE]],
  ["a database's answer", () => ({ inserted: 2, error: null }), [{ result: null }, { result: null }]],
  [
    'a fulfilled result that looks like a rejection',
    () => Promise.allSettled([LOOKALIKE, 7]),
    [{ result: LOOKALIKE }, { result: 7 }],
  ],
  ['results that have a status of their own', () => [DECISION, 7], [{ result: DECISION }, { result: 7 }]],
])('a batch handler returns %s', async (_, handle, outcomes) => {
  expect(await outcomesWith({ batch: { size: 2 }, handle })).toEqual(outcomes)
})

test('an Error that a handler or a middleware returns fails the attempt', async () => {
  expect(await outcomesWith(() => new Error('no'))).toEqual(['no', 'no'])
  const commit = (_, next) => next().then(() => 'committed')
  expect(await outcomesWith(() => new Error('no'), { middleware: [commit] })).toEqual(['no', 'no'])
  const middleware = [(_, next) => next().catch((error) => error)]
  expect(await outcomesWith(() => Promise.reject(new Error('no')), { middleware })).toEqual(['no', 'no'])
})
