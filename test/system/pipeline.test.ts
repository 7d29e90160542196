import { execFile } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { promisify } from 'node:util'
import { Type } from 'avsc'
import { CompressionTypes } from 'kafkajs'
import { Client, JobFailedError, PermanentError, snooze } from '../../src'
import { freePorts } from '../../src/local-kafka/ports'
import { shardOf } from '../../src/protocol/partition'
import { Deployment } from '../support/deployment'
import { until } from '../support/until'

const deployment = new Deployment()
const { client, tools, namespace } = deployment
const handled = []
let snoozes = 0

beforeAll(async () => {
  await deployment.server()
  await deployment.worker({
    echo: (job) => (handled.push(job), job.payload),
    flaky({ attempt }) {
      if (attempt < 3) throw new Error(`attempt ${attempt} failed`)
      return 'at last'
    },
    permanent: () => Promise.reject(new PermanentError('no such user')),
    snoozing: ({ attempt }) => (snoozes++ === 0 ? snooze('10ms') : attempt),
    hanging: ({ signal, progress }) =>
      new Promise(
        (resolve) => (progress(0.5), signal.addEventListener('abort', () => resolve(handled.push(signal.reason.name)))),
      ),
  })
})
afterAll(() => deployment.close())

const produce = (messages, options) =>
  tools.withKafkajs('producer', (producer) => producer.send({ topic: `${namespace}.jobs`, messages, ...options }))
const namesOf = (jobId) => deployment.events.filter((event) => event.jobId === jobId).map(({ event }) => event)

test("another client's command ends in run.succeeded, with its payload untouched", async () => {
  const payload = '{"big": 9007199254740993, "price": 1.10, "text": "é😀"}'
  await produce(
    [{ key: 'raw', value: `{"type":"echo","delay":"300ms","headers":{"tenant":"a"},"payload":${payload}}` }],
    { compression: CompressionTypes.GZIP },
  )
  await deployment.seen({ jobId: 'raw', event: 'run.succeeded' })
  expect(namesOf('raw')).toEqual([
    'job.scheduled',
    'run.queued',
    'attempt.started',
    'attempt.succeeded',
    'run.succeeded',
  ])
  const job = handled.find(({ jobId }) => jobId === 'raw')
  expect(job).toMatchObject({
    type: 'echo',
    rawPayload: payload,
    attempt: 1,
    headers: { tenant: 'a' },
    runKey: `raw@${job.scheduledTime.getTime()}`,
  })
  expect((await tools.read(`${namespace}.run.echo`)).map(({ key }) => String(key))).toContain(job.runKey)
})

test('bad commands are rejected with their cause, and hold nothing up', async () => {
  const values = [
    'not json',
    '{"tpye":"echo"}',
    `{"type":"echo","payload":"${'x'.repeat(800_000)}"}`,
    '{"type":"echo"}',
  ]
  await produce(values.map((value) => ({ key: 'after-bad', value })))
  await deployment.seen({ jobId: 'after-bad', event: 'run.succeeded' })
  expect((await deployment.seen({ jobId: 'after-bad', event: 'command.rejected' })).map(({ code }) => code)).toEqual([
    'invalid_json',
    'unknown_field',
    'too_large',
  ])
})

test('commands on the wrong partition work all the same, in order', async () => {
  const partition = (shardOf('misplaced', 4) + 1) % 4
  await produce(
    ['{"type":"echo","delay":"1h"}', '{"op":"update","payload":2,"delay":"0s"}'].map((value) => ({
      key: 'misplaced',
      value,
      partition,
    })),
  )
  expect(await deployment.seen({ jobId: 'misplaced', event: 'run.succeeded' })).toMatchObject([{ result: 2 }])
})

test('a failing job is retried, and its history tells the story', async () => {
  const { jobId } = await client.schedule({ type: 'flaky', backoff: { initial: '20ms' } })
  expect(await client.result(jobId)).toBe('at last')
  const { status, attempts, history } = await client.get(jobId)
  expect([status, attempts, ...history.map(({ error, result }) => error ?? result)]).toEqual([
    'SUCCEEDED',
    3,
    'attempt 1 failed',
    'attempt 2 failed',
    'at last',
  ])
  expect(history[0].startedAt.getTime()).toBeLessThanOrEqual(history[0].finishedAt.getTime())
})

test('a job is dead-lettered after its last attempt, or at once for a PermanentError', async () => {
  await client.scheduleMany([
    { jobId: 'spent', type: 'flaky', maxAttempts: 2, backoff: { initial: '0s' } },
    { jobId: 'hopeless', type: 'permanent' },
  ])
  await expect(client.result('spent')).rejects.toThrow(JobFailedError)
  await expect(client.result('hopeless')).rejects.toThrow('failed: no such user')
  const letters = (await tools.readJson(`${namespace}.dead`)).map(({ job_id, attempt, code }) => [
    job_id,
    attempt,
    code,
  ])
  expect(letters).toEqual(
    expect.arrayContaining([
      ['spent', 2, 'handler_error'],
      ['hopeless', 1, 'permanent_error'],
    ]),
  )
})

test('a snooze spends no attempt', async () => {
  expect(await client.result((await client.schedule({ type: 'snoozing', maxAttempts: 1 })).jobId)).toBe(1)
  expect(snoozes).toBe(2)
})

