import { LastKnown } from '../../src/server/health/last-known'

const never = new Promise(() => {})

test('a check that is slow or fails gives its last answer, with the cause', async () => {
  const known = new LastKnown()
  expect((await known.ask(1, never)).answer).toEqual(new Error('Kafka did not answer in time'))
  expect(await known.ask(1000, Promise.resolve(['first']))).toEqual({ answer: ['first'], failure: null })
  expect(await known.ask(1000, Promise.reject(new Error('no')))).toEqual({
    answer: ['first'],
    failure: new Error('no'),
  })

  let answerLate
  expect((await known.ask(1, new Promise((resolve) => (answerLate = resolve)))).answer).toEqual(['first'])
  answerLate(['late'])
  expect((await known.ask(1, never)).answer).toEqual(['late'])
})
