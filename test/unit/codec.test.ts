import { randomUUID } from 'node:crypto'
import { Client, waitForCallback } from '../../src'
import { TestScheduler } from '../../src/testing'
import { sealingCodec as codec } from '../support/sealing-codec'

test('a handler sees plain values, and no event has one', async () => {
  const seen = []
  const handlers = {
    async first(job) {
      seen.push([job.payload, job.rawPayload, job.lastCheckpoint, job.callback])
      await job.step('one', () => seen.push('stepped') && 'plain step')
      if (job.callback === undefined) return job.checkpoint('plain checkpoint').then(() => waitForCallback('1h'))
      job.followUp({ jobId: 'b', type: 'second', payload: 'plain follow-up', after: ['a'] })
      return 'plain result'
    },
    second: { batch: { size: 2 }, handle: (jobs) => jobs.map(({ payload, results }) => [payload, results.a]) },
  }
  const scheduler = new TestScheduler({ handlers, codec })
  await scheduler.schedule({ jobId: 'a', type: 'first', payload: 'plain payload' })
  await scheduler.advance('1s')
  expect(await scheduler.get('a')).toMatchObject({
    payload: 'plain payload',
    checkpoint: { value: 'plain checkpoint' },
  })
  await scheduler.callback('a')
  await scheduler.advance('1s')
  expect(seen).toEqual([
    ['plain payload', '"plain payload"', undefined, undefined],
    'stepped',
    ['plain payload', '"plain payload"', 'plain checkpoint', true],
  ])
  expect(await scheduler.result('b')).toEqual(['plain follow-up', 'plain result'])
  expect(JSON.stringify(scheduler.events)).not.toContain('plain')
})

test('what cannot be decoded fails its attempt, is retried, and does not hide its job', async () => {
  let hasKey = false
  const decode = (...args) => (hasKey ? codec.decode(...args) : Promise.reject(new Error('no key')))
  const scheduler = new TestScheduler({ handlers: { echo: ({ payload }) => payload }, codec: { ...codec, decode } })
  await scheduler.schedule({ jobId: 'a', type: 'echo', payload: 7 })
  await scheduler.advance('1s')
  expect(scheduler.events.at(-1)).toMatchObject({
    event: 'run.retrying',
    code: 'decode_failed',
    error: expect.stringMatching(/payload of the job "a": no key/),
  })
  expect(await scheduler.get('a')).toMatchObject({
    status: 'PENDING',
    payload: undefined,
    decodeError: { code: 'decode_failed' },
  })
  hasKey = true
  await scheduler.advance('1m')
  expect(await scheduler.result('a')).toBe(7)
  hasKey = false
  await expect(scheduler.result('a')).rejects.toMatchObject({ name: 'CodecError' })
})

test('a result that cannot be encoded is dropped, and a follow-up fails its attempt', async () => {
  const encode = (value, context) => (value === 'bad' ? undefined : codec.encode(value, context))
  const handlers = { result: () => 'bad', followUp: (job) => void job.followUp({ type: 'x', payload: 'bad' }) }
  const scheduler = new TestScheduler({ handlers, codec: { ...codec, encode } })
  await scheduler.scheduleMany(Object.keys(handlers).map((type) => ({ jobId: type, type, maxAttempts: 1 })))
  await scheduler.advance('1s')
  await expect(scheduler.result('result')).rejects.toMatchObject({ code: 'result_dropped' })
  await expect(scheduler.result('followUp')).rejects.toMatchObject({ code: 'encode_failed' })
})

test('a job that is cancelled while it is decoded does not start', async () => {
  const handle = jest.fn()
  const decode = (...args) => scheduler.sleep('10s').then(() => codec.decode(...args))
  const scheduler = new TestScheduler({ handlers: { handle }, codec: { ...codec, decode } })
  await scheduler.schedule({ jobId: 'a', type: 'handle', payload: 1 })
  await scheduler.advance('1s')
  await scheduler.cancel('a')
  await scheduler.advance('1m')
  expect(handle).not.toHaveBeenCalled()
})

test('a codec with a random nonce cannot make a repeated schedule run its job twice', async () => {
  const scheduler = new TestScheduler({
    codec: { encode: (value) => [randomUUID(), value], decode: ([, value]) => value },
  })
  const job = { jobId: 'a', type: 'charge', payload: 1 }
  await expect(scheduler.schedule(job)).rejects.toThrow(/another value each time/)
  for (const safe of [
    { jobId: undefined },
    { op: 'create' },
    { jobId: 'b', commandId: 'once' },
    { jobId: 'c', every: '1h' },
  ]) {
    expect(await scheduler.schedule({ ...job, ...safe }, { wait: true })).toMatchObject({ outcome: 'created' })
  }
})

test('records and applied jobs are encoded too, and a delayed message is not', async () => {
  const brokers = '127.0.0.1:1'
  const payloadOf = ({ messages }) => JSON.parse(messages[0].value).payload
  const job = { jobId: 'a', type: 't', payload: 'plain' }
  const sealed = codec.encode('plain', { jobId: 'a', kind: 'payload' })
  const [plain, slow] = [codec, { ...codec, encode: async (...args) => codec.encode(...args) }].map(
    (codec) => new Client({ brokers, codec }),
  )
  expect([plain.record(job), await slow.recordAsync(job)].map(payloadOf)).toEqual([sealed, sealed])
  expect(() => slow.record(job)).toThrow(/use recordAsync/)
  expect(payloadOf(plain.record({ target: { topic: 'out' }, payload: 'plain' }))).toBe('plain')
  await Promise.all([plain.close(), slow.close()])

  const scheduler = new TestScheduler({ codec })
  await scheduler.apply({ jobs: [{ ...job, every: '1h' }] })
  expect(await scheduler.get('a')).toMatchObject({ payload: 'plain' })
})