test('a timeout aborts the handler, and what it returns then is no success', async () => {
  await client.schedule({ jobId: 'slow', type: 'hanging', timeout: '200ms', maxAttempts: 1 })
  await expect(client.result('slow')).rejects.toThrow('took longer than 200ms')
  await until(() => handled.includes('TimeoutError'))
})

test('progress is published, and a cancel reaches the running handler', async () => {
  await client.schedule({ jobId: 'unwanted', type: 'hanging' })
  await deployment.seen({ jobId: 'unwanted', progress: 0.5 })
  await client.cancel('unwanted', { wait: true })
  await until(() => handled.includes('AbortError'))
  await expect(client.result('unwanted')).rejects.toThrow('was cancelled')
})

test('a cron job runs on each second, and result gives the next run', async () => {
  await client.schedule({ jobId: 'tick', type: 'echo', payload: 'tock', cron: '* * * * * *' })
  expect(await client.result('tick')).toBe('tock')
  const times = (await deployment.seen({ jobId: 'tick', event: 'run.queued' }, 3)).map(({ scheduledTime }) =>
    scheduledTime.getTime(),
  )
  await client.cancel('tick')
  expect([times[0] % 1000, times[1] - times[0], times[2] - times[1]]).toEqual([0, 1000, 1000])
})

test('the largest payload goes all the way', async () => {
  const payload = 'é'.repeat(256 * 1024 - 1)
  const { jobId } = await client.schedule({ type: 'echo', payload })
  await expect(client.result(jobId)).rejects.toMatchObject({ code: 'result_dropped' })
  expect(handled.find((job) => job.jobId === jobId).payload === payload).toBe(true)
})

test("the README's program runs", async () => {
  const [, program] = /```js\n([^]*?)```/.exec(readFileSync(require.resolve('../../README.md'), 'utf8'))
  const here = program
    .replace('localhost:9092', tools.brokers)
    .replaceAll('{ brokers', `{ namespace: '${namespace}', brokers`)
  const { stdout, stderr } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', here])
  expect([stdout, stderr]).toEqual(['Hello, Ada!\n', ''])
})

describe('the client', () => {
  test('refuses a bad job before it sends any', async () => {
    await expect(client.schedule({ type: 'echo', run_at: 1 })).rejects.toThrow('did you mean "runAt"')
    await expect(client.schedule({ type: 'echo', payload: { toJSON: () => JSON.parse('') } })).rejects.toThrow(
      'cannot be written as JSON',
    )
    await expect(
      client.scheduleMany([
        { jobId: 'unsent', type: 'echo' },
        { type: 'echo', delay: 5 },
      ]),
    ).rejects.toThrow('the job at index 1: delay')
    expect(await client.get('unsent')).toBeNull()
    await expect(client.result('unsent')).rejects.toMatchObject({ code: 'not_found' })
  })

  test("can wait for the server's answer", async () => {
    const job = { jobId: 'awaited', type: 'echo', runAt: new Date('2099-01-01T00:00:00Z') }
    await client.schedule(job, { wait: true })
    await client.schedule(job, { wait: true })
    await expect(client.schedule({ ...job, ifVersion: 0 }, { wait: true })).rejects.toMatchObject({
      name: 'Rejection',
      code: 'conflict',
    })
    expect(await client.get('awaited')).toMatchObject({ version: 1, nextRunAt: job.runAt })
  })

  test('sees events from the moment that it asks, even if it starts reading later', async () => {
    const events = client.events({ jobId: 'watched' })
    await client.schedule({ jobId: 'watched', type: 'echo', delay: '1h' }, { wait: true })
    expect((await events.next()).value).toMatchObject({ event: 'job.scheduled', status: 'PENDING' })
    await events.return()
  })

  test('says why it cannot schedule, and that nothing was sent', async () => {
    const [port] = await freePorts(1)
    for (const [options, cause] of [
      [{ brokers: `127.0.0.1:${port}` }, 'ECONNREFUSED'],
      [{ brokers: tools.brokers, namespace: 'nobody' }, 'start a server'],
    ]) {
      const stranded = new Client({ ...options, timeout: '3s', logger: deployment.logger })
      await expect(stranded.schedule({ type: 'echo' })).rejects.toMatchObject({
        isOutcomeUnknown: false,
        message: expect.stringContaining(cause),
      })
      await stranded.close()
    }
  })
})

test.each([
  ['status', 'status-event'],
  ['run.flaky', 'execution'],
  ['dead', 'dead-letter'],
  ['control', 'abort'],
])('what was written to %s fits its schema', async (topic, schema) => {
  const type = Type.forSchema(JSON.parse(readFileSync(require.resolve(`../../schemas/${schema}.avsc`))))
  const absent = Object.fromEntries(
    type.fields.filter((field) => field.defaultValue() === null).map(({ name }) => [name, null]),
  )
  const records = await tools.readJson(`${namespace}.${topic}`)
  const asAvro = (record) => ({
    ...absent,
    ...record,
    ...('payload' in record && { payload: JSON.stringify(record.payload) }),
  })
  expect(records.length).toBeGreaterThan(0)
  expect(records.filter((record) => !type.isValid(asAvro(record), { noUndeclaredFields: true }))).toEqual([])
})
